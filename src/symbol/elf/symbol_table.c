#include "symbol/elf/symbol_table.h"

#include <string.h>

#include "os/memory.h"
#include "symbol/range_index.h"
#include "symbol/spelling.h"

enum {
    /* How many symbols may lie inside another, before the rest of the outer one loses its name. */
    MAX_NESTED_SYMBOLS = 64,
    MAX_SYMBOLS = 8 << 20,
};

enum visibility {
    VISIBILITY_INTERNAL,
    VISIBILITY_OLD_EXPORT,
    VISIBILITY_EXPORT,
};

enum {
    RANK_WEAK = 1,
    RANK_GLOBAL = 2,
    RANK_TYPED = 4,
    RANK_INDIRECT = 8,
};

/* How far a label could reach: to the end of its section, if that holds code. */
static uint64_t room_after(const struct elf_file *file, const struct elf_symbol *symbol)
{
    GElf_Shdr section;
    if (gelf_getshdr(elf_getscn(file->elf, symbol->section), &section)) {
        uint64_t offset = symbol->address - section.sh_addr;
        return (section.sh_flags & SHF_EXECINSTR) && offset < section.sh_size
                   ? section.sh_size - offset
                   : 0;
    }
    struct cursor code;
    uint64_t start;
    return elf_file_code(file, symbol->address, &code, &start) ? start + code.left - symbol->address
                                                               : 0;
}

static uint8_t rank_of(const struct elf_symbol *symbol)
{
    /* An indirect function shares its address with its resolver, and its name is the known one. */
    return (symbol->type == STT_GNU_IFUNC) * RANK_INDIRECT +
           (symbol->type != STT_NOTYPE) * RANK_TYPED +
           (symbol->binding == STB_GLOBAL) * RANK_GLOBAL +
           (symbol->binding == STB_WEAK) * RANK_WEAK;
}

static bool add_symbols(struct symbol_table *table, const struct elf_file *file,
                        struct elf_symtab source, bool is_dynamic)
{
    /* With a NUL at the end of the strings, no name needs to be read before it is wanted. */
    while (source.strings.left && source.strings.next[source.strings.left - 1])
        source.strings.left--;
    size_t count_before = table->symbols.count;
    /* Sorting takes as much again. */
    struct error *shortage =
        memory_check((count_before + 2 * MIN(source.count, MAX_SYMBOLS)) * sizeof(struct symbol));
    if (shortage) {
        error_free(table->shortage);
        table->shortage = shortage;
        return false;
    }
    for (size_t index = 0; index < MIN(source.count, MAX_SYMBOLS); index++) {
        struct elf_symbol found = elf_symtab_get(&source, index);
        bool is_wanted = table->is_of_variables
                             ? found.type == STT_OBJECT
                             : found.type == STT_FUNC || found.type == STT_GNU_IFUNC;
        if ((!is_wanted && (found.type != STT_NOTYPE || table->is_of_variables)) ||
            found.section == SHN_UNDEF || found.section == SHN_ABS || !found.name.left)
            continue;
        uint64_t size = is_wanted && found.size ? found.size : room_after(file, &found);
        if (found.size)
            size = MIN(size, found.size);
        if (!size)
            continue;
        enum visibility export = found.is_old_version ? VISIBILITY_OLD_EXPORT : VISIBILITY_EXPORT;
        array_push(&table->symbols, (struct symbol){
                                        .start = found.address,
                                        .name = (const char *)found.name.next,
                                        .size = (uint32_t)MIN(size, UINT32_MAX),
                                        .has_size = found.size,
                                        .visibility = is_dynamic ? export : VISIBILITY_INTERNAL,
                                        .rank = rank_of(&found),
                                    });
    }
    return table->symbols.count > count_before;
}

bool symbol_table_add_dynamic(struct symbol_table *table, const struct elf_file *file)
{
    return add_symbols(table, file, elf_symtab_dynamic(file), true);
}

bool symbol_table_add_static(struct symbol_table *table, const struct elf_file *file)
{
    return add_symbols(table, file,
                       elf_symtab_of_section(file, elf_file_section(file, ".symtab", NULL)), false);
}

/* At one address: the larger first, and labels last. */
static int compare_extents(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->has_size != b->has_size ? b->has_size - a->has_size : COMPARE(b->size, a->size);
}

static bool is_usable(const char *name)
{
    return *name && strnlen(name, SPELLING_MAX_LENGTH) < SPELLING_MAX_LENGTH;
}

static bool is_better_alias(const struct symbol *symbol, const struct symbol *other)
{
    if (!is_usable(symbol->name) || !is_usable(other->name))
        return is_usable(symbol->name);
    if (symbol->visibility != other->visibility)
        return symbol->visibility > other->visibility;
    return spelling_compare_aliases(symbol->name, other->name, other->rank - symbol->rank) < 0;
}

void symbol_table_finish(struct symbol_table *table)
{
    array_sort(&table->symbols, compare_extents);
    struct symbol *last = NULL;
    uint64_t covered = 0;
    size_t count = 0;
    array_each (symbol, &table->symbols) {
        if (last && compare_extents(last, symbol) == 0) {
            bool is_better = is_better_alias(symbol, last);
            if (!table->is_of_variables && symbol->has_size &&
                strncmp(symbol->name, last->name, SPELLING_MAX_LENGTH) != 0)
                array_push(&table->aliases, is_better ? *last : *symbol);
            if (is_better)
                *last = *symbol;
            continue;
        }
        if (!symbol->has_size && symbol->start < covered)
            continue; /* a label inside a function */
        if (last && !last->has_size)
            last->size = (uint32_t)MIN(last->size, symbol->start - last->start);
        if (symbol->has_size)
            covered = MAX(covered, symbol->start + symbol->size);
        last = &table->symbols.items[count++];
        *last = *symbol;
    }
    table->symbols.count = count;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    size_t count = array_count_up_to(&table->symbols, address);
    for (size_t back = 1; back <= MIN(count, MAX_NESTED_SYMBOLS); back++) {
        const struct symbol *symbol = &table->symbols.items[count - back];
        if (address - symbol->start < symbol->size && *symbol->name)
            return symbol;
    }
    return NULL;
}

const struct symbol *symbol_table_aliases(const struct symbol_table *table,
                                          const struct symbol *symbol, size_t *count)
{
    size_t end = array_count_up_to(&table->aliases, symbol->start);
    while (end && compare_extents(&table->aliases.items[end - 1], symbol) > 0)
        end--;
    size_t first = end;
    while (first && compare_extents(&table->aliases.items[first - 1], symbol) == 0)
        first--;
    *count = end - first;
    return *count ? &table->aliases.items[first] : NULL;
}

bool symbol_is_plain_function(const struct symbol *symbol)
{
    return symbol->has_size && (symbol->rank & (RANK_TYPED | RANK_INDIRECT)) == RANK_TYPED &&
           is_usable(symbol->name);
}

bool symbol_is_weak_or_old(const struct symbol *symbol)
{
    return (symbol->rank & RANK_WEAK) || symbol->visibility == VISIBILITY_OLD_EXPORT ||
           strchr(symbol->name, '@');
}

void symbol_table_deinit(struct symbol_table *table)
{
    array_deinit(&table->aliases);
    array_deinit(&table->symbols);
    error_free(table->shortage);
}
