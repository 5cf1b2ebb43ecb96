#include "os/file_replacement.h"

#include <io.h>

#include "os/windows/api.h"

enum {
    MAX_PATH_LENGTH = 32768,
    MAX_DESCRIPTOR = 128 << 10,
};

static HANDLE open_existing(const char *path, DWORD access, DWORD sharing)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    return CreateFileW(wide, access, sharing | FILE_SHARE_READ | FILE_SHARE_DELETE, NULL,
                       OPEN_EXISTING, SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS, NULL);
}

static HANDLE handle_of(FILE *file)
{
    return (HANDLE)_get_osfhandle(_fileno(file));
}

char *file_replacement_resolve(const char *path)
{
    AUTO_HANDLE HANDLE file = open_existing(path, 0, FILE_SHARE_WRITE);
    AUTO_FREE wchar_t *final = heap_allocate(MAX_PATH_LENGTH, sizeof(*final));
    DWORD length = GetFinalPathNameByHandleW(file, final, MAX_PATH_LENGTH, VOLUME_NAME_DOS);
    return length && length < MAX_PATH_LENGTH ? api_narrow(final, -1) : heap_string(path);
}

bool file_replacement_has_writer(const char *path)
{
    AUTO_HANDLE HANDLE file = open_existing(path, GENERIC_READ, 0);
    return file == INVALID_HANDLE_VALUE && GetLastError() == ERROR_SHARING_VIOLATION;
}

struct error *file_replacement_inherit(FILE *file, const char *own_path, const char *path)
{
    AUTO_FREE void *descriptor = heap_allocate(1, MAX_DESCRIPTOR);
    AUTO_HANDLE HANDLE old = open_existing(path, GENERIC_READ, FILE_SHARE_WRITE);
    FILETIME created, changed;
    if (!GetFileTime(old, &created, NULL, &changed) ||
        !SetFileTime(handle_of(file), &created, NULL, &changed))
        return api_error(GetLastError(), "keeping its times");
    AUTO_HANDLE HANDLE own = open_existing(own_path, WRITE_DAC | WRITE_OWNER, FILE_SHARE_WRITE);
    if (!GetKernelObjectSecurity(old, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
                                 descriptor, MAX_DESCRIPTOR, &(DWORD){0}) ||
        !SetKernelObjectSecurity(own, DACL_SECURITY_INFORMATION, descriptor))
        return api_error(GetLastError(), "keeping its access list");
    /* Windows lets us give a file only to our own account and groups. The list decides access. */
    SetKernelObjectSecurity(own, OWNER_SECURITY_INFORMATION, descriptor);
    return NULL;
}

struct error *file_replacement_sync(FILE *file)
{
    return FlushFileBuffers(handle_of(file)) ? NULL : api_error(GetLastError(), "writing it");
}
