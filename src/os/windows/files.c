/* The files of os/os.h and os/file_view.h. */
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <string.h>

#include "os/file_view.h"
#include "os/os.h"
#include "os/windows/api.h"
#include "os/windows/security.h"

#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

static HANDLE open_path(const char *path, DWORD access, DWORD disposition, DWORD flags,
                        SECURITY_ATTRIBUTES *security, DWORD *code)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    /* Were the path a pipe's, its server could otherwise act as us. */
    HANDLE handle = CreateFileW(wide, access, SHARE_ALL, security, disposition,
                                flags | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS, NULL);
    *code = GetLastError();
    return handle;
}

/* Windows calls an attempt to open a folder a denial of access. */
static struct error *open_error(const char *path, DWORD code, const char *step)
{
    return os_is_folder(path) ? error_system(EISDIR, "%s", step) : api_error(code, "%s", step);
}

static struct error *open_stream(const char *path, DWORD disposition, DWORD flags,
                                 SECURITY_ATTRIBUTES *security, FILE **file)
{
    bool reads = disposition == OPEN_EXISTING;
    bool is_scratch = flags & FILE_FLAG_DELETE_ON_CLOSE;
    DWORD access = (reads || is_scratch ? GENERIC_READ : 0) | (reads ? 0 : GENERIC_WRITE);
    DWORD code;
    HANDLE handle = open_path(path, access, disposition, flags, security, &code);
    if (handle == INVALID_HANDLE_VALUE)
        return open_error(path, code, reads ? "opening it" : "creating it");
    const char *writing = is_scratch ? "w+b" : "wb";
    *file = _fdopen(_open_osfhandle((intptr_t)handle, _O_BINARY), reads ? "rb" : writing);
    if (*file)
        return NULL;
    CloseHandle(handle);
    return error_system(EMFILE, "opening it");
}

struct error *os_file_open(const char *path, FILE **file)
{
    return open_stream(path, OPEN_EXISTING, 0, NULL, file);
}

struct error *os_file_create_private(const char *path, bool replace, FILE **file)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    if (replace && os_file_exists(path) && !DeleteFileW(wide))
        return open_error(path, GetLastError(), "removing the old file");
    CLEANUP(security_attributes_deinit) SECURITY_ATTRIBUTES security = {0};
    TRY(security_attributes_init_private(&security));
    TRY(open_stream(path, CREATE_NEW, FILE_FLAG_OPEN_REPARSE_POINT, &security, file));
    if (GetFileType((HANDLE)_get_osfhandle(_fileno(*file))) != FILE_TYPE_DISK) {
        fclose(*file);
        *file = NULL;
        return error_new("it is a device or a pipe, not a file");
    }
    setvbuf(*file, NULL, _IONBF, 0);
    return NULL;
}

struct error *os_file_create_output(const char *path, FILE **file)
{
    return open_stream(path, CREATE_ALWAYS, 0, NULL, file);
}

struct error *os_file_create_scratch(const char *stem, FILE **file)
{
    CLEANUP(security_attributes_deinit) SECURITY_ATTRIBUTES security = {0};
    TRY(security_attributes_init_private(&security));
    AUTO_FREE char *path =
        heap_format("%s.%lu.%llx", stem, GetCurrentProcessId(), os_monotonic_time());
    return open_stream(path, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT,
                       &security, file);
}

struct error *os_file_create_anonymous(FILE **file)
{
    AUTO_FREE char *stem = os_temporary_path("stackout");
    return os_file_create_scratch(stem, file);
}

struct error *os_file_lock(const char *path, FILE **file)
{
    TRY(open_stream(path, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT, NULL, file));
    if (LockFile((HANDLE)_get_osfhandle(_fileno(*file)), 0, 0, 1, 0))
        return NULL;
    fclose(*file);
    *file = NULL;
    return error_system(EBUSY, "locking %s", path);
}

bool os_file_status(const char *path, struct file_status *status)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    WIN32_FILE_ATTRIBUTE_DATA data;
    if (!GetFileAttributesExW(wide, GetFileExInfoStandard, &data) ||
        (data.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY))
        return false;
    *status = (struct file_status){(uint64_t)data.nFileSizeHigh << 32 | data.nFileSizeLow,
                                   api_wall_time_of(data.ftLastWriteTime)};
    return true;
}

