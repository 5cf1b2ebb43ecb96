#include "capture/bpf/wait_watch.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "os/linux/descriptor.h"
#include "os/os.h"

#define PACING_INTERVAL (20 * MILLISECOND)
#define MAX_NEGLIGIBLE (50 * MILLISECOND)
#define MAX_THRESHOLD SECOND

enum {
    WAITS_A_SECOND = 4000, /* that we are willing to unwind */
    NEGLIGIBLE_PART = 100,
    READ_SIZE = 64 << 10,
};

static struct error *iterate(const struct bpf_link *iterator, struct buffer *output)
{
    AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(iterator));
    for (ssize_t size = 1; fd >= 0;) {
        size = read(fd, buffer_extend(output, READ_SIZE), READ_SIZE);
        output->size -= READ_SIZE - (size_t)MAX(size, 0);
        if (size == 0)
            return NULL;
        if (size < 0 && errno != EAGAIN && errno != EINTR)
            break;
    }
    return error_system(errno, "listing the threads");
}

static void warn_of(const struct wait_watch *watch, struct error *error)
{
    if (!error)
        return;
    AUTO_FREE char *cause = error_flatten(error);
    log_warning(watch->options->log, "the waits of some threads are missing: %s", cause);
    error_free(error);
}

static struct error *register_threads(const struct wait_watch *watch)
{
    CLEANUP(buffer_deinit) struct buffer nothing = {0};
    return iterate(watch->sampler->links.register_threads, &nothing);
}

struct error *wait_watch_start(struct wait_watch *watch)
{
    watch->started_at = watch->paced_at = os_monotonic_time();
    /* A thread that we have not met yet may start another behind us. */
    TRY(register_threads(watch));
    return register_threads(watch);
}

void wait_watch_adapt(struct wait_watch *watch, const id_list *pids)
{
    struct map present = {0};
    bool has_news = false;
    array_each (pid, pids) {
        map_put(&present, *pid, 0, true);
        if (map_get(&watch->met, *pid, 0))
            continue;
        has_news = true;
        bpf_map_update_elem(bpf_map__fd(watch->sampler->maps.members), pid, &(uint8_t){1}, BPF_ANY);
    }
    map_deinit(&watch->met);
    watch->met = present;
    if (has_news && watch->started_at)
        warn_of(watch, register_threads(watch));
}

/* Weights keep the totals true whatever the threshold is. */
static void pace(struct wait_watch *watch)
{
    uint64_t now = os_monotonic_time();
    if (now < watch->paced_at + PACING_INTERVAL)
        return;
    uint64_t allowed = (now - watch->paced_at) * WAITS_A_SECOND / SECOND;
    uint64_t count = watch->join.count - watch->paced_count;
    uint64_t threshold = watch->sampler->bss->shortest_sure_wait;
    if (count > allowed)
        threshold =
            MIN(threshold * MIN(count + allowed, 8 * allowed) / (2 * allowed), MAX_THRESHOLD);
    else if (count < allowed / 2)
        threshold = MAX(threshold - threshold / 8, watch->options->period);
    watch->highest_threshold = MAX(watch->highest_threshold, threshold);
    watch->sampler->bss->shortest_sure_wait = threshold;
    watch->paced_at = now;
    watch->paced_count = watch->join.count;
}

void wait_watch_poll(struct wait_watch *watch, struct event_sink *sink)
{
    pace(watch);
    const struct record_wait *waits = (const void *)watch->last_waits.bytes;
    for (size_t index = 0; index < watch->last_waits.size / sizeof(*waits); index++)
        wait_join_add_wait(&watch->join, &waits[index], true, sink);
    watch->last_waits.size = 0;
}

void wait_watch_stop(struct wait_watch *watch)
{
    uint64_t now = os_monotonic_time();
    watch->sampler->bss->watch_end = now - watch->join.clock_offset;
    watch->join.negligible = MIN((now - watch->started_at) / NEGLIGIBLE_PART, MAX_NEGLIGIBLE);
    warn_of(watch, iterate(watch->sampler->links.list_last_waits, &watch->last_waits));
    if (watch->highest_threshold > 2 * watch->options->period)
        log_info(watch->options->log, "waits came so fast that those of up to %.0f ms were sampled",
                 (double)watch->highest_threshold / MILLISECOND);
}

void wait_watch_deinit(struct wait_watch *watch)
{
    wait_join_deinit(&watch->join);
    map_deinit(&watch->met);
    buffer_deinit(&watch->last_waits);
}
