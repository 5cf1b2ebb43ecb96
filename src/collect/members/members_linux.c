#include "collect/members/members.h"

#include <errno.h>
#include <unistd.h>

#include "process/linux/proc.h"
#include "process/linux/target.h"

/* A refusal can end: the process becomes dumpable, or the engine has descriptors again. */
#define REFUSAL_RETRY_INTERVAL (30 * SECOND)

enum {
    ATTACH_PASSES = 2, /* a process may fork between being listed and being followed */
};

struct member {
    uint32_t pid;
    uint64_t start_time; /* as /proc gives it, plus one; 0 until it has been read */
    uint64_t found_at;   /* when it was listed or first sampled; 0 if an event made it a member */
    bool is_waiting;     /* it is our own child, and has not run its command yet */
    bool has_left;       /* it lives on outside the target's cgroup */
    bool has_exited;
    bool may_have_exited; /* its first thread has, or we may have missed that */
};

struct members {
    struct member_table table;
    struct event_sink sink;
    const struct target *target;
    struct event_source *source;
    bool has_missed_events;
    size_t unreadable_count;
    uint64_t next_retry; /* of the processes that refused us */
};

static struct member *find(const struct members *self, uint32_t pid)
{
    return map_get_pointer(&self->table.members, pid, 0);
}

static struct member *add(struct members *self, struct member member)
{
    struct member *added = find(self, member.pid) ?: heap_allocate(1, sizeof(*added));
    *added = member;
    map_put_pointer(&self->table.members, member.pid, 0, added);
    return added;
}

/* For a process whose fork the tracker does not see. */
static struct member *announce(struct members *self, struct member member, const char *name)
{
    member_table_emit(&self->table,
                      &(struct event){EVENT_PROCESS, .pid = member.pid, .process.name = name});
    return add(self, member);
}

static void forget(struct members *self, uint32_t pid)
{
    free(find(self, pid));
    map_remove(&self->table.members, pid, 0);
    member_table_emit(&self->table, &(struct event){EVENT_DETACH, .pid = pid});
}

static void note_start_time(const struct members *self, struct member *member, uint64_t start_time)
{
    member->start_time = start_time + 1;
    member_table_emit(&self->table, &(struct event){EVENT_START_TIME, .pid = member->pid,
                                                    .start_time = start_time});
}

/* False if it has gone, even if another process has its id by now. */
static bool read_status(const struct members *self, struct member *member,
                        struct proc_status *status)
{
    if (!proc_read_status(member->pid, status))
        return false;
    if (!member->start_time)
        note_start_time(self, member, status->start_time);
    return member->start_time == status->start_time + 1;
}

static struct error *follow(struct members *self, uint32_t pid)
{
    struct error *error = self->source->add_process(self->source, pid);
    return error ? error_wrap(error, "cannot attach to pid %u", pid) : NULL;
}

/* By its first sample, a thread may have taken another name. These events have no time. */
static void list_thread_names(struct members *self, uint32_t pid)
{
    AUTO_ARRAY id_list tids = {0};
    proc_list_threads(pid, &tids);
    array_each (tid, &tids) {
        struct proc_status status;
        if (*tid != pid && proc_read_thread_status(pid, *tid, &status))
            member_table_emit(&self->table, &(struct event){EVENT_RENAME, .pid = pid, .tid = *tid,
                                                            .name = status.name});
    }
}

/* Has the tracker read what the member had mapped before the engine followed it. */
static void request_scan(struct members *self, const struct member *member)
{
    if (member->is_waiting)
        return;
    if (self->source->lacks_thread_names)
        list_thread_names(self, member->pid);
    member_table_emit(&self->table, &(struct event){EVENT_ATTACH, .pid = member->pid});
}

/* Takes over the error, which may be NULL. */
static void warn_unless_gone(struct members *self, struct error *error)
{
    if (error && error->code != ESRCH)
        log_failure(self->table.setup.log, error);
    else
        error_free(error);
}

/* The engine samples it in any case, and even without its code it has a name and kernel frames. */
static void adopt_from_system(struct members *self, uint32_t pid)
{
    struct proc_status status;
    if (!proc_read_status(pid, &status) || !proc_is_running(&status))
        return;
    warn_unless_gone(self, follow(self, pid));
    struct member *member = announce(self,
                                     (struct member){pid, .found_at = os_monotonic_time(),
                                                     .may_have_exited = status.state == 'Z'},
                                     status.name);
    note_start_time(self, member, status.start_time);
    if (status.is_kernel_thread)
        return;
    request_scan(self, member);
    struct error *error = target_check_access(pid);
    if (error && error->code != ESRCH && !self->unreadable_count++) {
        AUTO_FREE char *text = error_flatten(error);
        log_warning(self->table.setup.log,
                    "some processes will have kernel frames only; the first: %s", text);
    }
    error_free(error);
}

