#include "arch/linker_stubs.h"

/* "Procedure Linkage Table", in the i386 and the AMD64 supplements to the System V ABI. */
enum {
    PLT_ENTRY_BYTES = 16,
    SHORT_PLT_ENTRY_BYTES = 8,
    RELA_BYTES = 24, /* Elf64_Rela */
};

enum {
    THUNK_BYTES = 5, /* jmp rel32 */
    JUMP = 0xe9,
};

static bool take_code(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return code->left >= size && memcmp(code->next, bytes, size) == 0 && cursor_bytes(code, size);
}

struct plt_slot plt_entry_slot(struct cursor entry, uint64_t address, uint8_t word_size)
{
    size_t size = entry.left;
    take_code(&entry, word_size == 4 ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa"); /* endbr */
    take_code(&entry, "\xf2");                                                   /* bnd */
    if (take_code(&entry, "\x68")) { /* push an offset on i386, and an index on x86-64 */
        uint64_t pushed = cursor_u32(&entry);
        return (struct plt_slot){PLT_SLOT_OF_RELOCATION,
                                 pushed * (word_size == 4 ? 1 : RELA_BYTES)};
    }
    if (take_code(&entry, "\xff\x25")) { /* jmp *slot, which counts from %rip on x86-64 */
        uint32_t operand = cursor_u32(&entry);
        uint64_t next = address + (size - entry.left);
        return (struct plt_slot){PLT_SLOT_AT_ADDRESS,
                                 word_size == 4 ? operand : next + (int32_t)operand};
    }
    if (take_code(&entry, "\xff\xa3")) /* jmp *slot(%ebx) */
        return (struct plt_slot){PLT_SLOT_AT_GOT_OFFSET, (uint64_t)(int32_t)cursor_u32(&entry)};
    return (struct plt_slot){0};
}

uint64_t plt_entry_size(struct cursor section)
{
    /* A short entry is a jump and a two-byte nop. */
    bool is_short =
        take_code(&section, "\xff") && cursor_bytes(&section, 5) && take_code(&section, "\x66\x90");
    return is_short ? SHORT_PLT_ENTRY_BYTES : PLT_ENTRY_BYTES;
}

uint32_t thunk_size(void)
{
    return THUNK_BYTES;
}

uint32_t thunk_table_count(struct cursor section)
{
    if (!take_code(&section, "\xcc\xcc\xcc\xcc\xcc"))
        return 0;
    uint32_t count = 0;
    for (const uint8_t *entry; (entry = cursor_bytes(&section, THUNK_BYTES)) && *entry == JUMP;)
        count++;
    /* A single jump may be a function with room for a hot patch before it. */
    return count > 1 ? count : 0;
}

uint32_t thunk_target(struct cursor thunk, uint32_t address)
{
    cursor_u8(&thunk);
    return address + THUNK_BYTES + cursor_u32(&thunk);
}
