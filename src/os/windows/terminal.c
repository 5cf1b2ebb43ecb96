/* The command line and the console of os/os.h. Windows gives and takes both as UTF-16. */
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <wchar.h>

#include "os/os.h"
#include "os/windows/api.h"

enum {
    MAX_WRITE = 8192, /* before Windows 8, a console refuses much more at once */
};

/* The C library's own parser. MinGW declares it in no public header. */
int __wgetmainargs(int *count, wchar_t ***arguments, wchar_t ***environment, int expand_wildcards,
                   int *startup);

void os_start(int *argc, char ***argv)
{
    /* No dialog may wait for a click in a session that nobody sees. */
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX);
    SetDllDirectoryW(L"");
    _setmode(1, _O_BINARY);
    _setmode(2, _O_BINARY);
    wchar_t **wide;
    wchar_t **environment;
    int startup = 0;
    __wgetmainargs(argc, &wide, &environment, false, &startup);
    *argv = heap_allocate((size_t)*argc + 1, sizeof(**argv));
    for (int index = 0; index < *argc; index++)
        (*argv)[index] = api_narrow(wide[index], -1);
}

static HANDLE handle_of(FILE *stream)
{
    return (HANDLE)_get_osfhandle(_fileno(stream));
}

unsigned os_terminal_width(FILE *stream)
{
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleScreenBufferInfo(handle_of(stream), &screen))
        return 0;
    /* A line that fills the last column is followed by an empty one. */
    return (unsigned)MAX(screen.srWindow.Right - screen.srWindow.Left, 2);
}

bool os_terminal_has_colour(FILE *stream)
{
    DWORD mode;
    return GetConsoleMode(handle_of(stream), &mode) &&
           SetConsoleMode(handle_of(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

bool os_is_broken_pipe(FILE *stream, int code)
{
    /* The C library has no errno for ERROR_NO_DATA, which is how a closed pipe usually fails. */
    return code == EPIPE || (code == EINVAL && GetFileType(handle_of(stream)) == FILE_TYPE_PIPE);
}

void os_write_text(FILE *stream, const char *text, size_t size)
{
    if (!os_terminal_width(stream) || size > INT_MAX) {
        fwrite(text, 1, size, stream);
        return;
    }
    fflush(stream);
    AUTO_FREE char *ended = heap_format("%.*s", (int)size, text);
    AUTO_FREE wchar_t *wide = api_widen(ended);
    const wchar_t *next = wide;
    for (size_t left = wcslen(wide); left;) {
        DWORD count = (DWORD)MIN(left, MAX_WRITE);
        count -= count > 1 && IS_HIGH_SURROGATE(next[count - 1]);
        if (!WriteConsoleW(handle_of(stream), next, count, &count, NULL) || !count)
            return;
        next += count;
        left -= count;
    }
}