static struct error *adopt(struct member_table *table, uint32_t pid)
{
    struct members *self = CONTAINER_OF(table, struct members, table);
    if (find(self, pid))
        return NULL;
    if (target_is_system(self->target)) {
        adopt_from_system(self, pid);
        return NULL;
    }
    TRY(target_check_access(pid));
    TRY(follow(self, pid));
    struct member *member =
        announce(self,
                 (struct member){pid, .found_at = os_monotonic_time(),
                                 .is_waiting = pid == target_command_pid(self->target)},
                 "");
    read_status(self, member, &(struct proc_status){0});
    request_scan(self, member);
    return NULL;
}

static uint64_t identify(uint32_t pid)
{
    struct proc_status status;
    return proc_read_status(pid, &status) ? status.start_time : 0;
}

struct error *members_attach(struct members *members)
{
    for (int pass = 0; pass < ATTACH_PASSES; pass++) {
        AUTO_ARRAY id_list listed = {0};
        target_list(members->target, &listed);
        TRY(member_table_adopt_listed(&members->table, &listed, true));
    }
    if (members->unreadable_count)
        log_info(members->table.setup.log, "processes that cannot be read: %zu",
                 members->unreadable_count);
    return NULL;
}

struct error *members_start(struct members *members)
{
    TRY(members->source->start(members->source));
    if (!members->source->sees_all_history) {
        members->has_missed_events = true;
        map_each (entry, &members->table.members)
            request_scan(members, entry->pointer);
    }
    return NULL;
}

static void on_fork(struct members *self, const struct event *event)
{
    const struct member *parent = find(self, event->start.parent_pid);
    const struct member *known = find(self, event->pid);
    if (parent && self->target->request->with_children) {
        add(self, (struct member){event->pid, .has_left = parent->has_left});
        member_table_emit(&self->table, event);
    } else if (known && known->found_at <= event->time) {
        /* A member's id is reused. One that was found after this event is the child itself. */
        forget(self, event->pid);
    }
}

/* The kernel takes a process's own timers away when it runs a setuid or unreadable program, and
 * reports that as its exit. */
static void on_exit_of_first_thread(struct members *self, struct member *member)
{
    struct proc_status status;
    member->may_have_exited = true;
    if (self->source->sees_all_history || !read_status(self, member, &status) ||
        status.state == 'Z')
        return;
    warn_unless_gone(self, target_check_access(member->pid) ?: follow(self, member->pid));
    member->is_waiting = false;
    request_scan(self, member);
}

/* Whether the event gives a process a name by which it becomes a member. */
static bool joins_by_name(const struct members *self, const struct event *event)
{
    if (event->kind != EVENT_EXEC && !(event->kind == EVENT_RENAME && event->tid == event->pid))
        return false;
    return target_is_system(self->target)
               ? event->pid != (uint32_t)getpid()
               : target_matches_name(self->target, event->pid, event->name);
}

static void on_process_event(struct members *self, const struct event *event)
{
    struct member *member = find(self, event->pid);
    if (!member && joins_by_name(self, event)) {
        warn_unless_gone(self, follow(self, event->pid));
        member = announce(self, (struct member){.pid = event->pid}, event->name);
    }
    if (!member)
        return;
    member_table_emit(&self->table, event);
    if (event->kind == EVENT_EXEC)
        member->is_waiting = false;
    else if (event->kind == EVENT_EXIT && event->tid == event->pid)
        on_exit_of_first_thread(self, member);
}

/* The engine saw a member before we did: it joined the cgroup, or its fork was not reported. */
static struct member *add_sampled(struct members *self, const struct event *sample)
{
    /* What the system's clocks say of a pid is no proof that it is still a member's. */
    if (!self->target->request->with_children || sample->kind == EVENT_CPU_CLOCK ||
        sample->kind == EVENT_UNSAMPLED)
        return NULL;
    const char *name = sample->thread_name;
    struct proc_status status;
    if (!name && proc_read_status(sample->pid, &status))
        name = status.name;
    return announce(
        self,
        (struct member){sample->pid, .found_at = os_monotonic_time(), .may_have_exited = true},
        name ?: "");
}

