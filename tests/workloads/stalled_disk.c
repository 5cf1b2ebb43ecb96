/* Preloaded into stackout, this stalls every write to a file, and the creation of files, for as
 * long as the file that STALL_WHILE names exists. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static void stall(void)
{
    const char *path = getenv("STALL_WHILE");
    while (path && access(path, F_OK) == 0)
        usleep(10000);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
size_t fwrite(const void *bytes, size_t size, size_t count, FILE *stream)
{
    if (fileno(stream) > STDERR_FILENO)
        stall();
    return NEXT(fwrite)(bytes, size, count, stream);
}

int open(const char *path, int flags, ...)
{
    va_list list;
    va_start(list, flags);
    unsigned mode = va_arg(list, unsigned);
    va_end(list);
    if (flags & O_CREAT)
        stall();
    return NEXT(open)(path, flags, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
