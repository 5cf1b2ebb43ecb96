#include "process/linux/target.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/map.h"
#include "model/task_name.h"
#include "os/file_limit.h"
#include "os/linux/descriptor.h"
#include "process/linux/launch.h"
#include "process/linux/proc.h"

static const char see_ps[] = "see what can be profiled: stackout ps";

struct linux_target {
    struct target target;
    struct map start_times; /* of the processes that were given by pid, plus one */
    struct cgroup cgroup;
    struct launch launch;
};

static struct linux_target *self_of(const struct target *target)
{
    return CONTAINER_OF(target, struct linux_target, target);
}

static struct error *refusal(uint32_t pid, const char *name, int code)
{
    uint32_t uid = 0;
    proc_read_status_number(pid, "Uid", &uid);
    AUTO_FREE char *theirs = proc_account_name(uid);
    AUTO_FREE char *ours = proc_account_name(geteuid());
    struct error *error = error_system(code, "opening its memory");
    if (geteuid() == 0) {
        error_wrap(error, "cannot attach to %s (pid %u): even root is refused", name, pid);
        return error_add(error, "in a container, add the SYS_PTRACE capability; otherwise check "
                                "the SELinux or AppArmor policy");
    }
    if (uid != geteuid())
        error_wrap(error, "cannot attach to %s (pid %u): it runs as %s and you are %s", name, pid,
                   theirs, ours);
    else
        error_wrap(error,
                   "cannot attach to %s (pid %u): it has, or once had, privileges that you lack",
                   name, pid);
    return error_add(error, "run it again with sudo");
}

struct error *target_check_access(uint32_t pid)
{
    struct proc_status status;
    if (!proc_read_status(pid, &status)) {
        struct error *error = error_system(ESRCH, "looking it up in /proc");
        return error_add(
            error_wrap(error, "cannot attach to pid %u: there is no such process", pid), see_ps);
    }
    if (!proc_is_running(&status)) {
        struct error *error =
            error_new("cannot attach to %s (pid %u): it has exited", status.name, pid);
        error->code = ESRCH;
        error_add(error, "it is a zombie that its parent, pid %u, has not collected",
                  status.parent);
        return error_add(error, see_ps);
    }
    AUTO_CLOSE int fd = open(proc_path(proc_live_thread(pid), "maps").text, O_RDONLY | O_CLOEXEC);
    return fd < 0 && (errno == EACCES || errno == EPERM) ? refusal(pid, status.name, errno) : NULL;
}

static struct error *open_pids(struct linux_target *self)
{
    struct buffer description = {0};
    struct error *error = NULL;
    array_each (given, &self->target.request->pids) {
        /* top -H and thread dumps show ids of threads, which stand for their process. */
        uint32_t pid = *given;
        proc_read_status_number(*given, "Tgid", &pid);
        struct proc_status status = {0};
        proc_read_status(pid, &status);
        if ((error = target_check_access(pid)))
            break;
        if (map_get(&self->start_times, pid, 0))
            continue;
        map_put(&self->start_times, pid, 0, status.start_time + 1);
        struct task_name name = task_name_of(status.name);
        buffer_format(&description, "%s%s (pid %u)", description.size ? ", " : "", name.text, pid);
        if (!self->target.short_name)
            self->target.short_name = heap_string(name.text);
    }
    self->target.description = buffer_string(&description);
    return error;
}

static struct error *open_name(struct target *target)
{
    target->short_name = heap_string(basename(target->request->name));
    target->description = heap_string(target->request->name);
    AUTO_ARRAY id_list pids = {0};
    target_list(target, &pids);
    if (pids.count)
        return NULL;
    struct error *error =
        error_new("cannot attach to %s: there is no such process", target->description);
    error->code = ESRCH;
    error_add(error, "no running process or program has exactly that name");
    return error_add(error, see_ps);
}

static struct error *open_group(struct linux_target *self)
{
    const struct target_request *request = self->target.request;
    if (request->kind == TARGET_SERVICE)
        TRY(cgroup_open_service(request->name, &self->cgroup));
    else
        TRY(cgroup_open(request->name, &self->cgroup));
    const char *name = basename(self->cgroup.folder);
    self->target.short_name = heap_string(*name ? name : "cgroup");
    self->target.description = request->kind == TARGET_SERVICE
                                   ? heap_string(name)
                                   : heap_format("cgroup %s", request->name);
    return NULL;
}

static struct error *open_command(struct linux_target *self)
{
    TRY(launch_prepare(self->target.request->command, &self->launch));
    /* Its arguments may hold secrets, so the recording gets the program's name alone. */
    self->target.short_name = heap_string(basename(self->launch.program));
    self->target.description =
        heap_format("%s (pid %u)", self->target.short_name, self->launch.pid);
    return NULL;
}

static struct error *open_system(struct target *target)
{
    bool is_nested = proc_pid_namespace();
    target->short_name = heap_string("system");
    target->description = heap_string(is_nested ? "this PID namespace" : "the whole system");
    if (is_nested)
        target->notice = heap_string(
            "inside a PID namespace, --system covers only that namespace's processes; for the "
            "others, kernel threads and interrupts, run stackout on the host");
    return NULL;
}

