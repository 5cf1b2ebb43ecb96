#include "capture/bpf/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/wording.h"
#include "capture/bpf/load_error.h"
#include "os/memory.h"
#include "process/linux/proc.h"
#include "process/linux/sandbox.h"
#include "process/linux/target.h"

/* While the program loads: the kernel's types, the verifier's states, and the smallest buffers. */
#define LOADING_MEMORY (13 * MEGABYTE)
#define LOADING_MEMORY_WITH_WAITS (18 * MEGABYTE)

enum {
    MIN_RING_SIZE = 16 << 20,
    MAX_RING_SIZE = 128 << 20,
    RING_PER_CPU = 2 << 20,
    STACKS_PER_RING = 4,
    SLOW_PERIOD = 10 * 1000 * 1000,
    SLOW_RING_PARTS = 4,
    FEW_MEMBERS = 8192,
};

static uint32_t ring_size(const struct source_options *options)
{
    size_t wanted = MAX((size_t)sysconf(_SC_NPROCESSORS_ONLN) * RING_PER_CPU,
                        options->max_stack * STACKS_PER_RING);
    /* At the agent's low rate a smaller ring still holds seconds of samples. */
    bool is_slow = options->analysis == ANALYSIS_HOTSPOTS && options->period >= SLOW_PERIOD;
    wanted /= is_slow ? SLOW_RING_PARTS : 1;
    uint32_t size = MIN_RING_SIZE / (is_slow ? SLOW_RING_PARTS : 1);
    while (size < wanted && size < MAX_RING_SIZE)
        size *= 2;
    for (uint64_t room = memory_fit_buffer(size); size > room;)
        size /= 2;
    return size;
}

/* The variable lets tests choose the code for older kernels. */
static bool has_resume_hook(void)
{
    struct btf *types = getenv("STACKOUT_BPF_OLD_KERNEL") ? NULL : btf__load_vmlinux_btf();
    bool has_it =
        types && btf__find_by_name_kind(types, "btf_trace_sched_exit_tp", BTF_KIND_TYPEDEF) > 0;
    btf__free(types);
    return has_it;
}

static void configure_waits(const struct source_options *options, struct sampler_bpf *sampler)
{
    bool is_wanted = options->analysis == ANALYSIS_WAITS;
    struct bpf_program *const programs[] = {
        sampler->progs.on_switch,        sampler->progs.on_waking,
        sampler->progs.on_task_start,    sampler->progs.on_task_exit,
        sampler->progs.register_threads, sampler->progs.list_last_waits};
    for (size_t index = 0; index < COUNT_OF(programs); index++)
        bpf_program__set_autoload(programs[index], is_wanted);
    bool resumes = is_wanted && has_resume_hook();
    bpf_program__set_autoload(sampler->progs.on_resume, resumes);
    bpf_program__set_autoload(sampler->progs.on_call_end, is_wanted && !resumes);
    bpf_map__set_autocreate(sampler->maps.traced_threads, is_wanted);
    sampler->rodata->has_resume_hook = resumes;
    /* This one lets tests imitate a kernel that skips the programs now and then. */
    sampler->rodata->drops_one_in = (uint32_t)strtoul(getenv("STACKOUT_BPF_DROP") ?: "", NULL, 10);
    sampler->bss->wait_threshold = options->period;
}

static void configure(const struct source_options *options, struct sampler_bpf *sampler)
{
    const struct target_request *request = options->target->request;
    const struct cgroup *cgroup = target_cgroup(options->target);
    bool is_system = target_is_system(options->target);
    sampler->rodata->selects_all = is_system;
    sampler->rodata->pid_namespace = proc_pid_namespace();
    sampler->rodata->own_pid = (uint32_t)getpid();
    sampler->rodata->max_stack = (uint32_t)options->max_stack;
    sampler->rodata->near_top = STACK_NEAR_TOP;
    uint32_t ring_bytes = ring_size(options);
    sampler->rodata->wake_threshold = ring_bytes / 8;
    sampler->rodata->follows_children = request->with_children;
    sampler->rodata->selects_by_cgroup = cgroup && cgroup->is_unified;
    sampler->bss->unknown_stack_size = stack_first_copy_size(options->max_stack);
    sampler->bss->nominal_period = options->period;
    bpf_program__set_autoattach(sampler->progs.time_switches, false);
    bpf_map__set_max_entries(sampler->maps.ring, ring_bytes);
    /* The kernel allocates the whole table at once. */
    if (is_system || sampler->rodata->selects_by_cgroup)
        bpf_map__set_max_entries(sampler->maps.members, 1);
    else if (ring_bytes < MIN_RING_SIZE / SLOW_RING_PARTS)
        bpf_map__set_max_entries(sampler->maps.members, FEW_MEMBERS);

    /* The kernel truncates names, so it cannot match a longer one. */
    bool by_name = request->kind == TARGET_NAME && strlen(request->name) <= PROC_NAME_LENGTH;
    if (by_name)
        memcpy((void *)sampler->rodata->wanted_name, request->name, strlen(request->name));
    bpf_program__set_autoload(sampler->progs.on_exec, by_name);
    bpf_program__set_autoload(sampler->progs.on_fork,
                              !sampler->rodata->selects_by_cgroup && !is_system);

    bool sees_interrupts = is_system && !sampler->rodata->pid_namespace;
    sampler->rodata->sees_interrupts = sees_interrupts;
    bpf_program__set_autoload(sampler->progs.on_handler_entry, sees_interrupts);
    bpf_program__set_autoload(sampler->progs.on_handler_exit, sees_interrupts);
}

struct error *loader_load(const struct source_options *options, struct sampler_bpf **sampler)
{
    TRY(sandbox_check_call(SANDBOX_BPF));
    TRY(sandbox_check_call(SANDBOX_PERF));
    struct error *shortage = memory_check(
        options->analysis == ANALYSIS_WAITS ? LOADING_MEMORY_WITH_WAITS : LOADING_MEMORY);
    if (shortage)
        return error_add(
            error_add(shortage, "%s", wording_leave_memory),
            "--engine perf takes half as much, but slows a service that switches often");
    /* libbpf's messages and the verifier's log are only for developers. */
    if (!getenv("STACKOUT_BPF_LOG"))
        libbpf_set_print(NULL);
#ifndef __clang_analyzer__ /* it takes the skeleton's error path for a leak */
    *sampler = sampler_bpf__open();
#endif
    if (!*sampler)
        return load_error_explain(errno);
    configure(options, *sampler);
    configure_waits(options, *sampler);
    int result = sampler_bpf__load(*sampler);
    if (result == 0)
        result = sampler_bpf__attach(*sampler);
    return result == 0 ? NULL : load_error_explain(-result);
}
