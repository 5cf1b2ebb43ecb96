#include "track/machine.h"

#include "track/linux/locks/native_locks.h"
#include "track/linux/process.h"

/* How often an address in no known mapping may cause a scan. */
#define MIN_SCAN_INTERVAL (200 * MILLISECOND)

struct linux_machine {
    struct machine machine;
    struct linux_host *host;
    struct binaries binaries;
    uint64_t lost_until;       /* the end of the last gap in the events, or 0 */
    struct map kernel_modules; /* the address of a kernel_module -> its loaded_module */
    struct native_locks locks;
};

static struct linux_machine *self_of(struct machine *machine)
{
    return CONTAINER_OF(machine, struct linux_machine, machine);
}

static struct linux_process *find_or_add(struct machine *machine, uint32_t pid)
{
    return linux_process_of(process_table_find(&machine->processes, pid))
               ?: linux_process_add(&machine->processes, pid, pid ? "" : "[interrupts]");
}

static void apply(struct machine *machine, const struct event *event)
{
    struct linux_machine *self = self_of(machine);
    struct process_table *processes = &machine->processes;
    if (event->kind == EVENT_HISTORY_LOST) {
        self->lost_until = MAX(self->lost_until, event->lost_until);
        self->host->update_kernel(self->host, event);
    } else if (event->kind == EVENT_KERNEL_CODE) {
        self->host->update_kernel(self->host, event);
    } else if (event->kind == EVENT_PROCESS) {
        linux_process_add(processes, event->pid, event->process.name);
    } else if (event->kind == EVENT_DETACH) {
        process_table_remove(processes, event->pid);
    } else if (event->kind == EVENT_START && event->pid != event->start.parent_pid) {
        linux_process_fork(processes, find_or_add(machine, event->start.parent_pid), event,
                           self->host);
    } else {
        struct linux_process *process = find_or_add(machine, event->pid);
        if (event->kind == EVENT_EXEC)
            process->tracked.program_serial = ++processes->last_serial;
        linux_process_apply(process, event, &self->binaries);
    }
}

/* Pid 0 is that of the idle tasks. An idle CPU does no work but that of interrupts. */
static struct tracked_process *resolve_idle(struct linux_machine *self, const struct event *sample,
                                            struct snapshot *snapshot)
{
    const struct event_stack *stack = &sample->stack;
    if (sample->kind == EVENT_CPU_SAMPLE && sample->cpu.may_be_idle &&
        !self->host->is_in_interrupt(self->host, stack->kernel_frames, stack->kernel_frame_count))
        return NULL;
    struct tracked_process *process = &find_or_add(&self->machine, 0)->tracked;
    snapshot->thread = tracked_process_name_thread(process, 0, NULL);
    return process;
}

/* After a gap in the events, another library may lie at any address. Only a scan can tell, and it
 * says nothing of the time before it. */
static bool knows_mappings(struct linux_machine *self, struct linux_process *process,
                           const struct event *sample)
{
    if (!self->lost_until)
        return true;
    if (process->known_since <= self->lost_until &&
        sample->time > MAX(self->lost_until, process->scan_time)) {
        process->is_stale = true;
        linux_process_scan(process, &self->binaries, sample->stack.base);
    }
    return process->known_since > self->lost_until && sample->time >= process->known_since;
}

static struct tracked_process *resolve(struct machine *machine, const struct event *sample,
                                       struct snapshot *snapshot)
{
    struct linux_machine *self = self_of(machine);
    if (!sample->pid)
        return resolve_idle(self, sample, snapshot);
    struct linux_process *process = find_or_add(machine, sample->pid);
    if (sample->time < process->tracked.attach_time)
        return NULL;
    const struct event_stack *stack = &sample->stack;
    bool is_mapped = mapping_tree_find(process->tracked.code, snapshot->address);
    if (!stack->kernel_frame_count && stack->registers)
        process->is_in_exec = false;
    /* Until an exec is done, the registers are the old program's. The kernel's own workers inside a
     * process have no address at all. */
    snapshot->has_user_stack =
        stack->registers &&
        !(stack->kernel_frame_count && (!snapshot->address || (process->is_in_exec && !is_mapped)));
    if (snapshot->has_user_stack && !knows_mappings(self, process, sample)) {
        snapshot->has_user_stack = false;
        snapshot->walked_end = STACK_CUT_LOST_MAPPINGS;
    }
    /* No event reports code that mremap has moved. */
    if (snapshot->has_user_stack && (process->is_stale || !is_mapped) &&
        sample->time > process->scan_time + (process->is_stale ? 0 : MIN_SCAN_INTERVAL))
        linux_process_scan(process, &self->binaries, stack->base);
    moved_text_recheck(&process->moved_text, &process->tracked, self->host, sample->time);
    linux_process_find_role(process, self->host, sample->time);
    snapshot->thread =
        linux_process_name_thread(process, sample->tid, sample->thread_name, self->host);
    return &process->tracked;
}

