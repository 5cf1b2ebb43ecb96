#include "collect/members/members.h"

#include <errno.h>

#include "process/windows/refusal.h"
#include "track/windows/live_host.h"

/* ETW delivers events seconds late. Until then our handle keeps a dead member's id from reuse. */
#define MAX_EVENT_DELAY (10 * SECOND)
#define CLOCK_TICK (20 * MILLISECOND) /* the system time moves in steps shorter than this */

struct member {
    struct remote remote; /* not open if only an event made it a member */
    uint64_t start_time;  /* a little before it started, or 0 if that was long ago */
    uint64_t end_time;    /* when it was found to have exited or left the service; otherwise 0 */
    bool is_followed;     /* by the engine */
};

struct members {
    struct member_table table;
    struct event_sink sink;
    const struct target *target;
    struct event_source *source;
    uint64_t start_time; /* of the engine */
};

static struct member *find(const struct members *self, uint32_t pid)
{
    return map_get_pointer(&self->table.members, pid, 0);
}

static void destroy_member(struct members *self, struct member *member)
{
    live_host_remove_process(self->table.setup.host, member->remote.pid);
    remote_close(&member->remote);
    free(member);
}

static void forget(struct members *self, uint32_t pid)
{
    struct member *member = find(self, pid);
    if (!member)
        return;
    if (member->remote.handle)
        member_table_emit(&self->table, &(struct event){EVENT_DETACH, .pid = pid});
    destroy_member(self, member);
    map_remove(&self->table.members, pid, 0);
}

static struct member *add(struct members *self, struct remote remote, uint64_t start_time)
{
    struct member *member = find(self, remote.pid);
    if (member)
        destroy_member(self, member);
    member = heap_allocate(1, sizeof(*member));
    *member = (struct member){.remote = remote, .start_time = start_time};
    map_put_pointer(&self->table.members, remote.pid, 0, member);
    return member;
}

/* On the clock of events. */
static uint64_t start_time_of(const struct remote *remote)
{
    ULARGE_INTEGER times[5];
    GetSystemTimeAsFileTime((FILETIME *)&times[0]);
    if (!GetProcessTimes(remote->handle, (FILETIME *)&times[1], (FILETIME *)&times[2],
                         (FILETIME *)&times[3], (FILETIME *)&times[4]))
        return 0;
    uint64_t age = (times[0].QuadPart - times[1].QuadPart) * 100;
    uint64_t now = os_monotonic_time();
    return age < MAX_EVENT_DELAY && now > age + CLOCK_TICK ? now - age - CLOCK_TICK : 0;
}

/* For an engine that reports no processes. */
static void announce(struct members *self, const struct remote *remote)
{
    AUTO_FREE char *path = remote_program(remote);
    struct event event = {
        .kind = EVENT_PROCESS,
        .pid = remote->pid,
        .process = {.name = path ? api_file_name(path) : "[unknown]",
                    .word_size = remote->word_size},
    };
    member_table_emit(&self->table, &event);
}

static struct error *follow(struct members *self, uint32_t pid)
{
    TRY(refusal_check(pid, !self->source->sees_all_history));
    struct remote remote;
    struct error *error =
        remote_open_any(pid, &remote) ?: self->source->add_process(self->source, pid);
    if (error) {
        remote_close(&remote);
        return error_wrap(error, "cannot attach to pid %u", pid);
    }
    struct member *member = add(self, remote, start_time_of(&remote));
    member->is_followed = true;
    if (!self->source->sees_all_history)
        announce(self, &member->remote);
    live_host_add_process(self->table.setup.host, &member->remote);
    member_table_emit(&self->table, &(struct event){EVENT_ATTACH, member->start_time, .pid = pid});
    return NULL;
}

static struct error *adopt(struct member_table *table, uint32_t pid)
{
    struct members *self = CONTAINER_OF(table, struct members, table);
    const struct member *known = find(self, pid);
    if (known &&
        (known->is_followed || (known->remote.handle && !remote_is_running(&known->remote))))
        return NULL;
    struct error *error = follow(self, pid);
    /* ETW has its stacks in any case. */
    if (error && error->code != ESRCH && target_is_system(self->target))
        error_free(self->source->add_process(self->source, pid));
    return error;
}

