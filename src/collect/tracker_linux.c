#include "collect/tracker.h"

#include <errno.h>
#include <unistd.h>

#include "arch/registers.h"
#include "collect/process_linux.h"
#include "os/os.h"
#include "process/linux/target.h"
#include "symbol/linux/kernel.h"

#define RESCAN_INTERVAL (200 * MILLISECOND)

enum {
    ATTACH_PASSES = 2,
};

struct tracker {
    struct locator locator;
    const struct target *target;
    struct event_source *source;
    struct module_table *modules;
    struct log *log;
    struct binaries binaries;
    struct map processes;
    struct map refused; /* pids that we have warned of */
    bool has_missed_events;
    uint64_t lost_until;     /* the end of the last gap in the events, or 0 */
    struct process *sampled; /* the last to be located */
    uint64_t sample_time;
    struct process *interrupts; /* stands for the idle tasks */
    size_t unreadable_count;
    struct kernel *kernel;
    struct map kernel_entries; /* by the address of their kernel_module */
};

void tracker_destroy(struct tracker *tracker)
{
    if (!tracker)
        return;
    map_each (entry, &tracker->processes)
        process_destroy(entry->pointer);
    map_each (entry, &tracker->kernel_entries)
        free(entry->pointer);
    map_deinit(&tracker->processes);
    map_deinit(&tracker->refused);
    map_deinit(&tracker->kernel_entries);
    binaries_deinit(&tracker->binaries);
    process_destroy(tracker->interrupts);
    kernel_close(tracker->kernel);
    free(tracker);
}

static struct process *find(const struct tracker *tracker, uint32_t pid)
{
    return map_get_pointer(&tracker->processes, pid, 0);
}

static struct process *keep(struct tracker *tracker, struct process *process)
{
    map_put_pointer(&tracker->processes, process->pid, 0, process);
    return process;
}

static void forget(struct tracker *tracker, struct process *process)
{
    map_remove(&tracker->processes, process->pid, 0);
    process_destroy(process);
}

static struct error *follow(struct tracker *tracker, uint32_t pid)
{
    struct error *error = tracker->source->add_process(tracker->source, pid);
    return error ? error_wrap(error, "cannot attach to pid %u", pid) : NULL;
}

/* An older sample may have run in other code than the scan finds, and so is left out. */
static void take_stock(struct tracker *tracker, struct process *process)
{
    process->is_stale = true;
    if (process->is_waiting)
        return;
    process_scan(process, &tracker->binaries, 0);
    process->attach_time = os_monotonic_time();
}

/* Takes over the error, which may be NULL. */
static void warn_of(struct tracker *tracker, struct error *error)
{
    if (error && error->code != ESRCH)
        log_failure(tracker->log, error);
    else
        error_free(error);
}

/* The engine samples it in any case, and even without its code it has a name and kernel frames. */
static void adopt_from_system(struct tracker *tracker, uint32_t pid)
{
    struct proc_status status;
    if (!proc_read_status(pid, &status) || !proc_is_running(&status))
        return;
    warn_of(tracker, follow(tracker, pid));
    struct process *process = keep(tracker, process_create(pid, status.name));
    process->may_have_exited = status.state == 'Z';
    if (status.is_kernel_thread)
        return;
    take_stock(tracker, process);
    struct error *error = process->is_stale ? target_check_access(pid) : NULL;
    if (error && error->code != ESRCH && !tracker->unreadable_count++) {
        AUTO_FREE char *text = error_flatten(error);
        log_warning(tracker->log, "some processes will have kernel frames only; the first: %s",
                    text);
    }
    error_free(error);
}

static struct error *adopt(struct tracker *tracker, uint32_t pid)
{
    if (target_is_system(tracker->target)) {
        adopt_from_system(tracker, pid);
        return NULL;
    }
    TRY(target_check_access(pid));
    TRY(follow(tracker, pid));
    struct process *process = keep(tracker, process_create(pid, ""));
    process->is_waiting = pid == target_command_pid(tracker->target);
    take_stock(tracker, process);
    return NULL;
}

/* Fails only if there are processes and we can attach to none. */
static struct error *adopt_new(struct tracker *tracker, const id_list *pids)
{
    struct error *first = NULL;
    array_each (pid, pids) {
        if (find(tracker, *pid) || map_get(&tracker->refused, *pid, 0))
            continue;
        struct error *error = adopt(tracker, *pid);
        if (error && error->code != ESRCH)
            map_put(&tracker->refused, *pid, 0, true);
        if (error && !first && error->code != ESRCH)
            first = error;
        else if (tracker->processes.count)
            warn_of(tracker, error);
        else
            error_free(error);
    }
    if (!tracker->processes.count)
        return first;
    warn_of(tracker, first);
    return NULL;
}

