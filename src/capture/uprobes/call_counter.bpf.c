// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs at each probe, and counts the call by thread, callee and return address. */

#include "capture/bpf/members.bpf.h"
#include "capture/uprobes/records.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    NAMING_INTERVAL = 256, /* hits, after which a thread may have a new name */
};

struct task_struct___counted {
    __u64 self_exec_id;
} __attribute__((preserve_access_index));

struct call_counter_state state;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, CALL_COUNTER_MAX_KEYS);
    __type(key, struct call_counter_key);
    __type(value, struct call_counter_value);
} counts SEC(".maps");

/* The stack pointer with which a thread has just jumped back to a function's start. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, __u64);
} loops SEC(".maps");

static __always_inline bool is_call(const saved_regs *registers, union call_counter_cookie cookie,
                                    __u64 slot, __u32 tid)
{
    if (cookie.role == CALL_COUNTER_ENTRY)
        return true;
    __u64 key = (__u64)cookie.function << 32 | tid;
    if (cookie.role != CALL_COUNTER_ENTRY_WITH_LOOPS) {
        if (cookie.role == CALL_COUNTER_ALWAYS || regs_take_jump(registers, cookie.role))
            bpf_map_update_elem(&loops, &key, &slot, BPF_ANY);
        return false;
    }
    __u64 *looped = bpf_map_lookup_elem(&loops, &key);
    if (!looped || *looped != slot)
        return true;
    *looped = 0;
    return false;
}

/* When hits follow each other closely, the time between them is what a trap really costs. */
static __always_inline void charge(__u32 function, __u64 cost)
{
    __auto_type cpu = &state.cpus[bpf_get_smp_processor_id() % CALL_COUNTER_CPU_SLOTS];
    __u64 now = bpf_ktime_get_ns();
    __u64 excess = now - cpu->last_time - cpu->last_cost;
    __u64 charged = cost + (excess < cpu->last_cost ? excess : 0);
    cpu->last_time = now;
    cpu->last_cost = cost;
    __sync_fetch_and_add(&state.costs[function], charged);
    __sync_fetch_and_add(&cpu->cost, charged);
}

static __always_inline int count(saved_regs *registers)
{
    union call_counter_cookie cookie = {.bits = bpf_get_attach_cookie(registers)};
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 function = cookie.function & (CALL_COUNTER_MAX_FUNCTIONS - 1);
    __u64 cost = cookie.is_stepped ? state.hit_costs[1] : state.hit_costs[0];
    charge(function, cost);
    /* After vfork, two processes hit each other's probes. */
    if (!state.is_counted[function] || process_id(task) != cookie.pid)
        return 0;
    struct call_counter_key key = {
        .pid = cookie.pid,
        .tid = thread_id(task),
        .function = function,
        .program = ((struct task_struct___counted *)task)->self_exec_id,
    };
    __u64 slot = SAVED_SP(registers) + cookie.depth;
    if (cookie.is_32_bit)
        bpf_probe_read_user(&key.return_address, 4, (void *)(__u64)(__u32)slot);
    else
        bpf_probe_read_user(&key.return_address, 8, (void *)slot);

    struct call_counter_value *value = bpf_map_lookup_elem(&counts, &key);
    if (!value) {
        struct call_counter_value first = {.first_time = bpf_ktime_get_ns()};
        bpf_map_update_elem(&counts, &key, &first, BPF_NOEXIST);
        value = bpf_map_lookup_elem(&counts, &key);
    }
    bool counts_as_call = is_call(registers, cookie, slot, key.tid);
    if (!value) {
        __sync_fetch_and_add(&state.lost_hits[function], 1);
        return 0;
    }
    /* The key is the thread's own, so nothing else writes here. */
    if (value->hits < NAMING_INTERVAL || value->hits % NAMING_INTERVAL == 0)
        bpf_get_current_comm(value->thread_name, sizeof(value->thread_name));
    if (state.is_window_open) {
        value->window_calls += counts_as_call;
        value->window_cost += cost;
    }
    if (state.is_window_open || !state.evicted_at[function])
        value->calls += counts_as_call;
    value->hits++;
    return 0;
}

/* The kernel ties a program to one way of attaching. */
SEC("uprobe")
int on_event_probe(saved_regs *registers)
{
    return count(registers);
}

SEC("uprobe")
int on_link_probe(saved_regs *registers)
{
    return count(registers);
}
