#include "process/target.h"

#include <errno.h>
#include <string.h>

#include "os/os.h"
#include "os/windows/security.h"
#include "process/windows/app_pool.h"
#include "process/windows/family.h"
#include "process/windows/launch.h"
#include "process/windows/refusal.h"
#include "process/windows/service.h"
#include "process/windows/traits.h"

/* An NTSTATUS from here up has the severity of an error; see ntstatus.h. */
#define FIRST_EXCEPTION_STATUS 0xc0000000

enum match {
    MATCH_UNKNOWN, /* it could not be read, so ask again */
    MATCH_YES,
    MATCH_NO,
};

struct windows_target {
    struct target target;
    struct family_rule rule;
    struct family family;
    struct process_snapshot snapshot;
    struct map matches; /* by pid and creation time, of the last snapshot and of this one */
    struct map new_matches;
    char *program; /* a full path, if the name was given as one */
    struct service service;
    uint32_t service_pid;
    uint32_t unread_pid; /* a process that might be chosen if we could read it */
    struct launch launch;
};

static struct windows_target *self_of(const struct target *target)
{
    return CONTAINER_OF(target, struct windows_target, target);
}

static bool is_named(const char *program, const char *wanted)
{
    AUTO_FREE char *extended = heap_format("%s.exe", wanted);
    return api_same_name(program, wanted) || api_same_name(program, extended);
}

static enum match match_process(struct windows_target *self,
                                const struct process_snapshot_entry *process)
{
    const struct target_request *request = self->target.request;
    bool is_pool = request->kind == TARGET_APP_POOL;
    if (!is_pool && request->kind != TARGET_NAME)
        return MATCH_NO;
    AUTO_FREE char *name = process_snapshot_name(process);
    if (!is_named(name, is_pool ? APP_POOL_WORKER : api_file_name(request->name)))
        return MATCH_NO;
    if (!is_pool && !self->program)
        return MATCH_YES;
    CLEANUP(remote_close) struct remote remote;
    error_free(remote_open_any(process->pid, &remote));
    AUTO_FREE char *text = !remote.handle ? NULL
                           : is_pool      ? traits_command_line(&remote)
                                          : remote_program(&remote);
    if (!text) {
        self->unread_pid = process->pid;
        return MATCH_UNKNOWN;
    }
    if (!is_pool)
        return is_named(text, self->program) || os_file_is_same(text, self->program) ? MATCH_YES
                                                                                     : MATCH_NO;
    AUTO_FREE char *pool = app_pool_of(text);
    return pool && api_same_name(pool, request->name) ? MATCH_YES : MATCH_NO;
}

static bool is_chosen(struct family_rule *rule, const struct process_snapshot_entry *process)
{
    struct windows_target *self = CONTAINER_OF(rule, struct windows_target, rule);
    if (target_is_system(&self->target))
        return process->pid != IDLE_PID;
    if (self->target.request->kind == TARGET_SERVICE)
        return process->pid && process->pid == self->service_pid;
    if (self->target.request->kind == TARGET_COMMAND)
        return process->pid && process->pid == self->launch.pid;
    uint64_t match = map_get(&self->matches, process->pid, process->created);
    if (match || (match = match_process(self, process)))
        map_put(&self->new_matches, process->pid, process->created, match);
    return match == MATCH_YES;
}

void target_list(const struct target *target, id_list *pids)
{
    struct windows_target *self = self_of(target);
    if (target->request->kind == TARGET_SERVICE)
        self->service_pid = service_pid(&self->service);
    struct error *error = process_snapshot_take(&self->snapshot);
    if (error) {
        error_free(error);
        map_each (member, &self->family.members)
            array_push(pids, (uint32_t)member->first);
        return;
    }
    family_update(&self->family, &self->snapshot, &self->rule, pids);
    map_deinit(&self->matches);
    self->matches = self->new_matches;
    self->new_matches = (struct map){0};
}

bool target_matches_name(const struct target *target, uint32_t pid, const char *name)
{
    /* A name alone cannot show that a process has the path that was asked for. */
    return target->request->kind == TARGET_NAME && !self_of(target)->program &&
           pid != GetCurrentProcessId() && is_named(name, target->request->name);
}

/* Finds the members, and fails if we may open none of the chosen ones. */
static struct error *check_members(struct windows_target *self)
{
    AUTO_ARRAY id_list pids = {0};
    target_list(&self->target, &pids);
    if (!pids.count && self->unread_pid)
        array_push(&pids, self->unread_pid);
    struct error *first = NULL;
    array_each (pid, &pids) {
        const struct process_snapshot_entry *process = process_snapshot_find(&self->snapshot, *pid);
        if (process && map_get(&self->family.descendants, *pid, process->created))
            continue;
        struct error *error = refusal_check(*pid, false);
        if (!error) {
            error_free(first);
            return NULL;
        }
        if (first || (error->code == ESRCH && *pid != IDLE_PID))
            error_free(error);
        else
            first = error;
    }
    return first;
}

static char *short_name_of(const char *path)
{
    const char *name = api_file_name(path);
    const char *dot = strrchr(name, '.');
    return dot && api_same_name(dot, ".exe") ? heap_format("%.*s", (int)(dot - name), name)
                                             : heap_string(name);
}

