#include "os/file_limit.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    MIN_FREE_DESCRIPTORS = 8, /* more than all our threads hold for a moment at once */
};

struct error *file_limit_check(void)
{
    int fds[MIN_FREE_DESCRIPTORS];
    size_t count = 0;
    while (count < MIN_FREE_DESCRIPTORS && (fds[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;
    int code = count < MIN_FREE_DESCRIPTORS ? errno : 0;
    while (count)
        close(fds[--count]);
    if (code != EMFILE && code != ENFILE)
        return NULL;
    struct error *error = error_system(code, "opening a file");
    return code == EMFILE
               ? error_add(error, "raise the limit on open files from %d: ulimit -n",
                           getdtablesize())
               : error_add(error, "raise the machine's limit on open files: sysctl fs.file-max");
}
