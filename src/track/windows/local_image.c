#include "track/windows/local_image.h"

#include <ctype.h>
#include <strings.h>

#include "format/pe/pe_file.h"
#include "os/file_view.h"
#include "process/windows/remote.h"

enum {
    MAX_IMAGE_MEGABYTES = 1024,
};

static const char *after(const char *path, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncasecmp(path, prefix, length) == 0 && path[length] == '\\' ? path + length : NULL;
}

static char *on_its_drive(const char *path)
{
    for (char drive[] = "A:"; drive[0] <= 'Z'; drive[0]++) {
        char device[MAX_PATH];
        const char *rest =
            QueryDosDeviceA(drive, device, sizeof(device)) ? after(path, device) : NULL;
        if (rest)
            return heap_format("%s%s", drive, rest);
    }
    return NULL;
}

/* The kernel gives paths in its own namespace, and those of boot drivers without any drive. */
static char *familiar_path(const char *path)
{
    AUTO_FREE char *windows = api_windows_folder();
    const char *rest;
    if ((rest = after(path, "\\SystemRoot")))
        return heap_format("%s%s", windows, rest);
    if ((rest = after(path, "\\Device\\Mup")) || (rest = after(path, "\\??\\UNC")))
        return heap_format("\\%s", rest);
    if ((rest = after(path, "\\??")))
        return heap_string(rest + 1);
    if (path[0] == '\\' && path[1] != '\\' && !after(path, "\\Device"))
        return heap_format("%.2s%s", windows, path);
    char *found = on_its_drive(path);
    return found ? found : heap_string(path);
}

static struct error *check_size(size_t size)
{
    return size >> 20 < MAX_IMAGE_MEGABYTES
               ? NULL
               : error_new("it is larger than %d MB", MAX_IMAGE_MEGABYTES);
}

static struct error *check_build(const struct module *module, const void *bytes, size_t size,
                                 enum pe_layout layout)
{
    struct pe_file file;
    TRY(pe_file_parse(bytes, size, layout, &file));
    /* Some of ETW's events leave the time out. */
    return file.stamp.size == module->stamp.size &&
                   (!module->stamp.time || file.stamp.time == module->stamp.time)
               ? NULL
               : error_new("it has been replaced since it was loaded");
}

static struct error *copy_file(const struct module *module, struct image_copy *copy)
{
    /* Another machine would get our credentials, at the target's choice. */
    bool is_volume = strncasecmp(copy->path, "\\Device\\HarddiskVolume", 22) == 0;
    if (!is_volume && !(isalpha((unsigned char)copy->path[0]) && copy->path[1] == ':'))
        return error_new("it is not on a disk of this machine");
    AUTO_FREE char *path = heap_format("%s%s", is_volume ? "\\\\?\\GLOBALROOT" : "", copy->path);
    CLEANUP(file_view_close) struct file_view view;
    TRY(file_view_open(path, &view));
    TRY(check_size(view.size));
    TRY(check_build(module, view.bytes, view.size, PE_LAYOUT_FILE));
    buffer_append(&copy->bytes, view.bytes, view.size);
    return NULL;
}

/* Wine names the 32-bit ntdll by the path that 32-bit code would use. */
static bool copy_redirected_file(const struct module *module, struct image_copy *copy)
{
    AUTO_FREE char *plain = api_system_path(api_file_name(copy->path));
    if (!api_same_name(plain, copy->path))
        return false;
    AUTO_FREE char *rooted = heap_format("\\SystemRoot\\SysWOW64\\%s", api_file_name(plain));
    struct image_copy other = {.path = familiar_path(rooted)};
    struct error *error = copy_file(module, &other);
    free(error ? other.path : copy->path);
    if (!error)
        *copy = other;
    error_free(error);
    return !error;
}

static struct error *copy_memory(const struct module *module, struct image_site site,
                                 struct image_copy *copy)
{
    CLEANUP(remote_close) struct remote remote;
    TRY(remote_open(site.pid, &remote));
    size_t size = module->stamp.size;
    TRY(check_size(size));
    uint8_t *bytes = memset(buffer_extend(&copy->bytes, size), 0, size);
    copy->is_from_memory = true;
    MEMORY_BASIC_INFORMATION region;
    for (size_t at = 0; at < size && VirtualQueryEx(remote.handle, (void *)(site.base + at),
                                                    &region, sizeof(region));
         at += region.RegionSize) {
        /* Touching a guard page would use it up. Writable data is of no use, and may be secret. */
        if (region.Protect == PAGE_READONLY || region.Protect == PAGE_EXECUTE_READ ||
            region.Protect == PAGE_EXECUTE_READWRITE || region.Protect == PAGE_EXECUTE_WRITECOPY)
            remote_read(&remote, site.base + at, bytes + at, MIN(region.RegionSize, size - at));
    }
    return check_build(module, bytes, size, PE_LAYOUT_MEMORY);
}

struct error *local_image_read(struct image_source *source, const struct module *module,
                               struct image_site site, struct image_copy *copy)
{
    (void)source;
    copy->path = familiar_path(module->path);
    struct error *error = copy_file(module, copy);
    if (!error || !site.pid)
        return error;
    struct error *second =
        copy_redirected_file(module, copy) ? NULL : copy_memory(module, site, copy);
    error_free(second ? second : error);
    return second ? error : NULL;
}
