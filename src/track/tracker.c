#include "track/tracker.h"

#include "arch/registers.h"
#include "track/lock_owners.h"
#include "track/nt/nt_machine.h"
#include "track/runtimes.h"

struct tracker {
    struct loader loader;
    struct machine *machine;
    struct runtimes *runtimes;   /* NULL for a trace */
    struct frame_walker barrier; /* ends a walk that has come to a module that is being loaded */
    struct lock_owners lock_owners;
    size_t snapshot_count;
};

static enum step step_nowhere(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    (void)walker;
    (void)frame;
    return walk_end(walk, STACK_CUT_NO_FILE);
}

static enum table_answer find_no_row(struct frame_walker *walker, uint64_t offset,
                                     struct rule *rule)
{
    (void)walker;
    (void)offset;
    (void)rule;
    return TABLE_IS_LOADING;
}

struct tracker *tracker_create(const struct tracker_options *options)
{
    struct tracker *tracker = heap_allocate(1, sizeof(*tracker));
    *tracker = (struct tracker){.loader.host = options->host,
                                .barrier = {step_nowhere, .find_row = find_no_row}};
    tracker->machine = machine_create(&tracker->loader, options->search);
    tracker->runtimes = runtimes_create(options);
    tracker->lock_owners = (struct lock_owners){options->host, .machine = tracker->machine};
    return tracker;
}

struct tracker *tracker_create_for_trace(const struct symbol_search *search, uint32_t windows_build)
{
    struct tracker *tracker = heap_allocate(1, sizeof(*tracker));
    tracker->machine = nt_machine_create(search, windows_build);
    return tracker;
}

void tracker_destroy(struct tracker *tracker)
{
    if (!tracker)
        return;
    lock_owners_deinit(&tracker->lock_owners);
    loader_deinit(&tracker->loader);
    runtimes_destroy(tracker->runtimes);
    tracker->machine->destroy(tracker->machine);
    free(tracker);
}

void tracker_apply(struct tracker *tracker, const struct event *event)
{
    if (tracker->runtimes)
        runtimes_apply(tracker->runtimes, event);
    tracker->machine->apply(tracker->machine, event);
    struct tracked_process *process =
        event->kind == EVENT_MAPPING || event->kind == EVENT_ATTACH
            ? process_table_find(&tracker->machine->processes, event->pid)
            : NULL;
    if (tracker->runtimes && process && process->runtime_address)
        runtimes_attach_compiled(tracker->runtimes, process, NULL);
}

bool tracker_resolve(struct tracker *tracker, const struct event *sample, struct snapshot *snapshot)
{
    const struct registers *registers = sample->stack.registers;
    *snapshot = (struct snapshot){.time = sample->time,
                                  .copied = sample->stack.copied,
                                  .tracker = tracker,
                                  .address = registers ? registers->values[REGISTER_IP] : 0,
                                  .may_use_runtimes = tracker->runtimes};
    struct tracked_process *process = tracker->machine->resolve(tracker->machine, sample, snapshot);
    if (!process)
        return false;
    thread_identity_retain(snapshot->thread);
    snapshot->code = mapping_tree_copy(process->code);
    snapshot->methods = mapping_tree_copy(process->methods);
    snapshot->program_serial = process->program_serial;
    tracker->snapshot_count++;
    if (tracker->runtimes && process->runtime_address)
        runtimes_attach_compiled(tracker->runtimes, process, snapshot);
    if (tracker->runtimes)
        runtimes_begin_walk(tracker->runtimes, snapshot);
    return true;
}

struct thread_identity *tracker_find_thread(struct tracker *tracker, const struct event *event)
{
    struct tracked_process *process = process_table_find(&tracker->machine->processes, event->pid);
    return process ? tracked_process_name_thread(process, event->tid, event->thread_name) : NULL;
}

struct thread_identity *tracker_identify(struct tracker *tracker, uint32_t pid, uint32_t tid,
                                         uint64_t time)
{
    struct machine *machine = tracker->machine;
    struct event event = {EVENT_RUNNING, time, pid, .tid = tid};
    struct snapshot snapshot;
    if (process_table_find(&machine->processes, pid) &&
        tracker_resolve(tracker, &event, &snapshot)) {
        struct thread_identity *identity = thread_identity_retain(snapshot.thread);
        snapshot_release(&snapshot);
        return identity;
    }
    struct thread_identity *outsider =
        machine->identify_outsider ? machine->identify_outsider(machine, pid, tid) : NULL;
    return outsider ?: thread_identity_create((struct thread){pid, tid, "", ""});
}

