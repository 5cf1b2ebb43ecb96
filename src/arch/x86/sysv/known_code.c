/* Code that is recognised by its bytes: where stacks begin, and where a return address comes from
 * the kernel or a library and not from a call. Its tables are missing or wrong in many C libraries.
 * System calls are numbered as in Linux's arch/x86/entry/syscalls/syscall_{32,64}.tbl. */
#include "arch/sysv_rules.h"

#include "arch/x86/decoder.h"
#include "base/compiler.h"

enum {
    MAX_ENTRY_CODE_BYTES = 128,
    MAX_BYTES_BEFORE_CLONE = 64,
    ENDS_STACK = -1,
};

#define BYTES(text) text, sizeof(text) - 1

/* The signal frames are those of Linux's arch/x86/include/asm/sigframe.h. A sample can
 * fall on any instruction of a signal's trampoline, so each has a row. */
static const struct trampoline {
    const char *bytes;
    size_t size;
    uint8_t word_size;
    int context;   /* how far above the stack pointer the kernel's sigcontext lies */
    size_t offset; /* of the instruction within the bytes */
} trampolines[] = {
    /* rt_sigreturn: mov $15, %rax or %eax; syscall */
    {BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 8, 40, 0},
    {BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 8, 40, 7},
    {BYTES("\xb8\x0f\0\0\0\x0f\x05"), 8, 40, 0},
    {BYTES("\xb8\x0f\0\0\0\x0f\x05"), 8, 40, 5},
    /* Inside that call, where padding follows it, or Go's int $3 */
    {BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05\x0f\x1f"), 8, 40, 9},
    {BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05\xcd\x03"), 8, 40, 9},
    {BYTES("\xb8\xad\0\0\0\xcd\x80\xcd\x03"), 4, 160, 7},
    /* sigreturn: pop %eax; mov $119, %eax; int $0x80 */
    {BYTES("\x58\xb8\x77\0\0\0\xcd\x80"), 4, 4, 0},
    {BYTES("\x58\xb8\x77\0\0\0\xcd\x80"), 4, 0, 1},
    {BYTES("\x58\xb8\x77\0\0\0\xcd\x80"), 4, 0, 6},
    /* rt_sigreturn: mov $173, %eax; int $0x80 */
    {BYTES("\xb8\xad\0\0\0\xcd\x80"), 4, 160, 0},
    {BYTES("\xb8\xad\0\0\0\xcd\x80"), 4, 160, 5},
    /* glibc's x86_64/__start_context.S: mov %rbx, %rsp; mov (%rsp), %rdi */
    {BYTES("\x48\x89\xdc\x48\x8b\x3c\x24"), 8, ENDS_STACK, 0},
    /* glibc's i386/makecontext.S: lea (%esp,%ebx,4), %esp */
    {BYTES("\x8d\x24\x9c"), 4, ENDS_STACK, 0},
};

static struct rule signal_rule(const struct trampoline *trampoline)
{
    /* The word that holds each register, or -1, in struct sigcontext of <asm/sigcontext.h>. */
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

bool sysv_find_trampoline(struct code *code, uint64_t address, struct rule *rule)
{
    for (size_t index = 0; index < COUNT_OF(trampolines); index++) {
        const struct trampoline *trampoline = &trampolines[index];
        if (trampoline->word_size == code->word_size &&
            x86_matches(code, address - trampoline->offset, trampoline->bytes, trampoline->size)) {
            *rule = trampoline->context == ENDS_STACK ? rule_ending(STACK_WHOLE)
                                                      : signal_rule(trampoline);
            return true;
        }
    }
    return false;
}

bool sysv_is_entry_code(struct code *code, uint64_t entry, uint64_t address)
{
    if (address - entry > MAX_ENTRY_CODE_BYTES)
        return false;
    for (struct x86_instruction at = {.next = entry}; at.next < address;) {
        at = x86_decode(code, at.next);
        if (!x86_is_straight(&at) && at.kind != X86_CALL)
            return false;
    }
    return true;
}

bool sysv_follows_clone(struct code *code, uint64_t address)
{
    bool wide = code->word_size == 8;
    /* syscall, or int $0x80 */
    if (!x86_matches(code, address - 2, wide ? "\x0f\x05" : "\xcd\x80", 2))
        return false;
    /* The number of clone or clone3, moved to EAX or AL. */
    for (uint64_t at = address - MAX_BYTES_BEFORE_CLONE; at != address; at++) {
        if (x86_matches(code, at, wide ? "\xb8\x38\0\0\0" : "\xb8\x78\0\0\0", 5) ||
            x86_matches(code, at, wide ? "\xb0\x38" : "\xb0\x78", 2) ||
            X86_MATCHES(code, at, "\xb8\xb3\x01\0\0"))
            return true;
    }
    return false;
}
