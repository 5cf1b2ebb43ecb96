#include "analysis/waits/wait_gc.h"

#include "analysis/gc/gc_stacks.h"
#include "model/gc.h"
#include "os/os.h"

/* A thread that asks the collector's own for a pause, or stops early for one, waits before that
 * begins. It is also woken after the end, one of many. */
#define MAX_LEAD (5 * MILLISECOND)
#define MAX_LAG (5 * MILLISECOND)
/* A wait with a timeout goes on in the next, if the thread ran for no longer between them. */
#define MAX_RETRY_GAP (MILLISECOND / 2)

enum {
    MAX_RUNTIME_FRAMES = 64,
};

/* The waits at one place in a runtime. */
struct ballot {
    uint64_t weight;
    uint64_t stopped; /* the weight of those that fit a pause */
};

struct judge {
    const struct waits *waits;
    const struct gc_log *log;
    struct wait_stacks *stacks;
    uint8_t *roles;
    uint32_t *ballot_of; /* by item: a position in `ballots` plus one, or 0 */
    ARRAY(struct ballot) ballots;
};

/* For the other kinds, and for a lock that was read, the evidence is better than ours. */
static bool may_be_stop(const struct wait_item *item)
{
    enum wait_kind kind = item->attributes->kind;
    return (kind == WAIT_OTHER || kind == WAIT_LOCK || kind == WAIT_CONDITION ||
            kind == WAIT_SLEEP) &&
           !(item->key->flags & (WAIT_HAS_OWNER | WAIT_IS_RUNNING)) &&
           !wait_is_for_named_lock(item->attributes);
}

static uint32_t pid_of(const struct judge *self, const struct wait_item *item)
{
    return waits_thread(self->waits, item->key->thread)->pid;
}

static uint64_t hash_runtime_frames(const struct judge *self, uint32_t node)
{
    const struct profile *profile = self->waits->profile;
    uint64_t hash = 0;
    for (size_t depth = 0; node && depth < MAX_RUNTIME_FRAMES; depth++) {
        uint32_t frame = profile->recording->stacks.items[node].frame;
        const struct catalog_module *module =
            &profile->catalog.modules.items[profile->catalog.frames[frame].module];
        if (module->runtime)
            break;
        hash = module->kind == MODULE_KERNEL ? hash : map_mix(hash ^ frame) + 1;
        node = profile->recording->stacks.items[node].parent;
    }
    return hash;
}

/* A safepoint that has a name is judged for each item. Go's threads go on sleeping there if they
 * have no work, and are then woken by others than the one that ends the pause. */
static void assign_ballots(struct judge *self)
{
    CLEANUP(map_deinit) struct map places = {0};
    array_reserve(&self->ballots, 1);
    for (size_t index = 0; index < self->waits->metric->groups.count; index++) {
        const struct wait_item *item = &self->waits->items[index];
        unsigned roles = self->roles[item->key->stack];
        if (!may_be_stop(item) || !(roles & (GC_ROLE_SAFEPOINT | GC_ROLE_UNNAMED)))
            continue;
        uint64_t place =
            roles & GC_ROLE_SAFEPOINT ? index : hash_runtime_frames(self, item->key->stack);
        if (!map_get(&places, pid_of(self, item), place)) {
            array_push(&self->ballots, (struct ballot){0});
            map_put(&places, pid_of(self, item), place, self->ballots.count);
        }
        self->ballot_of[index] = (uint32_t)map_get(&places, pid_of(self, item), place);
    }
}

/* The method called no function that waits, and its runtime has ruled a monitor out. */
static bool has_no_other_cause(const struct judge *self, const struct wait_item *item)
{
    const struct wait_stack *stack = wait_stacks_read(self->stacks, item->key->stack);
    return (item->key->flags & WAIT_NO_MONITOR) && stack->enters_stripped_runtime &&
           (!stack->rule || (stack->rule->flags & RULE_PRIMITIVE));
}

