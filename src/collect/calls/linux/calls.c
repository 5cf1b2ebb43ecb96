#include "collect/calls/calls.h"

#include <string.h>
#include <unistd.h>

#include "arch/linux/breakpoint.h"
#include "capture/uprobes/budget.h"
#include "capture/uprobes/hit_cost.h"
#include "collect/calls/linux/command_files.h"
#include "collect/calls/linux/duty_cycle.h"
#include "collect/calls/linux/hottest.h"
#include "collect/calls/linux/matching.h"
#include "collect/calls/linux/trap_samples.h"
#include "collect/stage.h"
#include "os/os.h"

#define POLL_INTERVAL (5 * MILLISECOND) /* a new process runs uncounted until the next poll */
#define DRAIN_INTERVAL (100 * MILLISECOND)
#define WARM_UP_TIME SECOND
/* Limits on reading which functions were inlined: before the start, and while samples are
 * arriving. */
#define EARLY_INLINING_TIMEOUT (2 * SECOND)
#define LATE_INLINING_TIMEOUT (200 * MILLISECOND)

enum {
    MIN_WARM_UP_SAMPLES = 10,
    MAX_MAPPINGS = 1 << 17,
};

struct calls {
    struct stage stage;
    struct stage_setup setup;
    struct call_counter *counter;
    struct call_images images;
    struct probe_set probe_set;
    struct matching matching;
    struct hottest hottest;
    struct placement placement;
    struct counter_drain drain;
    struct duty_cycle duty_cycle;
    uint64_t drained_at;
    uint64_t cpu_time; /* of the target, since then */
    double busy_cpus;
    uint64_t warm_up_end; /* while the hottest functions are still to be chosen; otherwise 0 */
    uint64_t latest;      /* the time of the last event that was no sample */
    bool is_stopped;
    bool must_drain;
    bool has_explained;
    bool has_warned_of_limit;
};

static const char *const SAMPLED_GRAPH =
    "for a sampled graph with no counts, record without --analysis and report with --view calls";

static struct calls *self_of(struct stage *stage)
{
    return CONTAINER_OF(stage, struct calls, stage);
}

static struct error *check(const struct target *target)
{
    if (geteuid() == 0)
        return NULL;
    struct error *error =
        error_new("cannot count the calls of %s: probes need root", target->description);
    return error_add(error_add(error, "run it again with sudo"), "%s", SAMPLED_GRAPH);
}

static void on_sample(struct calls *self, struct probed_process *process, const struct event *event)
{
    struct sampler *sampler = self->setup.sampler;
    struct event corrected = *event;
    struct registers registers;
    if (process && trap_samples_is_past_probe(process, &event->stack)) {
        registers = *event->stack.registers;
        registers.values[REGISTER_IP] -= breakpoint_trap_offset();
        corrected.stack.registers = &registers;
    }
    sampler->frame_count = 0;
    sampler->keeps_all_frames = self->warm_up_end;
    self->setup.next->on_event(self->setup.next, &corrected);
    uint64_t weight = event->cpu.weight ?: sampler->period;
    self->cpu_time += weight;
    duty_cycle_add_sample(&self->duty_cycle, process, event, weight);
    if (!self->warm_up_end)
        return;
    /* A deferred sample has no frames yet, and the choice would miss all that lie in its module. */
    sampler_flush(sampler);
    hottest_add(&self->hottest, sampler->modules, sampler->frames, sampler->frame_count);
}

static void on_fork(struct calls *self, const struct event *event)
{
    struct probed_process *parent = placement_find(&self->placement, event->start.parent_pid);
    struct probed_process *known = placement_find(&self->placement, event->pid);
    if (known && known->known_since > event->time)
        return;
    if (known)
        placement_remove(&self->placement, known);
    if (parent && self->setup.target->request->with_children) {
        struct probed_process *child = placement_add(&self->placement, event->pid);
        address_space_copy(&child->code, &parent->code);
        /* It may run these and call exec before we come to it. */
        for (size_t number = 0; number < self->probe_set.functions.count; number++) {
            struct counted_function *function = &self->probe_set.functions.items[number];
            if (parent->is_placed[number] && !function->until && !self->is_stopped)
                function->flags |= CALL_LATE;
        }
    }
}

