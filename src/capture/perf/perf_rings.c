/* The layouts of a ring and its records are in include/uapi/linux/perf_event.h. */
#include "capture/perf/perf_rings.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/linux/descriptor.h"
#include "os/memory.h"
#include "os/os.h"
#include "process/linux/proc.h"

enum {
    PAGE_BYTES = 4096,
    MAX_RECORD_SIZE = 64 * 1024,
    MIN_RING_SIZE = 2 * MAX_RECORD_SIZE,
    MAX_HISTORY_RECORD_SIZE = PATH_MAX + 256, /* a mapping, after a count of lost records */
    PREVIEW_SIZE = 40,                        /* the header and four words */
    SAMPLE_TIME_OFFSET = 16,                  /* after the header and the thread's ids */
    TRAILER_TIME_OFFSET = 24,                 /* from the end of any other record */
};

static void close_rings(struct perf_rings *rings)
{
    array_each (ring, &rings->rings) {
        munmap(ring->control, PAGE_BYTES + ring->size);
        close(ring->fd);
        descriptor_close_pointer(&ring->successor);
    }
    rings->rings.count = 0;
}

struct error *perf_rings_add_wakeup_fd(struct perf_rings *rings, int fd)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    if (epoll_ctl(rings->epoll, EPOLL_CTL_ADD, fd, &interest) != 0)
        return error_system(errno, "watching a ring buffer");
    return NULL;
}

/* The kernel makes this folder anew each time that the CPU comes online. A CPU that was away for a
 * moment, as while the machine slept, has lost its events all the same. */
static uint64_t instance_of(int cpu)
{
    char path[64];
    snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/topology", cpu);
    struct stat status;
    if (stat(path, &status) == 0)
        return status.st_ino;
    return access("/sys/devices/system/cpu/cpu0", F_OK) != 0; /* without sysfs, each is tried */
}

static struct error *open_ring(struct perf_rings *rings, int cpu, size_t size, bool *too_large)
{
    uint64_t instance = instance_of(cpu);
    rings->attributes.wakeup_watermark = (uint32_t)(size / 4);
    /* A thread's event would open on an offline CPU, but only online ones add to the allowance. */
    int fd = instance ? perf_event_open(&rings->attributes, rings->tid, cpu) : -ENODEV;
    if (fd < 0)
        return fd == -ENODEV ? NULL : perf_event_explain(-fd);
    void *control = mmap(NULL, PAGE_BYTES + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED) {
        struct error *error = error_system(errno, "mapping a ring buffer");
        close(fd);
        *too_large = true;
        return error_add(error, "raise the limit on locked memory: ulimit -l");
    }
    array_push(&rings->rings, (struct perf_ring){fd, cpu, control, size, .cpu_instance = instance,
                                                 .successor = -1});
    return perf_rings_add_wakeup_fd(rings, fd);
}

static struct error *open_rings(struct perf_rings *rings, bool *too_large)
{
    for (size_t cpu = 0; cpu < rings->possible_cpus; cpu++)
        TRY(open_ring(rings, (int)cpu, rings->size, too_large));
    return NULL;
}

struct error *perf_rings_init(struct perf_rings *rings, struct perf_event_attr attributes, int tid,
                              size_t size)
{
    attributes.watermark = 1;
    *rings = (struct perf_rings){.attributes = attributes,
                                 .tid = tid,
                                 .size = size,
                                 .scratch = heap_allocate(1, MAX_RECORD_SIZE)};
    uint64_t cpu_count = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t room = memory_fit_buffer(size * cpu_count);
    while (rings->size * cpu_count > room && rings->size > MIN_RING_SIZE)
        rings->size /= 2;
    rings->possible_cpus = (size_t)sysconf(_SC_NPROCESSORS_CONF);
    rings->clock_offset = proc_clock_offset();
    rings->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (rings->epoll < 0)
        return error_system(errno, "making an epoll descriptor");
    for (;; rings->size /= 2) {
        bool too_large = false;
        struct error *error = open_rings(rings, &too_large);
        if (!too_large || rings->size <= MIN_RING_SIZE)
            return error;
        error_free(error);
        close_rings(rings);
    }
}

/* Returns the descriptor of an event that writes to the ring, or -1. */
static int open_into(const struct perf_ring *ring, struct perf_event_attr attributes, int tid)
{
    int fd = perf_event_open(&attributes, tid, ring->cpu);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0)
        return MAX(fd, -1);
    close(fd);
    return -1;
}

