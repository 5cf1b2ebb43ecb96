/* The Windows machine that we run on: an NT machine, and region queries for what its events lack.
 * The suspend engine reports no images at all, and ETW does not say where generated code lies. */
#include "track/machine.h"

#include "process/live.h"
#include "track/nt/nt_machine.h"
#include "track/windows/region_query.h"

struct windows_machine {
    struct nt_machine nt;
    struct machine base; /* for the NT machine's own functions */
    struct event_sink query_sink;
    struct windows_host *host;
    struct loaded_module *generated;
    struct map queries; /* by pid, for the processes that the host can read */
};

static struct windows_machine *self_of(struct machine *machine)
{
    return CONTAINER_OF(machine, struct windows_machine, nt.machine);
}

static void on_query_event(struct event_sink *sink, const struct event *event)
{
    struct windows_machine *self = CONTAINER_OF(sink, struct windows_machine, query_sink);
    self->base.apply(&self->nt.machine, event);
}

static void destroy_query(struct region_query *query)
{
    if (query)
        region_query_deinit(query);
    free(query);
}

/* A rundown leaves the time stamp out, and by its size alone an update could pass for the image. */
static void add_with_stamp(struct windows_machine *self, const struct region_query *query,
                           struct event event)
{
    struct module module = *event.code.module;
    uint8_t header[REGION_HEADER_BYTES];
    struct pe_file file;
    if (region_query_read_header(query, event.code.start, header, &file) &&
        file.stamp.size == module.stamp.size)
        module.stamp = file.stamp;
    event.code.module = &module;
    self->base.apply(&self->nt.machine, &event);
}

static void apply(struct machine *machine, const struct event *event)
{
    struct windows_machine *self = self_of(machine);
    struct region_query *query = map_get_pointer(&self->queries, event->pid, 0);
    if (event->kind == EVENT_ATTACH) {
        destroy_query(query);
        query = heap_allocate(1, sizeof(*query));
        *query =
            (struct region_query){self->host, &self->query_sink, event->pid, .since = event->time};
        map_put_pointer(&self->queries, event->pid, 0, query);
    } else if (event->kind == EVENT_DETACH) {
        destroy_query(query);
        map_remove(&self->queries, event->pid, 0);
    } else if (event->kind == EVENT_IMAGE && !event->code.module->stamp.time && query) {
        add_with_stamp(self, query, *event);
    } else {
        self->base.apply(machine, event);
    }
}

/* A deferred sample may outlast its process's query, as during the download of a PDB. The images in
 * its snapshot then stand, as they do in the query of a process that has exited. */
static bool is_detached(const struct windows_machine *self, const struct snapshot *snapshot)
{
    return !map_get_pointer(&self->queries, snapshot->thread->thread.pid, 0);
}

static enum region_kind query_region(struct windows_machine *self, const struct snapshot *snapshot,
                                     uint64_t address, bool is_code)
{
    struct region_query *query = map_get_pointer(&self->queries, snapshot->thread->thread.pid, 0);
    return query && snapshot->time >= query->since
               ? region_query_find(query, address, snapshot->time, is_code)
               : REGION_NOTHING;
}

/* A query finds images after the sample, and has checked that they held at the sample's time. */
static struct snapshot with_present_images(struct machine *machine, struct snapshot snapshot)
{
    const struct tracked_process *process =
        process_table_find(&machine->processes, snapshot.thread->thread.pid);
    snapshot.code = process ? process->code : snapshot.code;
    return snapshot;
}

static struct code_location find_code(struct machine *machine, const struct snapshot *snapshot,
                                      uint64_t address)
{
    struct windows_machine *self = self_of(machine);
    struct code_location generated = {self->generated, address};
    if (!snapshot->has_user_stack) {
        struct code_location found = self->base.find_code(machine, snapshot, address);
        return found.module == self->nt.unknown_user &&
                       query_region(self, snapshot, address, true) == REGION_GENERATED
                   ? generated
                   : found;
    }
    if (is_detached(self, snapshot))
        return self->base.find_code(machine, snapshot, address);
    enum region_kind kind = query_region(self, snapshot, address, address == snapshot->address);
    if (kind == REGION_NOTHING)
        return (struct code_location){0};
    struct snapshot present = with_present_images(machine, *snapshot);
    struct code_location found = self->base.find_code(machine, &present, address);
    return !found.module && kind == REGION_GENERATED ? generated : found;
}

/* A query knows an image once a stack has led into it. */
static struct code_location find_variable(struct machine *machine, const struct snapshot *snapshot,
                                          uint64_t address)
{
    struct windows_machine *self = self_of(machine);
    if (!snapshot->has_user_stack || is_detached(self, snapshot))
        return self->base.find_variable(machine, snapshot, address);
    if (query_region(self, snapshot, address, false) != REGION_IMAGE)
        return (struct code_location){0};
    struct snapshot present = with_present_images(machine, *snapshot);
    return self->base.find_variable(machine, &present, address);
}

/* A thread that is inside a section never waits for it. */
static void find_owner(struct machine *machine, struct live_process *process, uint32_t tid,
                       struct wait *wait)
{
    struct windows_host *host = self_of(machine)->host;
    bool has_exited;
    uint32_t owner = wait->kind == WAIT_LOCK && wait->address
                         ? host->find_section_owner(host, process->pid, wait->address, &has_exited)
                         : 0;
    if (!owner || owner == tid)
        return;
    wait->owner_pid = process->pid;
    wait->owner_tid = owner;
    wait->flags |= has_exited ? WAIT_OWNER_EXITED : 0;
}

static void finish(struct machine *machine)
{
    struct windows_host *host = self_of(machine)->host;
    host->finish_symbols(host);
}

static void destroy(struct machine *machine)
{
    struct windows_machine *self = self_of(machine);
    map_each (entry, &self->queries)
        destroy_query(entry->pointer);
    map_deinit(&self->queries);
    nt_machine_deinit(&self->nt);
    free(self);
}

struct machine *machine_create(struct loader *loader, const struct symbol_search *search)
{
    struct windows_machine *self = heap_allocate(1, sizeof(*self));
    self->host = windows_host_of(loader->host);
    self->query_sink.on_event = on_query_event;
    nt_machine_init(&self->nt, (struct images){search, &self->host->images, .loader = loader});
    self->generated = images_unnamed(&self->nt.images, MODULE_JIT, "[jit]", UNNAMED_JIT);
    struct machine *machine = &self->nt.machine;
    self->base = *machine;
    machine->apply = apply;
    machine->find_code = find_code;
    machine->find_variable = find_variable;
    machine->find_owner = find_owner;
    machine->finish = finish;
    machine->destroy = destroy;
    return machine;
}
