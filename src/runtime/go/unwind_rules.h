/* Works out how to leave the frame at one address of a Go binary. */
#pragma once

#include "runtime/go/binary.h"

/* A thread runs goroutines on their own stacks, and C code and most of the runtime on its system
 * stack, that of its g0. */
enum go_exit {
    GO_EXIT_NOT_GO,  /* the code is C, or a signal's trampoline */
    GO_EXIT_BY_RULE, /* and no more */
    /* The function has moved to another stack. The rule applies once the stack pointer is back. */
    GO_EXIT_TO_GOROUTINE,
    GO_EXIT_TO_SYSTEM_STACK,
    GO_EXIT_TO_STACK_OF_G, /* the goroutine's or the system stack, as its frame says */
    /* It never left cgocallback's frame on the system stack, which links to the one before. */
    GO_EXIT_FROM_CALLBACK,
    GO_EXIT_BY_SAVED_FRAME,   /* the rule's CFA lies on the stack that the function has left */
    GO_EXIT_TO_SAVED_CONTEXT, /* its caller is where the goroutine will go on */
    GO_EXIT_FROM_PREEMPTION,  /* by rule, but the frames inside it serve no goroutine */
};

struct go_unwind_rule {
    enum go_exit exit;
    uint64_t function; /* its start */
    struct rule rule;
};

/* `offset` is that of the frame: the return address less one, unless it was `interrupted`. */
struct go_unwind_rule go_unwind_rule_at(const struct go_binary *binary, uint64_t offset,
                                        bool interrupted);
