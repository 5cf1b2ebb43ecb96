#include "full_load.h"

#include <stdio.h>

/* As in collect/collect.c. */
#define POLL_INTERVAL (50 * MILLISECOND)

enum {
    PAGE_BYTES = 4096,
};

void full_load_hold(struct full_load *load, const struct event *sample)
{
    struct held_sample held = {*sample, *sample->stack.registers, *sample->stack.copy,
                               map_get(&load->counts, sample->tid, 0)};
    map_put(&load->counts, sample->tid, 0, held.turn + 1);
    held.copy.segments = arena_copy(&load->segments, held.copy.segments,
                                    held.copy.count * sizeof(*held.copy.segments));
    /* In a ring, it would be beside the registers. */
    if (sample->thread_name)
        held.event.thread_name =
            intern_get(&load->names, intern_string(&load->names, sample->thread_name));
    /* A ring's pages are mapped too. */
    for (size_t index = 0; index < held.copy.count; index++) {
        const volatile uint8_t *bytes = held.copy.segments[index].bytes;
        for (size_t offset = 0; offset < held.copy.segments[index].size; offset += PAGE_BYTES)
            (void)bytes[offset];
    }
    array_push(&load->samples, held);
}

static int compare_turns(const void *one, const void *other)
{
    const struct held_sample *first = one, *second = other;
    return COMPARE(first->turn, second->turn) ?: COMPARE(first->event.tid, second->event.tid);
}

void full_load_play(struct full_load *load, struct sampler *sampler, uint64_t *time)
{
    array_sort(&load->samples, compare_turns);
    AUTO_FREE struct stack_loan *loans = heap_allocate(load->samples.count + 1, sizeof(*loans));
    uint64_t origin = *time, next_poll = origin, began = os_monotonic_time();
    size_t untimed = 0;
    array_each (held, &load->samples) {
        /* Reading the binaries' symbols is done once, however long the load lasts. */
        if (held->turn && !untimed) {
            untimed = (size_t)(held - load->samples.items);
            sampler_flush(sampler);
            while (!symbolizer_wait(sampler->symbolizer, SECOND))
                continue;
            began = os_monotonic_time();
        }
        struct event event = held->event;
        *time = event.time = origin + held->turn * sampler->period;
        event.stack.registers = &held->registers;
        event.stack.copy = &held->copy;
        event.stack.loan = &loans[held - load->samples.items];
        sampler->sink.on_event(&sampler->sink, &event);
        if (*time < next_poll)
            continue;
        next_poll = *time + POLL_INTERVAL;
        sampler_poll(sampler);
        symbolizer_wake(sampler->symbolizer);
    }
    sampler_flush(sampler);
    recording_writer_compress(recording_output_lock(sampler->modules->output));
    recording_output_unlock(sampler->modules->output);
    printf("samples %zu threads %zu joined %llu by_workers %llu seconds %.6f\n",
           load->samples.count - untimed, load->counts.count,
           (unsigned long long)sampler->joined_count, (unsigned long long)sampler->worker_count,
           (double)(os_monotonic_time() - began) / SECOND);
}

void full_load_deinit(struct full_load *load)
{
    array_deinit(&load->samples);
    map_deinit(&load->counts);
    intern_deinit(&load->names);
    arena_deinit(&load->segments);
}
