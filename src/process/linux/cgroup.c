#include "process/linux/cgroup.h"

#include <errno.h>
#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/vfs.h>

#include "os/linux/cgroup_hierarchy.h"
#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/proc.h"

static const char service_suffix[] = ".service";

struct mounts {
    ARRAY(char *) folders;
};

static void mounts_deinit(struct mounts *mounts)
{
    array_each (folder, &mounts->folders)
        free(*folder);
    array_deinit(&mounts->folders);
}

static void append_mounts(struct mounts *mounts, const char *type, const char *option)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return;
    for (const struct mntent *mount; (mount = getmntent(table));) {
        if (strcmp(mount->mnt_type, type) == 0 && (!option || hasmntopt(mount, option)))
            array_push(&mounts->folders, heap_string(mount->mnt_dir));
    }
    endmntent(table);
}

/* The hierarchies in which systemd tracks its units, the unified one first. */
static void append_unit_mounts(struct mounts *mounts)
{
    append_mounts(mounts, "cgroup2", NULL);
    append_mounts(mounts, "cgroup", "name=systemd");
}

static bool open_folder(const char *folder, struct cgroup *cgroup)
{
    struct statfs system;
    AUTO_FREE char *inside = heap_format("%s/.", folder);
    if (statfs(inside, &system) != 0 ||
        (system.f_type != CGROUP2_SUPER_MAGIC && system.f_type != CGROUP_SUPER_MAGIC))
        return false;
    *cgroup = (struct cgroup){heap_string(folder), system.f_type == CGROUP2_SUPER_MAGIC};
    return true;
}

struct error *cgroup_open(const char *path, struct cgroup *cgroup)
{
    if (open_folder(path, cgroup))
        return NULL;
    CLEANUP(mounts_deinit) struct mounts mounts = {0};
    append_unit_mounts(&mounts);
    append_mounts(&mounts, "cgroup", NULL);
    const char *inner = strncmp(path, "0::", 3) == 0 ? path + 3 : path;
    array_each (mount, &mounts.folders) {
        AUTO_FREE char *folder = heap_format("%s/%s", *mount, inner + strspn(inner, "/"));
        if (open_folder(folder, cgroup))
            return NULL;
    }
    struct error *error = error_new("cannot attach to cgroup %s: there is no such cgroup", path);
    error->code = ESRCH;
    error_add(error, "it is not a folder of a mounted cgroup hierarchy, nor a path inside one");
    return error_add(error, "give a folder under /sys/fs/cgroup, or a path from /proc/PID/cgroup");
}

static FTS *open_tree(const char *folder)
{
    char *folders[] = {(char *)folder, NULL};
    return fts_open(folders, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV,
                    NULL);
}

/* The shallowest folder of that name, since containers and users have units of their own. */
static char *find_unit(const char *mount, const char *unit)
{
    FTS *tree = open_tree(mount);
    if (!tree)
        return NULL;
    char *found = NULL;
    short level = 0;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D && strcmp(entry->fts_name, unit) == 0 &&
            (!found || entry->fts_level < level)) {
            free(found);
            found = heap_string(entry->fts_path);
            level = entry->fts_level;
        }
    }
    fts_close(tree);
    return found;
}

static bool ends_with(const char *text, const char *suffix)
{
    return strlen(text) > strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

struct error *cgroup_open_service(const char *name, struct cgroup *cgroup)
{
    bool has_type =
        ends_with(name, service_suffix) || ends_with(name, ".scope") || ends_with(name, ".slice");
    AUTO_FREE char *unit = heap_format("%s%s", name, has_type ? "" : service_suffix);
    CLEANUP(mounts_deinit) struct mounts mounts = {0};
    append_unit_mounts(&mounts);
    array_each (mount, &mounts.folders) {
        AUTO_FREE char *folder = find_unit(*mount, unit);
        if (folder && open_folder(folder, cgroup))
            return NULL;
    }
    struct error *error = error_new("cannot attach to %s: no such service is running", unit);
    error->code = ESRCH;
    error_add(error, "no cgroup has that name; an alias of a unit has none of its own");
    return error_add(error, "start it, or see the names of the running services: stackout ps");
}

void cgroup_deinit(struct cgroup *cgroup)
{
    free(cgroup->folder);
    *cgroup = (struct cgroup){0};
}

void cgroup_list(const struct cgroup *cgroup, id_list *pids)
{
    FTS *tree = open_tree(cgroup->folder);
    if (!tree)
        return;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_D)
            continue;
        AUTO_FREE char *path = heap_format("%s/cgroup.procs", entry->fts_path);
        CLEANUP(buffer_deinit) struct buffer contents = {0};
        descriptor_read_file(path, &contents);
        char *text = buffer_string(&contents);
        for (const char *line; (line = strsep(&text, "\n"));) {
            /* A process outside our PID namespace is listed as 0. */
            uint32_t pid = (uint32_t)strtoul(line, NULL, 10);
            if (pid)
                array_push(pids, pid);
        }
    }
    fts_close(tree);
}

/* The files are in Documentation/admin-guide/cgroup-v2.rst and cgroup-v1/cpuacct.rst. */
bool cgroup_read_cpu_time(const struct cgroup *cgroup, uint64_t *time)
{
    AUTO_FREE char *text =
        cgroup_read_text(cgroup->folder, cgroup->is_unified ? "cpu.stat" : "cpuacct.usage");
    if (!cgroup->is_unified) {
        *time = strtoull(text, NULL, 10);
        return *text;
    }
    if (!cgroup_find_value(text, "usage_usec", time))
        return false;
    *time *= MICROSECOND;
    return true;
}

char *cgroup_service_of(uint32_t pid)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    descriptor_read_file(proc_path(pid, "cgroup").text, &contents);
    char *text = buffer_string(&contents);
    char *innermost = NULL;
    for (char *line; !innermost && (line = strsep(&text, "\n"));) {
        if (strncmp(line, "0::", 3) != 0 && !strstr(line, ":name=systemd:"))
            continue;
        for (char *part; (part = strsep(&line, "/"));) {
            if (ends_with(part, service_suffix))
                innermost = part;
        }
    }
    if (!innermost)
        return NULL;
    innermost[strlen(innermost) - strlen(service_suffix)] = 0;
    return heap_string(innermost);
}
