#include "runtime/hotspot/vm.h"

#include "base/utf8.h"
#include "runtime/pages.h"

enum {
    MAX_COPY_BYTES = 16 << 20,
    MAX_SYMBOL_BYTES = 4096,
    MAX_FLAGS = 4096,
    /* UNSIGNED5, in OpenJDK's src/hotspot/share/utilities/unsigned5.hpp, and before JDK 20 in
     * code/compressedStream.hpp: */
    MAX_NUMBER_BYTES = 5,
    LOW_DIGITS = 192, /* a byte below this is a number's last */
    DIGIT_BITS = 6,
    FIRST_JDK_WITHOUT_ZERO_BYTES = 20,
};

struct cursor vm_copy(const struct vm *vm, uint64_t address, uint64_t size, struct buffer *into)
{
    into->size = 0;
    if (!size)
        return cursor_over("", 0);
    if (size <= MAX_COPY_BYTES && live_read(vm->process, address, buffer_extend(into, size), size))
        return cursor_over(into->bytes, size);
    into->size = 0;
    return (struct cursor){.failed = true};
}

bool vm_read_symbol(const struct vm *vm, uint64_t address, struct buffer *text)
{
    uint64_t length = vm_get(vm, address, vm->layout.symbol_length);
    uint64_t body = address + vm->layout.symbol_body.value;
    if (!length || length > MAX_SYMBOL_BYTES || vm_copy(vm, body, length, text).failed ||
        memchr(text->bytes, 0, length))
        return false;
    text->size = utf8_from_modified(buffer_string(text));
    return true;
}

bool vm_read_pool_text(const struct vm *vm, uint64_t pool, uint64_t index, struct buffer *text)
{
    uint64_t slot = pool + vm->layout.pool_header_size.value + index * vm->word_size;
    return index && vm_read_symbol(vm, live_peek_word(vm->process, slot), text);
}

uint32_t vm_read_number(const struct vm *vm, struct cursor *stream)
{
    uint32_t number = 0;
    for (unsigned index = 0; index < MAX_NUMBER_BYTES; index++) {
        uint32_t byte = cursor_u8(stream);
        number += (byte - (vm->version >= FIRST_JDK_WITHOUT_ZERO_BYTES)) << DIGIT_BITS * index;
        if (byte < LOW_DIGITS)
            break;
    }
    return stream->failed ? 0 : number;
}

void vm_read_flags(const struct vm *vm, const char *const *names, size_t count, bool *values)
{
    const struct layout *layout = &vm->layout;
    CLEANUP(pages_deinit) struct pages pages = {.process = vm->process};
    uint64_t flag = vm_get_static(vm, layout->flags);
    uint64_t left = vm_get_static(vm, layout->flag_count);
    memset(values, 0, count * sizeof(*values));
    for (left = MIN(left, MAX_FLAGS); left; left--, flag += layout->flag_size.value) {
        const char *name = pages_string(&pages, pages_word(&pages, flag + layout->flag_name.value));
        for (size_t index = 0; index < count; index++) {
            if (strcmp(name, names[index]) == 0)
                values[index] = live_peek(vm->process, vm_get(vm, flag, layout->flag_address), 1);
        }
    }
}
