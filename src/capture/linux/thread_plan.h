/* Follows a copy plan for a thread that is stopped or blocked. */
#pragma once

#include "runtime/plan_runner.h"

/* The thread pointer of a thread that need not be stopped, or 0. */
uint64_t thread_plan_find_pointer(uint32_t tid);

/* As plan_runner_run. */
struct cursor thread_plan_run(struct plan_runner *runner, const struct copy_plan *plan,
                              uint32_t tid, const struct registers *registers,
                              uint64_t thread_pointer, uint64_t stack_base, size_t max_size);
