#include <errno.h>
#include <linux/capability.h>

#include "capture/perf/perf_event.h"
#include "doctor/machine.h"
#include "os/linux/descriptor.h"
#include "process/linux/proc.h"
#include "process/linux/sandbox.h"
#include "symbol/linux/kallsyms.h"

static void check_privileges(struct checks *checks, const struct sandbox *sandbox)
{
    const struct {
        bool is_held;
        const char *name;
        const char *use;
    } needs[] = {
        {sandbox->may_load_bpf, "BPF", "the bpf engine"},
        {sandbox->may_monitor, "PERFMON", "kernel frames"},
        {sandbox->may_trace, "SYS_PTRACE", "other accounts' processes"},
        {(sandbox->capabilities >> CAP_DAC_READ_SEARCH |
          sandbox->capabilities >> CAP_DAC_OVERRIDE) &
             1,
         "DAC_READ_SEARCH", "their private binaries"},
    };
    AUTO_FREE char *account = proc_account_name(geteuid());
    CLEANUP(buffer_deinit) struct buffer lacks = {0};
    for (size_t index = 0; index < COUNT_OF(needs); index++) {
        if (!needs[index].is_held)
            buffer_format(&lacks, "%s%s (%s)", lacks.size ? ", " : "", needs[index].name,
                          needs[index].use);
    }
    if (!lacks.size) {
        checks_add(checks, CHECK_PASSED, "privileges", "%s has the capabilities that it takes",
                   account);
        return;
    }
    checks_add(checks, CHECK_FAILED, "privileges", "%s lacks %s", account, buffer_string(&lacks));
    checks_add_remedy(checks, sandbox->is_in_user_namespace ? "run stackout on the host"
                              : geteuid() ? "use sudo, or give it the capabilities that you need"
                                          : "start the container with --cap-add for each of them");
}

/* The levels are in the kernel's Documentation/admin-guide/sysctl/kernel.rst. Those above 2 come
 * from the distributions' patches. */
static void check_paranoia(struct checks *checks, const struct sandbox *sandbox)
{
    const char *subject = "perf_event_paranoid";
    long level = sandbox->paranoia;
    if (level == SANDBOX_ABSENT) {
        checks_add(checks, CHECK_FAILED, subject, "absent: this kernel has no perf events");
        checks_add_remedy(checks, "use a kernel with CONFIG_PERF_EVENTS");
    } else if (level > 2 && !sandbox->is_administrator) {
        checks_add(checks, CHECK_FAILED, subject,
                   "%ld, at which Debian's and Ubuntu's kernels forbid perf events", level);
        checks_add_remedy(
            checks,
            "use sudo or the SYS_ADMIN capability, or: sysctl kernel.perf_event_paranoid=2");
    } else if (level == 2 && !sandbox->may_monitor) {
        checks_add(checks, CHECK_FAILED, subject, "2, which hides the time in the kernel");
        checks_add_remedy(checks, "use sudo or the PERFMON capability");
    } else {
        checks_add(checks, CHECK_PASSED, subject, "%ld, which is not in the way", level);
    }
}

static void check_yama(struct checks *checks, const struct sandbox *sandbox)
{
    long scope = sandbox->yama_scope;
    if (scope == SANDBOX_ABSENT) {
        checks_add(checks, CHECK_PASSED, "yama", "not in this kernel");
    } else if (scope == YAMA_ANYONE || (sandbox->may_trace && scope < YAMA_NOBODY)) {
        checks_add(checks, CHECK_PASSED, "yama", "ptrace_scope is %ld, which is not in the way",
                   scope);
    } else {
        checks_add(checks, CHECK_FAILED, "yama",
                   "ptrace_scope is %ld, so the ptrace engine and the names of Java and .NET "
                   "code %s",
                   scope, scope == YAMA_ANCESTORS ? "need -- COMMAND" : "are out of reach");
        checks_add_remedy(checks, scope >= YAMA_NOBODY
                                      ? "lower kernel.yama.ptrace_scope, which takes a reboot"
                                      : "use sudo or the SYS_PTRACE capability");
    }
}