bool tracker_finish_loading(struct tracker *tracker, bool wait)
{
    return loader_finish(&tracker->loader, wait);
}

bool tracker_poll(struct tracker *tracker)
{
    lock_owners_close_processes(&tracker->lock_owners);
    return tracker->runtimes && runtimes_poll(tracker->runtimes);
}

void tracker_rescan(struct tracker *tracker, const id_list *members)
{
    if (tracker->machine->rescan)
        tracker->machine->rescan(tracker->machine);
    if (tracker->runtimes)
        runtimes_rescan(tracker->runtimes, members);
}

bool tracker_has_runtimes(const struct tracker *tracker)
{
    return tracker->runtimes && runtimes_are_present(tracker->runtimes);
}

void tracker_begin_file(struct tracker *tracker)
{
    if (tracker->runtimes)
        runtimes_begin_file(tracker->runtimes);
}

void tracker_free_names(struct tracker *tracker, size_t open_count)
{
    if (tracker->runtimes)
        runtimes_free_names(tracker->runtimes, open_count);
}

void tracker_sweep(struct tracker *tracker, uint64_t closed_files)
{
    if (!tracker->snapshot_count && loader_finish(&tracker->loader, false))
        tracker->machine->sweep(tracker->machine, closed_files);
}

void tracker_leave_engine(struct tracker *tracker)
{
    if (tracker->runtimes)
        runtimes_leave_engine(tracker->runtimes);
}

void tracker_finish(struct tracker *tracker)
{
    if (tracker->machine->finish)
        tracker->machine->finish(tracker->machine);
    if (tracker->runtimes)
        runtimes_finish(tracker->runtimes);
}

static struct code_location unless_loading(struct snapshot *snapshot, struct code_location found)
{
    snapshot->awaits_load |= found.module && found.module->is_loading;
    return snapshot->awaits_load ? (struct code_location){0} : found;
}

struct code_location snapshot_find_code(struct snapshot *snapshot, uint64_t address,
                                        struct frame_walker **walker)
{
    struct tracker *tracker = snapshot->tracker;
    struct code_location found =
        unless_loading(snapshot, tracker->machine->find_code(tracker->machine, snapshot, address));
    if (snapshot->awaits_load) {
        *walker = &tracker->barrier;
        return found;
    }
    *walker = found.module ? found.module->walker : NULL;
    return snapshot->may_use_runtimes
               ? runtimes_claim(tracker->runtimes, snapshot, address, found, walker)
               : found;
}

struct code_location snapshot_find_kernel_code(struct snapshot *snapshot, uint64_t address)
{
    struct machine *machine = snapshot->tracker->machine;
    return unless_loading(snapshot, machine->find_kernel_code(machine, snapshot, address));
}

struct code_location snapshot_find_variable(struct snapshot *snapshot, uint64_t address)
{
    struct machine *machine = snapshot->tracker->machine;
    return unless_loading(snapshot, machine->find_variable(machine, snapshot, address));
}

void snapshot_describe_wait(struct snapshot *snapshot, const struct event *event, struct wait *wait)
{
    lock_owners_describe(&snapshot->tracker->lock_owners, snapshot, event, wait);
}

bool snapshot_end_walk(struct snapshot *snapshot)
{
    /* A walker may have asked for a table in the walk's last step. */
    snapshot->awaits_load |= loader_start(&snapshot->tracker->loader);
    return !snapshot->awaits_load;
}

void snapshot_restart_walk(struct snapshot *snapshot)
{
    struct tracker *tracker = snapshot->tracker;
    const struct tracked_process *process =
        process_table_find(&tracker->machine->processes, snapshot->thread->thread.pid);
    snapshot->awaits_load = false;
    /* The runtimes of another program must not answer for this one's code. */
    snapshot->may_use_runtimes &= process && process->program_serial == snapshot->program_serial;
    if (snapshot->may_use_runtimes)
        runtimes_begin_walk(tracker->runtimes, snapshot);
}

void snapshot_release(struct snapshot *snapshot)
{
    thread_identity_release(snapshot->thread);
    mapping_tree_release(&snapshot->code);
    mapping_tree_release(&snapshot->methods);
    mapping_tree_release(&snapshot->drivers);
    snapshot->tracker->snapshot_count--;
}
