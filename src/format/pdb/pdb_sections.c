/* A header is winnt.h's IMAGE_SECTION_HEADER. The section map is in LLVM's "The PDB DBI (Debug
 * Info) Stream". */
#include "format/pdb/pdb_sections.h"

#include "format/pdb/codeview.h"

enum {
    HEADER_SIZE = 40,
    HEADER_CODE = 0x20000020,
    MAP_ENTRY_SIZE = 20,
    MAP_EXECUTE = 0x4,
    MAP_ABSOLUTE = 0x200,
};

static void read_headers(struct pdb_sections *sections, struct cursor headers)
{
    while (headers.left >= HEADER_SIZE && sections->count < PE_MAX_SECTIONS) {
        struct pe_section *section = &sections->items[sections->count++];
        cursor_u64(&headers); /* name */
        section->range.size = cursor_u32(&headers);
        section->range.address = cursor_u32(&headers);
        cursor_bytes(&headers, 20);
        section->is_code = cursor_u32(&headers) & HEADER_CODE;
    }
}

/* NGen's PDBs give only each section's size. Returns the size of the image that they add up to. */
static uint64_t lay_out(struct pdb_sections *sections, uint64_t alignment)
{
    struct cursor map = pdb_file_dbi_part(sections->file, PDB_DBI_SECTION_MAP);
    cursor_u32(&map); /* counts */
    uint64_t address = alignment;
    for (sections->count = 0; map.left >= MAP_ENTRY_SIZE && sections->count < PE_MAX_SECTIONS;) {
        uint16_t flags = cursor_u16(&map);
        cursor_bytes(&map, 14);
        uint32_t size = cursor_u32(&map);
        if (flags & MAP_ABSOLUTE)
            break;
        sections->items[sections->count++] =
            (struct pe_section){.range = {(uint32_t)address, size}, .is_code = flags & MAP_EXECUTE};
        address += (size + alignment - 1) & -alignment;
    }
    return address;
}

bool pdb_sections_init(struct pdb_sections *sections, struct pdb_file *file, uint32_t image_size)
{
    *sections = (struct pdb_sections){.file = file};
    bool is_rearranged = pdb_file_debug_stream(file, PDB_DEBUG_OMAP_TO_SOURCE).left;
    read_headers(sections, pdb_file_debug_stream(file, is_rearranged ? PDB_DEBUG_ORIGINAL_SECTIONS
                                                                     : PDB_DEBUG_SECTIONS));
    if (sections->count)
        return true;
    /* The size of a rearranged image says nothing about the one that was linked. */
    for (uint64_t alignment = 0x1000; alignment <= 0x10000; alignment *= 2) {
        if (lay_out(sections, alignment) == image_size || is_rearranged)
            return true;
    }
    sections->count = 0;
    return false;
}

void pdb_sections_copy(struct pdb_sections *sections, const struct pe_file *image)
{
    memcpy(sections->items, image->sections, sizeof(sections->items));
    sections->count = image->section_count;
}

static uint64_t find_address(const struct pdb_sections *sections, uint32_t address, bool is_code)
{
    address = pdb_file_original_address(sections->file, address);
    for (size_t index = 0; address && index < sections->count; index++) {
        struct pe_range range = sections->items[index].range;
        if (sections->items[index].is_code == is_code && address - range.address < range.size)
            return codeview_address((uint16_t)(index + 1), address - range.address);
    }
    return 0;
}

uint64_t pdb_sections_code_address(const struct pdb_sections *sections, uint32_t address)
{
    return find_address(sections, address, true);
}

uint64_t pdb_sections_data_address(const struct pdb_sections *sections, uint32_t address)
{
    return find_address(sections, address, false);
}

uint32_t pdb_sections_rva(const struct pdb_sections *sections, uint64_t cv_address)
{
    uint64_t index = (cv_address >> 32) - 1;
    if (index >= sections->count || !sections->items[index].is_code)
        return 0;
    return pdb_file_image_address(sections->file,
                                  sections->items[index].range.address + (uint32_t)cv_address);
}
