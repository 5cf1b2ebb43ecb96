#include "track/windows/ngen/pdb_folder.h"

#include <inttypes.h>

#include "base/glob.h"
#include "os/file_view.h"
#include "os/folder.h"
#include "os/memory.h"
#include "os/os.h"
#include "os/windows/security.h"

#define PREFIX "stackout-ngen-"

enum {
    DEPTH = 3,
    DESCRIPTOR_BYTES = 256,
};

static bool is_link(const char *path)
{
    struct error *error = folder_check_trust(path);
    error_free(error);
    return error;
}

/* Appends the path of each entry named *.pdb and of each folder, contents first. */
/* NOLINTNEXTLINE(misc-no-recursion): it is at most DEPTH deep. */
static void list_tree(const char *folder, unsigned depth, folder_names *paths)
{
    CLEANUP(folder_names_deinit) folder_names names = folder_list(folder);
    array_each (name, &names) {
        AUTO_FREE char *path = heap_format("%s\\%s", folder, *name);
        if (**name == '.' || is_link(path))
            continue;
        bool is_folder = os_is_folder(path);
        if (is_folder && depth > 1)
            list_tree(path, depth - 1, paths);
        if (is_folder || glob_matches("*.pdb", *name, true))
            array_push(paths, heap_string(path));
    }
}

static HANDLE open_folder(const char *path, DWORD access)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    HANDLE handle =
        CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_EXISTING,
                    FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    return handle == INVALID_HANDLE_VALUE ? NULL : handle;
}

/* Any account can create a folder of our name in C:\Windows\Temp. */
static bool has_trusted_owner(HANDLE folder)
{
    DWORD descriptor[DESCRIPTOR_BYTES / sizeof(DWORD)];
    PSID owner = NULL;
    return GetKernelObjectSecurity(folder, OWNER_SECURITY_INFORMATION, descriptor,
                                   sizeof(descriptor), &(DWORD){0}) &&
           GetSecurityDescriptorOwner(descriptor, &owner, &(BOOL){0}) &&
           security_is_trusted_account(owner);
}

static void remove_if_orphan(const char *path)
{
    /* A living run does not share this right. */
    HANDLE probe = open_folder(path, DELETE);
    if (!probe)
        return;
    CloseHandle(probe);
    HANDLE handle = open_folder(path, FILE_LIST_DIRECTORY | READ_CONTROL);
    if (handle && !is_link(path) && has_trusted_owner(handle))
        pdb_folder_deinit(&(struct pdb_folder){heap_string(path), handle});
    else
        api_close_pointer(&handle);
}

static void remove_orphans(void)
{
    AUTO_FREE char *temporary = os_temporary_path("");
    CLEANUP(folder_names_deinit) folder_names names = folder_list(temporary);
    array_each (name, &names) {
        if (strncmp(*name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        AUTO_FREE char *path = os_temporary_path(*name);
        remove_if_orphan(path);
    }
}

struct error *pdb_folder_create(struct pdb_folder *folder)
{
    *folder = (struct pdb_folder){0};
    remove_orphans();
    CLEANUP(security_attributes_deinit) SECURITY_ATTRIBUTES security;
    TRY(security_attributes_init_private(&security));
    AUTO_FREE char *name =
        heap_format(PREFIX "%lu-%" PRIx64, GetCurrentProcessId(), os_monotonic_time());
    AUTO_FREE char *path = os_temporary_path(name);
    AUTO_FREE wchar_t *wide = api_path(path);
    if (!CreateDirectoryW(wide, &security))
        return api_error(GetLastError(), "creating %s", path);
    folder->path = heap_string(path);
    folder->handle = open_folder(path, FILE_LIST_DIRECTORY);
    return folder->handle ? NULL : api_error(GetLastError(), "opening %s", path);
}

struct error *pdb_folder_read(const struct pdb_folder *folder, struct buffer *bytes)
{
    CLEANUP(folder_names_deinit) folder_names paths = {0};
    list_tree(folder->path, DEPTH, &paths);
    array_each (path, &paths) {
        if (os_is_folder(*path))
            continue;
        CLEANUP(file_view_close) struct file_view view;
        TRY(file_view_open(*path, &view));
        TRY(memory_check_optional(view.size));
        buffer_append(bytes, view.bytes, view.size);
        return NULL;
    }
    return error_new("ngen.exe wrote no PDB");
}

void pdb_folder_deinit(struct pdb_folder *folder)
{
    CLEANUP(folder_names_deinit) folder_names paths = {0};
    if (folder->handle)
        list_tree(folder->path, DEPTH, &paths);
    array_each (path, &paths)
        (os_is_folder(*path) ? folder_remove : os_file_remove)(*path);
    api_close_pointer(&folder->handle);
    if (folder->path)
        folder_remove(folder->path);
    free(folder->path);
}
