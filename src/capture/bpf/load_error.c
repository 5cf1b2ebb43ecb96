#include "capture/bpf/load_error.h"

#include <bpf/btf.h>
#include <errno.h>
#include <unistd.h>

#include "base/wording.h"
#include "process/linux/sandbox.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

enum {
    MIN_OPEN_FILES = 32,
};

static bool has_memory_for_types(void)
{
    struct btf *types = btf__parse_raw(KERNEL_TYPES);
    int code = types ? 0 : errno;
    btf__free(types);
    /* If the BTF can be read now, the earlier failure was for lack of memory. */
    return code && code != ENOMEM;
}

struct error *load_error_explain(int code)
{
    /* libbpf reports BTF that it had no memory to read as missing. */
    if (code == ENOMEM || (code == ESRCH && !has_memory_for_types()))
        return error_add(error_system(ENOMEM, "loading the BPF program"), "%s",
                         wording_more_memory);
    struct error *error = error_system(code, "loading the BPF program");
    /* libbpf reports a feature as missing if its probe ran out of descriptors. */
    if (code == EMFILE || sysconf(_SC_OPEN_MAX) < MIN_OPEN_FILES)
        return error_add(error, "raise the limit on open files: ulimit -n");
    struct sandbox sandbox = sandbox_read();
    if (sandbox.is_in_user_namespace)
        return error_add(error, "no one in a user namespace may: run stackout on the host");
    if (!sandbox.may_load_bpf || !sandbox.may_monitor)
        return error_add(error, geteuid() ? "it needs root: run it again with sudo"
                                          : "in a container, add the BPF and PERFMON capabilities");
    if (sandbox_is_locked_down(&sandbox))
        return error_add(error, "the kernel's lockdown mode is confidentiality: use --engine perf");
    if (code == EPERM)
        return error_add(error,
                         "check the kernel's lockdown mode, and the SELinux or AppArmor policy");
    if (access(KERNEL_TYPES, R_OK) != 0)
        return error_add(error, "the kernel does not describe its types (no " KERNEL_TYPES ")"
                                "; use --engine perf");
    return error_add(error, "it needs Linux 5.15 or later; use --engine perf, or set "
                            "STACKOUT_BPF_LOG=1 to see why the kernel refused");
}
