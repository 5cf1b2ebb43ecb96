#include "symbol/pe/pe_extents.h"

#include "arch/function_bounds.h"
#include "format/pe/pe_code.h"
#include "format/pe/pe_functions.h"

struct pe_extent pe_extent_find(const struct pe_file *image, uint32_t address)
{
    struct pe_function function;
    if (!image || image->word_size != 8 || !pe_function_find(image, address, &function))
        return (struct pe_extent){0};
    return (struct pe_extent){pe_function_primary(image, function).start, function.start};
}

bool pe_extent_allows(const struct pe_file *image, uint32_t start, uint32_t address)
{
    uint32_t own = pe_extent_find(image, start).entry, entry = pe_extent_find(image, address).entry;
    if (own || !entry)
        return own == entry;
    struct pe_code code = pe_code_of(image);
    return function_leads_into(&code.code, start, entry);
}

bool pe_extent_runs_on(const struct pe_file *image, uint32_t start, uint32_t address)
{
    if (!image)
        return false;
    struct pe_code code = pe_code_of(image);
    return function_runs_on(&code.code, start, address);
}
