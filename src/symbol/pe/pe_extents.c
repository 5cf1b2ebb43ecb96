#include "symbol/pe/pe_extents.h"

#include "arch/registers.h"
#include "format/pe/pe_functions.h"
#include "symbol/pe/image_code.h"
#include "unwind/pe/opcode.h"

#define ENDBR64 0xfa1e0ff3U

enum {
    MAX_RUN = 256,
    MAX_LEAD_IN = 32,
    CALL = 0xe8,
    CALL_SIZE = 5,
    MOVE_TO_EAX = 0xb8,
    MOVE_SIZE = 5,
};

struct pe_extent pe_extent_find(const struct pe_file *image, uint32_t address)
{
    struct pe_function function;
    if (!image || image->word_size != 8 || !pe_function_find(image, address, &function))
        return (struct pe_extent){0};
    return (struct pe_extent){pe_function_primary(image, function).start, function.start};
}

/* Assembly may list a function only from its first push, and leave out the moves before that, as
 * all of OpenSSL's does. Data does not decode as such moves. */
static bool leads_into(const struct pe_file *image, uint32_t start, uint32_t entry)
{
    if (entry - start > MAX_LEAD_IN)
        return false;
    struct image_code code = image_code_of(image);
    while (start < entry) {
        struct opcode at = opcode_decode(&code.code, start);
        bool is_move = (at.kind == OPCODE_STORE && at.destination == REGISTER_SP) ||
                       (at.kind == OPCODE_SUM && at.source != OPCODE_NO_REGISTER);
        struct cursor bytes = pe_file_at(image, start);
        if (!is_move && cursor_u32(&bytes) != ENDBR64)
            return false;
        start = at.next;
    }
    return start == entry;
}

bool pe_extent_allows(const struct pe_file *image, uint32_t start, uint32_t address)
{
    uint32_t own = pe_extent_find(image, start).entry, entry = pe_extent_find(image, address).entry;
    return own == entry || (!own && leads_into(image, start, entry));
}

static bool starts_with(struct cursor code, const char *bytes)
{
    return code.left >= strlen(bytes) && memcmp(code.next, bytes, strlen(bytes)) == 0;
}

/* We do not know where instructions begin, so an operand may pass for a return or a jump. */
static bool may_leave(struct cursor code)
{
    uint8_t first = cursor_u8(&code), second = cursor_u8(&code);
    return first == 0xc3 || first == 0xc2 || first == 0xcc || first == 0xe9 || first == 0xeb ||
           (first == 0xff && (second & 0x38) == 0x20) || (first == 0x0f && second == 0x0b) ||
           (first == 0xcd && second == 0x29);
}

/* After a call that never returns comes padding, or at once the next function. */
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

static bool is_call(const struct pe_file *image, struct cursor code, uint32_t address)
{
    if (cursor_u8(&code) != CALL)
        return false;
    const struct pe_section *target =
        pe_file_section(image, address + CALL_SIZE + cursor_u32(&code));
    return target && target->is_code;
}

bool pe_extent_runs_on(const struct pe_file *image, uint32_t start, uint32_t address)
{
    if (!image || address - start > MAX_RUN)
        return false;
    struct cursor code = pe_file_at(image, start);
    const size_t size = code.left;
    /* A system call's stub begins by loading numbers, which may look like anything. */
    if (starts_with(code, "\x4c\x8b\xd1") || starts_with(code, "\x8b\xff\x55"))
        cursor_bytes(&code, 3);
    while (code.left && (*code.next & ~7) == MOVE_TO_EAX && size - code.left < MAX_RUN)
        cursor_bytes(&code, MOVE_SIZE);
    while (code.left) {
        uint32_t at = start + (uint32_t)(size - code.left);
        if (at > address)
            return true;
        if (at > start && may_be_between_functions(code))
            return false;
        if (at == address)
            return true;
        if (may_leave(code))
            return false;
        cursor_bytes(&code, is_call(image, code, at) ? CALL_SIZE : 1);
    }
    return false;
}