static void apply(struct calls *self, struct probed_process *process, const struct event *event)
{
    if (event->kind == EVENT_MAPPING && process->code.mappings.count < MAX_MAPPINGS) {
        address_space_add(&process->code, call_images_resolve(&self->images, &event->mapping,
                                                              event->tid, event->time));
        process->is_due = true;
    } else if (event->kind == EVENT_EXEC) {
        /* The counts of the old program must be named while its code is still known. */
        if (process->has_probes || self->is_stopped)
            counter_drain_run(&self->drain, event->time, process->pid);
        process->code.mappings.count = 0;
        process->has_exited = false;
    } else if (event->kind == EVENT_EXIT) {
        map_put(&self->drain.ended, event->pid, event->tid, true);
        if (event->tid == process->anchor) {
            self->must_drain = true;
            placement_move_anchor(&self->placement, process);
        }
    }
}

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct calls *self = CONTAINER_OF(sink, struct calls, stage.sink);
    struct probed_process *process = placement_find(&self->placement, event->pid);
    if (event->kind == EVENT_CPU_SAMPLE || event->kind == EVENT_SWITCH_COST) {
        on_sample(self, process, event);
        return;
    }
    self->latest = event->time;
    if (!process && event->kind == EVENT_EXEC &&
        target_matches_name(self->setup.target, event->pid, event->name))
        process = placement_add(&self->placement, event->pid);
    if (event->kind == EVENT_HISTORY_LOST) {
        map_each (entry, &self->placement.processes)
            placement_scan(&self->placement, entry->pointer);
    } else if (event->kind == EVENT_START && event->pid != event->start.parent_pid) {
        on_fork(self, event);
    } else if (process) {
        apply(self, process, event);
    }
    self->setup.next->on_event(self->setup.next, event);
}

static void switch_on(struct calls *self)
{
    uint64_t now = os_monotonic_time();
    for (uint32_t number = 0; number < self->probe_set.functions.count; number++) {
        struct counted_function *function = &self->probe_set.functions.items[number];
        if (function->since)
            continue;
        function->since = now;
        function->flags |= function->plan.count ? CALL_BEGINS : 0;
        call_counter_switch(self->counter, number, true);
    }
}

static void cover(struct calls *self, bool everyone)
{
    map_each (entry, &self->placement.processes) {
        struct probed_process *process = entry->pointer;
        if (everyone || process->is_due)
            placement_cover(&self->placement, process);
    }
}

static struct error *check_matches(struct calls *self)
{
    const call_patterns *patterns = &self->setup.options->calls.patterns;
    if (self->has_explained)
        return NULL;
    self->has_explained = true;
    struct error *all = NULL;
    for (size_t position = 0; position < patterns->count; position++) {
        struct error *error = matching_explain(&self->matching, position);
        if (error && !all && !self->matching.matched_patterns.count) {
            all = error;
        } else if (error) {
            AUTO_FREE char *line = error_flatten(error);
            if (all)
                error_add(all, "%s", line);
            else
                log_warning(self->probe_set.log, "%s", line);
            error_free(error);
        }
    }
    return all;
}

static void rescan(struct stage *stage, const id_list *members)
{
    struct calls *calls = self_of(stage);
    array_each (pid, members) {
        struct probed_process *process = placement_find(&calls->placement, *pid);
        if (!process) {
            process = placement_add(&calls->placement, *pid);
            placement_scan(&calls->placement, process);
        }
        process->is_listed = true;
    }
    AUTO_ARRAY ARRAY(struct probed_process *) gone = {0};
    map_each (entry, &calls->placement.processes) {
        struct probed_process *process = entry->pointer;
        if (!process->is_listed)
            array_push(&gone, process);
        process->is_listed = false;
    }
    array_each (process, &gone)
        placement_remove(&calls->placement, *process);
}

