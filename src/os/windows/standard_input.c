#include "os/standard_input.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>

#include "os/windows/api.h"

struct error *standard_input_open(FILE **file)
{
    if (GetConsoleMode((HANDLE)_get_osfhandle(0), &(DWORD){0}))
        return error_add(error_new("it is a terminal"), "redirect it from a file or a pipe");
    int fd = _dup(0);
    *file = fd < 0 || _setmode(fd, _O_BINARY) < 0 ? NULL : _fdopen(fd, "rb");
    if (*file)
        return NULL;
    struct error *error = error_system(errno, "opening it");
    if (fd >= 0)
        _close(fd);
    return error;
}

struct error *standard_input_replace(FILE *file)
{
    return _dup2(_fileno(file), 0) < 0 ? error_system(errno, "keeping a copy") : NULL;
}

bool standard_input_is_sequential(FILE *file)
{
    return GetFileType((HANDLE)_get_osfhandle(_fileno(file))) != FILE_TYPE_DISK;
}
