#include "capture/ptrace/permission.h"

#include <errno.h>
#include <string.h>

#include "capture/ptrace/messages.h"
#include "process/linux/sandbox.h"

/* Another stackout traces a thread only for moments. */
static struct error *check_tracer(uint32_t pid)
{
    uint32_t tracer = 0;
    struct proc_status status;
    if (!proc_read_status_number(pid, "TracerPid", &tracer) || !tracer ||
        !proc_read_status(tracer, &status) || strcmp(status.name, TRACER_NAME) == 0)
        return NULL;
    return error_add(
        error_new("%s (pid %u) is tracing it, and it can have one tracer", status.name, tracer),
        "detach that, or use the bpf or the perf engine");
}

struct error *ptrace_explain(int code, uint32_t pid)
{
    TRY(pid ? check_tracer(pid) : NULL);
    struct error *error = error_system(code, "tracing a thread");
    struct sandbox sandbox = sandbox_read();
    if (sandbox.yama_scope >= YAMA_NOBODY)
        return error_add(error, "kernel.yama.ptrace_scope is 3, which forbids it until a reboot");
    if (!sandbox.may_trace && sandbox.yama_scope > (pid ? YAMA_ANYONE : YAMA_ANCESTORS))
        return error_add(error,
                         "kernel.yama.ptrace_scope is %ld: run it again with sudo, or with the "
                         "SYS_PTRACE capability",
                         sandbox.yama_scope);
    if (code != EPERM && code != EACCES)
        return error;
    return error_add(error, sandbox.may_trace
                                ? "check the SELinux or AppArmor policy"
                                : "run it again with sudo, or with the SYS_PTRACE capability");
}

struct error *ptrace_check_process(uint32_t pid)
{
    uint32_t tid = proc_live_thread(pid);
    TRY(check_tracer(tid));
    /* This read has the same rules as tracing, and needs no right to the files in /proc. */
    return sandbox_may_read(tid) ? NULL : ptrace_explain(errno, tid);
}
