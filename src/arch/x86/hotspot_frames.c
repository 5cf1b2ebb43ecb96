/* The conventions are those of src/hotspot/cpu/x86 in OpenJDK. */
#include "arch/hotspot_frames.h"

#include "arch/x86/emulator.h"
#include "arch/x86/pe/lookahead.h"
#include "base/compiler.h"

enum {
    MAX_EPILOGUE_INSTRUCTIONS = 8,
    MAX_SLOW_PATH_INSTRUCTIONS = 128,
    MAX_WRAPPER_INSTRUCTIONS = 128,
};

static const struct java_rule unknown = {.stack_base = REGISTER_IP};

struct java_rule java_rule_without_frame(uint8_t word_size, int64_t pushed_words)
{
    return (struct java_rule){(int32_t)((pushed_words + 1) * word_size), REGISTER_SP, REGISTER_IP,
                              false, 0};
}

/* For a rule whose return address lies just below the CFA. */
static struct java_rule compact(const struct rule *rule, uint8_t word_size)
{
    if (rule->cfa.kind != RULE_VALUE_SUM)
        return unknown;
    bool has_saved_fp = false;
    for (const struct rule_value *value = rule->values; value < rule->values + rule->count; value++)
        has_saved_fp |= value->target == REGISTER_BP && value->kind == RULE_VALUE_LOAD &&
                        value->offset == (int64_t)rule->cfa.offset - 2L * word_size;
    return (struct java_rule){rule->cfa.offset, rule->cfa.base, REGISTER_IP, false, has_saved_fp};
}

/* The checks before the frame only branch away from it, so the code is taken in order. That also
 * skips the jump, and the remains of an instruction, with which the JVM retires a method. */
struct java_rule java_rule_in_prologue(struct code *code, uint64_t start, uint64_t address)
{
    struct emulator emulator;
    emulator_init(&emulator, code->word_size, X86_ABI_SYSV);
    for (struct x86_instruction at = {.next = start}; at.next < address;) {
        at = x86_decode(code, at.next);
        emulator_step(&emulator, &at);
    }
    struct rule_value pointer = emulator.registers[REGISTER_SP];
    if (!rule_value_is_sum(pointer, REGISTER_SP))
        return unknown;
    return (struct java_rule){code->word_size - pointer.offset, REGISTER_SP, REGISTER_IP, false,
                              emulator_find_saved(&emulator, REGISTER_BP) != NULL};
}

/* Only pops, the poll for a safepoint and a check for an exception lie between the freeing of a
 * frame and the return. With an exception, a jump to the stub that unwinds it takes the place of
 * the return. */
struct java_rule java_rule_in_epilogue(struct code *code, uint64_t start, uint64_t end,
                                       uint64_t address)
{
    struct emulator emulator;
    emulator_init(&emulator, code->word_size, X86_ABI_SYSV);
    for (unsigned count = 0; count < MAX_EPILOGUE_INSTRUCTIONS; count++) {
        struct x86_instruction at = x86_decode(code, address);
        if (at.kind == X86_RETURN || (at.kind == X86_JUMP && at.target - start >= end - start)) {
            struct rule rule = emulator_return(&emulator, 0);
            return compact(&rule, code->word_size);
        }
        bool has_frame = at.kind != X86_POP && x86_writes(&at, REGISTER_SP);
        if (has_frame || (!x86_is_straight(&at) && at.kind != X86_BRANCH))
            break;
        emulator_step(&emulator, &at);
        address = at.next;
    }
    return unknown;
}

/* Slow paths save registers around their calls, restore them, and jump back. See SaveLiveRegisters
 * in gc/shared/barrierSetAssembler_x86.cpp. */
int32_t java_bytes_pushed(struct code *code, uint64_t start, uint64_t end, uint64_t address)
{
    struct emulator emulator;
    emulator_init(&emulator, code->word_size, X86_ABI_SYSV);
    struct x86_instruction at = x86_decode(code, address);
    for (unsigned count = 0;
         count < MAX_SLOW_PATH_INSTRUCTIONS && (x86_is_straight(&at) || at.kind == X86_CALL);
         count++) {
        if (at.kind != X86_CALL)
            emulator_step(&emulator, &at);
        at = x86_decode(code, at.next);
    }
    struct rule_value pointer = emulator.registers[REGISTER_SP];
    bool jumps_back = at.kind == X86_JUMP && at.target - start < end - start;
    return jumps_back && rule_value_is_sum(pointer, REGISTER_SP) ? MAX(pointer.offset, 0) : 0;
}

struct java_rule java_rule_in_stub(struct code *code, uint64_t address, bool interrupted)
{
    CLEANUP(pe_rules_deinit) struct pe_rules rules = {.code = code};
    struct rule rule;
    return lookahead_find_rule(&rules, address, interrupted, &rule) == LOOKAHEAD_FAILED
               ? unknown
               : compact(&rule, code->word_size);
}

