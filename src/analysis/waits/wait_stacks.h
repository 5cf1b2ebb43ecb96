/* Reads the stacks of waits: where the user's code waited, and in which call. It borrows the
 * profile. */
#pragma once

#include "analysis/profile.h"
#include "analysis/waits/wait_rules.h"

/* The functions are numbers in the catalog, and 0 for none. */
struct wait_stack {
    const struct wait_rule *rule; /* that decides the kind, or NULL */
    uint32_t user;                /* the innermost function of the user's */
    uint32_t site;                /* the innermost of those that are nearest to the application */
    uint32_t site_frame;          /* in the recording */
    uint8_t site_origin;          /* enum code_origin */
    uint8_t native_origin;        /* that native code would have, if it were called here */
    bool site_is_script;
    uint32_t called;       /* by `user` */
    uint32_t library_call; /* the rule's function, or the way into the innermost library */
    uint32_t handler;      /* the innermost function that is known to handle a request */
    uint32_t root; /* the known loop of a pool's worker, or else the user's outermost function */
    struct {
        bool in_known_pool : 1;
        bool in_task : 1;
        bool awaits : 1; /* a function's name says that it waits for a result */
        bool in_named_pool : 1;
        bool serves_connection : 1; /* with a thread of its own, not as a pool's task */
    } roles;
    uint16_t user_depth; /* of the user's functions but lambdas; it stops at its limit */
    bool in_pool;
    bool is_managed; /* a method of Java or .NET is on the stack */
    /* The innermost method is an ordinary one, and below it lies a runtime without symbols. */
    bool enters_stripped_runtime;
    bool below_method;
    bool is_read;
};

static inline bool wait_stack_awaits(const struct wait_stack *stack)
{
    return stack->roles.awaits || (stack->rule && stack->rule->flags & RULE_AWAITS);
}

struct wait_stacks {
    const struct profile *profile;
    struct wait_stack *nodes;
    struct function_facts *functions;
    ARRAY(uint32_t) pending;
};

void wait_stacks_init(struct wait_stacks *stacks, const struct profile *profile);
void wait_stacks_deinit(struct wait_stacks *stacks);

/* Each node is read only once, however many stacks pass through it. */
const struct wait_stack *wait_stacks_read(struct wait_stacks *stacks, uint32_t stack);

/* Whether the user's function, or the one that it calls, is named for getting a worker its job. */
bool wait_stacks_takes_work(const struct wait_stacks *stacks, const struct wait_stack *stack);

/* The function that stands for the stack in a report. */
uint32_t wait_stacks_site(struct wait_stacks *stacks, uint32_t stack, enum stack_end end);

/* The place in that function, if it is an interpreted one and has a line. Otherwise NULL. */
const struct location *wait_stacks_line(struct wait_stacks *stacks, uint32_t stack);

/* The usual name of the call that blocked, such as "Task.Result", even if the compiler inlined it
 * and only its helpers have frames. NULL if the stack has no library's function. */
const char *wait_stacks_call_name(struct wait_stacks *stacks, uint32_t stack);
