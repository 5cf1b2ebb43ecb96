#include "analysis/waits/wait_tally.h"

enum {
    MAX_SPANS = 1 << 20,
    MAX_TICKS = 1 << 20,
    /* Ticks are left out in bins of time, which are long so that few ticks straddle two. */
    BIN_PERIODS = 256,
};

_Static_assert(sizeof(struct wait_key) == sizeof(uint64_t) + 12 * sizeof(uint32_t), "padded");

void wait_sum_add(struct wait_sum *sum, const struct wait_sum *more)
{
    sum->weight += more->weight;
    sum->samples += more->samples;
    sum->count += more->count;
    sum->longest = MAX(sum->longest, more->longest);
    sum->bytes += more->bytes;
}

static uint64_t scaled(uint64_t weight, uint64_t part, uint64_t whole)
{
    return part == whole ? weight : (uint64_t)((__uint128_t)weight * part / whole);
}

uint32_t wait_tally_entry_of(struct wait_tally *tally, const struct sample *sample)
{
    struct wait_key key = {
        .address = sample->wait.address,
        .thread = sample->thread,
        .stack = sample->stack,
        .end = sample->end,
        .kind = sample->wait.kind,
        .flags = sample->wait.flags & (WAIT_WRITES | WAIT_LISTENS),
        .is_request = sample->kind == SAMPLE_DISK_REQUEST,
        .variable = sample->variable,
        .object = intern_string(&tally->names, sample->wait.object),
        .device = intern_string(&tally->names, sample->wait.device),
        .waker = sample->waker,
    };
    uint32_t index = intern_bytes(&tally->keys, &key, sizeof(key)) - 1;
    if (index >= tally->entries.count)
        array_push(&tally->entries, (struct wait_entry){.key = key});
    return index;
}

/* Halves the spans at least, so that the cost of this is spread over as many new ones. */
static void drop_light_spans(struct wait_tally *tally)
{
    while (tally->spans.count > MAX_SPANS / 2) {
        tally->lightest_span = tally->lightest_span * 2 + 1;
        size_t kept = 0;
        array_each (span, &tally->spans) {
            if (span->weight > tally->lightest_span)
                tally->spans.items[kept++] = *span;
        }
        tally->spans.count = kept;
    }
}

static void add_span(struct wait_tally *tally, struct wait_span span, const struct filter *filter)
{
    struct time_range kept = filter_trim(filter, span.time, span.length);
    if (kept.from >= kept.to)
        return;
    span.weight = scaled(span.weight, kept.to - kept.from, span.length);
    span.time = kept.from;
    span.length = kept.to - kept.from;
    if (tally->spans.count == MAX_SPANS && !filter->keeps_all_spans)
        drop_light_spans(tally);
    if (span.weight > tally->lightest_span)
        array_push(&tally->spans, span);
}

static void add_running(struct wait_tally *tally, const struct sample *sample, uint64_t weight)
{
    while (tally->running.count <= sample->thread) {
        array_push(&tally->running, 0);
        array_push(&tally->off_cpu, (struct off_cpu){0});
    }
    tally->running.items[sample->thread] += weight;
    tally->off_cpu.items[sample->thread].ready += sample->off_cpu.ready;
    tally->off_cpu.items[sample->thread].blocked += sample->off_cpu.blocked;
}

void wait_tally_add(struct wait_tally *tally, const struct sample *sample,
                    const struct filter *filter)
{
    bool is_request = sample->kind == SAMPLE_DISK_REQUEST;
    tally->has_requests |= is_request;
    tally->has_waits |= !is_request;
    tally->missed_events += sample->off_cpu.missed_events;
    tally->reconstructed += sample->wait.flags & WAIT_RECONSTRUCTED ? sample->weight : 0;
    uint64_t length = sample->wait.length;
    uint64_t extent = MAX(length ? length : sample->weight, 1);
    uint64_t overlap = filter_overlap(filter, sample->time, extent);
    uint64_t weight = scaled(sample->weight, overlap, extent);
    if (sample->kind == SAMPLE_RUNNING) {
        add_running(tally, sample, weight);
        return;
    }
    uint32_t index = wait_tally_entry_of(tally, sample);
    struct wait_entry *entry = &tally->entries.items[index];
    double count = is_request ? 1 : length ? (double)sample->weight / (double)length : 0;
    wait_sum_add(&entry->whole, &(struct wait_sum){sample->weight, 1, count, length, 0});
    if (!overlap)
        return;
    wait_sum_add(&entry->sum,
                 &(struct wait_sum){weight, 1, count, MIN(length, overlap), sample->wait.bytes});
    if (!is_request)
        add_span(tally, (struct wait_span){sample->time, extent, sample->weight, index, false},
                 filter);
}

/* By a hash and not by a stride, which a program with a rhythm could keep step with. */
static bool keeps_bin(const struct wait_tally *tally, uint64_t time, uint64_t period)
{
    uint64_t bin = time / period / BIN_PERIODS;
    return !(map_mix(map_mix(bin + 1)) & tally->skipped_bins);
}

void wait_tally_add_tick(struct wait_tally *tally, const struct sample *sample, uint64_t period)
{
    for (bool full = tally->ticks.count == MAX_TICKS;
         full && tally->ticks.count > MAX_TICKS / 4 * 3 && tally->skipped_bins < UINT32_MAX;) {
        tally->skipped_bins = tally->skipped_bins * 2 + 1;
        size_t kept = 0;
        array_each (tick, &tally->ticks) {
            if (keeps_bin(tally, tick->time, period))
                tally->ticks.items[kept++] = *tick;
        }
        tally->ticks.count = kept;
    }
    struct tick tick = {sample->time, sample->weight, sample->thread, sample->stack};
    tally->tick_weight += tick.weight;
    if (tally->ticks.count < MAX_TICKS && keeps_bin(tally, tick.time, period))
        array_push(&tally->ticks, tick);
}

const char *wait_tally_name(const struct wait_tally *tally, uint32_t number)
{
    return number ? intern_get(&tally->names, number) : NULL;
}

void wait_tally_deinit(struct wait_tally *tally)
{
    array_deinit(&tally->entries);
    array_deinit(&tally->running);
    array_deinit(&tally->off_cpu);
    array_deinit(&tally->spans);
    array_deinit(&tally->ticks);
    intern_deinit(&tally->keys);
    intern_deinit(&tally->names);
}
