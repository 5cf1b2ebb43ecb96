/* Unwind rules for code of the System V ABI, as in ELF binaries, where the call frame information
 * is missing or wrong. `address` is that of the next instruction to run: a return address, unless
 * the frame was `interrupted`. */
#pragma once

#include "arch/code.h"
#include "arch/rule.h"

/* Reads the code around the address. The work is bounded. Each rule is marked as guessed. */
bool sysv_infer_rule(struct code_span *span, uint64_t address, bool interrupted, struct rule *rule);

/* The same for an interrupted frame of a short function, from the code before the address alone. */
bool sysv_infer_rule_from_start(struct code_span *span, uint64_t address, struct rule *rule);

/* Whether the call that returns to the address runs no code that writes the register. */
bool sysv_call_leaves_alone(struct code *code, uint64_t address, enum register_id id);

/* Whether no instruction of a table's row, but for its last, writes a register that the rule relies
 * on. That is so in all compiled code. */
bool sysv_row_holds_throughout(struct code *code, uint64_t start, uint64_t end,
                               const struct rule *rule);

enum row_verdict {
    ROW_HOLDS,
    ROW_BASE_MOVED, /* the CFA counts from the stack pointer, to which a constant has been added */
    ROW_BASE_OVERWRITTEN,
};

/* For one address of a row that does not hold throughout. It corrects the rule for a stack pointer
 * that has moved, and marks the caller's registers that the code has overwritten. */
enum row_verdict sysv_check_row(struct code *code, uint64_t start, uint64_t end, uint64_t address,
                                struct rule *rule);

/* A binary's call frame information. */
struct rule_table {
    bool (*find)(struct rule_table *table, uint64_t address, struct rule *rule);
};

/* Finds the CFA without the frame pointer, in a function whose table counts from that register. The
 * table shows where the function saved it, and the code from there on how far the stack grew.
 * The search ends at `start`: what lies before a function's cold part is another function. */
bool sysv_measure_frame(struct code_span *span, struct rule_table *table, uint64_t start,
                        uint64_t address, bool interrupted, struct rule_value *cfa);

/* If the rule reads the CFA from below the stack pointer, and the frame has a copy, it uses that.
 */
void sysv_avoid_red_zone(struct code_span *span, struct rule_table *table, uint64_t address,
                         struct rule *rule);

/* For an interrupted frame: whether it is about to load the stack pointer and jump away, or has
 * just loaded it, so that its table does not serve. */
bool sysv_find_switch(struct code_span *span, struct rule_table *table, uint64_t address,
                      struct rule *rule);

/* How far libgcc's unwinder has come in its jump to the handler that it has found. */
enum landing_stage {
    LANDING_NONE,
    LANDING_FRAME_OVERWRITTEN, /* its return address and saved registers may be the handler's */
    LANDING_CALLERS_LOST,      /* so is the return address into the handler's frame */
};

/* `row` is the table's rule for the frame. */
enum landing_stage sysv_landing_stage(struct code *code, uint64_t address, const struct rule *row);

/* Whether the address is in the code that calls a fiber's function, on the fiber's stack. */
bool sysv_starts_fiber(struct code_span *span, struct rule_table *table, uint64_t address);

/* Whether the frame has moved to a stack that it was given, to make a call there and move back. */
bool sysv_borrows_stack(struct code_span *span, uint64_t address);

/* Whether the code at the address runs straight into a trap, or into a call that ends it. */
bool sysv_is_dead_end(struct code *code, struct rule_table *table, uint64_t address);

/* A signal's return trampoline, or the end of a makecontext stack, that starts at the address. */
bool sysv_find_trampoline(struct code *code, uint64_t address, struct rule *rule);

/* Whether the address is in the straight run of code at the program's entry point. */
bool sysv_is_entry_code(struct code *code, uint64_t entry, uint64_t address);

/* Whether the address follows a clone system call, which returns in two threads. */
bool sysv_follows_clone(struct code *code, uint64_t address);