static bool is_member_sample(struct members *self, const struct event *sample)
{
    if (sample->kind == EVENT_WAKEUP && sample->wakeup.is_outside_target)
        return false;
    if (!sample->pid)
        return target_is_system(self->target);
    const struct member *member = find(self, sample->pid) ?: add_sampled(self, sample);
    return member && !member->is_waiting && !member->has_left;
}

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct members *self = CONTAINER_OF(sink, struct members, sink);
    if (!event_changes_state(event)) {
        member_table_filter_sample(&self->table, event, is_member_sample(self, event));
    } else if (event->kind == EVENT_HISTORY_LOST || event->kind == EVENT_KERNEL_CODE) {
        self->has_missed_events |= event->kind == EVENT_HISTORY_LOST;
        member_table_emit(&self->table, event);
    } else if (event->kind == EVENT_START && event->pid != event->start.parent_pid) {
        on_fork(self, event);
    } else {
        on_process_event(self, event);
    }
}

/* A member of a cgroup can be moved out of it, and back. */
static void follow_moves(struct members *self, const id_list *listed)
{
    CLEANUP(map_deinit) struct map inside = id_set_of(listed);
    map_each (entry, &self->table.members) {
        struct member *member = entry->pointer;
        bool has_left = !map_get(&inside, member->pid, 0);
        if (has_left == member->has_left || member->has_exited)
            continue;
        member->has_left = has_left;
        if (has_left)
            self->source->remove_process(self->source, member->pid);
        else
            warn_unless_gone(self, follow(self, member->pid));
    }
}

static void forget_exited(struct members *self)
{
    AUTO_ARRAY id_list finished = {0};
    map_each (entry, &self->table.members) {
        struct member *member = entry->pointer;
        /* Reading the status of every process of a machine would cost more than sampling it. */
        member->may_have_exited |= member->has_exited;
        if (target_is_system(self->target) && !member->may_have_exited && !self->has_missed_events)
            continue;
        struct proc_status status;
        /* Its last events may still be on their way, so it stays for one more round. */
        bool had_exited = member->has_exited;
        member->has_exited = !read_status(self, member, &status) || !proc_is_running(&status);
        if (had_exited && member->has_exited)
            array_push(&finished, member->pid);
    }
    array_each (pid, &finished) {
        self->source->remove_process(self->source, *pid);
        forget(self, *pid);
    }
}

void members_rescan(struct members *members, id_list *pids, id_list *living)
{
    const struct target *target = members->target;
    bool must_list = target_is_group(target) || members->has_missed_events ||
                     (target_is_open_ended(target) && !members->source->sees_all_history);
    AUTO_ARRAY id_list listed = {0};
    if (must_list)
        target_list(target, &listed);
    forget_exited(members);
    members->has_missed_events = false;
    if (target_is_group(target))
        follow_moves(members, &listed);
    if (os_monotonic_time() >= members->next_retry) {
        members->next_retry = os_monotonic_time() + REFUSAL_RETRY_INTERVAL;
        members->table.retries_refused = true;
    }
    if (must_list)
        error_free(member_table_adopt_listed(&members->table, &listed, false));
    map_each (entry, &members->table.members) {
        const struct member *member = entry->pointer;
        if (!member->has_left)
            array_push(pids, member->pid);
        if (!member->has_left && !member->has_exited)
            array_push(living, member->pid);
    }
}

bool members_are_stopped(const struct members *members)
{
    bool has_any = false;
    map_each (entry, &members->table.members) {
        struct member *member = entry->pointer;
        struct proc_status status;
        if (member->has_left)
            continue;
        if (!read_status(members, member, &status) || (status.state != 'T' && status.state != 't'))
            return false;
        has_any = true;
    }
    return has_any;
}

bool members_are_running(const struct members *members)
{
    map_each (entry, &members->table.members) {
        struct member *member = entry->pointer;
        struct proc_status status;
        if (!member->has_left && read_status(members, member, &status) && proc_is_running(&status))
            return true;
    }
    return false;
}

struct members *members_create(const struct members_setup *setup)
{
    struct members *self = heap_allocate(1, sizeof(*self));
    *self = (struct members){
        {*setup, adopt, .identify = identify}, {on_event}, setup->target, .source = setup->source};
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
        free(entry->pointer);
    member_table_deinit(&members->table);
    free(members);
}
