/* Unwind rules for code of the System V ABI, as in ELF binaries, where the call frame information
 * is missing or wrong. `address` is that of the next instruction to run: a return address, unless
 * the frame was `interrupted`. */
#pragma once

#include "arch/code.h"
#include "arch/rule.h"

/* Reads the code around the address. The work is bounded. Each rule is marked as guessed. */
bool sysv_infer_rule(struct code_span *span, uint64_t address, bool interrupted, struct rule *rule);

/* A binary's call frame information. */
struct rule_table {
    bool (*find)(struct rule_table *table, uint64_t address, struct rule *rule);
};

/* Finds the CFA without the frame pointer, in a function whose table counts from that register. The
 * table shows where the function saved it, and the code from there on how far the stack grew. */
bool sysv_measure_frame(struct code_span *span, struct rule_table *table, uint64_t address,
                        bool interrupted, struct rule_value *cfa);

/* A signal's return trampoline, or the end of a makecontext stack, that starts at the address. */
bool sysv_find_trampoline(struct code *code, uint64_t address, struct rule *rule);

/* Whether the address is in the straight run of code at the program's entry point. */
bool sysv_is_entry_code(struct code *code, uint64_t entry, uint64_t address);

/* Whether the address follows a clone system call, which returns in two threads. */
bool sysv_follows_clone(struct code *code, uint64_t address);

/* Whether Go's runtime.goexit starts there. Each goroutine's first function returns into it. */
bool sysv_is_go_exit(struct code *code, uint64_t start);
