#include "os/folder.h"

#include <string.h>

#include "os/windows/api.h"

const char folder_separators[] = "/\\";
const bool folder_ignores_case = true;

folder_names folder_list(const char *path)
{
    folder_names names = {0};
    AUTO_FREE char *pattern = heap_format("%s/*", path);
    AUTO_FREE wchar_t *wide = api_path(pattern);
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(wide, &entry);
    if (search == INVALID_HANDLE_VALUE)
        return names;
    do
        array_push(&names, api_narrow(entry.cFileName, -1));
    while (FindNextFileW(search, &entry));
    FindClose(search);
    return names;
}

struct error *folder_create(const char *path)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    return CreateDirectoryW(wide, NULL) ? NULL : api_error(GetLastError(), "creating %s", path);
}

struct error *folder_check_trust(const char *path)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    DWORD attributes = GetFileAttributesW(wide);
    if (attributes == INVALID_FILE_ATTRIBUTES)
        return api_error(GetLastError(), "reading its attributes");
    return attributes & FILE_ATTRIBUTE_REPARSE_POINT ? error_new("it is a link") : NULL;
}

struct folder_space folder_space(const char *path)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    ULARGE_INTEGER available;
    ULARGE_INTEGER size;
    return GetDiskFreeSpaceExW(wide, &available, &size, NULL)
               ? (struct folder_space){available.QuadPart, size.QuadPart}
               : (struct folder_space){0};
}

void folder_remove(const char *path)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    RemoveDirectoryW(wide);
}

bool folder_is_full_path(const char *path)
{
    return strspn(path, folder_separators) || (*path && path[1] == ':');
}

char *folder_full_path(const char *path)
{
    return api_full_path(path);
}

struct error *folder_enter(const char *path)
{
    AUTO_FREE wchar_t *wide = api_widen(path);
    return SetCurrentDirectoryW(wide) ? NULL : api_error(GetLastError(), "entering %s", path);
}
