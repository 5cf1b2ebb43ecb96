#include "collect/calls/linux/extrapolation.h"

#include <math.h>

/* Shares of own time in a window's CPU time. Under the first a reference function is the better
 * clock, and under the second the only one: a trap can cost nearly twice what was calibrated, and
 * the excess looks like own time. */
#define AMPLE_OWN_SHARE 0.7
#define MIN_OWN_SHARE 0.5
#define NOTABLE_SHARE 0.1

enum {
    MIN_OWN_SAMPLES = 12,
    MIN_SATURATED_SAMPLES = 18,
    MAX_WINDOW_SAMPLES = 100, /* after as many in windows, a bound is better than no rate */
    MIN_REFERENCE_CALLS = 6,
    MIN_EXACT_SAMPLES = 50, /* over which an exact function's rate is taken */
};

/* The sums over the windows since the rate was last updated. */
struct window_sums {
    struct sampled_time time;
    uint64_t calls;
    uint64_t reference_calls;
    bool is_closed; /* it is saturated, and later windows are not */
};

/* One function on one thread. */
struct call_stream {
    uint64_t calls;            /* since `covered`, while it is exact */
    uint64_t window_calls;     /* in the present window */
    uint64_t all_window_calls; /* in every window */
    int64_t covered;           /* the thread's own time up to which its calls are accounted for */
    struct window_sums window_sums;
    bool has_rate;
    bool is_bound; /* the rate is a lower bound */
    double rate;
    double estimate; /* of the last round */
};

struct call_thread {
    int64_t own_time;
    struct sampled_time window;
    uint64_t window_cost;
    struct map streams; /* by function */
    bool is_ending;
    bool has_ended;
};

static bool has_less_own(struct sampled_time time, double share)
{
    return (double)time.own < share * (double)time.cpu;
}

static void add_time(struct sampled_time *sum, struct sampled_time time)
{
    sum->cpu += time.cpu;
    sum->own += time.own;
}

static struct counted_function *function_at(const struct extrapolation *self, uint64_t number)
{
    return &self->probe_set->functions.items[number];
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
        stream->covered = function_at(self, function)->until ? 0 : thread->own_time;
        map_put_pointer(&thread->streams, function, 0, stream);
    }
    return stream;
}

void extrapolation_add_sample(struct extrapolation *self, uint32_t pid, uint32_t tid,
                              struct sampled_time time, bool is_in_window)
{
    struct call_thread *thread = thread_of(self, pid, tid);
    thread->own_time += (int64_t)time.own;
    if (is_in_window)
        add_time(&thread->window, time);
}

void extrapolation_add_calls(struct extrapolation *self, uint32_t pid, uint32_t tid,
                             uint32_t function, struct call_growth growth)
{
    struct call_thread *thread = thread_of(self, pid, tid);
    struct call_stream *stream = stream_of(self, thread, function);
    thread->window_cost += growth.window_cost;
    stream->calls += growth.calls;
    stream->window_calls += growth.window_calls;
    stream->all_window_calls += growth.window_calls;
}

