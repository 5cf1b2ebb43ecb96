#include "os/linux/cgroup_hierarchy.h"

#include <string.h>

#include "base/buffer.h"
#include "os/linux/descriptor.h"
#include "os/linux/mountinfo.h"

char *cgroup_read_text(const char *folder, const char *name)
{
    AUTO_FREE char *path = heap_format("%s/%s", folder, name);
    struct buffer contents = {0};
    descriptor_read_file(path, &contents);
    return buffer_string(&contents);
}

bool cgroup_find_value(const char *text, const char *key, uint64_t *value)
{
    size_t length = strlen(key);
    for (const char *at = text; (at = strstr(at, key)); at += length) {
        if ((at == text || at[-1] == '\n') && at[length] == ' ') {
            *value = strtoull(at + length, NULL, 10);
            return true;
        }
    }
    return false;
}

static bool has_controller(char *list, const char *controller)
{
    for (const char *item; (item = strsep(&list, ","));) {
        if (strcmp(item, controller) == 0)
            return true;
    }
    return false;
}

static bool parse_mount(char *line, const char *controller, struct cgroup_hierarchy *mount)
{
    struct mountinfo_entry entry;
    if (!mountinfo_parse(line, &entry))
        return false;
    bool is_unified = strcmp(entry.type, "cgroup2") == 0;
    if (!is_unified &&
        (strcmp(entry.type, "cgroup") != 0 || !has_controller(entry.options, controller)))
        return false;
    *mount = (struct cgroup_hierarchy){
        controller, mountinfo_unescape(entry.mount_point),
        mountinfo_unescape(strcmp(entry.root, "/") == 0 ? "" : entry.root), is_unified};
    return true;
}

/* A controller that is mounted in cgroup v1 is missing from v2. Of two mounts of one hierarchy, the
 * one nearer its root shows more. */
static bool is_better(const struct cgroup_hierarchy *one, const struct cgroup_hierarchy *other)
{
    if (!other->folder)
        return true;
    if (one->is_unified != other->is_unified)
        return other->is_unified;
    return strlen(one->top) < strlen(other->top);
}

struct cgroup_hierarchy cgroup_hierarchy_find(const char *proc, const char *controller)
{
    struct cgroup_hierarchy best = {.controller = controller};
    AUTO_FREE char *text = cgroup_read_text(proc, "self/mountinfo");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct cgroup_hierarchy mount;
        if (!parse_mount(line, controller, &mount))
            continue;
        if (is_better(&mount, &best)) {
            cgroup_hierarchy_deinit(&best);
            best = mount;
        } else {
            cgroup_hierarchy_deinit(&mount);
        }
    }
    return best;
}

void cgroup_hierarchy_deinit(struct cgroup_hierarchy *hierarchy)
{
    free(hierarchy->folder);
    free(hierarchy->top);
    *hierarchy = (struct cgroup_hierarchy){0};
}

/* The path that a process's cgroup file gives for the controller, or NULL. Lines read
 * ID:CONTROLLERS:PATH; see cgroups(7). */
static const char *find_path(char *text, const char *controller, bool *is_unified)
{
    const char *unified = NULL;
    for (char *line; (line = strsep(&text, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && !*controllers) {
            unified = line;
        } else if (line && has_controller(controllers, controller)) {
            *is_unified = false;
            return line;
        }
    }
    *is_unified = true;
    return unified;
}

enum cgroup_lookup cgroup_hierarchy_lookup(const struct cgroup_hierarchy *hierarchy,
                                           const char *proc, uint32_t pid, char **path)
{
    AUTO_FREE char *name = heap_format("%u/cgroup", pid);
    AUTO_FREE char *text = cgroup_read_text(proc, name);
    if (!*text)
        return CGROUP_PROCESS_GONE;
    bool is_unified;
    const char *whole = find_path(text, hierarchy->controller, &is_unified);
    if (!whole || !hierarchy->folder || is_unified != hierarchy->is_unified ||
        strncmp(whole, hierarchy->top, strlen(hierarchy->top)) != 0)
        return CGROUP_OUTSIDE_MOUNT;
    const char *below = whole + strlen(hierarchy->top);
    /* A cgroup outside our own cgroup namespace starts with "/..". */
    if ((*below && *below != '/') || strcmp(below, "/..") == 0 || strncmp(below, "/../", 4) == 0)
        return CGROUP_OUTSIDE_MOUNT;
    *path = heap_string(strcmp(below, "/") == 0 ? "" : below);
    return CGROUP_FOUND;
}
