#include "arch/x86/sysv/straight_run.h"

#include <string.h>

#include "base/compiler.h"

enum {
    MAX_BYTES_BEFORE = 320,
    /* A sweep that starts inside an instruction falls into step within a few more. */
    BYTES_TO_FALL_INTO_STEP = 48,
    OPCODE_EXCHANGE = 0x87,
};

static void read_before(struct code_span *span, uint64_t address, struct straight_run *run)
{
    uint64_t next = address - MIN(address - span->start, MAX_BYTES_BEFORE);
    bool is_first = next == span->start;
    uint64_t trusted = is_first ? next : next + BYTES_TO_FALL_INTO_STEP;
    run->count = 0;
    run->start = next;
    run->has_start = is_first;
    while (next < address) {
        struct x86_instruction at = x86_decode(&span->code, next);
        bool ends = !x86_falls_through(&at);
        bool pads = at.kind == X86_NOP && !run->count;
        if (next < trusted || ends || pads || run->count == RUN_MAX_BEFORE) {
            run->has_start = next >= trusted && (ends || (pads && run->has_start));
            run->count = 0;
            run->start = at.next;
        } else {
            run->items[run->count++] = at;
        }
        next = at.next;
    }
    if (next != address) {
        run->count = 0;
        run->start = address;
        run->has_start = false;
    }
}

bool straight_run_read(struct code *code, uint64_t address, size_t reach, struct straight_run *run)
{
    run->count = run->here = 0;
    run->start = address;
    run->has_start = false;
    do {
        if (run->count == reach)
            return false;
        run->items[run->count] = x86_decode(code, straight_run_address(run, run->count));
    } while (x86_falls_through(&run->items[run->count++]));
    return true;
}

void straight_run_extend(struct code_span *span, struct straight_run *run)
{
    struct x86_instruction *after = &run->items[RUN_MAX_BEFORE];
    size_t count = run->count;
    memcpy(after, run->items, count * sizeof(*after));
    read_before(span, run->start, run);
    run->here = run->count;
    memmove(&run->items[run->here], after, count * sizeof(*after));
    run->count += count;
}

size_t straight_run_after_calls(const struct straight_run *run, size_t from, size_t to)
{
    while (to > from && run->items[to - 1].kind != X86_CALL)
        to--;
    return to;
}

bool straight_run_writes(const struct straight_run *run, size_t from, size_t to,
                         enum register_id id)
{
    for (size_t index = from; index < to; index++) {
        if (x86_writes(&run->items[index], id))
            return true;
    }
    return false;
}

bool straight_run_stores_stack_pointer(const struct straight_run *run, size_t from, size_t to)
{
    uint32_t copies = REGISTER_BIT(REGISTER_SP);
    for (const struct x86_instruction *at = &run->items[from]; at < &run->items[to]; at++) {
        bool reads_copy = copies & REGISTER_BIT(at->source);
        if (at->kind == X86_STORE && reads_copy && !(copies & REGISTER_BIT(at->base)) &&
            at->base != REGISTER_BP)
            return true;
        copies = (copies & ~(uint32_t)at->written) | REGISTER_BIT(REGISTER_SP);
        if (at->kind == X86_SUM && reads_copy)
            copies |= REGISTER_BIT(at->destination);
    }
    return false;
}

size_t straight_run_last_stack_load(const struct straight_run *run, size_t from, size_t to)
{
    for (size_t index = to; index > from; index--) {
        if (x86_loads_stack_pointer(&run->items[index - 1]))
            return index - 1;
    }
    return to;
}

bool x86_loads_stack_pointer(const struct x86_instruction *at)
{
    return at->kind == X86_LEAVE || (at->destination == REGISTER_SP && !x86_adjusts_stack(at)) ||
           (at->opcode == OPCODE_EXCHANGE && x86_writes(at, REGISTER_SP));
}

bool x86_loads_foreign_stack(const struct x86_instruction *at)
{
    return x86_loads_stack_pointer(at) && at->kind != X86_LEAVE && at->kind != X86_POP &&
           !x86_is_frame_register(at->kind == X86_SUM ? at->source : at->base);
}
