/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the program that counts calls shares with user space. */
#pragma once

#include <linux/types.h>

enum {
    CALL_COUNTER_MAX_FUNCTIONS = 512,
    CALL_COUNTER_MAX_KEYS = 65536,
    CALL_COUNTER_CPU_SLOTS = 256, /* CPUs beyond these share one */
    /* Lower roles are the conditions of jumps, as regs_take_jump takes them. */
    CALL_COUNTER_ALWAYS = 16,
    CALL_COUNTER_ENTRY = 17,
    CALL_COUNTER_ENTRY_WITH_LOOPS = 18,
};

/* Tells the program which probe was hit. */
union call_counter_cookie {
    struct {
        __u64 pid : 24;
        __u64 function : 16;
        __u64 depth : 16; /* the bytes between the stack pointer and the return address */
        __u64 role : 6;   /* an entry, or else the condition of a jump back to it */
        __u64 is_stepped : 1;
        __u64 is_32_bit : 1;
    };
    __u64 bits;
};

struct call_counter_key {
    __u64 return_address;
    __u32 pid;
    __u32 tid;
    __u32 function;
    __u32 program; /* changes at each exec */
};

/* The counts only grow, so reading them loses nothing. */
struct call_counter_value {
    __u64 calls;
    __u64 window_calls; /* those that fell in windows */
    __u64 window_cost;  /* nanoseconds, as calibrated, of all hits there */
    __u64 hits;         /* calls or not */
    __u64 first_time;
    char thread_name[16];
};

/* The program's variables, which stackout and the supervisor both map. Times are nanoseconds, and
 * those of a clock are on os_monotonic_time's. */
struct call_counter_state {
    /* Written by the program: */
    struct {
        __u64 cost;
        __u64 last_time; /* of its last hit, and what that was charged */
        __u64 last_cost;
        __u64 padding[5]; /* to a cache line */
    } cpus[CALL_COUNTER_CPU_SLOTS];
    __u64 costs[CALL_COUNTER_MAX_FUNCTIONS];     /* stackout adds what samples show beyond them */
    __u64 lost_hits[CALL_COUNTER_MAX_FUNCTIONS]; /* those that found the table full */
    /* By the supervisor. An evicted function is counted only while a window is open. */
    __u64 evicted_at[CALL_COUNTER_MAX_FUNCTIONS];
    __u64 window_opened_at;
    __u64 window_closed_at;
    __u8 is_window_open;
    __u8 was_collector_stopped;
    /* By stackout: */
    __u8 is_counted[CALL_COUNTER_MAX_FUNCTIONS];
    __u64 hit_costs[2]; /* emulated, and single-stepped */
    __u32 busy_cpu_percent;
    __u64 heartbeat;
};