/* A thread's events survive a CPU going offline, and the CPU's own must be opened again. */
static bool follow_cpu(struct perf_rings *rings, struct perf_ring *ring)
{
    uint64_t instance = instance_of(ring->cpu);
    bool has_returned = instance && instance != ring->cpu_instance && rings->tid < 0;
    if (has_returned) {
        descriptor_close_pointer(&ring->successor);
        ring->successor = open_into(ring, rings->attributes, rings->tid);
    }
    ring->cpu_instance = has_returned && ring->successor < 0 ? 0 : instance;
    return has_returned && ring->cpu_instance;
}

static bool add_late_ring(struct perf_rings *rings, int cpu)
{
    size_t count = rings->rings.count;
    bool too_large = true;
    for (size_t size = rings->size; too_large && size >= MIN_RING_SIZE; size /= 2) {
        too_large = false;
        error_free(open_ring(rings, cpu, size, &too_large)); /* the next call tries again */
    }
    return rings->rings.count > count;
}

bool perf_rings_follow_cpus(struct perf_rings *rings)
{
    AUTO_FREE bool *has_ring = heap_allocate(rings->possible_cpus, sizeof(*has_ring));
    bool has_new = false;
    array_each (ring, &rings->rings) {
        has_new |= follow_cpu(rings, ring);
        has_ring[ring->cpu] = true;
    }
    for (size_t cpu = 0; cpu < rings->possible_cpus; cpu++)
        has_new |= !has_ring[cpu] && add_late_ring(rings, (int)cpu);
    rings->has_new_cpu |= has_new;
    return has_new;
}

void perf_rings_deinit(struct perf_rings *rings)
{
    close_rings(rings);
    if (rings->scratch && rings->epoll >= 0)
        close(rings->epoll);
    array_deinit(&rings->rings);
    free(rings->scratch);
}

void perf_rings_wait(struct perf_rings *rings, uint64_t timeout)
{
    struct epoll_event ready[64];
    epoll_wait(rings->epoll, ready, COUNT_OF(ready),
               (int)((timeout + MILLISECOND - 1) / MILLISECOND));
}

/* The bytes at a distance from the ring's first unread one. Words are aligned, and never wrap. */
static const uint8_t *unread(const struct perf_ring *ring, size_t distance)
{
    size_t position = (ring->control->data_tail + distance) & (ring->size - 1);
    return (const uint8_t *)ring->control + PAGE_BYTES + position;
}

/* That many bytes from there, in place, or joined in `scratch` if they wrap. */
static struct cursor cursor_at(const struct perf_ring *ring, size_t distance, size_t size,
                               uint8_t *scratch)
{
    size_t before_wrap = ring->size - ((ring->control->data_tail + distance) & (ring->size - 1));
    if (size <= before_wrap)
        return cursor_over(unread(ring, distance), size);
    memcpy(scratch, unread(ring, distance), before_wrap);
    memcpy(scratch + before_wrap, unread(ring, distance + before_wrap), size - before_wrap);
    return cursor_over(scratch, size);
}

static uint64_t time_of(const struct perf_rings *rings, const struct perf_ring *ring,
                        size_t distance)
{
    struct perf_event_header header;
    memcpy(&header, unread(ring, distance), sizeof(header));
    bool has_address = rings->attributes.sample_type & PERF_SAMPLE_IP;
    size_t offset = header.type == PERF_RECORD_SAMPLE
                        ? SAMPLE_TIME_OFFSET + has_address * (int)sizeof(uint64_t)
                        : header.size - TRAILER_TIME_OFFSET;
    uint64_t time;
    memcpy(&time, unread(ring, distance + offset), sizeof(time));
    return time + rings->clock_offset;
}

static uint64_t head_of(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static void peek(const struct perf_rings *rings, struct perf_ring *ring)
{
    bool is_empty = head_of(ring) == ring->control->data_tail;
    ring->next_time = is_empty ? UINT64_MAX : time_of(rings, ring, 0);
}

static void preview_one(const struct perf_rings *rings, struct perf_ring *ring,
                        struct perf_record_sink *sink)
{
    size_t distance = ring->previewed - ring->control->data_tail;
    struct perf_record record = {.time = time_of(rings, ring, distance), .cpu = ring->cpu};
    memcpy(&record.header, unread(ring, distance), sizeof(record.header));
    uint8_t scratch[PREVIEW_SIZE];
    record.body = cursor_at(ring, distance, MIN(record.header.size, sizeof(scratch)), scratch);
    cursor_bytes(&record.body, sizeof(record.header));
    ring->previewed += record.header.size;
    sink->on_record(sink, &record);
}

void perf_rings_preview(struct perf_rings *rings, struct perf_record_sink *sink)
{
    array_each (ring, &rings->rings) {
        ring->previewed = MAX(ring->previewed, (uint64_t)ring->control->data_tail);
        for (uint64_t head = head_of(ring); ring->previewed < head;)
            preview_one(rings, ring, sink);
    }
}

static uint64_t room_in(const struct perf_ring *ring, uint64_t tail)
{
    uint64_t used = __atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST) - tail;
    return ring->size - MIN(used, ring->size);
}

