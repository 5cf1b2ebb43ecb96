/* One JVM, and how to read its structs. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "runtime/hotspot/layout.h"
#include "symbol/jit_symbols.h"

struct vm {
    struct live_process *process;
    struct jit_symbols *names;
    struct layout layout;
    uint8_t word_size;
    unsigned version;
    uint64_t time; /* of the sample at hand */
};

/* A field of the struct at that address, or 0. */
static inline uint64_t vm_get(const struct vm *vm, uint64_t address, struct vm_field field)
{
    return address && field.size ? live_peek(vm->process, address + field.value, field.size) : 0;
}

static inline uint64_t vm_get_static(const struct vm *vm, struct vm_field field)
{
    return live_peek(vm->process, field.value, field.size);
}

/* A field of a struct that has been copied. */
static inline uint64_t vm_field_of(struct cursor bytes, struct vm_field field)
{
    cursor_bytes(&bytes, field.value);
    return cursor_unsigned(&bytes, field.size);
}

/* Replaces the buffer's bytes. The cursor has failed if they cannot be read, or exceed 16 MB.
 */
struct cursor vm_copy(const struct vm *vm, uint64_t address, uint64_t size, struct buffer *into);

/* Replaces the buffer's text with a Symbol's, as UTF-8. False if there is none there. */
bool vm_read_symbol(const struct vm *vm, uint64_t address, struct buffer *text);

/* The same for an entry of a constant pool. */
bool vm_read_pool_text(const struct vm *vm, uint64_t pool, uint64_t index, struct buffer *text);

/* A number in the UNSIGNED5 encoding of the JVM's compressed streams. */
uint32_t vm_read_number(const struct vm *vm, struct cursor *stream);

/* Whether each of those boolean -XX flags is on. */
void vm_read_flags(const struct vm *vm, const char *const *names, size_t count, bool *values);
