/* The layouts of .eh_frame and .eh_frame_hdr are in the Linux Standard Base Core Specification,
 * "Exception Frames". */
#include "format/elf/elf_extents.h"

#include <dwarf.h>

#include "format/elf/elf_data.h"

enum {
    MAX_AUGMENTATION_LENGTH = 8,
    MAX_SECTION_BYTES = 256 << 20,
};

/* Reads a DW_EH_PE value, without adding the base that its encoding names. */
static uint64_t read_encoded(struct cursor *bytes, uint8_t encoding, uint8_t word_size)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return cursor_unsigned(bytes, word_size);
    case DW_EH_PE_udata4:
        return cursor_u32(bytes);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(bytes);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(bytes);
    default:
        cursor_fail(bytes);
        return 0;
    }
}

static struct cursor entry_at(const struct elf_file *file, uint64_t address)
{
    struct cursor bytes = elf_data_at(file, address);
    return cursor_slice(&bytes, cursor_u32(&bytes));
}

/* How the FDEs that belong to the CIE at `address` encode their ranges. */
static uint8_t range_encoding(const struct elf_file *file, uint64_t address)
{
    struct cursor cie = entry_at(file, address);
    cursor_bytes(&cie, 5); /* its id and version */
    struct cursor letters = cursor_over(cie.next, MIN(cie.left, MAX_AUGMENTATION_LENGTH));
    const char *augmentation = cursor_string(&letters);
    if (*augmentation != 'z')
        return DW_EH_PE_absptr;
    cursor_string(&cie);
    /* Two alignments, the return address's register, and the augmentation's size. */
    for (int field = 0; field < 4; field++)
        cursor_uleb128(&cie);
    for (const char *letter = augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&cie);
        if (*letter == 'P')
            read_encoded(&cie, cursor_u8(&cie), file->word_size);
        else if (*letter == 'L')
            cursor_u8(&cie);
    }
    return DW_EH_PE_absptr;
}

/* The size of the code that the FDE at `address` covers, or 0 if there is no FDE there. */
static uint64_t read_fde(const struct elf_file *file, uint64_t address, uint64_t *start)
{
    struct cursor fde = entry_at(file, address);
    uint32_t cie_distance = cursor_u32(&fde);
    if (!cie_distance)
        return 0;
    uint8_t encoding = range_encoding(file, address + 4 - cie_distance);
    *start = read_encoded(&fde, encoding, file->word_size);
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        *start += address + 8;
    return read_encoded(&fde, encoding, file->word_size);
}

static bool use_linkers_table(struct elf_extents *extents)
{
    GElf_Phdr segment;
    if (!elf_data_segment(extents->file, PT_GNU_EH_FRAME, &segment))
        return false;
    struct cursor header = elf_data_at(extents->file, segment.p_vaddr);
    uint8_t version = cursor_u8(&header);
    uint8_t pointer_encoding = cursor_u8(&header);
    uint8_t count_encoding = cursor_u8(&header);
    uint8_t row_encoding = cursor_u8(&header);
    read_encoded(&header, pointer_encoding, extents->file->word_size);
    uint64_t count = (uint32_t)read_encoded(&header, count_encoding, extents->file->word_size);
    extents->base = segment.p_vaddr;
    extents->rows = cursor_slice(&header, count * sizeof(struct elf_extent_row));
    return version == 1 && row_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && !header.failed;
}

static int compare_rows(const void *left, const void *right)
{
    const struct elf_extent_row *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

static void build_table(struct elf_extents *extents)
{
    GElf_Shdr section;
    extents->rows = cursor_over(NULL, 0);
    if (!elf_file_section(extents->file, ".eh_frame", &section) ||
        section.sh_size > MAX_SECTION_BYTES)
        return;
    extents->base = section.sh_addr;
    for (struct cursor entries = elf_data_stored(extents->file, &section); entries.left;) {
        uint64_t offset = section.sh_size - entries.left, start;
        if (read_fde(extents->file, extents->base + offset, &start))
            array_push(&extents->own_rows,
                       (struct elf_extent_row){(int32_t)(start - extents->base), (int32_t)offset});
        cursor_bytes(&entries, cursor_u32(&entries));
    }
    array_sort(&extents->own_rows, compare_rows);
    extents->rows = cursor_over(extents->own_rows.items,
                                extents->own_rows.count * sizeof(struct elf_extent_row));
}

static struct elf_extent_row row_at(const struct elf_extents *extents, size_t index)
{
    struct elf_extent_row row;
    memcpy(&row, extents->rows.next + index * sizeof(row), sizeof(row));
    return row;
}

bool elf_extents_find(struct elf_extents *extents, uint64_t address, uint64_t *start)
{
    if (!extents->is_loaded && !use_linkers_table(extents))
        build_table(extents);
    extents->is_loaded = true;
    size_t low = 0, high = extents->rows.left / sizeof(struct elf_extent_row);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (extents->base + row_at(extents, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;
    uint64_t found = 0;
    uint64_t size = read_fde(extents->file, extents->base + row_at(extents, low - 1).entry, &found);
    if (address < found || address - found >= size)
        return false;
    *start = found;
    return true;
}

void elf_extents_deinit(struct elf_extents *extents)
{
    array_deinit(&extents->own_rows);
}