static void deliver_gap(uint64_t time, uint64_t until, struct perf_record_sink *sink)
{
    struct perf_record record = {
        {.type = PERF_RECORD_GAP}, cursor_over(&until, sizeof(until)), .time = time};
    sink->on_record(sink, &record);
}

/* The ring was at its fullest just before this. */
static void release(struct perf_rings *rings, struct perf_ring *ring,
                    const struct perf_record *record, struct perf_record_sink *sink)
{
    uint64_t tail = ring->control->data_tail;
    __atomic_store_n(&ring->control->data_tail, tail + record->header.size, __ATOMIC_SEQ_CST);
    uint64_t room = room_in(ring, tail);
    ring->may_have_unreported_loss |= room < MAX_RECORD_SIZE;
    if (room < MAX_HISTORY_RECORD_SIZE) {
        ring->gap_position = ring->gap_position ?: tail + ring->size - MAX_HISTORY_RECORD_SIZE;
        rings->full_until = os_monotonic_time();
    }
    if (ring->gap_position && ring->control->data_tail > ring->gap_position) {
        ring->gap_position = 0;
        deliver_gap(record->time, rings->full_until, sink);
    }
}

static void deliver_one(struct perf_rings *rings, struct perf_ring *ring,
                        struct perf_record_sink *sink)
{
    struct perf_record record = {.time = ring->next_time, .cpu = ring->cpu};
    memcpy(&record.header, unread(ring, 0), sizeof(record.header));
    record.body = cursor_at(ring, 0, record.header.size, rings->scratch);
    cursor_bytes(&record.body, sizeof(record.header));
    record.fill = 1 - (double)room_in(ring, ring->control->data_tail) / (double)ring->size;
    sink->on_record(sink, &record);
    release(rings, ring, &record, sink);
    peek(rings, ring);
}

void perf_rings_deliver(struct perf_rings *rings, uint64_t until, struct perf_record_sink *sink)
{
    if (rings->has_new_cpu) {
        rings->has_new_cpu = false;
        deliver_gap(until, os_monotonic_time(), sink);
    }
    if (until < rings->quiet_until)
        return;
    /* A record that is still being written now cannot be the cause of anything before now. */
    uint64_t now = os_monotonic_time();
    array_each (ring, &rings->rings)
        peek(rings, ring);
    for (;;) {
        struct perf_ring *oldest = rings->rings.items;
        array_each (ring, &rings->rings) {
            if (ring->next_time < oldest->next_time)
                oldest = ring;
        }
        if (oldest->next_time > until) {
            rings->quiet_until = MIN(now, oldest->next_time);
            return;
        }
        deliver_one(rings, oldest, sink);
    }
}

/* Causes a dummy record, before which the kernel writes its count of lost ones. Only a thread on
 * the ring's CPU can do that. */
static void force_lost_record(struct perf_ring *ring)
{
    struct perf_event_attr attributes = perf_event_blank();
    attributes.disabled = 0;
    attributes.mmap_data = 1;
    AUTO_CLOSE int fd = open_into(ring, attributes, 0);
    cpu_set_t usual[OS_MAX_CPUS / CPU_SETSIZE];
    cpu_set_t wanted[OS_MAX_CPUS / CPU_SETSIZE] = {0};
    CPU_SET_S((size_t)ring->cpu, sizeof(wanted), wanted);
    if (fd < 0 || sched_getaffinity(0, sizeof(usual), usual) ||
        sched_setaffinity(0, sizeof(wanted), wanted))
        return;
    munmap(mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE_BYTES);
    sched_setaffinity(0, sizeof(usual), usual);
}

void perf_rings_drain(struct perf_rings *rings, struct perf_record_sink *sink)
{
    perf_rings_deliver(rings, os_monotonic_time(), sink);
    array_each (ring, &rings->rings) {
        if (ring->may_have_unreported_loss)
            force_lost_record(ring);
        ring->may_have_unreported_loss = false;
    }
    perf_rings_deliver(rings, os_monotonic_time(), sink);
}