struct error *tracker_attach(struct tracker *tracker)
{
    if (target_is_system(tracker->target))
        kernel_load_symbols(tracker->kernel);
    /* A process may fork between being listed and being followed. */
    for (int pass = 0; pass < ATTACH_PASSES; pass++) {
        AUTO_ARRAY id_list pids = {0};
        target_list(tracker->target, &pids);
        TRY(adopt_new(tracker, &pids));
    }
    if (tracker->unreadable_count)
        log_info(tracker->log, "processes that cannot be read: %zu", tracker->unreadable_count);
    if (tracker->source->sees_kernel_code)
        kernel_list_programs(tracker->kernel);
    return NULL;
}

struct error *tracker_start(struct tracker *tracker)
{
    TRY(tracker->source->start(tracker->source));
    if (!tracker->source->sees_all_history) {
        tracker->has_missed_events = true;
        map_each (entry, &tracker->processes)
            take_stock(tracker, entry->pointer);
    }
    return NULL;
}

static void on_fork(struct tracker *tracker, const struct event *event)
{
    struct process *parent = find(tracker, event->start.parent_pid);
    struct process *known = find(tracker, event->pid);
    /* A scan may have found the child before we came to this event. */
    bool was_scanned = known && known->scan_time > event->time;
    if (parent && tracker->target->request->with_children) {
        if (known)
            forget(tracker, known);
        keep(tracker, process_fork(parent, event));
    } else if (known && !was_scanned) {
        forget(tracker, known);
    }
}

static void on_missed_events(struct tracker *tracker, uint64_t until)
{
    tracker->has_missed_events = true;
    tracker->lost_until = MAX(tracker->lost_until, until);
    if (tracker->source->sees_kernel_code)
        kernel_list_programs(tracker->kernel);
}

/* The kernel takes a process's own timers away when it runs a setuid or unreadable program, and
 * reports that as its exit. */
static void on_exit_of_first_thread(struct tracker *tracker, struct process *process)
{
    struct proc_status status;
    process->may_have_exited = true;
    if (tracker->source->sees_all_history || !process_read_status(process, &status) ||
        status.state == 'Z')
        return;
    struct error *error = target_check_access(process->pid);
    warn_of(tracker, error ? error : follow(tracker, process->pid));
    process->is_waiting = false;
    take_stock(tracker, process);
}

static void apply(struct locator *locator, const struct event *event)
{
    struct tracker *tracker = CONTAINER_OF(locator, struct tracker, locator);
    if (event->kind == EVENT_HISTORY_LOST) {
        on_missed_events(tracker, event->lost_until);
        return;
    }
    if (event->kind == EVENT_KERNEL_CODE) {
        kernel_apply(tracker->kernel, &event->code);
        return;
    }
    if (event->kind == EVENT_START && event->pid != event->start.parent_pid) {
        on_fork(tracker, event);
        return;
    }
    struct process *process = find(tracker, event->pid);
    bool names_process =
        event->kind == EVENT_EXEC || (event->kind == EVENT_RENAME && event->tid == event->pid);
    if (!process && names_process &&
        (target_is_system(tracker->target)
             ? event->pid != (uint32_t)getpid()
             : target_matches_name(tracker->target, event->pid, event->name))) {
        warn_of(tracker, follow(tracker, event->pid));
        process = keep(tracker, process_create(event->pid, event->name));
        process->is_stale = true;
    }
    if (process)
        process_apply(process, event, &tracker->binaries);
    if (process && event->kind == EVENT_EXIT && event->tid == event->pid)
        on_exit_of_first_thread(tracker, process);
}

/* A member of a cgroup can be moved out of it, and back. */
static void rescan_membership(struct tracker *tracker, const id_list *listed)
{
    CLEANUP(map_deinit) struct map inside = {0};
    array_each (pid, listed)
        map_put(&inside, *pid, 0, true);
    map_each (entry, &tracker->processes) {
        struct process *process = entry->pointer;
        bool has_left = !map_get(&inside, process->pid, 0);
        if (has_left == process->has_left || process->has_exited)
            continue;
        process->has_left = has_left;
        if (has_left)
            tracker->source->remove_process(tracker->source, process->pid);
        else
            warn_of(tracker, follow(tracker, process->pid));
    }
}