struct error *members_attach(struct members *members)
{
    AUTO_ARRAY id_list listed = {0};
    target_list(members->target, &listed);
    return member_table_adopt_listed(&members->table, &listed, true);
}

struct error *members_start(struct members *members)
{
    members->start_time = os_monotonic_time();
    return members->source->start(members->source);
}

static void forget_exited(struct members *self, const id_list *listed)
{
    CLEANUP(map_deinit) struct map inside = id_set_of(listed);
    uint64_t now = os_monotonic_time();
    AUTO_ARRAY id_list finished = {0};
    map_each (entry, &self->table.members) {
        struct member *member = entry->pointer;
        uint32_t pid = member->remote.pid;
        /* Its last samples may still be on their way, so it stays for one more round. */
        if (member->is_followed && member->end_time) {
            self->source->remove_process(self->source, pid);
            member->is_followed = false;
        } else if (member->is_followed &&
                   (!remote_is_running(&member->remote) ||
                    (target_is_group(self->target) && !map_get(&inside, pid, 0)))) {
            member->end_time = now;
        } else if (member->end_time && now > member->end_time + MAX_EVENT_DELAY) {
            array_push(&finished, pid);
        }
    }
    array_each (pid, &finished) {
        forget(self, *pid);
        if (!self->source->sees_all_history)
            member_table_emit(&self->table, &(struct event){EVENT_PROCESS_EXIT, .pid = *pid});
    }
}

void members_rescan(struct members *members, id_list *pids, id_list *living)
{
    AUTO_ARRAY id_list listed = {0};
    target_list(members->target, &listed);
    forget_exited(members, &listed);
    error_free(member_table_adopt_listed(&members->table, &listed, false));
    map_each (entry, &members->table.members) {
        const struct member *member = entry->pointer;
        if (member->is_followed)
            array_push(pids, member->remote.pid);
        /* An open handle keeps its id from being given out again. */
        if (member->is_followed && member->remote.handle)
            array_push(living, member->remote.pid);
    }
}

/* A process may have come and gone between two rescans. */
static void on_process(struct members *self, const struct event *event)
{
    const struct member *known = find(self, event->pid);
    if (event->time < self->start_time || event->pid == GetCurrentProcessId() ||
        (known && known->remote.handle))
        return;
    forget(self, event->pid);
    const struct member *parent = find(self, event->process.parent_pid);
    if ((parent && self->target->request->with_children && parent->start_time < event->time) ||
        target_matches_name(self->target, event->pid, event->process.name))
        add(self, (struct remote){.pid = event->pid}, event->time);
}

static bool is_member_sample(const struct members *self, const struct event *sample)
{
    const struct member *member = find(self, sample->pid);
    if (member && sample->time >= member->start_time &&
        (!member->end_time || sample->time <= member->end_time))
        return true;
    return target_is_system(self->target) && sample->pid != GetCurrentProcessId();
}

/* A rundown comes only once, so the state of every process passes, for any that joins later. */
static void on_event(struct event_sink *sink, const struct event *event)
{
    struct members *self = CONTAINER_OF(sink, struct members, sink);
    if (!event_changes_state(event)) {
        member_table_filter_sample(&self->table, event, is_member_sample(self, event));
        return;
    }
    struct member *member = find(self, event->pid);
    if (event->kind == EVENT_PROCESS)
        on_process(self, event);
    else if (event->kind == EVENT_PROCESS_EXIT && member && !member->remote.handle)
        member->end_time = event->time;
    member_table_emit(&self->table, event);
}

bool members_are_stopped(const struct members *members)
{
    /* Windows suspends threads one by one, and has no such state for a process. */
    (void)members;
    return false;
}

bool members_are_running(const struct members *members)
{
    map_each (entry, &members->table.members) {
        const struct member *member = entry->pointer;
        if (member->is_followed && remote_is_running(&member->remote))
            return true;
    }
    return false;
}

struct members *members_create(const struct members_setup *setup)
{
    struct members *self = heap_allocate(1, sizeof(*self));
    *self = (struct members){
        {*setup, .adopt = adopt}, {on_event}, setup->target, .source = setup->source};
    return self;
}

struct event_sink *members_sink(struct members *members)
{
    return &members->sink;
}

void members_destroy(struct members *members)
{
    if (!members)
        return;
    map_each (entry, &members->table.members)
        destroy_member(members, entry->pointer);
    member_table_deinit(&members->table);
    free(members);
}
