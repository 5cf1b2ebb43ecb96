#include "capture/bpf/wait_tracing.h"

#include <bpf/bpf.h>

#include "capture/bpf/task_iterator.h"
#include "os/os.h"

#define ADJUSTMENT_INTERVAL (20 * MILLISECOND)
#define MAX_NEGLIGIBLE_WAIT (50 * MILLISECOND)
#define MAX_THRESHOLD SECOND

enum {
    MAX_WAITS_PER_SECOND = 4000, /* that are unwound */
    NEGLIGIBLE_PART = 100,
};

static void warn_if_failed(const struct wait_tracing *tracing, struct error *error)
{
    if (!error)
        return;
    AUTO_FREE char *cause = error_flatten(error);
    log_warning(tracing->options->log, "the waits of some threads are missing: %s", cause);
    error_free(error);
}

static struct error *register_threads(struct wait_tracing *tracing)
{
    CLEANUP(buffer_deinit) struct buffer records = {0};
    TRY(task_iterator_run(tracing->sampler->links.register_threads, &records));
    const struct record_blocked *blocked = (const void *)records.bytes;
    for (size_t index = 0; index < records.size / sizeof(*blocked); index++)
        wait_join_add_blocked(&tracing->join, &blocked[index]);
    return NULL;
}

struct error *wait_tracing_start(struct wait_tracing *tracing)
{
    tracing->started_at = tracing->adjusted_at = os_monotonic_time();
    /* An unregistered thread may start another during the first pass. */
    TRY(register_threads(tracing));
    return register_threads(tracing);
}

void wait_tracing_adapt(struct wait_tracing *tracing, const id_list *pids)
{
    struct map present = {0};
    bool has_new = false;
    array_each (pid, pids) {
        map_put(&present, *pid, 0, true);
        if (map_get(&tracing->registered, *pid, 0))
            continue;
        has_new = true;
        bpf_map_update_elem(bpf_map__fd(tracing->sampler->maps.members), pid, &(uint8_t){1},
                            BPF_ANY);
    }
    map_deinit(&tracing->registered);
    tracing->registered = present;
    if (has_new && tracing->started_at)
        warn_if_failed(tracing, register_threads(tracing));
}

/* Adapts the length below which waits are sampled. Their weights keep the totals unbiased at any
 * threshold. */
static void adjust_threshold(struct wait_tracing *tracing)
{
    uint64_t now = os_monotonic_time();
    if (now < tracing->adjusted_at + ADJUSTMENT_INTERVAL)
        return;
    uint64_t allowed = (now - tracing->adjusted_at) * MAX_WAITS_PER_SECOND / SECOND;
    uint64_t count = tracing->join.count - tracing->adjusted_count;
    uint64_t threshold = tracing->sampler->bss->wait_threshold;
    if (count > allowed)
        threshold =
            MIN(threshold * MIN(count + allowed, 8 * allowed) / (2 * allowed), MAX_THRESHOLD);
    else if (count < allowed / 2)
        threshold = MAX(threshold - threshold / 8, tracing->options->period);
    tracing->highest_threshold = MAX(tracing->highest_threshold, threshold);
    tracing->sampler->bss->wait_threshold = threshold;
    tracing->adjusted_at = now;
    tracing->adjusted_count = tracing->join.count;
}

void wait_tracing_poll(struct wait_tracing *tracing, struct event_sink *sink)
{
    adjust_threshold(tracing);
    const struct record_wait *waits = (const void *)tracing->last_waits.bytes;
    for (size_t index = 0; index < tracing->last_waits.size / sizeof(*waits); index++)
        wait_join_add_wait(&tracing->join, &waits[index], true, sink);
    tracing->last_waits.size = 0;
}

void wait_tracing_stop(struct wait_tracing *tracing)
{
    uint64_t now = os_monotonic_time();
    tracing->sampler->bss->tracing_end = now - tracing->join.clock_offset;
    tracing->join.negligible =
        MIN((now - tracing->started_at) / NEGLIGIBLE_PART, MAX_NEGLIGIBLE_WAIT);
    warn_if_failed(
        tracing, task_iterator_run(tracing->sampler->links.list_last_waits, &tracing->last_waits));
    wait_join_copy_early(&tracing->join, (const void *)tracing->last_waits.bytes,
                         tracing->last_waits.size / sizeof(struct record_wait));
    if (tracing->highest_threshold > 2 * tracing->options->period)
        log_info(tracing->options->log,
                 "waits were so frequent that those of up to %.0f ms were sampled",
                 (double)tracing->highest_threshold / MILLISECOND);
}

void wait_tracing_deinit(struct wait_tracing *tracing)
{
    wait_join_deinit(&tracing->join);
    map_deinit(&tracing->registered);
    buffer_deinit(&tracing->last_waits);
}
