#include "arch/function_bounds.h"

#include "arch/x86/decoder.h"
#include "base/compiler.h"

enum {
    MAX_RUN_BYTES = 256,
    MAX_LEAD_IN_BYTES = 32,
    CALL = 0xe8,
    CALL_SIZE = 5,
    MOVE_TO_EAX = 0xb8,
    MOVE_SIZE = 5,
};

/* Data does not decode as such moves. */
bool function_leads_into(struct code *code, uint64_t start, uint64_t entry)
{
    if (entry - start > MAX_LEAD_IN_BYTES)
        return false;
    while (start < entry) {
        struct x86_instruction at = x86_decode(code, start);
        bool is_move = (at.kind == X86_STORE && at.base == REGISTER_SP) || at.kind == X86_SUM;
        if (!is_move && !X86_MATCHES(code, start, "\xf3\x0f\x1e\xfa")) /* endbr64 */
            return false;
        start = at.next;
    }
    return start == entry;
}

static bool starts_with(struct cursor code, const char *bytes)
{
    return code.left >= strlen(bytes) && memcmp(code.next, bytes, strlen(bytes)) == 0;
}

/* A return, a jump or a trap. We do not know where instructions begin, so an operand may pass for
 * one. */
static bool may_leave(struct cursor code)
{
    uint8_t first = cursor_u8(&code), second = cursor_u8(&code);
    return first == 0xc3 || first == 0xc2 || first == 0xcc || first == 0xe9 || first == 0xeb ||
           (first == 0xff && (second & 0x38) == 0x20) || (first == 0x0f && second == 0x0b) ||
           (first == 0xcd && second == 0x29);
}

/* After a call that never returns comes padding, or at once the next prologue. */
static bool may_be_between_functions(struct cursor code)
{
    static const char *const patterns[] = {
        "\x90",         "\x66\x90",     "\x66\x2e\x0f", "\x0f\x1f",     "\x8d\x76",
        "\x8d\x74\x26", "\x8d\xb4\x26", "\x8d\xb6",     "\x55\x8b\xec", "\x55\x89\xe5",
        "\x8b\xff\x55", "\x55\x57\x56", "\x55\x53\x57",
    };
    for (size_t index = 0; index < COUNT_OF(patterns); index++) {
        if (starts_with(code, patterns[index]))
            return true;
    }
    return false;
}

static bool is_call(struct code *code, struct cursor bytes, uint64_t address)
{
    return cursor_u8(&bytes) == CALL &&
           code_is_executable(code, address + CALL_SIZE + (uint64_t)(int32_t)cursor_u32(&bytes));
}

bool function_runs_on(struct code *code, uint64_t start, uint64_t address)
{
    if (address - start > MAX_RUN_BYTES)
        return false;
    struct cursor bytes = code->at(code, start);
    const size_t size = bytes.left;
    /* Skip `mov r10, rcx`, or `mov edi, edi; push ebp`. A system call's stub then loads numbers,
     * which may look like anything. */
    if (starts_with(bytes, "\x4c\x8b\xd1") || starts_with(bytes, "\x8b\xff\x55"))
        cursor_bytes(&bytes, 3);
    while (bytes.left && (*bytes.next & ~7) == MOVE_TO_EAX && size - bytes.left < MAX_RUN_BYTES)
        cursor_bytes(&bytes, MOVE_SIZE);
    while (bytes.left) {
        uint64_t at = start + (size - bytes.left);
        if (at > address)
            return true;
        if (at > start && may_be_between_functions(bytes))
            return false;
        if (at == address)
            return true;
        if (may_leave(bytes))
            return false;
        cursor_bytes(&bytes, is_call(code, bytes, at) ? CALL_SIZE : 1);
    }
    return false;
}