struct error *os_file_rename(const char *path, const char *new_path)
{
    AUTO_FREE wchar_t *from = api_path(path);
    AUTO_FREE wchar_t *to = api_path(new_path);
    return MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING)
               ? NULL
               : api_error(GetLastError(), "renaming %s", path);
}

void os_file_remove(const char *path)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    DeleteFileW(wide);
}

static DWORD attributes_of(const char *path)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    return GetFileAttributesW(wide);
}

bool os_file_exists(const char *path)
{
    return attributes_of(path) != INVALID_FILE_ATTRIBUTES;
}

bool os_is_folder(const char *path)
{
    DWORD attributes = attributes_of(path);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY);
}

static bool identify(const char *path, BY_HANDLE_FILE_INFORMATION *identity)
{
    DWORD code;
    AUTO_HANDLE HANDLE handle = open_path(path, 0, OPEN_EXISTING, 0, NULL, &code);
    return handle != INVALID_HANDLE_VALUE && GetFileInformationByHandle(handle, identity);
}

bool os_file_is_same(const char *path, const char *other_path)
{
    BY_HANDLE_FILE_INFORMATION one;
    BY_HANDLE_FILE_INFORMATION other;
    return identify(path, &one) && identify(other_path, &other) &&
           one.dwVolumeSerialNumber == other.dwVolumeSerialNumber &&
           one.nFileIndexHigh == other.nFileIndexHigh && one.nFileIndexLow == other.nFileIndexLow;
}

static struct error *map_file(HANDLE file, struct file_view *view)
{
    LARGE_INTEGER size;
    if (GetFileType(file) != FILE_TYPE_DISK || !GetFileSizeEx(file, &size))
        return error_new("it is a device or a pipe, not a file");
    if (!size.QuadPart)
        return NULL;
    AUTO_HANDLE HANDLE section = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
    view->bytes =
        section ? MapViewOfFile(section, FILE_MAP_READ, 0, 0, (size_t)size.QuadPart) : NULL;
    if (!view->bytes)
        return api_error(GetLastError(), "mapping it");
    view->size = (size_t)size.QuadPart;
    return NULL;
}

struct error *file_view_open(const char *path, struct file_view *view)
{
    *view = (struct file_view){0};
    DWORD code;
    AUTO_HANDLE HANDLE file = open_path(path, GENERIC_READ, OPEN_EXISTING, 0, NULL, &code);
    return file == INVALID_HANDLE_VALUE ? open_error(path, code, "opening it")
                                        : map_file(file, view);
}

/* With every link followed. It is empty if the handle is invalid. The caller frees it. */
static wchar_t *final_path(HANDLE handle)
{
    DWORD size = GetFinalPathNameByHandleW(handle, NULL, 0, VOLUME_NAME_NT);
    wchar_t *path = heap_allocate(size + 1, sizeof(*path));
    if (GetFinalPathNameByHandleW(handle, path, size + 1, VOLUME_NAME_NT) > size)
        path[0] = 0;
    return path;
}

bool file_view_open_within(const char *folder, const char *relative_path, struct file_view *view)
{
    *view = (struct file_view){0};
    /* Opening a device or another stream of a file could have effects of its own. */
    if (strchr(relative_path, ':') || strstr(relative_path, "../"))
        return false;
    DWORD code;
    AUTO_FREE char *path = heap_format("%s/%s", folder, relative_path);
    AUTO_HANDLE HANDLE root =
        open_path(folder, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL, &code);
    AUTO_HANDLE HANDLE file = open_path(path, GENERIC_READ, OPEN_EXISTING, 0, NULL, &code);
    AUTO_FREE wchar_t *outer = final_path(root);
    AUTO_FREE wchar_t *inner = final_path(file);
    size_t length = wcslen(outer);
    length -= length && outer[length - 1] == L'\\';
    if (!length || wcsncmp(inner, outer, length) != 0 || inner[length] != L'\\')
        return false;
    struct error *error = map_file(file, view);
    bool is_open = !error;
    error_free(error);
    return is_open;
}

void file_view_close(struct file_view *view)
{
    if (view->bytes)
        UnmapViewOfFile(view->bytes);
    *view = (struct file_view){0};
}
