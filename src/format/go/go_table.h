/* The table of functions that Go's linker puts in every binary, .gopclntab, from Go 1.18 on: each
 * address's function, frame size, inlined calls and line. It borrows the image's bytes, and owns
 * nothing. */
#pragma once

#include "base/error.h"
#include "format/binary_image.h"

struct go_table {
    uint64_t text; /* what the functions' entries count from */
    uint32_t count;
    bool is_since_1_20;
    uint8_t wrapper_id; /* the funcID of wrappers, or 0 */
    struct cursor names;
    struct cursor units;
    struct cursor files;
    struct cursor values; /* the tables from an address to a number */
    struct cursor functions;
    struct cursor function_data; /* empty if it was not found */
};

/* FuncFlag in Go's src/internal/abi/symtab.go */
enum go_function_flag {
    GO_TOP_FRAME = 1 << 0,
    GO_WRITES_STACK_POINTER = 1 << 1,
    GO_ASSEMBLY = 1 << 2,
};

struct go_function {
    uint64_t start;
    uint64_t end; /* with the padding after it */
    uint8_t flags;
    bool is_wrapper;
    /* The rest are offsets in the table's parts. */
    uint32_t name;
    uint32_t frame_sizes;
    uint32_t files;
    uint32_t lines;
    uint32_t unit;
    uint32_t inline_indexes;
    uint32_t inline_tree;
};

struct go_location {
    const char *function;
    const char *file; /* "" if unknown */
    uint32_t line;
    bool is_wrapper; /* the toolchain generated it, and Go's tracebacks leave it out */
};

/* The error is the cause and the remedy. */
MUST_CHECK struct error *go_table_init(struct go_table *table, const struct binary_image *image);

/* They are numbered from 0 to `count`, in the order of their addresses. False if it is damaged. */
bool go_table_get(const struct go_table *table, uint32_t index, struct go_function *function);

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

const char *go_table_name(const struct go_table *table, const struct go_function *function);

/* How far the return address lies above the stack pointer, before the instruction runs. False for
 * padding, and for the C code that Go's own linker lists. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         uint64_t address, int32_t *size);

/* The innermost inlined call first, and the function itself last. Returns how many there are, which
 * is at least 1 and at most `capacity`. */
size_t go_table_locate(const struct go_table *table, const struct go_function *function,
                       uint64_t address, struct go_location *locations, size_t capacity);