static void check_seccomp(struct checks *checks, const struct sandbox *sandbox)
{
    CLEANUP(buffer_deinit) struct buffer calls = {0};
    for (enum sandbox_call call = 0; call < SANDBOX_CALL_COUNT; call++) {
        if (sandbox_filters(call))
            buffer_format(&calls, "%s%s", calls.size ? ", " : "", sandbox_call_name(call));
    }
    if (!calls.size) {
        checks_add(checks, CHECK_PASSED, "seccomp", "%s",
                   sandbox->has_seccomp_filter ? "a filter allows all that we call" : "no filter");
        return;
    }
    checks_add(checks, CHECK_FAILED, "seccomp", "a filter forbids %s", buffer_string(&calls));
    checks_add_remedy(checks, SANDBOX_SECCOMP_REMEDY);
}

static void check_lockdown(struct checks *checks, const struct sandbox *sandbox)
{
    if (!*sandbox->lockdown) {
        checks_add(checks, CHECK_NOTE, "lockdown",
                   "not known: there is no /sys/kernel/security/lockdown");
    } else if (sandbox_is_locked_down(sandbox)) {
        checks_add(checks, CHECK_FAILED, "lockdown",
                   "confidentiality, which forbids the bpf engine");
        checks_add_remedy(checks, "use the perf engine, or boot with lockdown=integrity");
    } else {
        checks_add(checks, CHECK_PASSED, "lockdown", "%s, which is not in the way",
                   sandbox->lockdown);
    }
}

static void check_namespaces(struct checks *checks, const struct sandbox *sandbox)
{
    struct error *error = proc_check_mount();
    if (error) {
        checks_add_error(checks, "namespaces", error, 0);
        error_free(error);
    } else if (sandbox->is_in_user_namespace) {
        checks_add(checks, CHECK_FAILED, "namespaces",
                   "in a user namespace, whose root has no right to BPF or to the kernel's frames");
        checks_add_remedy(checks, "run stackout on the host, which sees into containers");
    } else if (proc_pid_namespace()) {
        checks_add(checks, CHECK_NOTE, "namespaces",
                   "in a PID namespace, so only its processes can be profiled, by their ids in it");
    } else {
        checks_add(checks, CHECK_PASSED, "namespaces", "the host's own");
    }
}

static void check_counters(struct checks *checks)
{
    struct perf_event_attr attributes = perf_event_blank();
    attributes.type = PERF_TYPE_HARDWARE;
    attributes.config = PERF_COUNT_HW_CPU_CYCLES;
    attributes.disabled = 0;
    AUTO_CLOSE int fd =
        sandbox_filters(SANDBOX_PERF) ? -EPERM : perf_event_open(&attributes, 0, -1);
    uint64_t cycles = 0;
    if (fd >= 0 && read(fd, &cycles, sizeof(cycles)) == sizeof(cycles) && cycles) {
        checks_add(checks, CHECK_PASSED, "counters", "the processor counts cycles for us");
    } else if (fd == -EPERM || fd == -EACCES || fd == -ENOSYS) {
        checks_add(checks, CHECK_NOTE, "counters", "not known, since perf events are refused");
    } else {
        checks_add(checks, CHECK_NOTE, "counters",
                   "none, which only --analysis hardware would use");
        checks_add_remedy(checks, "in a virtual machine, turn on its virtual performance counters");
    }
}

static void check_kernel_symbols(struct checks *checks)
{
    struct error *error = kallsyms_read_base("/proc/kallsyms", &(uint64_t){0});
    if (!error) {
        checks_add(checks, CHECK_PASSED, "symbols", "the kernel's functions have names");
        return;
    }
    long restriction = sandbox_setting("kptr_restrict");
    checks_add(checks, CHECK_FAILED, "symbols",
               "/proc/kallsyms gives us no addresses, so kernel frames have no names");
    checks_add_remedy(checks, restriction >= 2 ? "sysctl kernel.kptr_restrict=1"
                              : error->code    ? "run stackout where /proc/kallsyms can be read"
                                               : "use sudo or the SYSLOG capability");
    error_free(error);
}

void machine_check_settings(struct checks *checks)
{
    struct sandbox sandbox = sandbox_read();
    check_privileges(checks, &sandbox);
    check_paranoia(checks, &sandbox);
    check_yama(checks, &sandbox);
    check_seccomp(checks, &sandbox);
    check_lockdown(checks, &sandbox);
    check_namespaces(checks, &sandbox);
    check_counters(checks);
    check_kernel_symbols(checks);
}
