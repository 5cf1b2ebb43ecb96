#include "process/linux/overlay.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "os/linux/descriptor.h"
#include "os/linux/mountinfo.h"
#include "process/linux/proc.h"

enum {
    MAX_ATTEMPTS = 8192, /* the target may have chosen the layers and the path */
};

/* mountinfo has the option only where it differs from the module's default. */
static bool has_metacopy(const char *options)
{
    if (strstr(options, ",metacopy="))
        return strstr(options, ",metacopy=on");
    CLEANUP(buffer_deinit) struct buffer text = {0};
    descriptor_read_file("/sys/module/overlay/parameters/metacopy", &text);
    return *buffer_string(&text) != 'N';
}

void overlay_mount_init(struct overlay_mount *mount, int fd, uint32_t tid)
{
    *mount = (struct overlay_mount){0};
    struct statfs system;
    if (fstatfs(fd, &system) != 0 || system.f_type != OVERLAYFS_SUPER_MAGIC)
        return;
    mount->is_overlay = mount->may_share_data = true;
    struct statx status;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status) != 0 ||
        !(status.stx_mask & STATX_MNT_ID) ||
        descriptor_read_file(proc_path(tid, "mountinfo").text, &text))
        return;
    for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\n"));) {
        struct mountinfo_entry entry;
        if (!mountinfo_parse(line, &entry) || strtoull(entry.id, NULL, 10) != status.stx_mnt_id)
            continue;
        mount->root = mountinfo_unescape(entry.root);
        mount->options = heap_string(entry.options);
        mount->may_share_data = has_metacopy(entry.options);
        return;
    }
}

void overlay_mount_deinit(struct overlay_mount *mount)
{
    free(mount->root);
    free(mount->options);
}

struct search {
    const char *mount_root;
    const char *path;
    struct stat wanted;
    /* A layer's name is as the mounter gave it: a runtime on the host, or the target itself. */
    int own_root;
    int target_root;
    int target_folder;
    size_t attempts;
};

static int try_file(struct search *search, int base, const char *name)
{
    struct stat status;
    int fd =
        base >= 0 && search->attempts++ < MAX_ATTEMPTS ? descriptor_open_in_root(base, name) : -1;
    if (fd < 0)
        return -1;
    if (fstat(fd, &status) == 0 && status.st_size == search->wanted.st_size &&
        status.st_mtim.tv_sec == search->wanted.st_mtim.tv_sec &&
        status.st_mtim.tv_nsec == search->wanted.st_mtim.tv_nsec)
        return fd;
    close(fd);
    return -1;
}

/* Some start of the path is the mount point, and which depends on whose root it was read from. */
static int try_layer(struct search *search, const char *layer)
{
    int fd = -1;
    const char *rest = strchr(search->path, '/');
    for (bool is_last = false; fd < 0 && !is_last && search->attempts < MAX_ATTEMPTS;) {
        is_last = !rest; /* a mount may show a single file */
        AUTO_FREE char *name = heap_format("%s%s%s", layer, search->mount_root, rest ?: "");
        fd = try_file(search, *layer == '/' ? search->own_root : search->target_folder, name);
        if (fd < 0 && *layer == '/')
            fd = try_file(search, search->target_root, name);
        rest = rest ? strchr(rest + 1, '/') : NULL;
    }
    return fd;
}

/* "lowerdir=" has a list, and "lowerdir+=" one layer. */
static int try_option(struct search *search, const char *option)
{
    const char *equals = strchr(option, '=');
    if (!equals || strncmp(option, "lowerdir", strlen("lowerdir")) != 0)
        return -1;
    AUTO_FREE char *layers = mountinfo_unescape(equals + 1);
    const char *separator = equals[-1] == '+' ? "" : ":";
    int fd = -1;
    for (char *rest = layers, *layer; fd < 0 && (layer = strsep(&rest, separator));)
        fd = *layer ? try_layer(search, layer) : -1;
    return fd;
}

int overlay_open_lower(const struct overlay_mount *mount, int fd, const char *path, uint32_t tid)
{
    int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    AUTO_CLOSE int own_root = open("/", flags);
    AUTO_CLOSE int target_root = open(proc_path(tid, "root").text, flags);
    AUTO_CLOSE int target_folder = open(proc_path(tid, "cwd").text, flags);
    struct search search = {mount->root, path, .own_root = own_root, .target_root = target_root,
                            .target_folder = target_folder};
    if (!mount->root || fstat(fd, &search.wanted) != 0)
        return -1;
    AUTO_FREE char *options = heap_string(mount->options);
    int lower = -1;
    for (char *rest = options, *option; lower < 0 && (option = strsep(&rest, ","));)
        lower = try_option(&search, option);
    return lower;
}
