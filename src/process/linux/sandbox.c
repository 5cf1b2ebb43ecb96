#include "process/linux/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/linux/descriptor.h"

/* PROC_USER_INIT_INO in the kernel's include/linux/proc_ns.h. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU

static const struct {
    long number;
    const char *name;
} calls[SANDBOX_CALL_COUNT] = {
    [SANDBOX_BPF] = {SYS_bpf, "bpf"},
    [SANDBOX_PERF] = {SYS_perf_event_open, "perf_event_open"},
    [SANDBOX_PTRACE] = {SYS_ptrace, "ptrace"},
    [SANDBOX_READ_MEMORY] = {SYS_process_vm_readv, "process_vm_readv"},
};

long sandbox_setting(const char *name)
{
    AUTO_FREE char *path = heap_format("/proc/sys/kernel/%s", name);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    return descriptor_read_file(path, &text) ? SANDBOX_ABSENT
                                             : strtol(buffer_string(&text), NULL, 10);
}

struct sandbox sandbox_read(void)
{
    struct sandbox sandbox = {.paranoia = sandbox_setting("perf_event_paranoid"),
                              .yama_scope = sandbox_setting("yama/ptrace_scope")};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    descriptor_read_file("/proc/self/status", &text);
    const char *effective = strstr(buffer_string(&text), "\nCapEff:");
    sandbox.capabilities = effective ? strtoull(effective + strlen("\nCapEff:"), NULL, 16) : 0;
    sandbox.has_seccomp_filter = strstr(buffer_string(&text), "\nSeccomp:\t2");
    struct stat users;
    sandbox.is_in_user_namespace =
        stat("/proc/self/ns/user", &users) == 0 && users.st_ino != INITIAL_USER_NAMESPACE;
    uint64_t global = sandbox.is_in_user_namespace ? 0 : sandbox.capabilities;
    sandbox.may_trace = sandbox.capabilities >> CAP_SYS_PTRACE & 1;
    sandbox.is_administrator = global >> CAP_SYS_ADMIN & 1;
    sandbox.may_monitor = sandbox.is_administrator || global >> CAP_PERFMON & 1;
    sandbox.may_load_bpf = sandbox.is_administrator || global >> CAP_BPF & 1;
    text.size = 0;
    descriptor_read_file("/sys/kernel/security/lockdown", &text);
    const char *mode = strchr(buffer_string(&text), '[');
    if (mode)
        snprintf(sandbox.lockdown, sizeof(sandbox.lockdown), "%.*s", (int)strcspn(mode + 1, "]"),
                 mode + 1);
    return sandbox;
}

bool sandbox_is_locked_down(const struct sandbox *sandbox)
{
    return strcmp(sandbox->lockdown, "confidentiality") == 0;
}

const char *sandbox_call_name(enum sandbox_call call)
{
    return calls[call].name;
}

bool sandbox_filters(enum sandbox_call call)
{
    int ends[2];
    if (!sandbox_read().has_seccomp_filter || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        /* The kernel rejects these arguments before it checks privileges, so only a filter gives
         * EPERM. */
        bool is_refused = syscall(calls[call].number, -1L, -1L, -1L, -1L, -1L, -1L) < 0 &&
                          (errno == EPERM || errno == EACCES || errno == ENOSYS);
        _exit(is_refused || write(ends[1], "", 1) != 1);
    }
    close(ends[1]);
    bool is_allowed = child < 0 || read(ends[0], &(char){0}, 1) == 1;
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return !is_allowed;
}

struct error *sandbox_check_call(enum sandbox_call call)
{
    if (!sandbox_filters(call))
        return NULL;
    return error_add(error_new("a seccomp filter forbids the %s system call", calls[call].name),
                     SANDBOX_SECCOMP_REMEDY);
}

bool sandbox_may_read(uint32_t tid)
{
    struct iovec local = {&(char){0}, 1};
    return process_vm_readv((pid_t)tid, &local, 1, &(struct iovec){NULL, 1}, 1, 0) >= 0 ||
           errno == EFAULT;
}