static struct error *open_pids(struct windows_target *self)
{
    CLEANUP(buffer_deinit) struct buffer description = {0};
    TRY(process_snapshot_take(&self->snapshot));
    array_each (pid, &self->target.request->pids) {
        TRY(refusal_check(*pid, false));
        const struct process_snapshot_entry *process = process_snapshot_find(&self->snapshot, *pid);
        if (!process || *pid == self->rule.our_pid)
            return refusal_explain(error_new("no other process has that id"),
                                   &(struct refusal_context){.pid = *pid});
        if (map_get(&self->matches, *pid, process->created))
            continue;
        map_put(&self->matches, *pid, process->created, MATCH_YES);
        /* The self-test attaches to a workload of its own. */
        if (process->parent == self->rule.our_pid)
            self->rule.command_pid = *pid;
        AUTO_FREE char *name = process_snapshot_name(process);
        buffer_format(&description, "%s%s (pid %u)", description.size ? ", " : "", name, *pid);
        if (!self->target.short_name)
            self->target.short_name = short_name_of(name);
    }
    self->target.description = heap_string(buffer_string(&description));
    return NULL;
}

static struct error *open_name(struct windows_target *self)
{
    const char *name = self->target.request->name;
    self->target.short_name = short_name_of(name);
    self->target.description = heap_string(name);
    if (api_file_name(name) != name)
        self->program = api_full_path(name);
    TRY(check_members(self));
    if (self->family.members.count)
        return NULL;
    struct error *error = error_new("cannot attach to %s: there is no such process", name);
    error->code = ESRCH;
    error_add(error, "no running program has that %s", self->program ? "path" : "name");
    return error_add(error, REFUSAL_SEE_PS);
}

static struct error *open_service(struct windows_target *self)
{
    TRY(service_init(&self->service, self->target.request->name));
    const char *name = self->service.name;
    self->target.short_name = heap_string(name);
    self->target.description = heap_format("service %s", name);
    self->target.restart_delay = service_restart_delay(&self->service);
    TRY(check_members(self));
    CLEANUP(service_list_deinit) struct service_list services;
    service_list_take(&services);
    AUTO_FREE char *others = service_list_names(&services, self->service_pid, name);
    if (others)
        self->target.notice = heap_format(
            "service %s shares its process with %s, whose work is recorded too", name, others);
    return NULL;
}

static struct error *open_pool(struct windows_target *self)
{
    const char *name = self->target.request->name;
    self->target.short_name = heap_string(name);
    self->target.description = heap_format("app pool %s", name);
    TRY(check_members(self));
    return self->family.members.count ? NULL : app_pool_check_idle(name, &self->target.notice);
}

static struct error *open_command(struct windows_target *self)
{
    /* Its arguments may hold secrets, so the recording gets the program's name alone. */
    self->target.short_name = short_name_of(self->launch.program);
    self->target.description =
        heap_format("%s (pid %u)", api_file_name(self->launch.program), self->launch.pid);
    self->rule.command_pid = self->launch.pid;
    return NULL;
}

static struct error *open_system(struct windows_target *self)
{
    self->target.short_name = heap_string("system");
    self->target.description = heap_string("the whole system");
    self->rule.with_children = false;
    return NULL;
}

static struct error *open_any(struct windows_target *self)
{
    const struct target_request *request = self->target.request;
    /* This comes first, or the command would inherit the privilege switched on. */
    if (request->kind == TARGET_COMMAND)
        TRY(launch_prepare(request->command, &self->launch));
    security_enable_privilege(SE_DEBUG_NAME);
    switch (request->kind) {
    case TARGET_PIDS:
        return open_pids(self);
    case TARGET_NAME:
        return open_name(self);
    case TARGET_SERVICE:
        return open_service(self);
    case TARGET_APP_POOL:
        return open_pool(self);
    case TARGET_SYSTEM:
        return open_system(self);
    case TARGET_COMMAND:
        return open_command(self);
    default:
        return error_add(error_usage("--cgroup works only on Linux"),
                         "on Windows, use --service, --app-pool or --process");
    }
}

struct error *target_open(const struct target_request *request, struct target **target)
{
    struct windows_target *self = heap_allocate(1, sizeof(*self));
    self->target.request = request;
    self->rule = (struct family_rule){is_chosen, request->with_children, GetCurrentProcessId(), 0};
    struct error *error = open_any(self);
    *target = error ? NULL : &self->target;
    if (error)
        target_close(&self->target);
    return error;
}

void target_close(struct target *target)
{
    if (!target)
        return;
    struct windows_target *self = self_of(target);
    launch_deinit(&self->launch);
    service_deinit(&self->service);
    family_deinit(&self->family);
    process_snapshot_deinit(&self->snapshot);
    map_deinit(&self->matches);
    free(self->program);
    free(target->description);
    free(target->short_name);
    free(target->notice);
    free(self);
}

struct error *target_release(struct target *target)
{
    return target->request->kind == TARGET_COMMAND ? launch_release(&self_of(target)->launch)
                                                   : NULL;
}

bool target_command_has_ended(struct target *target, struct log *log)
{
    struct launch *launch = &self_of(target)->launch;
    DWORD status;
    if (launch_reap(launch, &status)) {
        target->exit_code = (int)status;
        if (status >= FIRST_EXCEPTION_STATUS)
            log_warning(log, "%s exited with status 0x%lx", target->short_name, status);
        else
            log_format(log, status ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                       "%s exited with status %lu", target->short_name, status);
    }
    return target->request->kind == TARGET_COMMAND && !launch->pid;
}

uint32_t target_command_pid(const struct target *target)
{
    return self_of(target)->launch.pid;
}

void target_end_command(struct target *target)
{
    if (self_of(target)->launch.pid)
        TerminateProcess(self_of(target)->launch.process, 1);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
bool target_read_cpu_time(const struct target *target, uint64_t *time)
{
    (void)target;
    (void)time;
    return false;
}
