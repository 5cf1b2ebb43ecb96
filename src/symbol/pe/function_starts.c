#include "symbol/pe/function_starts.h"

#include "arch/linker_stubs.h"
#include "format/pe/pe_code.h"
#include "format/pe/pe_exports.h"
#include "format/pe/pe_functions.h"
#include "format/pe/pe_thunks.h"

/* The code outside the exception directory's entries. Sections count once, and in order. */
static void add_ranges(struct function_scan *scan, const struct pe_file *image)
{
    struct cursor entries = pe_file_directory(image, PE_DIRECTORY_EXCEPTION);
    entries.left = image->word_size == 8 ? entries.left : 0;
    struct pe_function listed = {0};
    uint64_t at = 0, bytes_left = image->size;
    for (size_t index = 0; index < image->section_count; index++) {
        const struct pe_section *section = &image->sections[index];
        uint64_t size = MIN(pe_file_at(image, section->range.address).left, bytes_left);
        uint64_t end = MIN(section->range.address + size, INT32_MAX);
        if (!section->is_code)
            continue;
        bytes_left -= size;
        for (at = MAX(at, section->range.address); at < end;) {
            while (listed.end <= at && entries.left)
                listed = pe_function_read(&entries);
            uint64_t stop = listed.end > at ? MIN(listed.start, end) : end;
            if (stop > at)
                array_push(&scan->ranges, (struct code_range){(uint32_t)at, (uint32_t)(stop - at)});
            at = stop < end ? MAX(listed.end, stop) : end;
        }
    }
}

static void add_known_starts(struct function_scan *scan, const struct pe_file *image)
{
    struct pe_symbol_list exports = {0};
    pe_exports_read(image, &exports);
    array_each (symbol, &exports.symbols)
        array_push(&scan->known, (uint32_t)symbol->address);
    array_deinit(&exports.symbols);
    array_push(&scan->known, image->entry);
    struct pe_range table = pe_thunks_find_table(image);
    for (uint32_t at = table.address, start, target;
         pe_thunks_find(image, table, at, &start, &target); at += thunk_size()) {
        array_push(&scan->known, start);
        array_push(&scan->known, target);
    }
}

static void read_all(struct function_starts *starts, const struct pe_file *image)
{
    struct pe_code code = pe_code_of(image);
    struct function_scan scan = {&code.code, (uint32_t)image->preferred_base,
                                 .cases_left = image->size};
    add_ranges(&scan, image);
    add_known_starts(&scan, image);
    function_scan_run(&scan, &starts->functions);
    array_deinit(&scan.ranges);
    array_deinit(&scan.known);
}

const struct inferred_function *function_starts_find(struct function_starts *starts,
                                                     const struct pe_file *image, uint32_t address)
{
    const struct pe_section *section = image ? pe_file_section(image, address) : NULL;
    if (!section || !section->is_code || !pe_file_at(image, address).left)
        return NULL;
    if (!starts->is_read)
        read_all(starts, image);
    starts->is_read = true;
    size_t count = array_count_up_to(&starts->functions, address);
    const struct inferred_function *function = count ? &starts->functions.items[count - 1] : NULL;
    return function && function->address >= section->range.address ? function : NULL;
}

void function_starts_deinit(struct function_starts *starts)
{
    array_deinit(&starts->functions);
}
