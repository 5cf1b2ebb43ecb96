#include "unwind/elf/landmark.h"

#include "arch/registers.h"

enum {
    ENTRY_REACH = 128,
    CLONE_REACH = 64,
    ENDS_STACK = -1,
};

#define BYTES(text) text, sizeof(text) - 1

static const struct trampoline {
    const char *bytes;
    size_t size;
    uint8_t word_size;
    int context; /* how far above the stack pointer the kernel's sigcontext lies */
} trampolines[] = {
    /* mov $15, %rax or %eax; syscall */
    {BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 8, 40},
    {BYTES("\xb8\x0f\0\0\0\x0f\x05"), 8, 40},
    /* pop %eax; mov $119, %eax; int $0x80 */
    {BYTES("\x58\xb8\x77\0\0\0\xcd\x80"), 4, 4},
    /* mov $173, %eax; int $0x80 */
    {BYTES("\xb8\xad\0\0\0\xcd\x80"), 4, 160},
    /* mov %rbx, %rsp; mov (%rsp), %rdi */
    {BYTES("\x48\x89\xdc\x48\x8b\x3c\x24"), 8, ENDS_STACK},
    /* lea (%esp,%ebx,4), %esp */
    {BYTES("\x8d\x24\x9c"), 4, ENDS_STACK},
};

static struct rule signal_rule(const struct trampoline *trampoline)
{
    /* The word of the sigcontext that holds each register, or -1. */
    static const int8_t wide[REGISTER_COUNT] = {13, 14, 12, 11, 15, 10, 9, 8, 0,
                                                1,  2,  3,  4,  5,  6,  7, 16};
    static const int8_t narrow[REGISTER_COUNT] = {11, 10, 9,  8,  7,  6,  5,  4, -1,
                                                  -1, -1, -1, -1, -1, -1, -1, 14};
    const int8_t *words = trampoline->word_size == 8 ? wide : narrow;
    struct rule rule = {.flags = RULE_SIGNAL, .cfa = rule_sum(REGISTER_SP, trampoline->context)};
    for (enum register_id id = 0; id < REGISTER_COUNT; id++) {
        if (words[id] >= 0)
            rule_set(&rule, id, rule_load(RULE_BASE_CFA, words[id] * trampoline->word_size));
    }
    return rule;
}

bool landmark_find_trampoline(const struct code *code, uint64_t address, struct rule *rule)
{
    for (size_t index = 0; index < COUNT_OF(trampolines); index++) {
        const struct trampoline *trampoline = &trampolines[index];
        if (trampoline->word_size == code->word_size &&
            code_matches(code, address, trampoline->bytes, trampoline->size)) {
            *rule = trampoline->context == ENDS_STACK ? rule_ending(STACK_WHOLE)
                                                      : signal_rule(trampoline);
            return true;
        }
    }
    return false;
}

bool landmark_is_entry(const struct code *code, uint64_t entry, uint64_t address)
{
    if (address - entry > ENTRY_REACH)
        return false;
    struct instruction at = {.next = entry};
    while (at.next < address) {
        if (!code_decode(code, at.next, &at) || (at.flow != FLOW_NEXT && at.flow != FLOW_CALL))
            return false;
    }
    return true;
}

bool landmark_follows_clone(const struct code *code, uint64_t address)
{
    bool wide = code->word_size == 8;
    if (!code_matches(code, address - 2, wide ? "\x0f\x05" : "\xcd\x80", 2))
        return false;
    /* The number of clone or clone3, moved to EAX or AL. */
    for (uint64_t at = address - CLONE_REACH; at != address; at++) {
        if (code_matches(code, at, wide ? "\xb8\x38\0\0\0" : "\xb8\x78\0\0\0", 5) ||
            code_matches(code, at, wide ? "\xb0\x38" : "\xb0\x78", 2) ||
            code_matches(code, at, BYTES("\xb8\xb3\x01\0\0")))
            return true;
    }
    return false;
}
