/* Preloaded into stackout, this gives it a Sapphire Rapids whose events come at steady rates. Each
 * is really the kernel's CPU clock. Those of the top-down split have a counter half of the time,
 * and with STARVE set, branch misses never get one. With FAKE_CPUS it has that many CPUs, and
 * the events of those that are not real count nothing. With SLOW_DISABLE it pauses after it has
 * disabled an event, as when it loses its CPU there. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

enum {
    MAX_DESCRIPTORS = 1 << 16,
};

static const struct fake {
    uint32_t type;
    uint64_t config;
    double rate; /* events a nanosecond */
} fakes[] = {
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 2},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 3},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 0.003},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 0.015},
    {PERF_TYPE_RAW, 0x01a4, 12},   /* slots */
    {PERF_TYPE_RAW, 0x02c2, 4.8},  /* retired */
    {PERF_TYPE_RAW, 0x02a4, 3.6},  /* back end */
    {PERF_TYPE_RAW, 0x019c, 2.52}, /* not delivered */
    {PERF_TYPE_RAW, 0x10ad, 0.12}, /* dropped */
};

static const struct fake *opened[MAX_DESCRIPTORS];

static double share_of(const struct fake *fake)
{
    if (fake->type == PERF_TYPE_RAW)
        return 0.5;
    return fake->config == PERF_COUNT_HW_BRANCH_MISSES && getenv("STARVE") ? 0 : 1;
}

static long open_event(struct perf_event_attr attributes, const long *rest)
{
    const struct fake *fake = NULL;
    for (size_t index = 0; index < sizeof(fakes) / sizeof(*fakes); index++) {
        if (fakes[index].type == attributes.type && fakes[index].config == attributes.config)
            fake = &fakes[index];
    }
    if (fake) {
        double rate = fake->rate * share_of(fake);
        attributes.type = PERF_TYPE_SOFTWARE;
        attributes.config = PERF_COUNT_SW_CPU_CLOCK;
        attributes.precise_ip = 0;
        attributes.sample_period =
            rate > 0 ? (uint64_t)((double)attributes.sample_period / rate) : 1ULL << 60;
    }
    long cpu = (int)rest[1];
    if (cpu >= NEXT(sysconf)(_SC_NPROCESSORS_CONF)) {
        cpu = 0;
        fake = NULL;
        attributes.type = PERF_TYPE_SOFTWARE;
        attributes.config = PERF_COUNT_SW_DUMMY;
        attributes.mmap = attributes.mmap2 = attributes.task = attributes.comm = 0;
        attributes.comm_exec = attributes.ksymbol = 0;
    }
    long fd = NEXT(syscall)(SYS_perf_event_open, &attributes, rest[0], cpu, rest[2], rest[3]);
    if (fd >= 0 && fd < MAX_DESCRIPTORS)
        opened[fd] = fake;
    return fd;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    void *first = va_arg(list, void *);
    long rest[5];
    for (size_t index = 0; index < 5; index++)
        rest[index] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open)
        return open_event(*(struct perf_event_attr *)first, rest);
    return NEXT(syscall)(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

long sysconf(int name)
{
    bool is_count = name == _SC_NPROCESSORS_CONF || name == _SC_NPROCESSORS_ONLN;
    const char *count = is_count ? getenv("FAKE_CPUS") : NULL;
    return count ? strtol(count, NULL, 10) : NEXT(sysconf)(name);
}

/* The fake CPUs are online. */
int stat(const char *path, struct stat *status)
{
    bool is_of_cpu = getenv("FAKE_CPUS") && strstr(path, "/devices/system/cpu/cpu");
    return NEXT(stat)(is_of_cpu ? "/sys/devices/system/cpu/cpu0/topology" : path, status);
}

ssize_t read(int fd, void *bytes, size_t size)
{
    ssize_t result = NEXT(read)(fd, bytes, size);
    const struct fake *fake = result == 24 && fd < MAX_DESCRIPTORS ? opened[fd] : NULL;
    if (fake) {
        uint64_t *words = bytes; /* the count, the time enabled and the time running */
        words[0] = (uint64_t)((double)words[0] * fake->rate * share_of(fake));
        words[2] = (uint64_t)((double)words[2] * share_of(fake));
    }
    return result;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list list;
    va_start(list, request);
    int result = NEXT(ioctl)(fd, request, va_arg(list, void *));
    va_end(list);
    if (request == PERF_EVENT_IOC_DISABLE && getenv("SLOW_DISABLE"))
        usleep(3000);
    return result;
}

int close(int fd)
{
    if (fd >= 0 && fd < MAX_DESCRIPTORS)
        opened[fd] = NULL;
    return NEXT(close)(fd);
}

int open(const char *path, int flags, ...)
{
    static const char info[] = "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 143\n";
    va_list list;
    va_start(list, flags);
    unsigned mode = va_arg(list, unsigned);
    va_end(list);
    if (strstr(path, "/bus/event_source/devices/cpu_")) {
        errno = ENOENT;
        return -1;
    }
    if (strcmp(path, "/proc/cpuinfo") != 0)
        return NEXT(open)(path, flags, mode);
    int fd = memfd_create("cpuinfo", MFD_CLOEXEC);
    return pwrite(fd, info, strlen(info), 0) < 0 ? -1 : fd;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
