/* Puts Ruby's frames among the native ones. Set the first four fields, and zero the rest.
 *
 * C code runs Ruby code by a call of rb_vm_exec, whose outermost frame is marked. That calls the
 * interpreter, vm_exec_core, or YJIT's code. Ruby's frames take the place of all three. A method
 * written in C stands outside the native frames of its function. */
#pragma once

#include "runtime/ruby/names.h"
#include "runtime/ruby/yjit.h"
#include "runtime/splice.h"

struct placed_frame {
    uint64_t token; /* 0 for one that is not shown */
    size_t index;   /* of the native frame that calls it */
    bool is_entry;
};

struct ruby_placement {
    struct live_process *process;
    struct ruby_names *names;
    const struct yjit *yjit;
    uint64_t vm_function; /* any of the VM's */

    /* Their addresses are 0 until a stack has shown them, since no symbol need name them. */
    struct interpreter_loop exec, interpreter;
    struct map c_functions; /* by address, to an interpreter_loop */

    ARRAY(struct placed_frame) placed; /* for each of the sample's frames */
    ARRAY(size_t) calls;               /* the native frames of rb_vm_exec, leaf first */
};

void ruby_placement_splice(struct ruby_placement *placement, const struct ruby_thread *thread,
                           const struct ruby_frames *frames, const struct native_stack *stack,
                           struct splice *splice);

void ruby_placement_deinit(struct ruby_placement *placement);