struct error *target_open(const struct target_request *request, struct target **target)
{
    *target = NULL;
    if (request->kind == TARGET_APP_POOL)
        return error_add(error_usage("--app-pool works only on Windows, where IIS runs"),
                         "on Linux, use --service, --cgroup or --process");
    TRY(proc_check_mount());
    struct error *shortage = file_limit_check();
    if (shortage)
        return error_wrap(shortage, "cannot look at processes");
    struct linux_target *self = heap_allocate(1, sizeof(*self));
    self->target.request = request;
    struct error *error = request->kind == TARGET_PIDS      ? open_pids(self)
                          : request->kind == TARGET_NAME    ? open_name(&self->target)
                          : request->kind == TARGET_SYSTEM  ? open_system(&self->target)
                          : request->kind == TARGET_COMMAND ? open_command(self)
                                                            : open_group(self);
    if (error)
        target_close(&self->target);
    else
        *target = &self->target;
    return error;
}

void target_close(struct target *target)
{
    if (!target)
        return;
    struct linux_target *self = self_of(target);
    launch_deinit(&self->launch);
    cgroup_deinit(&self->cgroup);
    map_deinit(&self->start_times);
    free(target->description);
    free(target->short_name);
    free(target->notice);
    free(self);
}

/* The first argument names the program, or the second does if that is a script. */
static bool arguments_name(uint32_t pid, const char *wanted)
{
    CLEANUP(buffer_deinit) struct buffer arguments = {0};
    descriptor_read_file(proc_path(pid, "cmdline").text, &arguments);
    const char *first = buffer_string(&arguments);
    size_t second = strlen(first) + 1;
    return strcmp(basename(first), wanted) == 0 ||
           (second < arguments.size && strcmp(basename(first + second), wanted) == 0);
}

bool target_matches_name(const struct target *target, uint32_t pid, const char *name)
{
    const char *wanted = target->request->name;
    if (target->request->kind != TARGET_NAME || pid == (uint32_t)getpid())
        return false;
    if (strcmp(name, wanted) == 0)
        return true;
    AUTO_FREE char *program = proc_read_link(pid, "exe");
    if (program && (strcmp(program, wanted) == 0 || strcmp(basename(program), wanted) == 0))
        return true;
    return strlen(wanted) > PROC_NAME_LENGTH && strncmp(name, wanted, PROC_NAME_LENGTH) == 0 &&
           arguments_name(pid, wanted);
}

/* The processes that the request names, and their descendants. */
static void list_family(const struct target *target, id_list *pids)
{
    AUTO_ARRAY id_list all = {0};
    CLEANUP(map_deinit) struct map children = {0}; /* by parent and 1, 2, ...; their count at 0 */
    proc_list_processes(&all);
    size_t first = pids->count;
    array_each (pid, &all) {
        struct proc_status status;
        if (*pid == (uint32_t)getpid() || !proc_read_status(*pid, &status) ||
            !proc_is_running(&status))
            continue;
        if (map_get(&self_of(target)->start_times, *pid, 0) == status.start_time + 1 ||
            target_matches_name(target, *pid, status.name)) {
            array_push(pids, *pid);
        } else if (target->request->with_children) {
            uint64_t count = map_get(&children, status.parent, 0) + 1;
            map_put(&children, status.parent, 0, count);
            map_put(&children, status.parent, count, *pid);
        }
    }
    for (size_t index = first; index < pids->count; index++) {
        uint32_t parent = pids->items[index];
        for (uint64_t count = map_get(&children, parent, 0); count; count--)
            array_push(pids, (uint32_t)map_get(&children, parent, count));
    }
}

void target_list(const struct target *target, id_list *pids)
{
    const struct linux_target *self = self_of(target);
    if (target_is_group(target) || target_is_system(target)) {
        AUTO_ARRAY id_list listed = {0};
        if (target_is_system(target))
            proc_list_processes(&listed);
        else
            cgroup_list(&self->cgroup, &listed);
        array_each (pid, &listed) {
            if (*pid != (uint32_t)getpid())
                array_push(pids, *pid);
        }
    } else if (target->request->kind != TARGET_COMMAND) {
        list_family(target, pids);
    } else if (self->launch.pid) {
        array_push(pids, self->launch.pid);
    }
}

struct error *target_release(struct target *target)
{
    return target->request->kind == TARGET_COMMAND ? launch_release(&self_of(target)->launch)
                                                   : NULL;
}

bool target_command_has_ended(struct target *target, struct log *log)
{
    struct launch *launch = &self_of(target)->launch;
    siginfo_t ending;
    if (launch_has_just_ended(launch, &ending)) {
        int status = ending.si_status;
        target->exit_code = ending.si_code == CLD_EXITED ? status : 128 + status;
        if (ending.si_code != CLD_EXITED)
            log_warning(log, "%s was ended by a signal: %s", target->short_name, strsignal(status));
        else
            log_format(log, status ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s exited with status %d",
                       target->short_name, status);
    }
    return target->request->kind == TARGET_COMMAND && !launch->pid;
}

void target_end_command(struct target *target)
{
    if (target_command_pid(target))
        kill((pid_t)target_command_pid(target), SIGTERM);
}

const struct cgroup *target_cgroup(const struct target *target)
{
    return target_is_group(target) ? &self_of(target)->cgroup : NULL;
}

uint32_t target_command_pid(const struct target *target)
{
    return self_of(target)->launch.pid;
}

bool target_read_cpu_time(const struct target *target, uint64_t *time)
{
    const struct cgroup *cgroup = target_cgroup(target);
    if (!cgroup)
        return false;
    AUTO_ARRAY id_list pids = {0};
    cgroup_list(cgroup, &pids);
    array_each (pid, &pids) {
        if (*pid == (uint32_t)getpid())
            return false;
    }
    return cgroup_read_cpu_time(cgroup, time);
}