/* `since` is when the thread began to wait at this place, over any timeouts. */
static bool fits_pause(const struct judge *self, const struct sample_row *span, uint64_t since)
{
    const struct wait_item *item = &self->waits->items[span->group];
    struct time_range range = {span->time, saturating_add(span->time, span->duration)};
    const struct gc_pause *pause = gc_log_next(self->log, pid_of(self, item), range.from);
    if (!pause)
        return false;
    /* The time of a cycle's first stop is not known. */
    if (gc_log_flags(self->log, pause) & GC_IS_CYCLE)
        return span->duration <= saturating_add(pause->length, MAX_LAG);
    uint64_t overlap = gc_log_overlap(self->log, pid_of(self, item), range);
    if (self->roles[item->key->stack] & GC_ROLE_SAFEPOINT)
        return overlap;
    if (has_no_other_cause(self, item))
        return overlap >= span->duration / 2 && overlap;
    uint32_t waker = item->attributes->waker.stack;
    uint64_t lead = !waker                                 ? MAX_LEAD
                    : self->roles[waker] & GC_ROLE_MANAGED ? 0
                                                           : MAX(MAX_LEAD, pause->length / 2);
    /* A polled wait began up to one poll before or after its time. */
    lead = saturating_add(lead, span->is_polled ? span->duration : 0);
    bool began_in_it =
        saturating_add(since, lead) >= pause->time ||
        (since < range.from &&
         gc_log_overlap(self->log, pid_of(self, item), (struct time_range){since, since + 1}));
    /* By one pause, since a sleep through many may also lie mostly within them. */
    uint64_t max_outside = MAX(MIN(overlap, pause->span), MAX_LAG);
    return overlap && began_in_it && span->duration - overlap <= max_outside;
}

static void count_task(struct judge *self, const struct sample_row *span,
                       const struct sample_row *end)
{
    uint32_t last = 0;
    uint64_t since = 0, until = 0;
    for (; span < end; span++) {
        const struct wait_item *item = &self->waits->items[span->group];
        if (wait_is_for_cpu(item->attributes->kind)) {
            until = saturating_add(until, span->duration);
            continue;
        }
        uint32_t number = self->ballot_of[span->group];
        if (number != last || span->time > saturating_add(until, MAX_RETRY_GAP))
            since = span->time;
        /* One that a thread ended is over, however soon the next begins. */
        last = item->attributes->waker.thread ? 0 : number;
        until = saturating_add(span->time, span->duration);
        if (!number)
            continue;
        struct ballot *ballot = &self->ballots.items[number - 1];
        ballot->weight += span->value;
        ballot->stopped += fits_pause(self, span, since) ? span->value : 0;
    }
}

static void count_spans(struct judge *self)
{
    const struct waits *waits = self->waits;
    CLEANUP(timeline_deinit) struct timeline uncut = {0};
    const struct timeline *timeline = &waits->timeline;
    if (self->log->waits.rows.count) {
        timeline_init(&uncut, &self->log->waits, waits->profile->table, waits->tasks);
        timeline = &uncut;
    }
    for (size_t task = 0; task < waits->profile->recording->threads.count; task++)
        count_task(self, timeline->spans + timeline->firsts[task],
                   timeline->spans + timeline->firsts[task + 1]);
}

/* A thread's state has no start to go by. Its runtime has read any monitor that it waits for. */
static bool is_paused_at_end(const struct judge *self, const struct wait_item *item)
{
    uint64_t end = self->waits->profile->recording->progress.duration;
    const struct gc_pause *pause =
        gc_log_next(self->log, pid_of(self, item), end - MIN(end, MAX_LAG));
    return pause && (gc_log_flags(self->log, pause) & GC_IS_UNFINISHED) &&
           ((self->roles[item->key->stack] & GC_ROLE_SAFEPOINT) || has_no_other_cause(self, item));
}

bool *wait_gc_find(const struct waits *waits, struct wait_stacks *stacks, const struct gc_log *log)
{
    if (!sample_table_has_gc(waits->profile->table))
        return NULL;
    AUTO_FREE uint8_t *roles = gc_stacks_read(waits->profile);
    AUTO_FREE uint32_t *ballot_of = heap_allocate(waits->item_count + 1, sizeof(*ballot_of));
    struct judge self = {waits, log, stacks, roles, .ballot_of = ballot_of};
    bool has_spans = waits->metric->number == METRIC_WAIT;
    assign_ballots(&self);
    if (has_spans && log->pauses.count)
        count_spans(&self);
    bool *is_stop = heap_allocate(waits->item_count + 1, sizeof(*is_stop));
    for (size_t index = 0; index < waits->metric->groups.count; index++) {
        const struct wait_item *item = &waits->items[index];
        const struct ballot *ballot =
            ballot_of[index] ? &self.ballots.items[ballot_of[index] - 1] : NULL;
        if (may_be_stop(item) && (roles[item->key->stack] & GC_ROLE_STALL))
            is_stop[index] = true;
        else if (ballot)
            is_stop[index] = has_spans ? ballot->stopped > ballot->weight - ballot->stopped
                                       : is_paused_at_end(&self, item);
    }
    array_deinit(&self.ballots);
    return is_stop;
}
