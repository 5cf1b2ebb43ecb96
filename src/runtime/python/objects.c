#include "runtime/python/objects.h"

#include "arch/registers.h"
#include "base/utf8.h"

enum {
    MAX_STRING_LENGTH = 4096,
    MAX_BYTES_SIZE = 4 << 20,
    MAX_POOL_SIZE = 16 << 10, /* POOL_SIZE in Include/internal/pycore_obmalloc.h */
    /* A file name's bytes that are not UTF-8 are stored as these and the next 127 (PEP 383). */
    ESCAPED_BYTES = 0xdc80,
    /* In the free-threaded build's PyObject, after ob_tid (Include/object.h). */
    LOCAL_COUNT_OFFSET = 4,
    SHARED_COUNT_SHIFT = 2, /* _Py_REF_SHARED_SHIFT */
};

/* Without the GIL, `interned` takes a byte from 3.14 on. Microsoft's compiler then begins a new
 * word for the bit fields. */
unsigned python_string_state_shift(const struct python_layout *layout)
{
    return !layout->is_free_threaded || layout->minor < 14 ? 2 : layout->is_windows ? 32 : 8;
}

static bool append_memory(struct live_process *process, uint64_t address, size_t size,
                          struct buffer *bytes)
{
    return !size || live_read(process, address, buffer_extend(bytes, size), size);
}

unsigned python_read_string(struct live_process *process, const struct python_layout *layout,
                            uint64_t address, struct buffer *characters)
{
    const struct python_offsets *offsets = &layout->offsets;
    uint64_t length = live_peek_word(process, address + offsets->string_length);
    unsigned shift = python_string_state_shift(layout);
    uint64_t state =
        live_peek(process, address + offsets->string_state + shift / 8, 1) >> shift % 8;
    unsigned size = state & STRING_KIND;
    if (!(state & STRING_IS_COMPACT) || (size != 1 && size != 2 && size != 4))
        return 0;
    address +=
        offsets->string_ascii + (state & STRING_IS_ASCII ? 0 : python_string_wide_shift(layout));
    return append_memory(process, address, MIN(length, MAX_STRING_LENGTH) * size, characters) ? size
                                                                                              : 0;
}

char *python_decode_string(struct cursor characters, unsigned size)
{
    struct buffer text = {0};
    while (characters.left) {
        uint32_t character = (uint32_t)cursor_unsigned(&characters, size);
        if (character - ESCAPED_BYTES < 0x80)
            buffer_append_byte(&text, (uint8_t)character);
        else if (!character)
            buffer_append_text(&text, "\\0");
        else
            utf8_append(&text, character);
    }
    return buffer_string(&text);
}

bool python_read_bytes(struct live_process *process, const struct python_layout *layout,
                       uint64_t address, struct buffer *bytes)
{
    uint64_t size = live_peek_word(process, address + layout->offsets.object_size);
    return size <= MAX_BYTES_SIZE &&
           append_memory(process, address + layout->offsets.bytes_contents, size, bytes);
}

/* An object is freed when its count of references is 0. An allocator may then put a link to the
 * next free block in that place: within the same pool, or else one that is too large for a count.
 */
bool python_object_is_alive(const struct python_layout *layout, uint64_t address,
                            struct cursor header)
{
    uint64_t first = cursor_unsigned(&header, layout->word_size);
    if (!layout->is_free_threaded)
        return first && (first ^ address) >= MAX_POOL_SIZE &&
               (first <= UINT32_MAX || first >= USER_ADDRESS_END);
    cursor_bytes(&header, LOCAL_COUNT_OFFSET);
    uint32_t local = cursor_u32(&header);
    return local || cursor_unsigned(&header, layout->word_size) >> SHARED_COUNT_SHIFT;
}
