#include "analysis/waits/wait_chains.h"

enum {
    /* Limits on the wakers' spans that are visited: for all waits together, and for each. */
    MAX_VISITS = 1 << 24,
    MIN_VISITS_PER_WAIT = 32,
    MAX_VISITS_PER_WAIT = 1 << 16,
    /* A lock passes through every thread ahead in its queue, and each of those is a hop. */
    MAX_HOPS = 64,
    MAX_CHAINS = 1 << 16,
};

/* A part of a wait that is yet to be explained by what the chain's last waker did during it. */
struct segment {
    struct wait_chain chain;      /* its weight is that of this part */
    const struct wait_item *last; /* the latest hop; one within a lock's queue is not a step */
    struct time_range range;
    uint32_t hops;
};

struct tracer {
    const struct waits *waits;
    bool *is_recorded; /* by task: the recording has its waits, or its time on a CPU */
    ARRAY(struct segment) pending;
    size_t budget;    /* the visits left for the current wait */
    struct map known; /* two hashes of a chain -> its number */
    wait_chains chains;
    /* If this is not NULL, only the queues of locks are followed, and no chain is kept. */
    struct blame_sink *blame;
};

struct holder_sums {
    struct blame_sink sink;
    const struct waits *waits;
    uint64_t *held; /* by item */
};

static int compare_chains(const void *left, const void *right)
{
    const struct wait_chain *one = left;
    const struct wait_chain *other = right;
    int order = COMPARE(other->weight, one->weight);
    for (size_t step = 0; !order && step < WAIT_CHAIN_LENGTH; step++)
        order = COMPARE((uintptr_t)one->steps[step], (uintptr_t)other->steps[step]);
    return order ? order : COMPARE((uintptr_t)one->runner, (uintptr_t)other->runner);
}

static void mark_recorded_tasks(struct tracer *tracer)
{
    const struct waits *waits = tracer->waits;
    const struct metric *metrics = waits->profile->table->metrics;
    tracer->is_recorded = heap_allocate(waits->profile->recording->threads.count, sizeof(bool));
    static const enum metric_id ids[] = {METRIC_WAIT, METRIC_CPU, METRIC_RUNNING};
    for (size_t index = 0; index < COUNT_OF(ids); index++) {
        array_each (group, &metrics[ids[index]].groups)
            tracer->is_recorded[waits->tasks[group->thread]] = true;
    }
}

static uint64_t hash_role(const struct waits *waits, uint32_t thread)
{
    uint64_t hash = 0;
    for (const char *role = thread_role(waits_thread(waits, thread)); role && *role; role++)
        hash = map_mix(hash + (uint8_t)*role);
    return hash;
}

/* Adds a finished chain's weight to that of the chains with the same steps. */
static void finish_chain(struct tracer *tracer, struct wait_chain chain)
{
    if (tracer->blame || !chain.weight || (chain.count == 1 && !chain.runner))
        return;
    uint64_t places = chain.runner ? chain.runner->waker.function : 0;
    uint64_t targets =
        chain.runner ? hash_role(tracer->waits, chain.runner->attributes->waker.thread) : 0;
    for (uint32_t step = 0; step < chain.count; step++) {
        const struct wait_item *item = chain.steps[step];
        places = map_mix(places + 1) ^
                 ((uint64_t)item->place.function << 32 | item->kind << 8 | item->idle);
        targets = map_mix(targets + 1 + hash_role(tracer->waits, item->key->thread)) ^
                  ((uint64_t)item->lock << 32 | item->attributes->object);
    }
    uint64_t number = map_get(&tracer->known, places, targets);
    if (number) {
        tracer->chains.items[number - 1].weight += chain.weight;
    } else if (tracer->chains.count < MAX_CHAINS) {
        array_push(&tracer->chains, chain);
        map_put(&tracer->known, places, targets, tracer->chains.count);
    }
}

/* Whether a wait of this kind is ended by a thread. The others may be ended by an interrupt, and
 * then the recorded waker is only the thread that happened to be interrupted. */
static bool is_ended_by_thread(enum wait_kind kind)
{
    return kind == WAIT_LOCK || kind == WAIT_CONDITION || kind == WAIT_PIPE || kind == WAIT_NETWORK;
}

static bool has_waker_to_follow(const struct tracer *tracer, const struct wait_item *item)
{
    uint32_t waker = tracer->waits->tasks[item->attributes->waker.thread];
    return is_ended_by_thread(item->kind) && !item->idle && waker && tracer->is_recorded[waker];
}

/* Extends the chain by a wait that its last waker was in during the segment. */
static void add_hop(struct tracer *tracer, struct segment next, const struct wait_item *item)
{
    /* A wait for the same lock is skipped: the cause is the thread that held the lock meanwhile. */
    bool is_same_queue = item->lock && item->lock == next.last->lock;
    bool continues = has_waker_to_follow(tracer, item) && ++next.hops < MAX_HOPS;
    if (tracer->blame && !is_same_queue)
        return;
    if (tracer->blame)
        tracer->blame->on_transfer(tracer->blame,
                                   &(struct blame_transfer){next.chain.steps[0], next.last, item,
                                                            next.range, next.chain.weight});
    if (!is_same_queue)
        next.chain.steps[next.chain.count++] = item;
    next.last = item;
    if (continues && next.chain.count < WAIT_CHAIN_LENGTH)
        array_push(&tracer->pending, next);
    else
        finish_chain(tracer, next.chain);
}

