#include "collect/steal_throttle/cpu_cgroup_linux.h"

#include <string.h>
#include <sys/stat.h>

#include "os/os.h"

/* 0 if there is no quota, which the files spell "max" and "-1". */
static double read_cpus(const char *folder, bool is_unified)
{
    AUTO_FREE char *text = cgroup_read_text(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us");
    char *rest;
    long long allowed = strtoll(text, &rest, 10);
    if (allowed <= 0)
        return 0;
    AUTO_FREE char *second = is_unified ? NULL : cgroup_read_text(folder, "cpu.cfs_period_us");
    long long period = strtoll(second ? second : rest, NULL, 10);
    return period > 0 ? (double)allowed / (double)period : 0;
}

static bool read_throttling(const char *folder, struct cpu_throttling *throttling)
{
    AUTO_FREE char *text = cgroup_read_text(folder, "cpu.stat");
    cgroup_find_value(text, "nr_periods", &throttling->periods);
    cgroup_find_value(text, "nr_throttled", &throttling->throttled_periods);
    if (!cgroup_find_value(text, "throttled_usec", &throttling->time))
        return cgroup_find_value(text, "throttled_time", &throttling->time);
    throttling->time *= MICROSECOND;
    return true;
}

bool cpu_quota_read(const struct cgroup_hierarchy *hierarchy, const char *path,
                    struct cpu_quota *quota)
{
    AUTO_FREE char *folder = heap_format("%s%s", hierarchy->folder, path);
    *quota = (struct cpu_quota){.cpus = read_cpus(folder, hierarchy->is_unified)};
    struct stat status;
    if (quota->cpus <= 0 || stat(folder, &status) != 0)
        return false;
    quota->inode = status.st_ino;
    return read_throttling(folder, &quota->throttling);
}
