#include "os/windows/api.h"

#include <errno.h>
#include <string.h>
#include <wchar.h>

#include "os/os.h"

static int errno_of(DWORD code)
{
    switch (code) {
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_PRIVILEGE_NOT_HELD:
        return EACCES;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    default:
        return EIO;
    }
}

struct error *api_error(DWORD code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *step = heap_format_list(format, arguments);
    va_end(arguments);
    /* Its text would be "The operation completed successfully". */
    if (code == ERROR_SUCCESS)
        return error_system(0, "%s", step);
    wchar_t text[512];
    DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                                      FORMAT_MESSAGE_MAX_WIDTH_MASK,
                                  NULL, code, 0, text, COUNT_OF(text), NULL);
    while (length && wcschr(L". \r\n", text[length - 1]))
        length--;
    AUTO_FREE char *reason = api_narrow(text, (int)length);
    struct error *error = length ? error_new("%s failed: %s (error %lu)", step, reason, code)
                                 : error_new("%s failed with error 0x%lx", step, code);
    error->code = errno_of(code);
    return error;
}

wchar_t *api_widen(const char *text)
{
    int count = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = heap_allocate((size_t)count + 1, sizeof(*wide));
    MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

char *api_narrow(const wchar_t *text, int length)
{
    int size = WideCharToMultiByte(CP_UTF8, 0, text, length, NULL, 0, NULL, NULL);
    char *narrow = heap_allocate((size_t)size + 1, 1);
    WideCharToMultiByte(CP_UTF8, 0, text, length, narrow, size, NULL, NULL);
    return narrow;
}

wchar_t *api_path(const char *path)
{
    AUTO_FREE wchar_t *given = api_widen(path);
    DWORD count = GetFullPathNameW(given, 0, NULL, NULL);
    /* A folder's path must leave room for a short name inside it. */
    if (count < MAX_PATH - 12 || wcsncmp(given, L"\\\\?\\", 4) == 0)
        return api_widen(path);
    AUTO_FREE char *full = api_full_path(path);
    AUTO_FREE char *extended =
        full[0] == '\\' ? heap_format("\\\\?\\UNC%s", full + 1) : heap_format("\\\\?\\%s", full);
    return api_widen(extended);
}

char *api_full_path(const char *path)
{
    AUTO_FREE wchar_t *given = api_widen(path);
    DWORD count = GetFullPathNameW(given, 0, NULL, NULL);
    AUTO_FREE wchar_t *full = heap_allocate(count + 1, sizeof(*full));
    return api_narrow(GetFullPathNameW(given, count, full, NULL) ? full : given, -1);
}

char *api_system_path(const char *name)
{
    wchar_t wide[MAX_PATH] = {0};
    GetSystemDirectoryW(wide, MAX_PATH);
    AUTO_FREE char *folder = api_narrow(wide, -1);
    return heap_format("%s\\%s", folder, name);
}

char *api_windows_folder(void)
{
    wchar_t wide[MAX_PATH] = {0};
    GetSystemWindowsDirectoryW(wide, MAX_PATH);
    return api_narrow(wide, -1);
}

const char *api_file_name(const char *path)
{
    for (const char *separator; (separator = strpbrk(path, "\\/:"));)
        path = separator + 1;
    return path;
}

bool api_same_name(const char *name, const char *other_name)
{
    AUTO_FREE wchar_t *one = api_widen(name);
    AUTO_FREE wchar_t *other = api_widen(other_name);
    return CompareStringOrdinal(one, -1, other, -1, TRUE) == CSTR_EQUAL;
}

void *api_find(const wchar_t *library, const char *name)
{
    wchar_t path[2 * MAX_PATH];
    UINT length = GetSystemDirectoryW(path, MAX_PATH);
    if (!length || length >= MAX_PATH)
        return NULL;
    path[length] = L'\\';
    lstrcpynW(path + length + 1, library, MAX_PATH);
    HMODULE module = LoadLibraryExW(path, NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
    return module ? (void *)GetProcAddress(module, name) : NULL;
}

DWORD api_milliseconds(uint64_t duration)
{
    return (DWORD)MIN(duration / MILLISECOND + (duration % MILLISECOND != 0), INFINITE - 1);
}

uint64_t api_time_of_ticks(uint64_t ticks)
{
    LARGE_INTEGER frequency;
    QueryPerformanceFrequency(&frequency);
    return (uint64_t)((__uint128_t)ticks * SECOND / (uint64_t)frequency.QuadPart);
}

/* Quotes by the rules of Microsoft's "Parsing C command-line arguments": backslashes are doubled
 * only before a quote. */
static void append_argument(struct buffer *line, const char *argument)
{
    if (*argument && !strpbrk(argument, " \t\n\v\"")) {
        buffer_format(line, " %s", argument);
        return;
    }
    buffer_append_text(line, " \"");
    for (const char *next = argument; *next;) {
        size_t slashes = strspn(next, "\\");
        bool is_escaped = !next[slashes] || next[slashes] == '"';
        size_t count = (is_escaped ? 2 * slashes : slashes) + (next[slashes] == '"');
        memset(buffer_extend(line, count), '\\', count);
        next += slashes;
        if (*next)
            buffer_append_byte(line, (uint8_t)*next++);
    }
    buffer_append_byte(line, '"');
}

void api_append_command(struct buffer *line, const char *program, char *const *arguments)
{
    buffer_format(line, "\"%s\"", program);
    for (; *arguments; arguments++)
        append_argument(line, *arguments);
}
