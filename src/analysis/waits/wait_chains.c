#include "analysis/waits/wait_chains.h"

#include "analysis/waits/lock_scopes.h"
#include "base/time_sampling.h"
#include "os/os.h"

/* A thread that stays blocked for this long after it is known to hold a lock took that before. */
#define MIN_BLOCKED_HOLDING MILLISECOND

enum {
    /* Limits on the wakers' spans that are visited: for all waits together, and for each. */
    MAX_VISITS = 1 << 24,
    MIN_VISITS_PER_WAIT = 32,
    MAX_VISITS_PER_WAIT = 1 << 16,
    /* A lock of unknown identity is followed from waker to waker, and each of those is a hop. */
    MAX_HOPS = 64,
    MAX_CHAINS = 1 << 16,
};

/* A part of a wait that is yet to be explained by what the chain's last waker did during it. */
struct segment {
    struct wait_chain chain; /* its weight is that of this part */
    struct release last;     /* the latest hop; one within a lock's queue is not a step */
    uint64_t since;          /* when the last step began */
    struct time_range range;
    uint32_t hops;
};

struct tracer {
    const struct waits *waits;
    bool *is_recorded; /* by task: the recording has its waits, or its time on a CPU */
    struct lock_scopes scopes;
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
    order = order ?: COMPARE(one->end, other->end);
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
    if (tracer->blame || !chain.weight || (chain.count == 1 && !chain.runner && !chain.end))
        return;
    uint64_t places = chain.runner ? chain.runner->waker.function + 1ULL : 0;
    uint64_t targets =
        chain.runner ? hash_role(tracer->waits, chain.runner->attributes->waker.thread) : chain.end;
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

static uint32_t waker_task(const struct waits *waits, const struct wait_item *item)
{
    return waits->tasks[item->attributes->waker.thread];
}

/* A wait for a lock that no thread ended may still have seen other threads' releases. */
static bool can_be_followed(const struct wait_item *item)
{
    return is_ended_by_thread(item->kind) && !item->idle &&
           (item->lock || item->attributes->waker.thread);
}

static double rate_of(const struct segment *segment)
{
    return (double)segment->chain.weight / (double)(segment->range.to - segment->range.from);
}

static uint64_t take_weight(uint64_t *left, double weight)
{
    uint64_t taken = weight < (double)*left ? (uint64_t)weight : *left;
    *left -= taken;
    return taken;
}

/* If there are more than the budget allows, evenly spaced ones stand for the others. */
static size_t take_visits(struct tracer *tracer, size_t count)
{
    size_t visits = MIN(count, (tracer->budget + 1) / 2);
    tracer->budget -= MAX(visits, 1);
    return visits;
}

static void go_on(struct tracer *tracer, struct segment next)
{
    if (++next.hops < MAX_HOPS)
        array_push(&tracer->pending, next);
    else
        finish_chain(tracer, next.chain);
}

/* Gives each earlier holder of the lock its part of the segment. False if there was none. */
static bool pass_to_holders(struct tracer *tracer, struct segment segment)
{
    const struct waits *waits = tracer->waits;
    size_t count;
    const struct release *releases =
        wait_releases_before(waits, &segment.last, segment.range, &count);
    if (!count)
        return false;
    size_t visits = take_visits(tracer, count);
    double rate = rate_of(&segment);
    for (size_t visit = 1; visit <= visits; visit++) {
        struct segment next = segment;
        next.last = releases[visit * count / visits - 1];
        next.range.to = MIN(next.last.end, segment.range.to);
        next.chain.weight = next.range.to == segment.range.to
                                ? take_weight(&segment.chain.weight, (double)UINT64_MAX)
                                : take_weight(&segment.chain.weight,
                                              rate * (double)(next.range.to - next.range.from));
        segment.range.from = next.range.to;
        if (!next.chain.weight)
            continue;
        if (tracer->blame)
            tracer->blame->on_transfer(
                tracer->blame, &(struct blame_transfer){
                                   next.chain.steps[0], &waits->items[segment.last.item],
                                   &waits->items[next.last.item], next.range, next.chain.weight});
        go_on(tracer, next);
    }
    if (segment.chain.weight)
        array_push(&tracer->pending, segment);
    return true;
}

/* Extends the chain by a wait that its last waker was in during the segment. */
static void add_step(struct tracer *tracer, struct segment next, const struct sample_row *span)
{
    const struct wait_item *item = &tracer->waits->items[span->group];
    next.chain.steps[next.chain.count++] = item;
    next.last = wait_releases_of_span(tracer->waits, span);
    next.since = span->time;
    if (can_be_followed(item) && next.chain.count < WAIT_CHAIN_LENGTH)
        go_on(tracer, next);
    else
        finish_chain(tracer, next.chain);
}

static bool is_while_holding(const struct holding *holding, const struct sample_row *span)
{
    return span->time >= holding->since ||
           span->time + span->duration > saturating_add(holding->since, MIN_BLOCKED_HOLDING);
}

/* Whether the waker had the lock during one of its own waits. */
static enum lock_scope scope_of(struct tracer *tracer, const struct wait_item *last,
                                const struct holding *holding, const struct sample_row *span)
{
    const struct wait_item *item = &tracer->waits->items[span->group];
    if (wait_releases_share_queue(tracer->waits, last, item) && !item->has_owner)
        return SCOPE_OUTSIDE;
    bool is_held = is_while_holding(holding, span);
    if (is_held && !holding->may_spin)
        return SCOPE_INSIDE;
    /* A thread that has been woken for the lock waits for a CPU where it asked for that. */
    enum lock_scope scope = is_held && wait_is_for_cpu(item->kind)
                                ? SCOPE_UNKNOWN
                                : lock_scopes_find(&tracer->scopes, last, item->key->stack);
    return is_held && scope == SCOPE_UNKNOWN ? SCOPE_INSIDE : scope;
}

/* Splits the segment among the waker's own waits, from the last back to where it did not have the
 * lock. Between them, the waker was running. */
static void follow_waker(struct tracer *tracer, struct segment segment)
{
    const struct waits *waits = tracer->waits;
    const struct wait_item *last = &waits->items[segment.last.item];
    struct holding holding = wait_releases_holding(waits, &segment.last, segment.since);
    size_t count;
    const struct sample_row *spans =
        timeline_during(&waits->timeline, waker_task(waits, last), segment.range, &count);
    size_t visits = take_visits(tracer, count);
    double rate = rate_of(&segment);
    uint64_t held_from = holding.is_typical ? 0 : holding.since;
    double waited = 0; /* since `held_from` */
    for (size_t visit = visits; visit--;) {
        const struct sample_row *span = &spans[visit * count / visits];
        struct segment next = segment;
        next.range.from = MAX(span->time, segment.range.from);
        next.range.to = MIN(span->time + span->duration, segment.range.to);
        enum lock_scope scope = scope_of(tracer, last, &holding, span);
        if (scope == SCOPE_OUTSIDE && span->value <= span->duration) {
            held_from = MAX(held_from, next.range.to);
            break;
        }
        double density =
            rate * (double)span->value / (double)span->duration * (double)count / (double)visits;
        waited += density * (double)time_excess(next.range.to, MAX(next.range.from, held_from));
        if (scope != SCOPE_INSIDE)
            continue;
        next.chain.weight =
            take_weight(&segment.chain.weight, density * (double)(next.range.to - next.range.from));
        if (next.chain.weight)
            add_step(tracer, next, span);
    }
    double ran =
        rate * (double)time_excess(segment.range.to, MAX(segment.range.from, held_from)) - waited;
    struct wait_chain chain = segment.chain;
    chain.weight = take_weight(&segment.chain.weight, MAX(ran + 0.5, 0));
    if (last->key->flags & WAIT_OWNER_EXITED)
        chain.end = CHAIN_EXITED;
    else
        chain.runner = last;
    finish_chain(tracer, chain);
    finish_chain(tracer, segment.chain);
}

static bool is_in_chain(const struct waits *waits, const struct wait_chain *chain, uint32_t task)
{
    for (uint32_t step = 0; step < chain->count; step++) {
        if (waits->tasks[chain->steps[step]->key->thread] == task)
            return true;
    }
    return false;
}

static void expand(struct tracer *tracer, struct segment segment)
{
    if (pass_to_holders(tracer, segment) || tracer->blame)
        return;
    const struct wait_item *last = &tracer->waits->items[segment.last.item];
    uint32_t waker = waker_task(tracer->waits, last);
    if (is_in_chain(tracer->waits, &segment.chain, waker)) {
        segment.chain.end = last->has_owner ? CHAIN_CYCLE : CHAIN_OPEN;
    } else if (waker && tracer->is_recorded[waker]) {
        follow_waker(tracer, segment);
        return;
    } else if (last->key->flags & WAIT_OWNER_EXITED) {
        segment.chain.end = CHAIN_EXITED;
    }
    finish_chain(tracer, segment.chain);
}

static bool is_root(const struct tracer *tracer, const struct wait_item *item)
{
    return (!tracer->blame || item->lock) && can_be_followed(item);
}

/* Starts a chain with the part of the wait that lies in the range. */
static void start_chain(struct tracer *tracer, struct sample_row span, struct time_range range)
{
    struct release wait = wait_releases_of_span(tracer->waits, &span);
    if (!sample_row_clip(&span, range))
        return;
    const struct wait_item *item = &tracer->waits->items[span.group];
    struct wait_chain chain = {.steps = {item}, .count = 1, .weight = span.value};
    array_push(
        &tracer->pending,
        (struct segment){chain, wait, wait.began, {span.time, span.time + span.duration}, 0});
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

static void trace(struct tracer *tracer, const struct sample_row *spans, size_t count)
{
    const struct waits *waits = tracer->waits;
    mark_recorded_tasks(tracer);
    tracer->scopes.waits = waits;
    const struct sample_row *end = spans + count;
    size_t roots = 1;
    /* The page filters the transfers later, so their budget must not depend on the filter. */
    for (const struct sample_row *span = spans; span < end; span++) {
        const struct wait_item *item = &waits->items[span->group];
        roots += (item->passes || tracer->blame) && is_root(tracer, item);
    }
    size_t budget = MIN(MAX(MAX_VISITS / roots, MIN_VISITS_PER_WAIT), MAX_VISITS_PER_WAIT);
    for (const struct sample_row *span = spans; span < end; span++) {
        const struct wait_item *item = &waits->items[span->group];
        if (item->passes && is_root(tracer, item))
            follow(tracer, span, budget);
    }
    free(tracer->is_recorded);
    lock_scopes_deinit(&tracer->scopes);
    array_deinit(&tracer->pending);
    map_deinit(&tracer->known);
}

wait_chains wait_chains_of(const struct waits *waits)
{
    return wait_chains_of_spans(waits, waits->timeline.spans, waits->timeline.count);
}

wait_chains wait_chains_of_spans(const struct waits *waits, const struct sample_row *spans,
                                 size_t count)
{
    struct tracer tracer = {.waits = waits};
    array_reserve(&tracer.chains, 1);
    trace(&tracer, spans, count);
    array_sort(&tracer.chains, compare_chains);
    return tracer.chains;
}

bool wait_chains_waker_waited(const struct waits *waits, const struct wait_item *item,
                              struct time_range range)
{
    uint32_t waker = waker_task(waits, item);
    if (!is_ended_by_thread(item->kind) || !waker || waker == waits->tasks[item->key->thread] ||
        range.from >= range.to)
        return false;
    uint64_t half = (range.to - range.from) / 2;
    struct time_range middle = {range.from + half, range.from + half + 1};
    size_t count;
    const struct sample_row *spans = timeline_during(&waits->timeline, waker, middle, &count);
    struct sample_row part = count ? spans[count - 1] : (struct sample_row){0};
    if (!sample_row_clip(&part, range) || part.duration <= half)
        return false;
    struct release wait = wait_releases_of_span(
        waits, &(struct sample_row){range.from, range.to - range.from,
                                    .group = (uint32_t)(item - waits->items)});
    struct holding holding = wait_releases_holding(waits, &wait, range.from);
    return wait_releases_share_queue(waits, item, &waits->items[part.group]) ||
           is_while_holding(&holding, &part);
}

void wait_chains_trace_blame(const struct waits *waits, struct blame_sink *sink)
{
    trace(&(struct tracer){.waits = waits, .blame = sink}, waits->timeline.spans,
          waits->timeline.count);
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
