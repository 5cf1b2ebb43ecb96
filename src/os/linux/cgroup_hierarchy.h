/* The cgroup hierarchy that holds a controller, in either version, and a process's cgroup in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It owns its folder and top, which are NULL if no such hierarchy is mounted. */
struct cgroup_hierarchy {
    const char *controller; /* such as "cpu"; borrowed */
    char *folder;           /* where it is mounted */
    char *top;              /* the path of the cgroup there, or "" for the root */
    bool is_unified;
};

/* `proc` is where procfs is mounted. */
struct cgroup_hierarchy cgroup_hierarchy_find(const char *proc, const char *controller);
void cgroup_hierarchy_deinit(struct cgroup_hierarchy *hierarchy);

enum cgroup_lookup {
    CGROUP_FOUND,
    CGROUP_PROCESS_GONE,
    CGROUP_OUTSIDE_MOUNT,
};

/* With CGROUP_FOUND, the caller frees `*path`: its cgroup below the mount, as "/a/b" or "". */
enum cgroup_lookup cgroup_hierarchy_lookup(const struct cgroup_hierarchy *hierarchy,
                                           const char *proc, uint32_t pid, char **path);

/* A file's text, which the caller frees. It is empty if the file cannot be read. */
char *cgroup_read_text(const char *folder, const char *name);

/* Finds a key in the text of a file with a "key value" pair on each line, such as cpu.stat. */
bool cgroup_find_value(const char *text, const char *key, uint64_t *value);
