/* The directory is winnt.h's IMAGE_EXPORT_DIRECTORY; see "The .edata Section" in Microsoft's "PE
 * Format". */
#include "format/pe/pe_exports.h"

enum {
    MAX_EXPORTS = 1 << 16
};

void pe_symbol_list_add(struct pe_symbol_list *list, const struct pe_file *file,
                        struct pe_symbol symbol, struct cursor name)
{
    const struct pe_section *section = pe_file_section(file, (uint32_t)symbol.address);
    if (!section || section->is_code == list->is_of_variables)
        return;
    symbol.name = name.left ? (const char *)name.next : "";
    symbol.length = (uint32_t)strnlen(symbol.name, MIN(name.left, PE_MAX_NAME_LENGTH));
    array_push(&list->symbols, symbol);
}

static void add(struct pe_symbol_list *list, const struct pe_file *file, struct cursor addresses,
                uint32_t index, struct cursor name)
{
    cursor_bytes(&addresses, index * 4ULL);
    uint32_t address = cursor_u32(&addresses);
    /* An address inside the directory is that of a text, which forwards to another DLL. */
    struct pe_range directory = file->directories[PE_DIRECTORY_EXPORT];
    if (address && address - directory.address >= directory.size)
        pe_symbol_list_add(list, file, (struct pe_symbol){.address = address, .is_export = true},
                           name);
}

struct tables {
    uint32_t count;
    uint32_t name_count;
    struct cursor addresses;
    struct cursor names;
    struct cursor indexes;
};

/* Empty if they are damaged. */
static struct tables read_tables(const struct pe_file *file)
{
    struct tables tables;
    struct cursor header = pe_file_directory(file, PE_DIRECTORY_EXPORT);
    cursor_bytes(&header, 20);
    tables.count = cursor_u32(&header);
    tables.name_count = cursor_u32(&header);
    struct cursor addresses = pe_file_at(file, cursor_u32(&header));
    tables.addresses = cursor_slice(&addresses, tables.count * 4ULL);
    tables.names = pe_file_at(file, cursor_u32(&header));
    tables.indexes = pe_file_at(file, cursor_u32(&header));
    bool is_valid = !header.failed && MAX(tables.count, tables.name_count) <= MAX_EXPORTS;
    return is_valid ? tables : (struct tables){0};
}

void pe_exports_read(const struct pe_file *file, struct pe_symbol_list *list)
{
    struct tables tables = read_tables(file);
    for (uint32_t index = 0; index < tables.count; index++)
        add(list, file, tables.addresses, index, (struct cursor){0});
    for (; tables.name_count && tables.names.left && tables.indexes.left; tables.name_count--)
        add(list, file, tables.addresses, cursor_u16(&tables.indexes),
            pe_file_at(file, cursor_u32(&tables.names)));
}

uint32_t pe_exports_find(const struct pe_file *file, const char *name)
{
    for (struct tables tables = read_tables(file); tables.name_count; tables.name_count--) {
        struct cursor text = pe_file_at(file, cursor_u32(&tables.names));
        uint16_t index = cursor_u16(&tables.indexes);
        if (text.left <= strlen(name) || memcmp(text.next, name, strlen(name) + 1) != 0)
            continue;
        cursor_bytes(&tables.addresses, index * 4ULL);
        return cursor_u32(&tables.addresses);
    }
    return 0;
}