/* pop RETURN; mov rsp, SENDER; jmp RETURN. With an exception, the jump is to its handler. */
struct java_rule java_rule_after_leave(struct code *code, uint64_t address)
{
    struct emulator emulator;
    emulator_init(&emulator, code->word_size, X86_ABI_SYSV);
    struct x86_instruction at = x86_decode(code, address);
    bool is_on_top = at.kind == X86_POP;
    if (is_on_top) {
        emulator_step(&emulator, &at);
        at = x86_decode(code, at.next);
    }
    if (at.kind == X86_SUM && at.destination == REGISTER_SP) {
        emulator_step(&emulator, &at);
        at = x86_decode(code, at.next);
    }
    struct rule_value pointer = emulator.registers[REGISTER_SP];
    if (at.kind != X86_INDIRECT_JUMP || at.source == X86_NO_REGISTER ||
        pointer.kind != RULE_VALUE_SUM)
        return unknown;
    return (struct java_rule){pointer.offset, pointer.base, is_on_top ? REGISTER_IP : at.source,
                              is_on_top, 0};
}

/* See templateInterpreterGenerator_x86.cpp, and the adapters in sharedRuntime_x86_64.cpp. The entry
 * barrier's stub pushes a word before it makes its frame. */
#define CONVENTIONS(word, sender) \
    { \
        .method = REGISTER_BX, .sender_sp = (sender), .bytecode = (sender), \
        .by_frame_pointer = {2 * (word), REGISTER_BP, REGISTER_IP, false, 1}, \
        .in_entry_barrier = {3 * (word), REGISTER_BP, REGISTER_IP, false, 2}, \
        .return_moved = {0, (sender), REGISTER_IP, true, 0}, \
        .return_moving = {0, (sender), REGISTER_AX, false, 0}, \
        .return_popped = {0, REGISTER_SP, REGISTER_AX, false, 0}, \
        .patching_caller = {(word), (word) == 8 ? (sender) : REGISTER_IP, REGISTER_IP, false, 0}, \
    }

const struct hotspot_conventions *hotspot_conventions(uint8_t word_size)
{
    static const struct hotspot_conventions narrow = CONVENTIONS(4, REGISTER_SI);
    static const struct hotspot_conventions wide = CONVENTIONS(8, REGISTER_R13);
    return word_size == 4 ? &narrow : &wide;
}

/* The interpreter_frame_*_offset constants of frame_x86.hpp. JDK 9 added one after the method. */
unsigned hotspot_slot_depth(enum interpreter_slot slot, unsigned java_version)
{
    static const uint8_t depths[] = {
        [INTERPRETER_SLOT_SENDER_SP] = 1,  [INTERPRETER_SLOT_METHOD] = 3,
        [INTERPRETER_SLOT_POOL_CACHE] = 5, [INTERPRETER_SLOT_LOCALS] = 6,
        [INTERPRETER_SLOT_BYTECODE] = 7,   [INTERPRETER_SLOT_LAST] = 8,
    };
    return depths[slot] + (slot > INTERPRETER_SLOT_METHOD && java_version > 8 ? 1U : 0U);
}

/* The frame begins with: push rax; push rbp; mov rbp, rsp. */
struct frame_push hotspot_find_frame_push(struct cursor code, uint64_t start, uint8_t word_size)
{
    uint64_t end = start + code.left;
    for (; code.left; cursor_u8(&code)) {
        struct cursor rest = code;
        if (cursor_u16(&rest) != 0x5550 || (word_size == 8 && cursor_u8(&rest) != 0x48))
            continue;
        uint16_t move = cursor_u16(&rest);
        if (move == 0xec8b || move == 0xe589)
            return (struct frame_push){end - code.left + 1, end - code.left + 2};
    }
    return (struct frame_push){end, end};
}

/* mov rsp, [r15 + _cont_entry]; ...; ret. See gen_continuation_yield in sharedRuntime_x86_64.cpp.
 */
struct yield_exit hotspot_find_yield_exit(struct code *code, uint64_t start)
{
    struct yield_exit found = {0};
    struct x86_instruction at = {.next = start};
    for (unsigned count = 0; count < MAX_WRAPPER_INSTRUCTIONS && at.kind != X86_RETURN; count++) {
        at = x86_decode(code, at.next);
        if (at.kind == X86_LOAD && at.destination == REGISTER_SP && at.base == REGISTER_R15)
            found = (struct yield_exit){at.next, 0, (uint64_t)at.amount};
    }
    found.end = found.start && at.kind == X86_RETURN ? at.next : 0;
    return found;
}

/* It makes no call before that one. See gen_continuation_enter in the same file. */
uint64_t hotspot_find_enter_return(struct code *code, uint64_t start)
{
    struct x86_instruction at = {.next = start};
    for (unsigned count = 0; count < MAX_WRAPPER_INSTRUCTIONS && x86_falls_through(&at); count++) {
        at = x86_decode(code, at.next);
        if (at.kind == X86_CALL)
            return at.next;
    }
    return 0;
}
