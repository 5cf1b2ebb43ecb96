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

struct encodings {
    uint8_t range;
    uint8_t lsda; /* DW_EH_PE_omit if they have none */
};

/* How the FDEs that belong to the CIE at `address` encode their addresses. */
static struct encodings read_encodings(const struct elf_file *file, uint64_t address)
{
    struct encodings found = {DW_EH_PE_absptr, DW_EH_PE_omit};
    struct cursor cie = entry_at(file, address);
    cursor_bytes(&cie, 5); /* its id and version */
    struct cursor letters = cursor_over(cie.next, MIN(cie.left, MAX_AUGMENTATION_LENGTH));
    const char *augmentation = cursor_string(&letters);
    if (*augmentation != 'z')
        return found;
    cursor_string(&cie);
    /* Two alignments, the return address's register, and the augmentation's size. */
    for (int field = 0; field < 4; field++)
        cursor_uleb128(&cie);
    for (const char *letter = augmentation; *letter; letter++) {
        if (*letter == 'R')
            found.range = cursor_u8(&cie);
        else if (*letter == 'P')
            read_encoded(&cie, cursor_u8(&cie), file->word_size);
        else if (*letter == 'L')
            found.lsda = cursor_u8(&cie);
    }
    return found;
}

/* For bytes that end at the address `end`. */
static uint64_t read_address(const struct elf_file *file, struct cursor *bytes, uint8_t encoding,
                             uint64_t end)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? end - bytes->left : 0;
    return base + read_encoded(bytes, encoding, file->word_size);
}

struct fde {
    uint64_t start;
    uint64_t size; /* of its code; 0 if there is no FDE */
    uint64_t lsda; /* 0 if it has none */
};

static struct fde read_fde(const struct elf_file *file, uint64_t address)
{
    struct fde fde = {0};
    struct cursor bytes = entry_at(file, address);
    uint64_t end = address + 4 + bytes.left;
    uint32_t cie_distance = cursor_u32(&bytes);
    if (!cie_distance)
        return fde;
    struct encodings encodings = read_encodings(file, address + 4 - cie_distance);
    fde.start = read_address(file, &bytes, encodings.range, end);
    fde.size = read_encoded(&bytes, encodings.range, file->word_size);
    if (encodings.lsda != DW_EH_PE_omit && cursor_uleb128(&bytes))
        fde.lsda = read_address(file, &bytes, encodings.lsda, end);
    return fde;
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
        uint64_t offset = section.sh_size - entries.left;
        struct fde fde = read_fde(extents->file, extents->base + offset);
        if (fde.size)
            array_push(
                &extents->own_rows,
                (struct elf_extent_row){(int32_t)(fde.start - extents->base), (int32_t)offset});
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

static bool find_fde(struct elf_extents *extents, uint64_t address, struct fde *fde)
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
    *fde = read_fde(extents->file, extents->base + row_at(extents, low - 1).entry);
    return address >= fde->start && address - fde->start < fde->size;
}

bool elf_extents_find_range(struct elf_extents *extents, uint64_t address, uint64_t *start,
                            uint64_t *end)
{
    struct fde fde;
    if (!find_fde(extents, address, &fde))
        return false;
    *start = fde.start;
    *end = fde.start + fde.size;
    return true;
}

bool elf_extents_find(struct elf_extents *extents, uint64_t address, uint64_t *start)
{
    return elf_extents_find_range(extents, address, start, &(uint64_t){0});
}

bool elf_extents_find_lsda(struct elf_extents *extents, uint64_t address, uint64_t *start,
                           uint64_t *lsda)
{
    struct fde fde;
    if (!find_fde(extents, address, &fde))
        return false;
    *start = fde.start;
    *lsda = fde.lsda;
    return fde.lsda;
}

void elf_extents_deinit(struct elf_extents *extents)
{
    array_deinit(&extents->own_rows);
}
