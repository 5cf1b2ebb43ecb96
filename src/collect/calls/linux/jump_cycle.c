#include "collect/calls/linux/jump_cycle.h"

#include "format/elf/elf_code.h"
#include "format/elf/elf_extents.h"

enum {
    MAX_FUNCTIONS = 32,
    MAX_INSTRUCTIONS = 20000,
};

struct search {
    const struct elf_file *file;
    struct elf_extents extents;
    uint64_t starts[MAX_FUNCTIONS];
    size_t count;
    size_t instruction_count;
};

static bool is_within(struct search *search, uint64_t start, uint64_t address)
{
    uint64_t found;
    return elf_extents_find(&search->extents, address, &found) && found == start;
}

static void add_start(struct search *search, uint64_t start)
{
    for (size_t index = 0; index < search->count; index++) {
        if (search->starts[index] == start)
            return;
    }
    if (search->count < MAX_FUNCTIONS && is_within(search, start, start))
        search->starts[search->count++] = start;
}

/* Without a size, the function reaches as far as its unwind table. */
static bool jumps_to_first(struct search *search, size_t index, uint64_t size)
{
    uint64_t start = search->starts[index];
    struct code_span span;
    if (!elf_code_around(search->file, start, &span))
        return false;
    uint64_t address = start, target;
    while (search->instruction_count++ < MAX_INSTRUCTIONS &&
           (size ? address - start < size : is_within(search, start, address)) &&
           code_next_instruction(&span.code, &address, &target)) {
        if (!target)
            continue;
        if (index && target == search->starts[0])
            return true;
        add_start(search, target);
    }
    return false;
}

bool jump_cycle_exists(const struct elf_file *file, uint64_t start, uint64_t size)
{
    struct search search = {file, {.file = file}, {start}, .count = 1};
    bool exists = false;
    for (size_t index = 0; !exists && index < search.count; index++)
        exists = jumps_to_first(&search, index, index ? 0 : size);
    elf_extents_deinit(&search.extents);
    return exists;
}
