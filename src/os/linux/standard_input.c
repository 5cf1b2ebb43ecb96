#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/standard_input.h"

struct error *standard_input_open(FILE **file)
{
    if (isatty(STDIN_FILENO))
        return error_add(error_new("it is a terminal"), "redirect it from a file or a pipe");
    int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    *file = fd < 0 ? NULL : fdopen(fd, "rb");
    if (*file)
        return NULL;
    struct error *error = error_system(errno, "opening it");
    if (fd >= 0)
        close(fd);
    return error;
}

struct error *standard_input_replace(FILE *file)
{
    return dup2(fileno(file), STDIN_FILENO) < 0 ? error_system(errno, "keeping a copy") : NULL;
}

bool standard_input_is_sequential(FILE *file)
{
    struct stat status;
    return fstat(fileno(file), &status) == 0 && !S_ISREG(status.st_mode) &&
           !S_ISDIR(status.st_mode);
}
