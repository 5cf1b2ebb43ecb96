/* Preloaded into stackout, this kills it when it opens the file that $FATAL_FILE names, as the
 * kernel would if reading that took too much memory. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
FILE *fopen(const char *path, const char *mode)
{
    const char *fatal = getenv("FATAL_FILE");
    if (fatal && strcmp(path, fatal) == 0)
        raise(SIGKILL);
    return ((__typeof__(&fopen))dlsym(RTLD_NEXT, "fopen"))(path, mode);
}
