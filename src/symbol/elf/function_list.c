#include "symbol/elf/function_list.h"

#include <string.h>

#include "format/elf/elf_data.h"
#include "format/elf/elf_symtab.h"
#include "symbol/elf/debug_info.h"
#include "symbol/elf/demangle.h"
#include "symbol/range_index.h"
#include "symbol/spelling.h"

enum {
    MAX_SYMBOLS = 8 << 20,
};

static enum function_role role_of(const struct function_list *list, const char *name, uint8_t type)
{
    if (type == STT_GNU_IFUNC)
        return FUNCTION_RESOLVER;
    if (list->is_go)
        return FUNCTION_ENTRY;
    if (strstr(name, ".cold"))
        return FUNCTION_COLD_PART;
    return strstr(name, ".part.") ? FUNCTION_SPLIT_PART : FUNCTION_ENTRY;
}

static void add_symbols(struct function_list *list, struct elf_symtab table)
{
    for (size_t index = 0; index < MIN(table.count, MAX_SYMBOLS); index++) {
        struct elf_symbol symbol = elf_symtab_get(&table, index);
        const char *name = (const char *)symbol.name.next;
        if ((symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC) &&
            symbol.section != SHN_UNDEF && symbol.section != SHN_ABS && symbol.name.left && *name &&
            memchr(name, 0, MIN(symbol.name.left, SPELLING_MAX_LENGTH)))
            array_push(&list->functions,
                       (struct listed_function){symbol.address, symbol.size, name,
                                                role_of(list, name, symbol.type)});
    }
}

static void add_static(struct function_list *list, const struct elf_file *file)
{
    if (file)
        add_symbols(list, elf_symtab_of_section(file, elf_file_section(file, ".symtab", NULL)));
}

static int compare_functions(const void *left, const void *right)
{
    const struct listed_function *one = left, *other = right;
    if (one->address != other->address)
        return COMPARE(one->address, other->address);
    return one->role != other->role ? COMPARE(other->role, one->role)
                                    : COMPARE(other->size, one->size);
}

void function_list_init(struct function_list *list, const struct elf_file *binary,
                        const struct elf_origin *origin, const struct symbol_search *search)
{
    *list = (struct function_list){.binary = binary,
                                   .is_go = elf_file_section(binary, ".go.buildinfo", NULL)};
    if (!elf_data_has_dwarf(binary))
        list->debug = debug_file_find(binary, origin, search);
    if (!list->debug.file)
        error_free(elf_symtab_open_embedded(binary, &list->embedded));
    add_symbols(list, elf_symtab_dynamic(binary));
    add_static(list, binary);
    add_static(list, list->debug.file);
    add_static(list, list->embedded);
    array_sort(&list->functions, compare_functions);
    /* What one alias says of the code holds for all. */
    for (size_t index = 1; index < list->functions.count; index++) {
        struct listed_function *function = &list->functions.items[index];
        if (function->address == function[-1].address) {
            function->role = function[-1].role;
            function->size = MAX(function->size, function[-1].size);
        }
    }
}

void function_list_deinit(struct function_list *list)
{
    array_deinit(&list->functions);
    debug_file_deinit(&list->debug);
    elf_file_close(list->embedded);
}

const char *function_list_name(const struct function_list *list,
                               const struct listed_function *function, struct arena *arena)
{
    return list->is_go && !demangle_is_mangled(function->symbol)
               ? function->symbol
               : demangle(arena, function->symbol);
}

const struct listed_function *function_list_find(const struct function_list *list, uint64_t address)
{
    size_t count = array_count_up_to(&list->functions, address);
    const struct listed_function *function = count ? &list->functions.items[count - 1] : NULL;
    return function && address - function->address < MAX(function->size, 1) ? function : NULL;
}

void function_list_inlined(const struct function_list *list, const struct elf_origin *origin,
                           const struct symbol_search *search, uint64_t deadline,
                           struct intern_table *names)
{
    const struct elf_file *file = list->debug.file ? list->debug.file : list->binary;
    if (!elf_data_has_dwarf(file))
        return;
    struct debug_info *info = NULL;
    error_free(debug_info_open(file, list->debug.file ? list->debug.path : origin->path, origin,
                               search, &info));
    if (info)
        debug_info_list_inlined(info, deadline, names);
    debug_info_close(info);
    elf_data_release_pages(file);
}
