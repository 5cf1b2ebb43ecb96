/* The layouts are winnt.h's IMAGE_NT_HEADERS, IMAGE_SECTION_HEADER and IMAGE_DEBUG_DIRECTORY; see
 * Microsoft's "PE Format". The RSDS record is in dotnet/runtime's docs/design/specs/PE-COFF.md. */
#include "format/pe/pe_file.h"

#define SECTION_WRITABLE 0x80000000U /* IMAGE_SCN_MEM_WRITE in winnt.h */

enum {
    DOS_MAGIC = 0x5a4d,
    HEADER_POINTER_OFFSET = 0x3c,
    PE_MAGIC = 0x4550,
    OPTIONAL_MAGIC_32 = 0x10b,
    OPTIONAL_MAGIC_64 = 0x20b,
    SECTION_EXECUTABLE = 0x20000000,
    DEBUG_ENTRY_SIZE = 28,
    DEBUG_TYPE_CODEVIEW = 2,
    MAX_DEBUG_ENTRIES = 32,
    CODEVIEW_MAGIC = 0x53445352, /* "RSDS" */
    GUID_AND_AGE_SIZE = 20,
};

static struct cursor bytes_from(const struct pe_file *file, uint64_t offset)
{
    struct cursor bytes = cursor_over(file->bytes, file->size);
    cursor_bytes(&bytes, offset);
    return bytes;
}

static struct pe_range read_range(struct cursor *bytes)
{
    uint32_t address = cursor_u32(bytes);
    return (struct pe_range){address, cursor_u32(bytes)};
}

static bool read_optional_header(struct cursor header, struct pe_file *file)
{
    uint16_t magic = cursor_u16(&header);
    bool wide = magic == OPTIONAL_MAGIC_64;
    file->word_size = wide ? 8 : 4;
    cursor_bytes(&header, 14);
    file->entry = cursor_u32(&header);
    cursor_bytes(&header, wide ? 4 : 8);
    file->preferred_base = cursor_unsigned(&header, file->word_size);
    cursor_bytes(&header, 24);
    file->stamp.size = cursor_u32(&header);
    cursor_bytes(&header, 16 + 4 * file->word_size);
    uint32_t count = cursor_u32(&header);
    if (header.failed || !file->stamp.size || (!wide && magic != OPTIONAL_MAGIC_32))
        return false;
    for (size_t index = 0; index < MIN(count, PE_DIRECTORY_COUNT); index++)
        file->directories[index] = read_range(&header);
    return true;
}

static struct pe_section read_section(struct cursor *table)
{
    struct pe_section section;
    cursor_bytes(table, 8);
    section.range.size = cursor_u32(table);
    section.range.address = cursor_u32(table);
    section.file_size = cursor_u32(table);
    section.file_offset = cursor_u32(table);
    cursor_bytes(table, 12);
    uint32_t flags = cursor_u32(table);
    section.is_code = flags & SECTION_EXECUTABLE;
    section.is_writable = flags & SECTION_WRITABLE;
    if (!section.range.size)
        section.range.size = section.file_size;
    return section;
}

/* A precompiled .NET image lists its own PDB first, and then that of its source. */
static void read_pdb_reference(struct pe_file *file)
{
    struct cursor entries = pe_file_directory(file, PE_DIRECTORY_DEBUG);
    for (size_t index = 0; index < MAX_DEBUG_ENTRIES && entries.left >= DEBUG_ENTRY_SIZE; index++) {
        cursor_bytes(&entries, 12);
        uint32_t type = cursor_u32(&entries);
        uint32_t size = cursor_u32(&entries);
        uint32_t address = cursor_u32(&entries);
        uint32_t offset = cursor_u32(&entries);
        struct cursor rest =
            file->layout == PE_LAYOUT_FILE ? bytes_from(file, offset) : pe_file_at(file, address);
        struct cursor record = cursor_slice(&rest, size);
        if (type != DEBUG_TYPE_CODEVIEW || cursor_u32(&record) != CODEVIEW_MAGIC)
            continue;
        const uint8_t *id = cursor_bytes(&record, GUID_AND_AGE_SIZE);
        const char *path = cursor_string(&record);
        if (!id || record.failed)
            continue;
        file->build_id.size = GUID_AND_AGE_SIZE;
        memcpy(file->build_id.bytes, id, GUID_AND_AGE_SIZE);
        file->pdb_path = *path ? path : NULL;
        return;
    }
}

struct error *pe_file_parse(const void *bytes, size_t size, enum pe_layout layout,
                            struct pe_file *file)
{
    *file = (struct pe_file){.bytes = bytes, .size = size, .layout = layout};
    struct cursor start = bytes_from(file, 0);
    struct cursor pointer = bytes_from(file, HEADER_POINTER_OFFSET);
    struct cursor header = bytes_from(file, cursor_u32(&pointer));
    if (cursor_u16(&start) != DOS_MAGIC || cursor_u32(&header) != PE_MAGIC)
        return error_new("it is not a PE image");
    file->machine = cursor_u16(&header);
    uint16_t section_count = cursor_u16(&header);
    file->stamp.time = cursor_u32(&header);
    file->symbol_offset = cursor_u32(&header);
    file->symbol_count = cursor_u32(&header);
    uint16_t optional_size = cursor_u16(&header);
    cursor_u16(&header);
    if (section_count > PE_MAX_SECTIONS)
        return error_new("it has more than %d sections", PE_MAX_SECTIONS);
    bool is_valid = read_optional_header(cursor_slice(&header, optional_size), file);
    while (file->section_count < section_count)
        file->sections[file->section_count++] = read_section(&header);
    if (!is_valid || (header.failed && layout == PE_LAYOUT_FILE))
        return error_new("its PE headers are damaged");
    read_pdb_reference(file);
    return NULL;
}

const struct pe_section *pe_file_section(const struct pe_file *file, uint32_t address)
{
    for (size_t index = 0; index < file->section_count; index++) {
        const struct pe_section *section = &file->sections[index];
        if (address >= section->range.address &&
            address - section->range.address < section->range.size)
            return section;
    }
    return NULL;
}

struct cursor pe_file_at(const struct pe_file *file, uint32_t address)
{
    const struct pe_section *section = pe_file_section(file, address);
    if (!section)
        return (struct cursor){.failed = true};
    bool in_file = file->layout == PE_LAYOUT_FILE;
    struct cursor bytes = bytes_from(file, in_file ? section->file_offset : section->range.address);
    size_t size = in_file ? MIN(section->file_size, section->range.size) : section->range.size;
    bytes.left = MIN(bytes.left, size);
    cursor_bytes(&bytes, address - section->range.address);
    return bytes;
}

struct cursor pe_file_directory(const struct pe_file *file, enum pe_directory directory)
{
    struct pe_range range = file->directories[directory];
    struct cursor bytes = pe_file_at(file, range.address);
    return range.address && !bytes.failed ? cursor_over(bytes.next, MIN(bytes.left, range.size))
                                          : cursor_over(NULL, 0);
}
