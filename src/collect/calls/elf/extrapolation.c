#include "collect/calls/elf/extrapolation.h"

#include <math.h>

/* The cost of a trap is known to about a tenth, so own time is only measured while it is at least
 * this share of the CPU time. Below that, the share is an upper bound for it. */
#define LEAST_OWN_SHARE 0.3
#define NOTABLE_SHARE 0.1

enum {
    LEAST_SAMPLES = 10,
    PATIENCE_SAMPLES = 100, /* after as many in windows, a bound is better than no rate */
    LEAST_PACER_CALLS = 6,
    LEAST_EXACT_SAMPLES = 50, /* over which an exact function's rate is taken */
};

/* What windows have seen since a rate was last taken. */
struct evidence {
    uint64_t cpu_time;
    uint64_t cost;
    uint64_t calls;
    uint64_t pacer_calls;
};

/* One function on one thread. */
struct call_stream {
    uint64_t calls;            /* since `covered`, while it is exact */
    uint64_t window_calls;     /* in the present window */
    uint64_t all_window_calls; /* in every window */
    int64_t covered;           /* the thread's own time up to which its calls are accounted for */
    struct evidence evidence;
    bool has_rate;
    bool is_bound; /* the rate is a lower bound */
    double rate;
    double estimate; /* of the last round */
};

struct call_thread {
    uint64_t cpu_time;
    uint64_t cost;
    uint64_t window_time;
    uint64_t window_cost;
    struct map streams; /* by function */
    bool is_ending;
    bool has_ended;
};

static int64_t own_time(const struct call_thread *thread)
{
    return (int64_t)(thread->cpu_time - thread->cost);
}

static bool is_saturated(uint64_t cpu_time, uint64_t cost)
{
    return (double)cost > (1 - LEAST_OWN_SHARE) * (double)cpu_time;
}

static struct counted_function *function_at(const struct extrapolation *self, uint64_t number)
{
    return &self->roster->functions.items[number];
}

static struct call_thread *thread_of(struct extrapolation *self, uint32_t pid, uint32_t tid)
{
    struct call_thread *thread = map_get_pointer(&self->threads, pid, tid);
    if (!thread) {
        thread = heap_allocate(1, sizeof(*thread));
        map_put_pointer(&self->threads, pid, tid, thread);
    }
    return thread;
}

/* A thread that is younger than the eviction is estimated from its start. */
static struct call_stream *stream_of(const struct extrapolation *self, struct call_thread *thread,
                                     uint32_t function)
{
    struct call_stream *stream = map_get_pointer(&thread->streams, function, 0);
    if (!stream) {
        stream = heap_allocate(1, sizeof(*stream));
        stream->covered = function_at(self, function)->until ? 0 : own_time(thread);
        map_put_pointer(&thread->streams, function, 0, stream);
    }
    return stream;
}

void extrapolation_add_time(struct extrapolation *self, uint32_t pid, uint32_t tid,
                            uint64_t cpu_time, bool is_in_window)
{
    struct call_thread *thread = thread_of(self, pid, tid);
    thread->cpu_time += cpu_time;
    thread->window_time += is_in_window ? cpu_time : 0;
}

void extrapolation_add_calls(struct extrapolation *self, uint32_t pid, uint32_t tid,
                             uint32_t function, struct call_growth growth)
{
    struct call_thread *thread = thread_of(self, pid, tid);
    thread->cost += growth.cost;
    thread->window_cost += growth.window_cost;
    struct call_stream *stream = stream_of(self, thread, function);
    stream->calls += growth.calls;
    stream->window_calls += growth.window_calls;
    stream->all_window_calls += growth.window_calls;
}

void extrapolation_begin(struct extrapolation *self, uint32_t function)
{
    map_each (entry, &self->threads) {
        struct call_stream *stream = stream_of(self, entry->pointer, function);
        stream->covered = own_time(entry->pointer);
        stream->has_rate = false;
    }
}

static bool contains(const id_list *list, uint64_t id)
{
    array_each (item, list) {
        if (*item == id)
            return true;
    }
    return false;
}

/* Adds up the window's calls on the threads that it saturated. Returns whether there are any. */
static bool count_saturated(const struct extrapolation *self, const struct call_window *window,
                            uint64_t *counts)
{
    bool has_any = false;
    map_each (entry, &self->threads) {
        const struct call_thread *thread = entry->pointer;
        if (!contains(&window->pids, entry->first) || thread->window_time < 2 * self->period ||
            !is_saturated(thread->window_time, thread->window_cost))
            continue;
        has_any = true;
        map_each (slot, &thread->streams)
            counts[slot->first] += ((const struct call_stream *)slot->pointer)->window_calls;
    }
    return has_any;
}

