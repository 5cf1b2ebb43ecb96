#include "collect/calls/linux/duty_cycle.h"

#include "os/os.h"

/* What a window's traps may cost. The longer one must span several calls of the reference
 * function. */
#define FULL_WINDOW_COST (20 * MILLISECOND)
#define REFERENCE_WINDOW_COST (15 * MILLISECOND)
#define TRY_INTERVAL (20 * MILLISECOND)

enum {
    MAX_WINDOW_PROBES = 128,
    MAX_NAMES_SHOWN = 3,
};

void duty_cycle_add_sample(struct duty_cycle *self, struct probed_process *process,
                           const struct event *event, uint64_t weight)
{
    if (!process)
        return;
    process->unprobed_time += weight;
    struct call_counter_window times = call_counter_window(self->drain->placement->counter);
    bool is_in_window = self->has_window && event->time >= times.opened_at &&
                        (!times.closed_at || event->time < times.closed_at);
    bool is_trapped = trap_samples_add(&self->traps, self->drain->placement->probe_set, process,
                                       event, weight, is_in_window);
    extrapolation_add_sample(&self->drain->extrapolation, event->pid, event->tid,
                             (struct sampled_time){weight, is_trapped ? 0 : weight}, is_in_window);
}

static void warn_of_eviction(const struct placement *placement, const id_list *numbers,
                             bool has_supervisor)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (size_t index = 0; index < MIN(numbers->count, MAX_NAMES_SHOWN); index++)
        buffer_format(&names, "%s%s", index ? ", " : "",
                      placement->probe_set->functions.items[numbers->items[index]].name);
    if (numbers->count > MAX_NAMES_SHOWN)
        buffer_format(&names, " and %zu more", numbers->count - MAX_NAMES_SHOWN);
    const char *cause = !has_supervisor ? "the process that holds the probes was killed"
                        : call_counter_take_was_stopped(placement->counter)
                            ? "stackout was stopped"
                            : "that cost more than --call-budget";
    log_warning(placement->probe_set->log, "stopped counting every call of %s: %s%s",
                buffer_string(&names), cause,
                has_supervisor ? "; the rest are estimated from short windows" : "");
}

static void follow_evictions(struct duty_cycle *self, uint64_t delivered)
{
    struct placement *placement = self->drain->placement;
    struct probe_set *probe_set = placement->probe_set;
    bool has_supervisor = call_counter_has_supervisor(placement->counter);
    AUTO_ARRAY id_list evicted = {0};
    for (uint32_t number = 0; number < probe_set->functions.count; number++) {
        const struct counted_function *function = &probe_set->functions.items[number];
        if (!function->until && function->since && function->plan.count &&
            (!has_supervisor || call_counter_evicted_at(placement->counter, number)))
            array_push(&evicted, number);
    }
    if (!evicted.count)
        return;
    counter_drain_run(self->drain, delivered, 0);
    array_each (number, &evicted) {
        struct counted_function *function = &probe_set->functions.items[*number];
        uint64_t time = call_counter_evicted_at(placement->counter, *number) ?: os_monotonic_time();
        function->until = MAX(time, function->since);
        function->flags |= CALL_DROPPED;
        extrapolation_begin(&self->drain->extrapolation, *number);
    }
    warn_of_eviction(placement, &evicted, has_supervisor);
}

/* Perf events take so long to remove that a window has room for one function beside the reference
 * function. */
static void choose_functions(struct duty_cycle *self, size_t room, bool has_reference)
{
    const struct probe_set *probe_set = self->drain->placement->probe_set;
    uint32_t reference = self->drain->extrapolation.reference;
    for (size_t step = 0; step < probe_set->functions.count && self->window.functions.count < room;
         step++) {
        uint32_t number = self->next_function++ % (uint32_t)probe_set->functions.count;
        if (probe_set->functions.items[number].until && number != reference)
            array_push(&self->window.functions, number);
    }
    if (has_reference)
        array_push(&self->window.functions, reference);
}

static int compare_unprobed_times(const void *left, const void *right)
{
    return COMPARE((*(struct probed_process *const *)right)->unprobed_time,
                   (*(struct probed_process *const *)left)->unprobed_time);
}

/* The processes that have run longest since their last window come first. */
static void place_probes(struct duty_cycle *self, size_t room)
{
    struct placement *placement = self->drain->placement;
    AUTO_ARRAY ARRAY(struct probed_process *) processes = {0};
    map_each (entry, &placement->processes)
        array_push(&processes, entry->pointer);
    array_sort(&processes, compare_unprobed_times);
    size_t count = MIN(processes.count, MAX(room / MAX(self->window.functions.count, 1), 1));
    for (size_t index = 0; index < count; index++) {
        struct probed_process *process = processes.items[index];
        process->unprobed_time = 0;
        if (placement_open_window(placement, process, &self->window.functions))
            array_push(&self->window.pids, process->pid);
    }
}

static bool has_evicted(const struct probe_set *probe_set)
{
    array_each (function, &probe_set->functions) {
        if (function->until)
            return true;
    }
    return false;
}

static void try_window(struct duty_cycle *self)
{
    struct placement *placement = self->drain->placement;
    uint32_t reference = self->drain->extrapolation.reference;
    bool has_reference =
        reference != EXTRAPOLATION_NONE && placement->probe_set->functions.items[reference].until;
    bool is_alone = has_reference && self->is_reference_next;
    if (!has_evicted(placement->probe_set) ||
        !call_counter_begin_window(placement->counter,
                                   is_alone ? REFERENCE_WINDOW_COST : FULL_WINDOW_COST))
        return;
    self->is_reference_next = !is_alone;
    size_t room = call_counter_has_links(placement->counter) ? MAX_WINDOW_PROBES : 1;
    self->window.functions.count = self->window.pids.count = 0;
    choose_functions(self, is_alone ? 0 : room, has_reference);
    place_probes(self, room);
    self->has_window = call_counter_open_window(placement->counter);
}

void duty_cycle_poll(struct duty_cycle *self, uint64_t delivered, bool may_open)
{
    trap_samples_charge(&self->traps, self->drain->placement, self->drain->extrapolation.period);
    follow_evictions(self, delivered);
    uint64_t closed_at = call_counter_window(self->drain->placement->counter).closed_at;
    if (self->has_window && closed_at && closed_at < delivered) {
        self->has_window = false;
        counter_drain_run(self->drain, delivered, 0);
        extrapolation_end_window(&self->drain->extrapolation, &self->window);
    }
    if (!may_open || self->has_window || delivered < self->next_try)
        return;
    self->next_try = delivered + TRY_INTERVAL;
    try_window(self);
}

void duty_cycle_deinit(struct duty_cycle *self)
{
    array_deinit(&self->window.functions);
    array_deinit(&self->window.pids);
}