static struct code_location find_code(struct machine *machine, const struct snapshot *snapshot,
                                      uint64_t address)
{
    (void)machine;
    return code_location_in(mapping_tree_find(snapshot->code, address), address);
}

static struct code_location find_variable(struct machine *machine, const struct snapshot *snapshot,
                                          uint64_t address)
{
    (void)machine;
    struct code_location below =
        code_location_in(mapping_tree_find_below(snapshot->code, address), address);
    return below.module && binaries_has_variable_at(below.module, below.offset)
               ? below
               : (struct code_location){0};
}

static struct code_location find_kernel_code(struct machine *machine,
                                             const struct snapshot *snapshot, uint64_t address)
{
    struct linux_machine *self = self_of(machine);
    uint64_t offset;
    const struct kernel_module *module =
        self->host->find_kernel_code(self->host, address, snapshot->time, &offset);
    struct loaded_module *entry = map_get_pointer(&self->kernel_modules, (uintptr_t)module, 0);
    if (!entry) {
        entry = heap_allocate(1, sizeof(*entry));
        *entry = (struct loaded_module){.module = module->module, .symbols = module->symbols};
        map_put_pointer(&self->kernel_modules, (uintptr_t)module, 0, entry);
    }
    return (struct code_location){entry, offset};
}

static void find_owner(struct machine *machine, struct live_process *process, uint32_t tid,
                       struct wait *wait)
{
    struct linux_machine *self = self_of(machine);
    const struct tracked_process *tracked = process_table_find(&machine->processes, process->pid);
    if (tracked)
        native_locks_find_owner(&self->locks, self->host, process, tracked->code, tid, wait);
}

static struct thread_identity *identify_outsider(struct machine *machine, uint32_t pid,
                                                 uint32_t tid)
{
    struct linux_host *host = self_of(machine)->host;
    struct proc_status process;
    struct proc_status thread;
    if (!host->read_status(host, pid, &process))
        return NULL;
    const char *name = tid && host->read_status(host, tid, &thread) ? thread.name : process.name;
    return thread_identity_create((struct thread){pid, tid, name, process.name});
}

static void rescan(struct machine *machine)
{
    struct linux_host *host = self_of(machine)->host;
    host->update_kernel(host, NULL);
}

static void keep_modules(struct mapping_tree tree)
{
    for (const struct mapping *mapping = mapping_tree_find_from(tree, 0); mapping;
         mapping = mapping_tree_find_from(tree, mapping->end))
        ((struct loaded_module *)mapping->owner)->idle_sweeps = 0;
}

static void sweep(struct machine *machine, uint64_t closed_files)
{
    struct linux_machine *self = self_of(machine);
    CLEANUP(map_deinit) struct map roots = {0};
    map_each (entry, &machine->processes.by_pid) {
        struct linux_process *process = linux_process_of(entry->pointer);
        linux_process_drop_unmapped(process, self->host);
        map_put(&roots, (uint64_t)process->root, 0, true);
        keep_modules(process->tracked.code);
        keep_modules(process->tracked.displaced);
    }
    binaries_sweep(&self->binaries, closed_files, &roots);
    self->host->keep_roots(self->host, &roots);
}

static void destroy(struct machine *machine)
{
    struct linux_machine *self = self_of(machine);
    process_table_deinit(&machine->processes);
    map_each (entry, &self->kernel_modules)
        free(entry->pointer);
    map_deinit(&self->kernel_modules);
    native_locks_deinit(&self->locks);
    binaries_deinit(&self->binaries);
    free(self);
}

struct machine *machine_create(struct loader *loader, const struct symbol_search *search)
{
    struct linux_machine *self = heap_allocate(1, sizeof(*self));
    struct linux_host *host = linux_host_of(loader->host);
    *self = (struct linux_machine){
        {{.process_size = sizeof(struct linux_process)},
         apply,
         resolve,
         find_code,
         find_kernel_code,
         find_variable,
         find_owner,
         identify_outsider,
         rescan,
         sweep,
         NULL,
         destroy},
        host,
        .binaries = {host, loader, .search = search},
    };
    return &self->machine;
}
