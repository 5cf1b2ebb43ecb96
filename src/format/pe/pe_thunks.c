#include "format/pe/pe_thunks.h"

#include "arch/linker_stubs.h"

struct pe_range pe_thunks_find_table(const struct pe_file *file)
{
    for (size_t index = 0; index < file->section_count; index++) {
        const struct pe_section *section = &file->sections[index];
        uint32_t address = section->range.address;
        uint32_t count = section->is_code ? thunk_table_count(pe_file_at(file, address)) : 0;
        if (count)
            return (struct pe_range){address + thunk_size(), count * thunk_size()};
    }
    return (struct pe_range){0};
}

bool pe_thunks_find(const struct pe_file *file, struct pe_range table, uint32_t address,
                    uint32_t *start, uint32_t *target)
{
    if (address - table.address >= table.size)
        return false;
    *start = address - (address - table.address) % thunk_size();
    *target = thunk_target(pe_file_at(file, *start), *start);
    return true;
}