void extrapolation_begin(struct extrapolation *self, uint32_t function)
{
    map_each (entry, &self->threads) {
        struct call_stream *stream = stream_of(self, entry->pointer, function);
        stream->covered = ((struct call_thread *)entry->pointer)->own_time;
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

/* Adds up the window's calls on the threads that it slowed notably. Returns whether there are any.
 */
static bool count_slowed(const struct extrapolation *self, const struct call_window *window,
                         uint64_t *counts)
{
    bool has_any = false;
    map_each (entry, &self->threads) {
        const struct call_thread *thread = entry->pointer;
        if (!contains(&window->pids, entry->first) || thread->window.cpu < 2 * self->period ||
            !has_less_own(thread->window, AMPLE_OWN_SHARE))
            continue;
        has_any = true;
        map_each (slot, &thread->streams)
            counts[slot->first] += ((const struct call_stream *)slot->pointer)->window_calls;
    }
    return has_any;
}

/* The coldest function that is called often enough to be a clock, or else the hottest. */
static bool is_better_reference(uint64_t count, uint64_t best)
{
    return best >= MIN_REFERENCE_CALLS ? count >= MIN_REFERENCE_CALLS && count < best
                                       : count > best;
}

static void choose_reference(struct extrapolation *self, const struct call_window *window)
{
    uint64_t counts[PROBE_SET_LIMIT + 1] = {0};
    if (!count_slowed(self, window, counts) || counts[self->reference])
        return;
    uint32_t coldest_saturating = EXTRAPOLATION_NONE;
    uint64_t ceiling = UINT64_MAX;
    for (uint32_t number = 0; number < self->probe_set->functions.count; number++) {
        if (function_at(self, number)->windows.saturates && counts[number] &&
            counts[number] < ceiling) {
            coldest_saturating = number;
            ceiling = counts[number];
        }
    }
    uint32_t best = EXTRAPOLATION_NONE;
    for (uint32_t number = 0; number < self->probe_set->functions.count; number++) {
        if (counts[number] < ceiling && is_better_reference(counts[number], counts[best]))
            best = number;
    }
    if (best == EXTRAPOLATION_NONE) {
        self->needs_caller = coldest_saturating;
        return;
    }
    self->reference = best;
    map_each (entry, &self->threads) {
        map_each (slot, &((struct call_thread *)entry->pointer)->streams)
            ((struct call_stream *)slot->pointer)->window_sums = (struct window_sums){0};
    }
}

static void add_window(struct extrapolation *self, struct call_thread *thread,
                       const struct call_window *window)
{
    const struct call_stream *reference = map_get_pointer(&thread->streams, self->reference, 0);
    array_each (number, &window->functions) {
        struct call_stream *stream = stream_of(self, thread, *number);
        /* Its calls in the window were counted. */
        stream->covered += (int64_t)thread->window.own;
        if (*number == self->reference && window->functions.count > 1)
            continue;
        /* The own time of a quiet window would hide that of a hot stretch before it. */
        struct sampled_time earlier = stream->window_sums.time;
        stream->window_sums.is_closed =
            earlier.cpu >= MIN_OWN_SAMPLES * self->period && has_less_own(earlier, MIN_OWN_SHARE) &&
            thread->window.cpu && !has_less_own(thread->window, AMPLE_OWN_SHARE);
        if (stream->window_sums.is_closed)
            continue;
        add_time(&stream->window_sums.time, thread->window);
        stream->window_sums.calls += stream->window_calls;
        stream->window_sums.reference_calls += reference ? reference->window_calls : 0;
    }
}

static void renew_exact_rate(const struct extrapolation *self, const struct call_thread *thread,
                             struct call_stream *stream)
{
    int64_t time = thread->own_time - stream->covered;
    if (time < (int64_t)(MIN_EXACT_SAMPLES * self->period))
        return;
    stream->has_rate = true;
    stream->rate = (double)stream->calls / (double)time;
    stream->calls = 0;
    stream->covered += time;
}

/* The own time that the windows stand for, or 0 if they are too few to tell. */
static double measure(const struct extrapolation *self, const struct call_thread *thread,
                      uint32_t number, struct window_sums seen, bool is_final)
{
    const struct call_stream *reference =
        number == self->reference ? NULL : map_get_pointer(&thread->streams, self->reference, 0);
    bool is_slowed = has_less_own(seen.time, AMPLE_OWN_SHARE);
    if (is_slowed && reference && reference->has_rate && !reference->is_bound &&
        reference->rate > 0 && seen.reference_calls >= MIN_REFERENCE_CALLS)
        return fmin((double)seen.time.cpu, (double)seen.reference_calls / reference->rate);
    bool has_enough = is_final || seen.time.own >= MIN_OWN_SAMPLES * self->period;
    return has_enough && !has_less_own(seen.time, MIN_OWN_SHARE) ? (double)seen.time.own : 0;
}

static void renew_rate(struct extrapolation *self, const struct call_thread *thread,
                       uint32_t number, struct call_stream *stream)
{
    struct window_sums seen = stream->window_sums;
    bool is_final = thread->is_ending && !stream->has_rate;
    double time = measure(self, thread, number, seen, is_final);
    bool is_bound = time <= 0;
    if (is_bound && !has_less_own(seen.time, MIN_OWN_SHARE))
        return;
    if (is_bound && number == self->reference &&
        seen.time.cpu >= MIN_SATURATED_SAMPLES * self->period) {
        function_at(self, number)->windows.saturates = true;
        self->needs_caller = number;
        self->reference = EXTRAPOLATION_NONE;
    }
    if (is_bound && !is_final && !seen.is_closed &&
        seen.time.cpu < MAX_WINDOW_SAMPLES * self->period)
        return;
    stream->has_rate = true;
    stream->is_bound = is_bound;
    stream->rate = (double)seen.calls / (is_bound ? MIN_OWN_SHARE * (double)seen.time.cpu : time);
    stream->window_sums = (struct window_sums){0};
}

/* The reference function's comes first, since the others depend on it. */
static void renew_rates(struct extrapolation *self, struct call_thread *thread)
{
    uint32_t reference = self->reference;
    for (int pass = 0; pass < 2; pass++) {
        map_each (slot, &thread->streams) {
            if ((slot->first == reference) != (pass == 0))
                continue;
            if (function_at(self, slot->first)->until)
                renew_rate(self, thread, (uint32_t)slot->first, slot->pointer);
            else
                renew_exact_rate(self, thread, slot->pointer);
        }
    }
}

/* Samples do not show the part of a trap that follows a return or an indirect jump. */
static void discount_unrecognised_traps(struct call_thread *thread)
{
    struct sampled_time *time = &thread->window;
    uint64_t own = MIN(time->own, time->cpu - MIN(time->cpu, thread->window_cost));
    thread->own_time -= (int64_t)(time->own - own);
    time->own = own;
    thread->window_cost = 0;
}

void extrapolation_end_window(struct extrapolation *self, const struct call_window *window)
{
    map_each (entry, &self->threads)
        discount_unrecognised_traps(entry->pointer);
    choose_reference(self, window);
    bool was_called[PROBE_SET_LIMIT] = {0};
    uint64_t cpu_time = 0;
    map_each (entry, &self->threads) {
        struct call_thread *thread = entry->pointer;
        if (contains(&window->pids, entry->first)) {
            add_window(self, thread, window);
            cpu_time += thread->window.cpu;
        }
        map_each (slot, &thread->streams) {
            struct call_stream *stream = slot->pointer;
            was_called[slot->first] |= stream->window_calls > 0;
            stream->window_calls = 0;
        }
        thread->window = (struct sampled_time){0};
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
    int64_t time = thread->own_time - stream->covered;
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

static void set_flags(struct counted_function *function, bool is_last)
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
    for (uint32_t number = 0; number < self->probe_set->functions.count; number++) {
        if (!function_at(self, number)->until)
            continue;
        map_each (entry, &self->threads)
            estimate(self, entry->pointer, number);
        set_flags(function_at(self, number), is_last);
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
