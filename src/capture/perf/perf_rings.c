#include "capture/perf/perf_rings.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/memory.h"
#include "os/os.h"
#include "process/proc_linux.h"

enum {
    PAGE_BYTES = 4096,
    LARGEST_RECORD = 64 * 1024,
    SMALLEST_RING = 2 * LARGEST_RECORD,
    SAMPLE_TIME_OFFSET = 16,  /* after the header and the thread's ids */
    TRAILER_TIME_OFFSET = 16, /* from the end of any other record */
};

static void close_rings(struct perf_rings *rings)
{
    array_each (ring, &rings->rings) {
        munmap(ring->control, PAGE_BYTES + rings->size);
        close(ring->fd);
    }
    rings->rings.count = 0;
}

struct error *perf_rings_also_watch(struct perf_rings *rings, int fd)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    if (epoll_ctl(rings->epoll, EPOLL_CTL_ADD, fd, &interest) != 0)
        return error_system(errno, "watching a ring buffer");
    return NULL;
}

static struct error *open_rings(struct perf_rings *rings, struct perf_event_attr *attributes,
                                int tid, bool *too_large)
{
    rings->has_addresses = attributes->sample_type & PERF_SAMPLE_IP;
    attributes->watermark = 1;
    attributes->wakeup_watermark = (uint32_t)(rings->size / 4);
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        int fd = perf_event_open(attributes, tid, cpu);
        if (fd == -ENODEV) /* offline */
            continue;
        if (fd < 0)
            return perf_event_explain(-fd);
        void *control =
            mmap(NULL, PAGE_BYTES + rings->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (control == MAP_FAILED) {
            struct error *error = error_system(errno, "mapping a ring buffer");
            close(fd);
            *too_large = true;
            return error_add(error, "raise the limit on locked memory: ulimit -l");
        }
        array_push(&rings->rings, (struct perf_ring){.fd = fd, .cpu = cpu, .control = control});
        TRY(perf_rings_also_watch(rings, fd));
    }
    return NULL;
}

struct error *perf_rings_init(struct perf_rings *rings, struct perf_event_attr attributes, int tid,
                              size_t size)
{
    *rings = (struct perf_rings){.size = size, .scratch = heap_allocate(1, LARGEST_RECORD)};
    uint64_t cpu_count = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t room = memory_fit_buffer(size * cpu_count);
    while (rings->size * cpu_count > room && rings->size > SMALLEST_RING)
        rings->size /= 2;
    rings->clock_offset = proc_clock_offset();
    rings->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (rings->epoll < 0)
        return error_system(errno, "making an epoll descriptor");
    for (;; rings->size /= 2) {
        bool too_large = false;
        struct error *error = open_rings(rings, &attributes, tid, &too_large);
        if (!too_large || rings->size <= SMALLEST_RING)
            return error;
        error_free(error);
        close_rings(rings);
    }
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
static const uint8_t *unread(const struct perf_rings *rings, const struct perf_ring *ring,
                             size_t distance)
{
    size_t position = (ring->control->data_tail + distance) & (rings->size - 1);
    return (const uint8_t *)ring->control + PAGE_BYTES + position;
}

static void peek(const struct perf_rings *rings, struct perf_ring *ring)
{
    ring->next_time = UINT64_MAX;
    if (__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) == ring->control->data_tail)
        return;
    struct perf_event_header header;
    memcpy(&header, unread(rings, ring, 0), sizeof(header));
    size_t offset = header.type == PERF_RECORD_SAMPLE
                        ? SAMPLE_TIME_OFFSET + rings->has_addresses * (int)sizeof(uint64_t)
                        : header.size - TRAILER_TIME_OFFSET;
    memcpy(&ring->next_time, unread(rings, ring, offset), sizeof(ring->next_time));
    ring->next_time += rings->clock_offset;
}

static void deliver_one(struct perf_rings *rings, struct perf_ring *ring,
                        struct perf_record_sink *sink)
{
    struct perf_record record = {.time = ring->next_time, .cpu = ring->cpu};
    const uint8_t *bytes = unread(rings, ring, 0);
    memcpy(&record.header, bytes, sizeof(record.header));
    size_t before_wrap = rings->size - (ring->control->data_tail & (rings->size - 1));
    if (record.header.size > before_wrap) {
        memcpy(rings->scratch, bytes, before_wrap);
        memcpy(rings->scratch + before_wrap, unread(rings, ring, before_wrap),
               record.header.size - before_wrap);
        bytes = rings->scratch;
    }
    record.body = cursor_over(bytes, record.header.size);
    cursor_bytes(&record.body, sizeof(record.header));
    sink->on_record(sink, &record);
    __atomic_store_n(&ring->control->data_tail, ring->control->data_tail + record.header.size,
                     __ATOMIC_RELEASE);
    peek(rings, ring);
}

void perf_rings_deliver(struct perf_rings *rings, uint64_t until, struct perf_record_sink *sink)
{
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
            rings->quiet_until = LESSER(now, oldest->next_time);
            return;
        }
        deliver_one(rings, oldest, sink);
    }
}