static void rescan_lives(struct tracker *tracker)
{
    AUTO_ARRAY id_list finished = {0};
    map_each (entry, &tracker->processes) {
        struct process *process = entry->pointer;
        /* Asking after every process of a machine would cost more than sampling it. */
        process->may_have_exited |= process->has_exited;
        if (target_is_system(tracker->target) && !process->may_have_exited &&
            !tracker->has_missed_events)
            continue;
        struct proc_status status;
        /* Its last events may still be on their way, so it stays for one more round. */
        bool had_exited = process->has_exited;
        process->has_exited = !process_read_status(process, &status) || !proc_is_running(&status);
        if (had_exited && process->has_exited)
            array_push(&finished, process->pid);
    }
    array_each (pid, &finished) {
        tracker->source->remove_process(tracker->source, *pid);
        forget(tracker, find(tracker, *pid));
    }
}

void tracker_rescan(struct tracker *tracker, id_list *members, id_list *living)
{
    const struct target *target = tracker->target;
    AUTO_ARRAY id_list listed = {0};
    if (target_is_group(target) || tracker->has_missed_events ||
        (target_is_open_ended(target) && !tracker->source->sees_all_history))
        target_list(target, &listed);
    rescan_lives(tracker);
    tracker->has_missed_events = false;
    kernel_refresh(tracker->kernel);
    if (target_is_group(target))
        rescan_membership(tracker, &listed);
    warn_of(tracker, adopt_new(tracker, &listed));
    map_each (entry, &tracker->processes) {
        const struct process *process = entry->pointer;
        if (!process->has_left)
            array_push(members, process->pid);
        if (!process->has_left && !process->has_exited)
            array_push(living, process->pid);
    }
}

/* The engine saw a member before we did: it joined the cgroup, or its fork was not reported. */
static struct process *meet(struct tracker *tracker, const struct event *event)
{
    /* What the system's clocks say of a pid is no proof that it is still a member's. */
    if (!tracker->target->request->with_children || event->kind == EVENT_CPU_CLOCK ||
        event->kind == EVENT_UNSAMPLED)
        return NULL;
    const char *name = event->thread_name;
    struct proc_status status;
    if (!name && proc_read_status(event->pid, &status))
        name = status.name;
    struct process *process = keep(tracker, process_create(event->pid, name ? name : ""));
    process->is_stale = process->may_have_exited = true;
    return process;
}

/* An idle CPU does no work but that of interrupts. */
static bool locate_interrupt(struct tracker *tracker, const struct event *event,
                             struct sample_context *context)
{
    const struct event_stack *stack = &event->stack;
    if (event->kind == EVENT_CPU_SAMPLE && event->cpu.may_be_idle &&
        !kernel_is_in_interrupt(tracker->kernel, stack->kernel_frames, stack->kernel_frame_count))
        return false;
    tracker->sampled = tracker->interrupts;
    context->process_name = tracker->interrupts->name;
    context->thread =
        process_thread_number(tracker->interrupts, &(struct event){0}, tracker->modules->output);
    return true;
}

/* After a gap in the events, another library may lie at any address. Only a scan can tell, and it
 * says nothing of the time before it. */
static bool knows_mappings(struct tracker *tracker, struct process *process,
                           const struct event *sample)
{
    if (!tracker->lost_until)
        return true;
    if (process->known_since <= tracker->lost_until &&
        sample->time > MAX(tracker->lost_until, process->scan_time)) {
        process->is_stale = true;
        process_scan(process, &tracker->binaries, sample->stack.base);
    }
    return process->known_since > tracker->lost_until && sample->time >= process->known_since;
}