/* The coldest function that is called often enough to be a clock, or else the hottest. */
static bool is_better_pacer(uint64_t count, uint64_t best)
{
    return best >= LEAST_PACER_CALLS ? count >= LEAST_PACER_CALLS && count < best : count > best;
}

static void choose_pacer(struct extrapolation *self, const struct call_window *window)
{
    uint64_t counts[ROSTER_LIMIT + 1] = {0};
    if (!count_saturated(self, window, counts) || counts[self->pacer])
        return;
    uint32_t coldest_saturating = EXTRAPOLATION_NONE;
    uint64_t ceiling = UINT64_MAX;
    for (uint32_t number = 0; number < self->roster->functions.count; number++) {
        if (function_at(self, number)->windows.saturates && counts[number] &&
            counts[number] < ceiling) {
            coldest_saturating = number;
            ceiling = counts[number];
        }
    }
    uint32_t best = EXTRAPOLATION_NONE;
    for (uint32_t number = 0; number < self->roster->functions.count; number++) {
        if (counts[number] < ceiling && is_better_pacer(counts[number], counts[best]))
            best = number;
    }
    if (best == EXTRAPOLATION_NONE) {
        self->needs_caller = coldest_saturating;
        return;
    }
    self->pacer = best;
    map_each (entry, &self->threads) {
        map_each (slot, &((struct call_thread *)entry->pointer)->streams)
            ((struct call_stream *)slot->pointer)->evidence = (struct evidence){0};
    }
}

static void add_evidence(struct extrapolation *self, struct call_thread *thread,
                         const struct call_window *window)
{
    const struct call_stream *pacer = map_get_pointer(&thread->streams, self->pacer, 0);
    array_each (number, &window->functions) {
        struct call_stream *stream = stream_of(self, thread, *number);
        /* Its calls in the window were counted. */
        stream->covered += (int64_t)(thread->window_time - thread->window_cost);
        if (*number == self->pacer && window->functions.count > 1)
            continue;
        stream->evidence.cpu_time += thread->window_time;
        stream->evidence.cost += thread->window_cost;
        stream->evidence.calls += stream->window_calls;
        stream->evidence.pacer_calls += pacer ? pacer->window_calls : 0;
    }
}

static void renew_exact_rate(const struct extrapolation *self, const struct call_thread *thread,
                             struct call_stream *stream)
{
    int64_t time = own_time(thread) - stream->covered;
    if (time < (int64_t)(LEAST_EXACT_SAMPLES * self->period))
        return;
    stream->has_rate = true;
    stream->rate = (double)stream->calls / (double)time;
    stream->calls = 0;
    stream->covered += time;
}

static void renew_rate(struct extrapolation *self, const struct call_thread *thread,
                       uint32_t number, struct call_stream *stream)
{
    struct evidence seen = stream->evidence;
    bool is_last_chance = thread->is_ending && !stream->has_rate;
    if (seen.cpu_time < (is_last_chance ? 1 : LEAST_SAMPLES * self->period))
        return;
    const struct call_stream *pacer =
        number == self->pacer ? NULL : map_get_pointer(&thread->streams, self->pacer, 0);
    double time = LEAST_OWN_SHARE * (double)seen.cpu_time;
    bool is_bound = false;
    if (!is_saturated(seen.cpu_time, seen.cost)) {
        time = (double)(seen.cpu_time - seen.cost);
    } else if (pacer && pacer->has_rate && !pacer->is_bound && pacer->rate > 0 &&
               seen.pacer_calls >= LEAST_PACER_CALLS) {
        time = fmin(time, (double)seen.pacer_calls / pacer->rate);
    } else {
        if (number == self->pacer) {
            function_at(self, number)->windows.saturates = true;
            self->needs_caller = number;
            self->pacer = EXTRAPOLATION_NONE;
        }
        if (!is_last_chance && seen.cpu_time < PATIENCE_SAMPLES * self->period)
            return;
        is_bound = true;
    }
    stream->has_rate = true;
    stream->is_bound = is_bound;
    stream->rate = (double)seen.calls / time;
    stream->evidence = (struct evidence){0};
}

/* The pacer's comes first, since the others rest on it. */
static void renew_rates(struct extrapolation *self, struct call_thread *thread)
{
    uint32_t pacer = self->pacer;
    for (int pass = 0; pass < 2; pass++) {
        map_each (slot, &thread->streams) {
            if ((slot->first == pacer) != (pass == 0))
                continue;
            if (function_at(self, slot->first)->until)
                renew_rate(self, thread, (uint32_t)slot->first, slot->pointer);
            else
                renew_exact_rate(self, thread, slot->pointer);
        }
    }
}

