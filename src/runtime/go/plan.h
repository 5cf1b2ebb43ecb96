/* The copy plan of a Go process, and what it gives: where the thread's other stacks go on. */
#pragma once

#include "model/copied_items.h"
#include "runtime/go/binary.h"

/* The binary must have a layout. */
void go_plan_write(const struct go_binary *binary, uint64_t load_address, struct copy_plan *plan);

/* What Go's runtime had saved at the sample. Each is 0 if it is unknown. */
struct go_saved_stacks {
    uint64_t goroutine_pointer; /* m.curg.sched.sp */
    uint64_t goroutine_address; /* m.curg.sched.pc */
    uint64_t system_pointer;    /* m.g0.sched.sp */
    uint64_t system_g;          /* m.g0 */
    uint64_t system_top;        /* m.g0.stack.hi */
};

/* The items may be those of another Go binary in the same process, and then give nothing. */
struct go_saved_stacks go_plan_read(const struct go_binary *binary, uint64_t load_address,
                                    struct copied_items items);
