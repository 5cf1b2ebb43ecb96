#include "collect/tracker.h"

#include <errno.h>

#include "arch/registers.h"
#include "collect/nt/nt_machine.h"
#include "collect/windows/local_image.h"
#include "collect/windows/ngen/ngen_symbols.h"
#include "collect/windows/region_query.h"
#include "os/os.h"
#include "process/windows/refusal.h"

/* ETW delivers events seconds late. Until then our handle keeps a dead member's id from reuse. */
#define AFTERLIFE (10 * SECOND)
#define CLOCK_TICK (20 * MILLISECOND)

struct member {
    struct remote remote; /* not open if only its events told of it */
    struct region_query query;
    uint64_t birth;
    uint64_t departure; /* when it was found to have exited or left the service; otherwise 0 */
    bool is_followed;   /* by the source */
};

struct tracker {
    struct locator locator;
    struct image_loader loader;
    const struct target *target;
    struct event_source *source;
    struct log *log;
    struct nt_machine machine;
    struct loaded_module *generated;
    struct ngen_queue *ngen;
    struct map members;
    struct map refused; /* pids that we have warned of */
    uint64_t start_time;
    struct member stranger; /* stands for each process of the system that we hold no handle to */
    /* Of the last sample to be located: */
    struct member *sampled;
    bool is_walked; /* by Windows, which also tells of the images */
    uint64_t sample_time;
    uint64_t sample_address;
};

static struct member *find(const struct tracker *tracker, uint32_t pid)
{
    return map_get_pointer(&tracker->members, pid, 0);
}

static void member_destroy(struct member *member)
{
    if (!member)
        return;
    region_query_deinit(&member->query);
    remote_close(&member->remote);
    free(member);
}

static struct member *keep(struct tracker *tracker, struct remote remote, uint64_t birth)
{
    member_destroy(find(tracker, remote.pid));
    struct member *member = heap_allocate(1, sizeof(*member));
    *member = (struct member){.remote = remote, .birth = birth};
    member->query = (struct region_query){&member->remote, .machine = &tracker->machine.locator};
    map_put_pointer(&tracker->members, remote.pid, 0, member);
    return member;
}

static void forget(struct tracker *tracker, uint32_t pid)
{
    member_destroy(find(tracker, pid));
    map_remove(&tracker->members, pid, 0);
}

/* A little before the process started, on the clock of events. */
static uint64_t birth_of(const struct remote *remote)
{
    ULARGE_INTEGER times[5];
    GetSystemTimeAsFileTime((FILETIME *)&times[0]);
    if (!GetProcessTimes(remote->handle, (FILETIME *)&times[1], (FILETIME *)&times[2],
                         (FILETIME *)&times[3], (FILETIME *)&times[4]))
        return 0;
    uint64_t age = (times[0].QuadPart - times[1].QuadPart) * 100;
    uint64_t now = os_monotonic_time();
    return age < AFTERLIFE && now > age + CLOCK_TICK ? now - age - CLOCK_TICK : 0;
}

static void introduce(struct tracker *tracker, const struct remote *remote)
{
    AUTO_FREE char *path = remote_program(remote);
    struct event event = {
        .kind = EVENT_PROCESS,
        .pid = remote->pid,
        .process = {.name = path ? api_file_name(path) : "[unknown]",
                    .word_size = remote->word_size},
    };
    tracker->machine.locator.apply(&tracker->machine.locator, &event);
}

static struct error *adopt(struct tracker *tracker, uint32_t pid)
{
    TRY(refusal_check(pid, !tracker->source->sees_all_history));
    struct remote remote;
    struct error *error = remote_open_any(pid, &remote);
    if (!error)
        error = tracker->source->add_process(tracker->source, pid);
    if (error) {
        remote_close(&remote);
        return error_wrap(error, "cannot attach to pid %u", pid);
    }
    struct member *member = keep(tracker, remote, birth_of(&remote));
    member->is_followed = true;
    if (!tracker->source->sees_all_history)
        introduce(tracker, &member->remote);
    return NULL;
}