/* Splits the segment among the waker's own waits. For the rest of it, the waker was running. */
static void expand(struct tracer *tracer, struct segment segment)
{
    uint32_t task = tracer->waits->tasks[segment.last->attributes->waker.thread];
    size_t count;
    const struct sample_row *spans =
        timeline_during(&tracer->waits->timeline, task, segment.range, &count);
    /* If there are more spans than the budget allows, evenly spaced ones are scaled up. */
    size_t visited = MIN(count, (tracer->budget + 1) / 2);
    tracer->budget -= MAX(visited, 1);
    double rate = (double)segment.chain.weight / (double)(segment.range.to - segment.range.from);
    uint64_t left = segment.chain.weight;
    for (size_t index = 0; index < visited; index++) {
        const struct sample_row *span = &spans[index * count / visited];
        struct segment next = segment;
        next.range.from = MAX(span->time, segment.range.from);
        next.range.to = MIN(span->time + span->duration, segment.range.to);
        double weight = rate * (double)(next.range.to - next.range.from) * (double)span->value /
                        (double)span->duration * (double)count / (double)visited;
        next.chain.weight = weight < (double)left ? (uint64_t)weight : left;
        left -= next.chain.weight;
        if (next.chain.weight)
            add_hop(tracer, next, &tracer->waits->items[span->group]);
    }
    segment.chain.weight = left;
    segment.chain.runner = segment.last;
    finish_chain(tracer, segment.chain);
}

static bool is_root(const struct tracer *tracer, const struct wait_item *item)
{
    return (!tracer->blame || item->lock) && has_waker_to_follow(tracer, item);
}

/* Starts a chain with the part of the wait that lies in the range. */
static void start_chain(struct tracer *tracer, struct sample_row span, struct time_range range)
{
    if (!sample_row_clip(&span, range))
        return;
    const struct wait_item *item = &tracer->waits->items[span.group];
    struct wait_chain chain = {.steps = {item}, .count = 1, .weight = span.value};
    array_push(&tracer->pending,
               (struct segment){chain, item, {span.time, span.time + span.duration}, 0});
}

static void follow(struct tracer *tracer, const struct sample_row *span, size_t budget)
{
    const struct filter *filter = tracer->waits->filter;
    if (!filter->times.count)
        start_chain(tracer, *span, (struct time_range){0, UINT64_MAX});
    array_each (range, &filter->times)
        start_chain(tracer, *span, *range);
    for (tracer->budget = budget; tracer->pending.count;) {
        struct segment segment = tracer->pending.items[--tracer->pending.count];
        if (tracer->budget)
            expand(tracer, segment);
        else
            finish_chain(tracer, segment.chain);
    }
}

static void trace(struct tracer *tracer)
{
    const struct waits *waits = tracer->waits;
    mark_recorded_tasks(tracer);
    const struct sample_row *end = waits->timeline.spans + waits->timeline.count;
    size_t roots = 1;
    /* The page filters the transfers later, so their budget must not depend on the filter. */
    for (const struct sample_row *span = waits->timeline.spans; span < end; span++) {
        const struct wait_item *item = &waits->items[span->group];
        roots += (item->passes || tracer->blame) && is_root(tracer, item);
    }
    size_t budget = MIN(MAX(MAX_VISITS / roots, MIN_VISITS_PER_WAIT), MAX_VISITS_PER_WAIT);
    for (const struct sample_row *span = waits->timeline.spans; span < end; span++) {
        const struct wait_item *item = &waits->items[span->group];
        if (item->passes && is_root(tracer, item))
            follow(tracer, span, budget);
    }
    free(tracer->is_recorded);
    array_deinit(&tracer->pending);
    map_deinit(&tracer->known);
}

wait_chains wait_chains_of(const struct waits *waits)
{
    struct tracer tracer = {.waits = waits};
    array_reserve(&tracer.chains, 1);
    trace(&tracer);
    array_sort(&tracer.chains, compare_chains);
    return tracer.chains;
}

bool wait_chains_waker_waited(const struct waits *waits, const struct wait_item *item,
                              struct time_range range)
{
    uint32_t waker = waits->tasks[item->attributes->waker.thread];
    if (!is_ended_by_thread(item->kind) || !waker || waker == waits->tasks[item->key->thread] ||
        range.from >= range.to)
        return false;
    uint64_t half = (range.to - range.from) / 2;
    struct time_range middle = {range.from + half, range.from + half + 1};
    size_t count;
    const struct sample_row *spans = timeline_during(&waits->timeline, waker, middle, &count);
    struct sample_row part = count ? spans[count - 1] : (struct sample_row){0};
    return sample_row_clip(&part, range) && part.duration > half;
}

void wait_chains_trace_blame(const struct waits *waits, struct blame_sink *sink)
{
    trace(&(struct tracer){.waits = waits, .blame = sink});
}

static void move_blame(struct blame_sink *sink, const struct blame_transfer *transfer)
{
    struct holder_sums *sums = CONTAINER_OF(sink, struct holder_sums, sink);
    uint64_t *from = &sums->held[transfer->from - sums->waits->items];
    uint64_t moved = MIN(*from, transfer->weight);
    *from -= moved;
    sums->held[transfer->to - sums->waits->items] += moved;
}

wait_items wait_chains_holders(const struct waits *waits)
{
    AUTO_FREE uint64_t *held = heap_allocate(waits->item_count + 1, sizeof(*held));
    array_each (item, &waits->passed)
        held[*item - waits->items] = (*item)->lock ? (*item)->sum.weight : 0;
    wait_chains_trace_blame(waits, &(struct holder_sums){{move_blame}, waits, held}.sink);
    wait_items holders = {0};
    for (size_t index = 0; index < waits->item_count; index++) {
        struct wait_item item = waits->items[index];
        item.sum = (struct wait_sum){.weight = held[index], .samples = 1};
        if (item.sum.weight)
            array_push(&holders, item);
    }
    return holders;
}