static struct error *place_first_probes(struct calls *self, const id_list *members)
{
    const struct target *target = self->setup.target;
    uint32_t command = target_command_pid(target);
    if (command) {
        placement_add(&self->placement, command);
        command_files_open(target->request->command[0], &self->images);
    } else {
        rescan(&self->stage, members);
    }
    matching_update(&self->matching);
    if (self->probe_set.excess)
        return error_add(error_new("cannot count %zu functions: the limit is %d",
                                   self->probe_set.functions.count + self->probe_set.excess,
                                   PROBE_SET_LIMIT),
                         "give --functions a narrower pattern, or leave it out for the hottest");
    matching_note_inlining(&self->matching, EARLY_INLINING_TIMEOUT);
    /* A command or an empty group may yet start the program that has the functions. */
    if (!command && members->count)
        TRY(check_matches(self));
    TRY(call_counter_open(target->request->with_children, self->setup.options->calls.budget,
                          &self->counter));
    self->placement.counter = self->counter;
    struct hit_cost cost;
    TRY(hit_cost_measure(self->counter, &cost));
    self->duty_cycle.traps.hit_cost = cost;
    log_info(self->probe_set.log, "a probe costs %.1f us here, or %.1f us if it is single-stepped",
             (double)cost.emulated / MICROSECOND, (double)cost.stepped / MICROSECOND);
    for (size_t index = 0; command && index < self->images.all.count; index++)
        placement_cover_image(&self->placement, placement_find(&self->placement, command),
                              self->images.all.items[index]);
    cover(self, true);
    return NULL;
}

static void start(struct stage *stage)
{
    struct calls *calls = self_of(stage);
    calls->drained_at = os_monotonic_time();
    uint64_t third =
        calls->setup.options->duration ? calls->setup.options->duration / 3 : WARM_UP_TIME;
    if (!calls->setup.options->calls.patterns.count)
        calls->warm_up_end = calls->drained_at + MIN(third, WARM_UP_TIME);
    switch_on(calls);
}

static void end_warm_up(struct calls *self)
{
    self->warm_up_end = 0;
    bool is_few = !call_counter_has_links(self->counter) &&
                  self->setup.options->calls.budget < BUDGET_UNLIMITED;
    hottest_choose(&self->hottest, self->setup.sampler->modules, is_few, &self->probe_set);
    uint64_t deadline = os_monotonic_time() + LATE_INLINING_TIMEOUT;
    array_each (slot, &self->images.all)
        probe_set_note_inlining(&self->probe_set, *slot, deadline);
    log_info(self->probe_set.log, "counting %zu functions: the hottest so far, and their callers",
             self->probe_set.functions.count);
    const char *runtime = matching_runtime(&self->images);
    if (runtime)
        log_warning(self->probe_set.log, CALL_LOG_PREFIX "%s methods, only native functions",
                    runtime);
    else if (!self->probe_set.functions.count)
        log_warning(self->probe_set.log,
                    CALL_LOG_PREFIX "calls: the samples found no native function");
    cover(self, true);
}

/* A function whose traps fill its windows can only be estimated against a colder one. */
static void add_reference(struct calls *self)
{
    uint32_t *number = &self->drain.extrapolation.needs_caller;
    struct call_image *image;
    uint64_t address;
    bool has_caller = *number != EXTRAPOLATION_NONE &&
                      counter_drain_find_caller(&self->drain, *number, &image, &address);
    *number = EXTRAPOLATION_NONE;
    const struct function_list *list =
        has_caller ? call_image_functions(image, &self->images) : NULL;
    const struct listed_function *caller = list ? function_list_find(list, address) : NULL;
    if (!caller || caller->role != FUNCTION_ENTRY)
        return;
    CLEANUP(arena_deinit) struct arena arena = {0};
    probe_set_add(&self->probe_set, image, caller->address, caller->size,
                  function_list_name(list, caller, &arena), CALL_LATE);
    cover(self, true);
}