static bool locate(struct locator *locator, const struct event *event,
                   struct sample_context *context)
{
    struct tracker *tracker = CONTAINER_OF(locator, struct tracker, locator);
    tracker->sample_time = event->time;
    if (!event->pid)
        return target_is_system(tracker->target) && locate_interrupt(tracker, event, context);
    struct process *process = find(tracker, event->pid);
    if (!process)
        process = meet(tracker, event);
    if (!process || process->is_waiting || process->has_left || event->time < process->attach_time)
        return false;
    const struct event_stack *stack = &event->stack;
    uint64_t address = stack->registers ? stack->registers->values[REGISTER_IP] : 0;
    bool is_mapped = address_space_find(&process->code, address);
    if (!stack->kernel_frame_count && stack->registers)
        process->is_in_exec = false;
    /* Until an exec is done, the registers are the old program's. The kernel's own workers inside a
     * process have no address at all. */
    context->has_user_stack =
        stack->registers &&
        !(stack->kernel_frame_count && (!address || (process->is_in_exec && !is_mapped)));
    if (context->has_user_stack && !knows_mappings(tracker, process, event)) {
        context->has_user_stack = false;
        context->walked_end = STACK_CUT_LOST_MAPPINGS;
    }
    /* No event tells of code that mremap has moved. */
    if (context->has_user_stack && (process->is_stale || !is_mapped) &&
        (event->time > process->scan_time + (process->is_stale ? 0 : RESCAN_INTERVAL)))
        process_scan(process, &tracker->binaries, stack->base);
    tracker->sampled = process;
    context->process_name = process->name;
    context->thread = process_thread_number(process, event, tracker->modules->output);
    return true;
}

static struct loaded_module *find_code(struct locator *locator, uint64_t address, uint64_t *offset)
{
    struct tracker *tracker = CONTAINER_OF(locator, struct tracker, locator);
    const struct mapping *mapping = address_space_find(&tracker->sampled->code, address);
    *offset = mapping ? address + mapping->bias : 0;
    return mapping ? mapping->owner : NULL;
}

static struct loaded_module *find_data(struct locator *locator, uint64_t address, uint64_t *offset)
{
    struct tracker *tracker = CONTAINER_OF(locator, struct tracker, locator);
    const struct mapping *mapping = address_space_find_below(&tracker->sampled->code, address);
    *offset = mapping ? address + mapping->bias : 0;
    return mapping && binaries_has_variable_at(mapping->owner, *offset) ? mapping->owner : NULL;
}

static struct loaded_module *find_in_kernel(struct locator *locator, uint64_t address,
                                            uint64_t *offset)
{
    struct tracker *tracker = CONTAINER_OF(locator, struct tracker, locator);
    const struct kernel_module *module =
        kernel_find(tracker->kernel, address, tracker->sample_time, offset);
    struct loaded_module *entry = map_get_pointer(&tracker->kernel_entries, (uintptr_t)module, 0);
    if (!entry) {
        entry = heap_allocate(1, sizeof(*entry));
        *entry = (struct loaded_module){.module = module->module, .symbols = module->symbols};
        map_put_pointer(&tracker->kernel_entries, (uintptr_t)module, 0, entry);
    }
    return entry;
}

struct tracker *tracker_create(const struct target *target, struct event_source *source,
                               struct module_table *modules, const struct symbol_search *search)
{
    struct tracker *tracker = heap_allocate(1, sizeof(*tracker));
    *tracker = (struct tracker){{apply, locate, find_code, find_in_kernel, find_data},
                                target,
                                source,
                                modules,
                                search->log,
                                .binaries = {.search = search}};
    tracker->interrupts = process_create(0, "[interrupts]");
    tracker->kernel = kernel_open("/proc", "/sys", tracker->log);
    return tracker;
}

struct locator *tracker_locator(struct tracker *tracker)
{
    return &tracker->locator;
}

void tracker_forget_numbers(struct tracker *tracker)
{
    map_each (entry, &tracker->processes)
        process_forget_numbers(entry->pointer);
    process_forget_numbers(tracker->interrupts);
}

void tracker_sweep(struct tracker *tracker, uint64_t oldest_open_file)
{
    CLEANUP(map_deinit) struct map roots = {0};
    map_each (entry, &tracker->processes) {
        struct process *process = entry->pointer;
        process_drop_unmapped(process);
        map_put(&roots, (uint64_t)process->root, 0, true);
        array_each (mapping, &process->code.mappings)
            binaries_note_use(mapping->owner);
    }
    binaries_sweep(&tracker->binaries, oldest_open_file, &roots);
    map_deinit(&tracker->refused);
}

void tracker_finish(struct tracker *tracker)
{
    /* No provider of a binary's names answers later. */
    (void)tracker;
}

bool tracker_is_stopped(const struct tracker *tracker)
{
    map_each (entry, &tracker->processes) {
        struct proc_status status;
        if (!proc_read_status((uint32_t)entry->first, &status) ||
            (status.state != 'T' && status.state != 't'))
            return false;
    }
    return tracker->processes.count;
}

bool tracker_has_running_members(const struct tracker *tracker)
{
    map_each (entry, &tracker->processes) {
        struct proc_status status;
        if (process_read_status(entry->pointer, &status) && proc_is_running(&status))
            return true;
    }
    return false;
}