/* Returns the first refusal if there is no member at all, and otherwise warns of each, once. */
static struct error *adopt_new(struct tracker *tracker, const id_list *pids, bool may_fail)
{
    AUTO_ARRAY ARRAY(struct error *) errors = {0};
    /* Windows soon gives an id to another process, so a refusal lasts only while it is listed. */
    CLEANUP(map_deinit) struct map refused_before = tracker->refused;
    tracker->refused = (struct map){0};
    array_each (pid, pids) {
        if (map_get(&refused_before, *pid, 0)) {
            map_put(&tracker->refused, *pid, 0, true);
            continue;
        }
        const struct member *member = find(tracker, *pid);
        if (member && member->is_followed)
            continue;
        if (member && member->remote.handle && !remote_is_running(&member->remote))
            continue;
        struct error *error = adopt(tracker, *pid);
        if (error && error->code != ESRCH && target_is_system(tracker->target)) {
            /* ETW has its stacks in any case. */
            map_put(&tracker->refused, *pid, 0, true);
            error_free(tracker->source->add_process(tracker->source, *pid));
            error_free(error);
        } else if (error && error->code != ESRCH) {
            map_put(&tracker->refused, *pid, 0, true);
            array_push(&errors, error);
        } else {
            error_free(error);
        }
    }
    bool fails = may_fail && errors.count && !tracker->members.count;
    for (size_t index = fails; index < errors.count; index++) {
        if (fails)
            error_free(errors.items[index]);
        else
            log_failure(tracker->log, errors.items[index]);
    }
    return fails ? errors.items[0] : NULL;
}

struct error *tracker_attach(struct tracker *tracker)
{
    AUTO_ARRAY id_list pids = {0};
    target_list(tracker->target, &pids);
    return adopt_new(tracker, &pids, true);
}

struct error *tracker_start(struct tracker *tracker)
{
    tracker->start_time = os_monotonic_time();
    return tracker->source->start(tracker->source);
}

static void rescan_lives(struct tracker *tracker, const id_list *listed)
{
    CLEANUP(map_deinit) struct map inside = {0};
    array_each (pid, listed)
        map_put(&inside, *pid, 0, true);
    uint64_t now = os_monotonic_time();
    AUTO_ARRAY id_list finished = {0};
    map_each (entry, &tracker->members) {
        struct member *member = entry->pointer;
        uint32_t pid = member->remote.pid;
        /* Its last samples may still be on their way, so it stays for one more round. */
        if (member->is_followed && member->departure) {
            tracker->source->remove_process(tracker->source, pid);
            member->is_followed = false;
        } else if (member->is_followed &&
                   (!remote_is_running(&member->remote) ||
                    (target_is_group(tracker->target) && !map_get(&inside, pid, 0)))) {
            member->departure = now;
        } else if (member->departure && now > member->departure + AFTERLIFE) {
            array_push(&finished, pid);
        }
    }
    array_each (pid, &finished) {
        forget(tracker, *pid);
        if (!tracker->source->sees_all_history)
            tracker->machine.locator.apply(
                &tracker->machine.locator,
                &(struct event){.kind = EVENT_PROCESS_EXIT, .pid = *pid});
    }
}

void tracker_rescan(struct tracker *tracker, id_list *members, id_list *living)
{
    AUTO_ARRAY id_list listed = {0};
    target_list(tracker->target, &listed);
    rescan_lives(tracker, &listed);
    error_free(adopt_new(tracker, &listed, false));
    map_each (entry, &tracker->members) {
        const struct member *member = entry->pointer;
        if (member->is_followed)
            array_push(members, member->remote.pid);
        /* An open handle keeps its id from being given out again. */
        if (member->is_followed && member->remote.handle)
            array_push(living, member->remote.pid);
    }
}

/* A process may have come and gone between two reviews. */
static void on_process(struct tracker *tracker, const struct event *event)
{
    struct member *known = find(tracker, event->pid);
    if (event->time < tracker->start_time || event->pid == GetCurrentProcessId() ||
        (known && known->remote.handle))
        return;
    forget(tracker, event->pid);
    const struct member *parent = find(tracker, event->process.parent_pid);
    if ((parent && tracker->target->request->with_children && parent->birth < event->time) ||
        target_matches_name(tracker->target, event->pid, event->process.name))
        keep(tracker, (struct remote){.pid = event->pid}, event->time);
}

/* A rundown leaves the time stamp out, and by its size alone an update could pass for the image. */
static void add_with_stamp(struct tracker *tracker, const struct member *member, struct event event)
{
    struct module module = *event.code.module;
    uint8_t header[REGION_HEADER_BYTES];
    struct pe_file file;
    if (region_query_read_header(&member->remote, event.code.start, header, &file) &&
        file.stamp.size == module.stamp.size)
        module.stamp = file.stamp;
    event.code.module = &module;
    tracker->machine.locator.apply(&tracker->machine.locator, &event);
}

static void apply(struct locator *locator, const struct event *event)
{
    struct tracker *tracker = CONTAINER_OF(locator, struct tracker, locator);
    struct member *member = find(tracker, event->pid);
    if (event->kind == EVENT_IMAGE && !event->code.module->stamp.time && member &&
        member->remote.handle) {
        add_with_stamp(tracker, member, *event);
        return;
    }
    if (event->kind == EVENT_PROCESS)
        on_process(tracker, event);
    else if (event->kind == EVENT_PROCESS_EXIT && member && !member->remote.handle)
        member->departure = event->time;
    tracker->machine.locator.apply(&tracker->machine.locator, event);
}