static void follow_changes(struct calls *self)
{
    size_t known = self->probe_set.functions.count;
    matching_update(&self->matching);
    for (; known < self->probe_set.functions.count; known++)
        self->probe_set.functions.items[known].flags |= CALL_LATE;
    if (self->probe_set.excess && !self->has_warned_of_limit)
        log_warning(self->probe_set.log, CALL_LOG_PREFIX "more than %d functions", PROBE_SET_LIMIT);
    self->has_warned_of_limit = self->probe_set.excess;
    if (self->warm_up_end && os_monotonic_time() >= self->warm_up_end &&
        self->hottest.stacks.count >= MIN_WARM_UP_SAMPLES)
        end_warm_up(self);
    add_reference(self);
    cover(self, false);
    switch_on(self);
    matching_note_inlining(&self->matching, LATE_INLINING_TIMEOUT);
}

static void poll_stage(struct stage *stage, uint64_t began)
{
    struct calls *calls = self_of(stage);
    if (!calls->is_stopped)
        follow_changes(calls);
    uint64_t delivered = MAX(began, calls->latest);
    duty_cycle_poll(&calls->duty_cycle, delivered, !calls->is_stopped);
    bool is_due = began >= calls->drained_at + DRAIN_INTERVAL;
    if (is_due) {
        calls->busy_cpus = (double)calls->cpu_time / (double)(began - calls->drained_at);
        calls->cpu_time = 0;
        calls->drained_at = began;
    }
    call_counter_heartbeat(calls->counter, calls->busy_cpus);
    calls->drain.is_last = calls->is_stopped;
    if (is_due || calls->must_drain || calls->is_stopped)
        counter_drain_run(&calls->drain, delivered, 0);
    calls->must_drain = false;
}

static void stop(struct stage *stage)
{
    struct calls *calls = self_of(stage);
    calls->is_stopped = true;
    call_counter_release(calls->counter, 0);
    for (uint32_t number = 0; number < calls->probe_set.functions.count; number++)
        call_counter_switch(calls->counter, number, false);
}

static struct error *finish(struct stage *stage)
{
    struct calls *calls = self_of(stage);
    if (calls->warm_up_end)
        log_warning(calls->probe_set.log,
                    CALL_LOG_PREFIX "calls: the recording ended before the hottest functions were "
                                    "known; name some with --functions");
    /* A program that came and went between two polls has not been matched yet. */
    matching_update(&calls->matching);
    if (!calls->warm_up_end && calls->matching.matched_patterns.count &&
        !calls->probe_set.functions.items[0].since)
        log_warning(calls->probe_set.log,
                    CALL_LOG_PREFIX "calls: their program ended before probes were in place; start "
                                    "it directly, not through another");
    return check_matches(calls);
}

static void destroy(struct stage *stage)
{
    struct calls *calls = self_of(stage);
    placement_deinit(&calls->placement);
    duty_cycle_deinit(&calls->duty_cycle);
    call_counter_close(calls->counter);
    counter_drain_deinit(&calls->drain);
    hottest_deinit(&calls->hottest);
    matching_deinit(&calls->matching);
    probe_set_deinit(&calls->probe_set);
    call_images_deinit(&calls->images);
    free(calls);
}

static struct error *create(const struct stage_setup *setup, const id_list *members,
                            struct stage **stage)
{
    if (strcmp(setup->engine, "bpf") != 0)
        return error_add(error_new("cannot count calls with the %s engine: it takes the bpf engine",
                                   setup->engine),
                         "%s", SAMPLED_GRAPH);
    struct calls *self = heap_allocate(1, sizeof(*self));
    *self = (struct calls){
        .stage = {{on_event}, POLL_INTERVAL, start, poll_stage, rescan, stop, finish, destroy},
        .setup = *setup,
        .images = {.search = setup->search},
        .probe_set = {.images = &self->images, .log = setup->search->log},
        .matching = {.patterns = &setup->options->calls.patterns, .probe_set = &self->probe_set},
        .placement = {.probe_set = &self->probe_set},
        .drain = {.placement = &self->placement,
                  .sink = setup->next,
                  .extrapolation = EXTRAPOLATION_START(&self->probe_set, setup->sampler->period)},
        .duty_cycle = {.drain = &self->drain},
    };
    *stage = &self->stage;
    return place_first_probes(self, members);
}

const struct stage_type calls_type = {.check = check, .create = create};
