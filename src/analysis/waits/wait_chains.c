#include "analysis/waits/wait_chains.h"

enum {
    /* The spans that all waits together, and that each of them, may look at. */
    TOTAL_BUDGET = 1 << 24,
    MIN_BUDGET = 32,
    MAX_BUDGET = 1 << 16,
    /* A lock passes through the whole queue before it, and each of them is a hop. */
    MAX_HOPS = 64,
    MAX_CHAINS = 1 << 16,
};

/* A stretch of time in which a chain's last waker is to be looked at. */
struct question {
    struct wait_chain chain;      /* its weight is that of this stretch */
    const struct wait_item *last; /* the latest hop, which may not be a step of its own */
    struct time_range range;
    uint32_t hops;
};

struct tracer {
    const struct waits *waits;
    bool *is_watched; /* by task: the recording has its waits, or its time on a CPU */
    ARRAY(struct question) open;
    size_t budget;    /* what is left for the wait at hand */
    struct map known; /* two hashes of a chain -> its number */
    wait_chains chains;
    struct blame_sink
        *blame; /* if not NULL, only locks' queues are followed, and no chain is kept */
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

static void mark_watched(struct tracer *tracer)
{
    const struct waits *waits = tracer->waits;
    const struct tally *tally = waits->profile->tally;
    tracer->is_watched = heap_allocate(tally->recording.threads.count, sizeof(bool));
    array_each (entry, &tally->waits.entries)
        tracer->is_watched[waits->tasks[entry->key.thread]] |= !entry->key.is_request;
    array_each (entry, &tally->entries)
        tracer->is_watched[waits->tasks[entry->thread]] = true;
    for (size_t thread = 0; thread < tally->waits.running.count; thread++)
        tracer->is_watched[waits->tasks[thread]] |= tally->waits.running.items[thread] != 0;
}

static void conclude(struct tracer *tracer, struct wait_chain chain)
{
    if (tracer->blame || !chain.weight || (chain.count == 1 && !chain.runner))
        return;
    uint64_t places = chain.runner ? chain.runner->waker.function : 0;
    uint64_t targets = 0;
    for (uint32_t step = 0; step < chain.count; step++) {
        const struct wait_item *item = chain.steps[step];
        places = map_mix(places + 1) ^
                 ((uint64_t)item->place.function << 32 | item->kind << 8 | item->idle);
        targets = map_mix(targets + 1) ^ ((uint64_t)item->lock << 32 | item->key->object);
    }
    uint64_t number = map_get(&tracer->known, places, targets);
    if (number) {
        tracer->chains.items[number - 1].weight += chain.weight;
    } else if (tracer->chains.count < MAX_CHAINS) {
        array_push(&tracer->chains, chain);
        map_put(&tracer->known, places, targets, tracer->chains.count);
    }
}

/* An interrupt borrows whichever thread it finds, so only some kinds have a waker to believe. */
static bool leads_on(const struct tracer *tracer, const struct wait_item *item)
{
    bool is_ended_by_thread = item->kind == WAIT_LOCK || item->kind == WAIT_CONDITION ||
                              item->kind == WAIT_PIPE || item->kind == WAIT_NETWORK;
    uint32_t waker = tracer->waits->tasks[item->key->waker.thread];
    return is_ended_by_thread && !item->idle && waker && tracer->is_watched[waker];
}

/* The waker was itself in this wait during the question's range. */
static void hop(struct tracer *tracer, struct question next, const struct wait_item *item)
{
    /* To have queued for the same lock explains nothing: who held it then does. */
    bool is_same_queue = item->lock && item->lock == next.last->lock;
    bool goes_on = leads_on(tracer, item) && ++next.hops < MAX_HOPS;
    if (tracer->blame && !is_same_queue)
        return;
    if (tracer->blame)
        tracer->blame->on_transfer(tracer->blame,
                                   &(struct blame_transfer){next.chain.steps[0], next.last, item,
                                                            next.range, next.chain.weight});
    if (!is_same_queue)
        next.chain.steps[next.chain.count++] = item;
    next.last = item;
    if (goes_on && next.chain.count < WAIT_CHAIN_LENGTH)
        array_push(&tracer->open, next);
    else
        conclude(tracer, next.chain);
}

static void answer(struct tracer *tracer, struct question question)
{
    uint32_t task = tracer->waits->tasks[question.last->key->waker.thread];
    size_t count;
    const struct wait_span *spans =
        timeline_during(&tracer->waits->timeline, task, question.range, &count);
    /* Where there are more spans than the budget allows, some stand for the rest. */
    size_t looked = MIN(count, (tracer->budget + 1) / 2);
    tracer->budget -= MAX(looked, 1);
    double rate = (double)question.chain.weight / (double)(question.range.to - question.range.from);
    uint64_t left = question.chain.weight;
    for (size_t index = 0; index < looked; index++) {
        const struct wait_span *span = &spans[index * count / looked];
        struct question next = question;
        next.range.from = MAX(span->time, question.range.from);
        next.range.to = MIN(span->time + span->length, question.range.to);
        double weight = rate * (double)(next.range.to - next.range.from) * (double)span->weight /
                        (double)span->length * (double)count / (double)looked;
        next.chain.weight = weight < (double)left ? (uint64_t)weight : left;
        left -= next.chain.weight;
        if (next.chain.weight)
            hop(tracer, next, &tracer->waits->items[span->entry]);
    }
    question.chain.weight = left;
    question.chain.runner = question.last;
    conclude(tracer, question.chain);
}

static bool is_root(const struct tracer *tracer, const struct wait_item *item)
{
    return (!tracer->blame || item->lock) && leads_on(tracer, item);
}

/* Asks about the part of the wait that lies in the range. */
static void ask(struct tracer *tracer, const struct wait_span *span, struct time_range range)
{
    const struct wait_item *item = &tracer->waits->items[span->entry];
    range.from = MAX(range.from, span->time);
    range.to = MIN(range.to, span->time + span->length);
    if (range.from >= range.to)
        return;
    struct wait_chain chain = {
        .steps = {item},
        .count = 1,
        .weight = (uint64_t)((__uint128_t)span->weight * (range.to - range.from) / span->length),
    };
    array_push(&tracer->open, (struct question){chain, item, range, 0});
}

static void follow(struct tracer *tracer, const struct wait_span *span, size_t budget)
{
    const struct filter *filter = tracer->waits->filter;
    if (!filter->times.count)
        ask(tracer, span, (struct time_range){0, UINT64_MAX});
    array_each (range, &filter->times)
        ask(tracer, span, *range);
    for (tracer->budget = budget; tracer->open.count;) {
        struct question question = tracer->open.items[--tracer->open.count];
        if (tracer->budget)
            answer(tracer, question);
        else
            conclude(tracer, question.chain);
    }
}

static void trace(struct tracer *tracer)
{
    const struct waits *waits = tracer->waits;
    mark_watched(tracer);
    const struct wait_span *end = waits->timeline.spans + waits->tally->spans.count;
    size_t roots = 1;
    /* The page filters blame after it was traced, so there the filter must not set the budget. */
    for (const struct wait_span *span = waits->timeline.spans; span < end; span++) {
        const struct wait_item *item = &waits->items[span->entry];
        roots += (item->passes || tracer->blame) && is_root(tracer, item);
    }
    size_t budget = MIN(MAX(TOTAL_BUDGET / roots, MIN_BUDGET), MAX_BUDGET);
    for (const struct wait_span *span = waits->timeline.spans; span < end; span++) {
        const struct wait_item *item = &waits->items[span->entry];
        if (item->passes && is_root(tracer, item))
            follow(tracer, span, budget);
    }
    free(tracer->is_watched);
    array_deinit(&tracer->open);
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
    AUTO_FREE uint64_t *held = heap_allocate(waits->tally->entries.count + 1, sizeof(*held));
    array_each (item, &waits->passed)
        held[*item - waits->items] = (*item)->lock ? (*item)->sum.weight : 0;
    wait_chains_trace_blame(waits, &(struct holder_sums){{move_blame}, waits, held}.sink);
    wait_items holders = {0};
    for (size_t index = 0; index < waits->tally->entries.count; index++) {
        struct wait_item item = waits->items[index];
        item.sum = (struct wait_sum){.weight = held[index], .samples = 1};
        if (item.sum.weight)
            array_push(&holders, item);
    }
    return holders;
}
