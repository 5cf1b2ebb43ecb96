#include "runtime/php/jit.h"

#include "runtime/pages.h"
#include "unwind/rule_apply.h"
#include "unwind/stack_ends.h"

enum {
    /* The hybrid execute_ex holds a thousand handlers, and the others a loop of one call. */
    MIN_HYBRID_SIZE = 4096,
    ROWS_PROBED = 32,
    /* The stubs that leave a trace save all registers: zend_jit_registers_buf, in
     * ext/opcache/jit/zend_jit_internal.h, has 256 bytes. */
    MAX_BYTES_ADDED = 512,
    CALLERS_CHECKED = 6,
    MAX_CALL_SITES = 1024,
};

enum call_site {
    SITE_CAN_CALL_LOOP = 1,
    SITE_CALLS_OTHER,
};

/* The frame has one size, except at its ends and where arguments are pushed. So this takes the row
 * that most places have, by Boyer and Moore's majority vote. */
static bool find_body_row(struct php_jit *jit, struct code_map *code, struct function_part body)
{
    size_t lead = 0;
    for (uint64_t probe = 1; probe < ROWS_PROBED; probe++) {
        struct frame frame;
        struct frame_walker *walker =
            code->find(code, body.start + (body.end - body.start) / ROWS_PROBED * probe, &frame);
        struct rule row;
        if (!walker || !walker->find_row ||
            walker->find_row(walker, frame.offset, &row) != TABLE_HAS_ROW)
            return false;
        if (!lead)
            jit->row = row;
        bool is_same = row.cfa.base == jit->row.cfa.base && row.cfa.offset == jit->row.cfa.offset;
        lead = is_same ? lead + 1 : lead - 1;
    }
    /* It is kept for longer than the binary may be, so it must not point to a DWARF expression. */
    for (size_t index = 0; index < jit->row.count; index++) {
        if (jit->row.values[index].kind == RULE_VALUE_PROGRAM)
            return false;
    }
    return jit->row.cfa.kind == RULE_VALUE_SUM;
}

void php_jit_examine(struct php_jit *jit, struct interpreter_loop *loop, struct code_map *code)
{
    if (jit->is_known)
        return;
    interpreter_loop_find_parts(loop, code);
    array_each (part, &loop->parts) {
        if (part->start != loop->address)
            continue;
        jit->execute = loop->address;
        jit->is_hybrid = part->end - part->start >= MIN_HYBRID_SIZE;
        jit->is_known = !jit->is_hybrid || find_body_row(jit, code, *part);
    }
}

/* Whether the walk stands at a return address into a binary, from which the tables lead on. The
 * callers of a stale one soon end at a word that is none. */
static bool has_callers(const struct walk *walk)
{
    struct walk trial = *walk;
    trial.code = NULL;
    for (size_t count = 0; count < CALLERS_CHECKED; count++) {
        struct frame frame;
        enum step step = walk_step(walk->code, &frame, &trial);
        if (step == STEP_TO_CALLER)
            continue;
        /* The base of a fiber's stack is rejected too. */
        trial.code = walk->code;
        return count &&
               (step == STEP_LAST || (trial.registers.values[REGISTER_IP] &&
                                      stack_end_after_rejection(&trial, count) == STACK_WHOLE));
    }
    return true;
}

/* The engine calls execute_ex through a pointer, which extensions may replace. */
static bool can_call_loop(struct php_jit *jit, uint64_t address)
{
    uint64_t site = map_get(&jit->call_sites, address, 0);
    if (site)
        return site == SITE_CAN_CALL_LOOP;
    CLEANUP(remote_code_deinit) struct remote_code code = remote_code_at(jit->process, 0);
    /* The last samples of a process come after it has gone. */
    if (pages_at(&code.pages, address).failed)
        return true;
    uint64_t callee;
    bool can =
        code_follows_call(&code.code, address, &callee) && (!callee || callee == jit->execute);
    if (jit->call_sites.count >= MAX_CALL_SITES)
        map_deinit(&jit->call_sites);
    map_put(&jit->call_sites, address, 0, can ? SITE_CAN_CALL_LOOP : SITE_CALLS_OTHER);
    return can;
}

/* Stubs, and all code of some versions, move the stack pointer further down. */
enum step php_jit_step(struct php_jit *jit, struct frame *frame, struct walk *walk)
{
    if (!walk->code || !jit->is_known)
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    if (jit->row.cfa.base != REGISTER_SP)
        return rule_apply(&jit->row, frame, walk);
    for (uint64_t added = 0; added <= MAX_BYTES_ADDED; added += walk->registers.word_size) {
        struct walk caller = *walk;
        caller.registers.values[REGISTER_SP] += added;
        caller.interrupted = false;
        if (rule_apply(&jit->row, frame, &caller) != STEP_TO_CALLER)
            return walk_end(walk, caller.end);
        if (has_callers(&caller) && can_call_loop(jit, caller.registers.values[REGISTER_IP])) {
            *walk = caller;
            walk->guessed = added;
            return STEP_TO_CALLER;
        }
    }
    return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
}

void php_jit_deinit(struct php_jit *jit)
{
    map_deinit(&jit->call_sites);
}
