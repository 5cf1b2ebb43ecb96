/* Converts a thread's registers from each form in which Linux gives them. */
#pragma once

#include <stdbool.h>

#include "arch/bpf/saved_regs.h"
#include "arch/registers.h"
#include "base/cursor.h"

struct registers thread_regs_from_saved(const saved_regs *saved, uint8_t word_size);

/* The value for `sample_regs_user`, and the reader of what a perf sample then holds. */
uint64_t thread_regs_perf_mask(void);
struct registers thread_regs_from_perf(struct cursor *sample, uint8_t word_size);

/* For a blocked thread, of which /proc/PID/syscall gives only these two. The word size is left 0.
 */
struct registers thread_regs_of_blocked(uint64_t stack_pointer, uint64_t address);

/* A thread in a ptrace stop. */
struct stopped_regs {
    struct registers registers;
    uint64_t thread_pointer;
    int64_t syscall; /* by which it entered the kernel; negative for none */
    int64_t syscall_result;
};

bool thread_regs_read_stopped(uint32_t tid, struct stopped_regs *stopped);
void thread_regs_set_syscall_result(uint32_t tid, long result);