static bool locate(struct locator *locator, const struct event *event,
                   struct sample_context *context)
{
    struct tracker *tracker = CONTAINER_OF(locator, struct tracker, locator);
    struct member *member = find(tracker, event->pid);
    if (!member || event->time < member->birth ||
        (member->departure && event->time > member->departure)) {
        if (!target_is_system(tracker->target) || event->pid == GetCurrentProcessId())
            return false;
        member = &tracker->stranger;
    }
    const struct registers *registers = event->stack.registers;
    tracker->sampled = member;
    tracker->is_walked = !registers;
    tracker->sample_time = event->time;
    tracker->sample_address = registers ? registers->values[REGISTER_IP] : 0;
    return tracker->machine.locator.locate(&tracker->machine.locator, event, context);
}

static struct loaded_module *find_code(struct locator *locator, uint64_t address, uint64_t *offset)
{
    struct tracker *tracker = CONTAINER_OF(locator, struct tracker, locator);
    struct locator *machine = &tracker->machine.locator;
    if (tracker->is_walked) {
        struct loaded_module *entry = machine->find(machine, address, offset);
        bool is_generated =
            entry == tracker->machine.unknown_user && tracker->sampled->remote.handle &&
            region_query_find(&tracker->sampled->query, address, tracker->sample_time, true) ==
                REGION_GENERATED;
        return is_generated ? tracker->generated : entry;
    }
    enum region_kind found =
        region_query_find(&tracker->sampled->query, address, tracker->sample_time,
                          address == tracker->sample_address);
    struct loaded_module *entry =
        found == REGION_NOTHING ? NULL : machine->find(machine, address, offset);
    return !entry && found == REGION_GENERATED ? tracker->generated : entry;
}

static struct loaded_module *find_in_kernel(struct locator *locator, uint64_t address,
                                            uint64_t *offset)
{
    struct locator *machine = &CONTAINER_OF(locator, struct tracker, locator)->machine.locator;
    return machine->find_in_kernel(machine, address, offset);
}

/* The scout knows an image once a stack has led into it. */
static struct loaded_module *find_data(struct locator *locator, uint64_t address, uint64_t *offset)
{
    struct tracker *tracker = CONTAINER_OF(locator, struct tracker, locator);
    struct locator *machine = &tracker->machine.locator;
    if (!tracker->is_walked && region_query_find(&tracker->sampled->query, address,
                                                 tracker->sample_time, false) != REGION_IMAGE)
        return NULL;
    return machine->find_data(machine, address, offset);
}

static struct symbol_provider *create_symbols(struct image_loader *loader,
                                              const struct module *module,
                                              const struct pe_file *file,
                                              const struct symbol_search *search)
{
    struct tracker *tracker = CONTAINER_OF(loader, struct tracker, loader);
    return ngen_symbols_create(tracker->ngen, module, file, search);
}

struct tracker *tracker_create(const struct target *target, struct event_source *source,
                               struct module_table *modules, const struct symbol_search *search)
{
    struct tracker *tracker = heap_allocate(1, sizeof(*tracker));
    *tracker = (struct tracker){{apply, locate, find_code, find_in_kernel, find_data},
                                {local_image_load, create_symbols},
                                target,
                                source,
                                .log = search->log,
                                .ngen = ngen_queue_create()};
    nt_machine_init(&tracker->machine, modules->output, search, &tracker->loader);
    tracker->generated =
        images_nameless(&tracker->machine.images, MODULE_JIT, "[jit]", UNNAMED_JIT);
    return tracker;
}

void tracker_destroy(struct tracker *tracker)
{
    if (!tracker)
        return;
    map_each (entry, &tracker->members)
        member_destroy(entry->pointer);
    map_deinit(&tracker->members);
    map_deinit(&tracker->refused);
    nt_machine_deinit(&tracker->machine);
    ngen_queue_destroy(tracker->ngen);
    free(tracker);
}

struct locator *tracker_locator(struct tracker *tracker)
{
    return &tracker->locator;
}

void tracker_forget_numbers(struct tracker *tracker)
{
    nt_machine_forget_numbers(&tracker->machine);
}

void tracker_sweep(struct tracker *tracker, uint64_t oldest_open_file)
{
    images_sweep(&tracker->machine.images, oldest_open_file);
}

void tracker_finish(struct tracker *tracker)
{
    ngen_queue_finish(tracker->ngen);
}

bool tracker_is_stopped(const struct tracker *tracker)
{
    /* Windows suspends threads one by one, and has no such state for a process. */
    (void)tracker;
    return false;
}

bool tracker_has_running_members(const struct tracker *tracker)
{
    map_each (entry, &tracker->members) {
        const struct member *member = entry->pointer;
        if (member->is_followed && remote_is_running(&member->remote))
            return true;
    }
    return false;
}
