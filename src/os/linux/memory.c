/* The headroom under our memory cgroup, those above it, and the machine. */
#include <fcntl.h>
#include <string.h>

#include "os/linux/cgroup_hierarchy.h"
#include "os/linux/descriptor.h"
#include "os/memory.h"

/* See proc(5). */
#define OOM_SCORE_FILE "/proc/self/oom_score_adj"
#define MAX_OOM_SCORE "1000"
#define UNLIMITED (1ULL << 62) /* cgroup v1 gives no limit as a number above this */
#define KERNEL_USAGE "memory.kmem.usage_in_bytes"
#define PINNED_KERNEL_MEMORY (8 * MEGABYTE)
#define KILOBYTE 1024

struct memory_cgroup {
    char *folder;
    uint64_t kernel_cache; /* in version 1: the most of the kernel's memory that counts as cache */
};

struct memory_gauge {
    ARRAY(struct memory_cgroup) cgroups; /* ours, and each above it that we can see */
    bool is_unified;
};

/* The names in Documentation/admin-guide/cgroup-v2.rst and cgroup-v1/memory.rst. */
static const struct memory_names {
    const char *limits[2];
    const char *usage;
    const char *inactive_cache;
    const char *active_cache;
    const char *mapped;
    const char *shared;
} names_by_version[] = {
    [false] = {{"memory.limit_in_bytes"},
               "memory.usage_in_bytes",
               "total_inactive_file",
               "total_active_file",
               "total_mapped_file",
               "total_shmem"},
    /* Above memory.high the kernel throttles everything in the cgroup. */
    [true] = {{"memory.max", "memory.high"},
              "memory.current",
              "inactive_file",
              "active_file",
              "file_mapped",
              "shmem"},
};

/* As the process was started. It is set before there is a second thread. */
static char original_oom_score[16];

static void write_oom_score(const char *score)
{
    AUTO_CLOSE int fd = open(OOM_SCORE_FILE, O_WRONLY | O_CLOEXEC);
    if (fd >= 0 && write(fd, score, strlen(score)) < 0)
        return;
}

void memory_raise_oom_score(void)
{
    AUTO_CLOSE int fd = open(OOM_SCORE_FILE, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, original_oom_score, sizeof(original_oom_score) - 1) > 0)
        write_oom_score(MAX_OOM_SCORE);
}

void memory_restore_oom_score(void)
{
    if (*original_oom_score)
        write_oom_score(original_oom_score);
}

/* The number on the line that starts with the key, or 0. */
static uint64_t find_number(const char *text, const char *key)
{
    uint64_t number;
    return cgroup_find_value(text, key, &number) ? number : 0;
}

static uint64_t read_number(const char *folder, const char *name, uint64_t otherwise)
{
    AUTO_FREE char *text = name ? cgroup_read_text(folder, name) : NULL;
    char *end = text;
    uint64_t number = text ? strtoull(text, &end, 10) : 0;
    return end == text ? otherwise : number;
}

static uint64_t saturating_sub(uint64_t one, uint64_t other)
{
    return one - MIN(one, other);
}

/* Page cache that is both mapped and active is code that others run, and does not count. */
static uint64_t read_reclaimable(const char *folder, const struct memory_names *names)
{
    AUTO_FREE char *text = cgroup_read_text(folder, "memory.stat");
    uint64_t mapped =
        saturating_sub(find_number(text, names->mapped), find_number(text, names->shared));
    return find_number(text, names->inactive_cache) +
           saturating_sub(find_number(text, names->active_cache), mapped) +
           find_number(text, "slab_reclaimable");
}

static uint64_t read_machine(void)
{
    AUTO_FREE char *text = cgroup_read_text("/proc", "meminfo");
    if (!strstr(text, "MemAvailable:"))
        return UNLIMITED;
    return (find_number(text, "MemAvailable:") + find_number(text, "SwapFree:")) * KILOBYTE;
}

/* cgroup v1 does not say how much kernel memory is reclaimable, such as dentries. This assumes half
 * of the reclaimable fraction in /proc/meminfo. It is read once, so that our own buffers never
 * count. */
static uint64_t estimate_kernel_cache(const char *folder)
{
    uint64_t kernel = saturating_sub(read_number(folder, KERNEL_USAGE, 0), PINNED_KERNEL_MEMORY);
    AUTO_FREE char *text = kernel ? cgroup_read_text("/proc", "meminfo") : heap_string("");
    uint64_t all = find_number(text, "Slab:") + find_number(text, "KernelStack:") +
                   find_number(text, "PageTables:");
    return all ? kernel / 2 / KILOBYTE * find_number(text, "SReclaimable:") / all * KILOBYTE : 0;
}

struct memory_gauge *memory_gauge_open(void)
{
    struct memory_gauge *gauge = heap_allocate(1, sizeof(*gauge));
    CLEANUP(cgroup_hierarchy_deinit)
    struct cgroup_hierarchy hierarchy = cgroup_hierarchy_find("/proc", "memory");
    gauge->is_unified = hierarchy.is_unified;
    AUTO_FREE char *path = NULL;
    if (cgroup_hierarchy_lookup(&hierarchy, "/proc", (uint32_t)getpid(), &path) != CGROUP_FOUND)
        return gauge;
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = 0;
        char *folder = heap_format("%s%s", hierarchy.folder, path);
        array_push(&gauge->cgroups, (struct memory_cgroup){folder, estimate_kernel_cache(folder)});
    }
    return gauge;
}

void memory_gauge_close(struct memory_gauge *gauge)
{
    array_each (cgroup, &gauge->cgroups)
        free(cgroup->folder);
    array_deinit(&gauge->cgroups);
    free(gauge);
}

struct memory_reading memory_gauge_read(const struct memory_gauge *gauge)
{
    const struct memory_names *names = &names_by_version[gauge->is_unified];
    struct memory_reading reading = {.headroom = read_machine()};
    array_each (cgroup, &gauge->cgroups) {
        const char *folder = cgroup->folder;
        uint64_t limit = MIN(read_number(folder, names->limits[0], UNLIMITED),
                             read_number(folder, names->limits[1], UNLIMITED));
        if (limit >= UNLIMITED)
            continue;
        reading.has_limit = true;
        uint64_t usage = read_number(folder, names->usage, 0);
        if (saturating_sub(limit, usage) >= reading.headroom)
            continue;
        uint64_t cache = read_reclaimable(folder, names);
        if (cgroup->kernel_cache)
            cache +=
                MIN(cgroup->kernel_cache,
                    saturating_sub(read_number(folder, KERNEL_USAGE, 0), PINNED_KERNEL_MEMORY) / 2);
        uint64_t headroom = saturating_sub(limit, saturating_sub(usage, cache));
        if (headroom < reading.headroom)
            reading = (struct memory_reading){headroom, limit, true};
    }
    return reading;
}
