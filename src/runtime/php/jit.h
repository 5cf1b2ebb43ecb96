/* Unwinds the code of opcache's JIT. GCC's builds have the hybrid interpreter, which jumps to that
 * code, so that it runs in the frame of execute_ex. Other builds call it as a function. */
#pragma once

#include "arch/rule.h"
#include "base/map.h"
#include "process/live.h"
#include "runtime/splice.h"

/* Set the process, which it borrows, and zero the rest. */
struct php_jit {
    struct live_process *process;
    uint64_t execute;      /* execute_ex */
    struct map call_sites; /* a return address -> whether execute_ex can return there */
    bool is_known;
    bool is_hybrid;
    struct rule row; /* for the body of execute_ex */
};

/* Looks at execute_ex, unless it has before. */
void php_jit_examine(struct php_jit *jit, struct interpreter_loop *loop, struct code_map *code);

/* For the hybrid interpreter. */
enum step php_jit_step(struct php_jit *jit, struct frame *frame, struct walk *walk);

void php_jit_deinit(struct php_jit *jit);
