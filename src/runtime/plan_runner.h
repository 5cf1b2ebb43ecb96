/* Follows copy plans from outside the target, for a thread that is stopped or blocked. A zeroed
 * runner is ready. */
#pragma once

#include "arch/registers.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "model/copy_plan.h"
#include "model/target_memory.h"

struct plan_runner {
    struct runner_state *state;
    uint64_t stack_top; /* that the last run found, or 0 */
};

/* It borrows all of this for one run. */
struct plan_subject {
    struct target_memory *memory;
    const struct registers *registers; /* NULL if none is known */
    uint64_t thread_pointer;
    uint32_t tid;
    size_t max_size; /* of the items, if that is above PLAN_MIN_ROOM */
    uint64_t stack_base;
};

/* Gives the items, which last until the next run. There are none if `plan` is NULL. */
struct cursor plan_runner_run(struct plan_runner *runner, const struct copy_plan *plan,
                              const struct plan_subject *subject);

void plan_runner_deinit(struct plan_runner *runner);
