#include "process/windows/refusal.h"

#include <errno.h>
#include <string.h>

#include "os/windows/security.h"
#include "process/windows/process_snapshot.h"
#include "process/windows/traits.h"

static const char *const barriers[] = {
    [REMOTE_CREDENTIALS] = "it holds credentials, and reading it would raise a security alarm",
    [REMOTE_PROTECTED] = "it is a protected process, which not even an administrator may read",
    [REMOTE_KERNEL_ONLY] = "it runs only in the kernel, which no program may read",
};

static struct error *refuse(struct error *step, const struct refusal_context *context,
                            const char *cause, const char *remedy)
{
    error_wrap(step, "cannot attach to %s (pid %u): %s", context->name, context->pid, cause);
    return error_add(step, "%s", remedy);
}

struct error *refusal_explain(struct error *step, const struct refusal_context *context)
{
    if (!context->name || (step->code == ESRCH && context->pid != IDLE_PID)) {
        step->code = ESRCH;
        error_wrap(step, "cannot attach to pid %u: there is no such process", context->pid);
        return error_add(step, REFUSAL_SEE_PS);
    }
    if (context->pid == IDLE_PID)
        return refuse(step, context, "it only stands for the time in which nothing runs",
                      REFUSAL_SEE_PS);
    if (context->barrier)
        return refuse(step, context, barriers[context->barrier],
                      context->we_are_elevated
                          ? "record it with --engine etw, which does not read it"
                          : REFUSAL_ELEVATE ", for the etw engine, which does not read it");
    if (step->code != EACCES)
        return refuse(step, context, "Windows would not open it", REFUSAL_SEE_PS);
    if (!context->we_are_elevated) {
        bool differ = context->their_account && context->our_account &&
                      strcmp(context->their_account, context->our_account) != 0;
        AUTO_FREE char *cause = differ ? heap_format("it runs as %s and you are %s, not elevated",
                                                     context->their_account, context->our_account)
                                       : heap_string("stackout is not elevated");
        return refuse(step, context, cause, REFUSAL_ELEVATE);
    }
    if (!context->we_may_debug)
        return refuse(step, context, "your account lacks the right to debug programs",
                      "grant it \"Debug programs\" (SeDebugPrivilege) under User Rights Assignment "
                      "in secpol.msc or the domain's policy, and sign in again");
    return refuse(step, context, "even an administrator is refused",
                  "its access list or a security product shields it: allow stackout.exe there, or "
                  "record with --system");
}

static char *account_of(HANDLE process)
{
    AUTO_FREE TOKEN_USER *user = process ? security_user_of(process) : NULL;
    return user ? traits_account_name(user->User.Sid) : NULL;
}

struct error *refusal_check(uint32_t pid, bool reads_memory)
{
    CLEANUP(remote_close) struct remote remote;
    struct error *step = reads_memory ? remote_open(pid, &remote) : remote_open_any(pid, &remote);
    if (!step && remote_is_running(&remote))
        return NULL;
    if (!step)
        step = error_new("it has exited");
    CLEANUP(process_snapshot_deinit) struct process_snapshot snapshot = {0};
    error_free(process_snapshot_take(&snapshot));
    const struct process_snapshot_entry *entry = process_snapshot_find(&snapshot, pid);
    AUTO_FREE char *name = entry ? process_snapshot_name(entry) : NULL;
    AUTO_HANDLE HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid);
    AUTO_FREE char *theirs = account_of(process);
    AUTO_FREE char *ours = account_of(GetCurrentProcess());
    struct refusal_context context = {
        .pid = pid,
        .name = name,
        .their_account = theirs,
        .our_account = ours,
        .barrier = reads_memory ? remote.barrier : REMOTE_READABLE,
        .we_are_elevated = security_is_elevated(),
        .we_may_debug = security_enable_privilege(SE_DEBUG_NAME),
    };
    return refusal_explain(step, &context);
}
