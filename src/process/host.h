/* All that the tracker and the runtimes may ask of the machine that the target runs on. A host is
 * live, or replays what a live one answered. Given the same events and the same answers, they give
 * the same frames. Each OS adds its own questions, in track/linux/host.h and track/windows/host.h.
 *
 * One thread uses a host. */
#pragma once

#include "base/error.h"
#include "os/os.h"
#include "os/work_queue.h"

struct live_process;

struct host {
    /* On the clock of events. */
    uint64_t (*now)(struct host *host);

    /* As live_open. The process's `host` is this one. */
    struct error *(*open_process)(struct host *host, uint32_t pid, struct live_process **process);

    /* Takes over work that reads files, and runs it on another thread, in order. */
    void (*start_work)(struct host *host, struct work *work);

    /* Whether all such work has finished. With `wait`, it returns only once it has. */
    bool (*finish_work)(struct host *host, bool wait);

    void (*destroy)(struct host *host);

    struct work_queue *queue; /* of a live host, from its first work on */
};

/* NULL stands for this machine. */
static inline uint64_t host_now(struct host *host)
{
    return host ? host->now(host) : os_monotonic_time();
}