void extrapolation_end_window(struct extrapolation *self, const struct call_window *window)
{
    choose_pacer(self, window);
    bool was_called[ROSTER_LIMIT] = {0};
    uint64_t cpu_time = 0;
    map_each (entry, &self->threads) {
        struct call_thread *thread = entry->pointer;
        if (contains(&window->pids, entry->first)) {
            add_evidence(self, thread, window);
            cpu_time += thread->window_time;
        }
        map_each (slot, &thread->streams) {
            struct call_stream *stream = slot->pointer;
            was_called[slot->first] |= stream->window_calls > 0;
            stream->window_calls = 0;
        }
        thread->window_time = thread->window_cost = 0;
    }
    map_each (entry, &self->threads)
        renew_rates(self, entry->pointer);
    array_each (number, &window->functions) {
        struct window_totals *totals = &function_at(self, *number)->windows;
        totals->hit_count += was_called[*number];
        totals->missed_count += !was_called[*number] && cpu_time;
    }
}

void extrapolation_end_thread(struct extrapolation *self, uint32_t pid, uint32_t tid)
{
    struct call_thread *thread = map_get_pointer(&self->threads, pid, tid);
    if (thread)
        thread->is_ending = true;
}

void extrapolation_end_process(struct extrapolation *self, uint32_t pid)
{
    map_each (entry, &self->threads)
        ((struct call_thread *)entry->pointer)->is_ending |= entry->first == pid;
}

static void estimate(struct extrapolation *self, struct call_thread *thread, uint32_t number)
{
    struct window_totals *totals = &function_at(self, number)->windows;
    struct call_stream *stream = thread->is_ending ? stream_of(self, thread, number)
                                                   : map_get_pointer(&thread->streams, number, 0);
    if (!stream)
        return;
    int64_t time = own_time(thread) - stream->covered;
    stream->estimate = 0;
    if (time <= 0 || (!stream->has_rate && !thread->is_ending))
        return;
    stream->covered += time;
    stream->estimate = stream->has_rate ? stream->rate * (double)time : 0;
    totals->time += (double)time;
    totals->unknown_time += stream->has_rate ? 0 : (double)time;
    totals->calls += stream->estimate;
    totals->bound_calls += stream->is_bound ? stream->estimate : 0;
}

static void judge(struct counted_function *function, bool is_last)
{
    const struct window_totals *totals = &function->windows;
    if (totals->calls < 1)
        return;
    function->flags |= CALL_ESTIMATED;
    if (totals->bound_calls > NOTABLE_SHARE * totals->calls ||
        (is_last && totals->unknown_time > NOTABLE_SHARE * totals->time))
        function->flags |= CALL_UNDERESTIMATED;
    if (is_last && totals->missed_count > totals->hit_count)
        function->flags |= CALL_UNEVEN;
}

static void destroy_thread(struct call_thread *thread)
{
    map_each (slot, &thread->streams)
        free(slot->pointer);
    map_deinit(&thread->streams);
    free(thread);
}

static void forget_ended(struct extrapolation *self)
{
    AUTO_ARRAY ARRAY(struct map_entry) ended = {0};
    map_each (entry, &self->threads) {
        if (((struct call_thread *)entry->pointer)->has_ended)
            array_push(&ended, *entry);
    }
    array_each (entry, &ended) {
        destroy_thread(entry->pointer);
        map_remove(&self->threads, entry->first, entry->second);
    }
}

void extrapolation_run_round(struct extrapolation *self, bool is_last)
{
    forget_ended(self);
    map_each (entry, &self->threads) {
        struct call_thread *thread = entry->pointer;
        thread->has_ended = thread->is_ending |= is_last;
        if (thread->is_ending)
            renew_rates(self, thread);
    }
    for (uint32_t number = 0; number < self->roster->functions.count; number++) {
        if (!function_at(self, number)->until)
            continue;
        map_each (entry, &self->threads)
            estimate(self, entry->pointer, number);
        judge(function_at(self, number), is_last);
    }
}

uint64_t extrapolation_share(const struct extrapolation *self, uint32_t pid, uint32_t tid,
                             uint32_t function, uint64_t window_calls)
{
    const struct call_thread *thread = map_get_pointer(&self->threads, pid, tid);
    const struct call_stream *stream =
        thread ? map_get_pointer(&thread->streams, function, 0) : NULL;
    if (!stream || !stream->all_window_calls)
        return 0;
    return (uint64_t)llround(stream->estimate * (double)window_calls /
                             (double)stream->all_window_calls);
}

void extrapolation_deinit(struct extrapolation *self)
{
    map_each (entry, &self->threads)
        destroy_thread(entry->pointer);
    map_deinit(&self->threads);
}
