#include "runtime/node/tables.h"

#include <ctype.h>

/* src/builtins/builtins.cc has builtin_metadata, whose records start with a name. The list is in
 * src/builtins/builtins-definitions.h. */
#define FIRST_BUILTIN "DeoptimizationEntry_Eager"
#define SECOND_BUILTIN_PREFIX "DeoptimizationEntry_"

/* src/interpreter/bytecodes.cc has kBytecodeSizes, with a row for each scale of operands. Each row
 * starts with the four prefixes, and then DebugBreak0 to DebugBreak4. */
#define SINGLE_SIZES "\1\1\1\1\1\2\3\4\5"
#define DOUBLE_SIZES "\1\1\1\1\1\3\5\7\11"
#define QUADRUPLE_SIZES "\1\1\1\1\1\5\11\15\21"

enum {
    METADATA_SIZE = 24,
    MAX_NAME_LENGTH = 127,
    BLOCK_BYTES = 64 << 10,
    PAGE_BYTES = 4096,
    OVERLAP = 64,
    MAX_DISTANCE = 8 << 20,
};

struct search {
    struct v8_heap *heap;
    const void *pattern;
    size_t size; /* at most OVERLAP */
    /* Whether that occurrence is the one. */
    bool (*accepts)(struct search *search, uint64_t address);
    void *result;
};

static uint64_t search_range(struct search *search, uint64_t start, size_t size, uint8_t *block)
{
    if (live_read(search->heap->process, start, block, size + OVERLAP))
        size += search->size - 1;
    else if (!live_read(search->heap->process, start, block, size))
        return 0;
    const uint8_t *pattern = search->pattern;
    const uint8_t *last = block + size - search->size;
    for (const uint8_t *at = block;
         at <= last && (at = memchr(at, pattern[0], (size_t)(last - at) + 1)); at++) {
        uint64_t address = start + (uint64_t)(at - block);
        if (memcmp(at, pattern, search->size) == 0 && search->accepts(search, address))
            return address;
    }
    return 0;
}

/* The linker keeps V8's objects together, so the search goes outwards from one of them. */
static uint64_t search_around(struct search *search, uint64_t anchor)
{
    AUTO_FREE uint8_t *block = heap_allocate(1, BLOCK_BYTES + OVERLAP);
    uint64_t middle = anchor - anchor % BLOCK_BYTES;
    uint64_t found = 0;
    for (uint64_t step = 0; anchor && !found && step < 2 * MAX_DISTANCE / BLOCK_BYTES; step++) {
        uint64_t distance = (step + 1) / 2 * BLOCK_BYTES;
        uint64_t start = step % 2 ? middle - distance : middle + distance;
        uint8_t byte;
        bool has_start = live_read(search->heap->process, start, &byte, 1);
        bool has_end = live_read(search->heap->process, start + BLOCK_BYTES - 1, &byte, 1);
        size_t size = has_start && has_end ? BLOCK_BYTES : PAGE_BYTES;
        for (uint64_t at = 0; (has_start || has_end) && !found && at < BLOCK_BYTES; at += size)
            found = search_range(search, start + at, size, block);
    }
    return found;
}

/* A table lies nearer to the variables if it is relocated or initialised at the start, or if the
 * linker has put it far from the strings. Neither is so in a program with a fixed address. On
 * Windows, LLD puts all strings last, and up to 40 MB lie between those and the other constants. */
static uint64_t search_table(struct search *search, uint64_t string)
{
    uint64_t variable = search->heap->layout.embedder;
    bool is_fixed = string <= UINT32_MAX;
    return search_around(search, search->heap->layout.constant)
               ?: search_around(search, is_fixed ? string : variable)
               ?: search_around(search, is_fixed ? variable : string);
}

static uint64_t any_string(struct v8_heap *heap)
{
    return live_peek_word(heap->process, heap->layout.embedder);
}

char *v8_read_builtin_name(struct v8_heap *heap, uint64_t table, size_t number)
{
    char name[MAX_NAME_LENGTH + 1] = "";
    uint64_t address = live_peek_word(heap->process, table + number * METADATA_SIZE);
    if (!address || !live_read(heap->process, address, name, MAX_NAME_LENGTH))
        return NULL;
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    return length && !name[length] ? heap_string(name) : NULL;
}

static bool is_table_of_names(struct search *search, uint64_t address)
{
    AUTO_FREE char *second = v8_read_builtin_name(search->heap, address, 1);
    return second && strncmp(second, SECOND_BUILTIN_PREFIX, strlen(SECOND_BUILTIN_PREFIX)) == 0;
}

static bool accept_any(struct search *search, uint64_t address)
{
    (void)search;
    return address;
}

uint64_t v8_find_builtin_names(struct v8_heap *heap)
{
    struct search search = {heap, FIRST_BUILTIN, sizeof(FIRST_BUILTIN), accept_any, NULL};
    uint64_t name = search_around(&search, any_string(heap));
    if (!name)
        return 0;
    search = (struct search){heap, &name, sizeof(name), is_table_of_names, NULL};
    return search_table(&search, name);
}

static bool take_sizes(struct search *search, uint64_t address)
{
    struct v8_bytecode_sizes *sizes = search->result;
    uint8_t rows[sizeof(sizes->by_scale)];
    if (!live_read(search->heap->process, address, rows, sizeof(rows)))
        return false;
    for (size_t count = search->size; count <= sizeof(sizes->by_scale[0]); count++) {
        if (memcmp(rows + count, DOUBLE_SIZES, search->size) != 0 ||
            memcmp(rows + 2 * count, QUADRUPLE_SIZES, search->size) != 0)
            continue;
        sizes->count = count;
        for (size_t scale = 0; scale < COUNT_OF(sizes->by_scale); scale++)
            memcpy(sizes->by_scale[scale], rows + scale * count, count);
        return true;
    }
    return false;
}

void v8_find_bytecode_sizes(struct v8_heap *heap, struct v8_bytecode_sizes *sizes)
{
    struct search search = {heap, SINGLE_SIZES, strlen(SINGLE_SIZES), take_sizes, sizes};
    search_table(&search, any_string(heap));
}
