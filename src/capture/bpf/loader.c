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
    MAX_TOTAL_RING_SIZE = 256 << 20,
    CPUS_PER_RING = 8,
    MIN_FITTED_RING_SIZE = 2 << 20, /* when memory is short, fewer rings come before smaller ones */
    STACKS_PER_RING = 4,
    SLOW_PERIOD = 10 * 1000 * 1000,
    SLOW_RING_PARTS = 4,
    FEW_MEMBERS = 8192,
    FEW_PLANS = 256,
};

struct ring_plan {
    uint32_t cpus_per_ring;
    uint32_t count; /* CPUs beyond those that these cover begin with the first again */
    uint32_t size;
};

static struct ring_plan plan_rings(const struct source_options *options)
{
    /* At the agent's low rate a smaller ring still holds seconds of samples. */
    bool is_slow = options->analysis == ANALYSIS_HOTSPOTS && options->period >= SLOW_PERIOD;
    uint32_t parts = is_slow ? SLOW_RING_PARTS : 1;
    /* The variable lets tests have several rings on few CPUs. */
    uint32_t group = (uint32_t)strtoul(getenv("STACKOUT_BPF_CPUS_PER_RING") ?: "", NULL, 10);
    struct ring_plan plan = {group ?: CPUS_PER_RING, .size = MIN_RING_SIZE / parts};
    while (plan.size < options->max_stack * STACKS_PER_RING / parts &&
           plan.size < MAX_TOTAL_RING_SIZE / 2)
        plan.size *= 2;
    uint32_t cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    plan.count = MIN((cpus - 1) / plan.cpus_per_ring + 1, (uint32_t)RECORD_MAX_RINGS);
    uint64_t room = memory_fit_buffer(
        MIN((uint64_t)plan.count * plan.size, (uint64_t)MAX_TOTAL_RING_SIZE / parts));
    while ((uint64_t)plan.count * plan.size > room) {
        if (plan.count > 1 && plan.size <= MIN_FITTED_RING_SIZE)
            plan.count /= 2;
        else
            plan.size /= 2;
    }
    return plan;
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

static void configure(const struct source_options *options, struct ring_plan rings,
                      struct sampler_bpf *sampler)
{
    const struct target_request *request = options->target->request;
    const struct cgroup *cgroup = target_cgroup(options->target);
    bool is_system = target_is_system(options->target);
    sampler->rodata->selects_all = is_system;
    sampler->rodata->pid_namespace = proc_pid_namespace();
    sampler->rodata->own_pid = (uint32_t)getpid();
    sampler->rodata->max_stack = (uint32_t)options->max_stack;
    sampler->rodata->near_top = STACK_NEAR_TOP;
    sampler->rodata->wake_threshold = rings.size / 8;
    sampler->rodata->cpus_per_ring = rings.cpus_per_ring;
    sampler->rodata->ring_count = rings.count;
    sampler->rodata->follows_children = request->with_children;
    sampler->rodata->selects_by_cgroup = cgroup && cgroup->is_unified;
    sampler->bss->unknown_stack_size = stack_first_copy_size(options->max_stack);
    sampler->bss->nominal_period = options->period;
    bpf_program__set_autoattach(sampler->progs.time_switches, false);
    bpf_program__set_autoload(sampler->progs.list_off_cpu_threads, options->reads_states);
    /* The kernel allocates the whole table at once. */
    if (is_system || sampler->rodata->selects_by_cgroup)
        bpf_map__set_max_entries(sampler->maps.members, 1);
    else if (rings.size < MIN_RING_SIZE / SLOW_RING_PARTS)
        bpf_map__set_max_entries(sampler->maps.members, FEW_MEMBERS);
    if (rings.size < MIN_RING_SIZE / SLOW_RING_PARTS || !is_system)
        bpf_map__set_max_entries(sampler->maps.plans, FEW_PLANS);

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

static int create_rings(struct ring_plan plan, struct bpf_rings *rings, struct sampler_bpf *sampler)
{
    int result = bpf_rings_init(rings, plan.count, plan.size);
    for (uint32_t key = 0; key < plan.count && result == 0; key++)
        result = bpf_map_update_elem(bpf_map__fd(sampler->maps.rings), &key,
                                     &rings->rings.items[key].fd, BPF_ANY);
    return result;
}

struct error *loader_load(const struct source_options *options, struct bpf_rings *rings,
                          struct sampler_bpf **sampler)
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
    struct ring_plan plan = plan_rings(options);
    configure(options, plan, *sampler);
    configure_waits(options, *sampler);
    int result = sampler_bpf__load(*sampler);
    if (result == 0)
        result = create_rings(plan, rings, *sampler);
    if (result == 0)
        result = sampler_bpf__attach(*sampler);
    return result == 0 ? NULL : load_error_explain(-result);
}
