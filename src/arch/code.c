#include "arch/code.h"

#include "base/compiler.h"

static struct cursor span_at(struct code *code, uint64_t address)
{
    const struct code_span *span = CONTAINER_OF(code, struct code_span, code);
    uint64_t offset = address - span->start;
    return offset < span->size ? cursor_over(span->bytes + offset, span->size - offset)
                               : (struct cursor){.failed = true};
}

struct code_span code_span_over(const void *bytes, size_t size, uint64_t start, uint8_t word_size)
{
    return (struct code_span){{.word_size = word_size, .at = span_at}, bytes, size, start};
}

enum code_place code_place(struct code *code, uint64_t address)
{
    return code->place ? code->place(code, address) : CODE_PLACE_UNLISTED;
}

bool code_is_executable(struct code *code, uint64_t address)
{
    return code->is_executable ? code->is_executable(code, address)
                               : !code->at(code, address).failed;
}
