/* A record is winnt.h's IMAGE_SYMBOL; see "COFF Symbol Table" in Microsoft's "PE Format". */
#include "format/pe/pe_coff.h"

enum {
    RECORD_SIZE = 18,
    TYPE_FUNCTION = 0x20,
    CLASS_EXTERNAL = 2,
    CLASS_STATIC = 3,
};

/* A name of over eight bytes is an offset into the strings, after four zeros. */
static struct cursor read_name(struct cursor *record, struct cursor strings)
{
    struct cursor name = cursor_slice(record, 8), reference = name;
    if (cursor_u32(&reference))
        return name;
    cursor_bytes(&strings, cursor_u32(&reference));
    return strings;
}

void pe_coff_read(const struct pe_file *file, struct pe_symbol_list *list)
{
    if (file->layout != PE_LAYOUT_FILE || !file->symbol_offset)
        return;
    struct cursor strings = cursor_over(file->bytes, file->size);
    cursor_bytes(&strings, file->symbol_offset);
    struct cursor records = cursor_slice(&strings, (uint64_t)file->symbol_count * RECORD_SIZE);
    while (records.left) {
        struct cursor name = read_name(&records, strings);
        uint32_t offset = cursor_u32(&records);
        size_t section = (size_t)cursor_u16(&records) - 1;
        struct pe_symbol symbol = {.is_function = cursor_u16(&records) == TYPE_FUNCTION};
        uint8_t class = cursor_u8(&records);
        cursor_bytes(&records, (uint64_t)cursor_u8(&records) * RECORD_SIZE);
        if (section >= file->section_count || offset >= file->sections[section].range.size ||
            (class != CLASS_EXTERNAL && class != CLASS_STATIC))
            continue;
        symbol.address = file->sections[section].range.address + offset;
        symbol.is_local = class == CLASS_STATIC;
        /* An object's section, such as ".text$mn", or a label ends the function before it. */
        if (list->is_of_variables ? name.left && *name.next == '.'
                                  : symbol.is_local && !symbol.is_function)
            name = (struct cursor){0};
        pe_symbol_list_add(list, file, symbol, name);
    }
}
