#include "format/elf/elf_data.h"

#include <endian.h>
#include <sys/mman.h>
#include <zlib.h>

#include "os/memory.h"

enum {
    MAX_SECTION_MEGABYTES = 512,
    CRC_STEP_BYTES = 4 << 20,
    COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD in binutils' include/elf/common.h */
    MAX_PROGRAM_HEADERS = 256,
    MAX_RELOCATION_BYTES = 256 << 20,
};

bool elf_data_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *segment)
{
    for (int index = 0; index < MAX_PROGRAM_HEADERS && gelf_getphdr(file->elf, index, segment);
         index++) {
        if (segment->p_type == type)
            return true;
    }
    return false;
}

static struct cursor file_range(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    struct cursor image = cursor_over(file->image, file->size);
    cursor_bytes(&image, offset);
    return cursor_slice(&image, size);
}

struct cursor elf_data_at(const struct elf_file *file, uint64_t address)
{
    GElf_Phdr segment;
    for (int index = 0; index < MAX_PROGRAM_HEADERS && gelf_getphdr(file->elf, index, &segment);
         index++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
            struct cursor bytes = file_range(file, segment.p_offset, segment.p_filesz);
            cursor_bytes(&bytes, address - segment.p_vaddr);
            return bytes;
        }
    }
    return (struct cursor){.failed = true};
}

struct cursor elf_data_relocations(const struct elf_file *file)
{
    GElf_Phdr segment;
    if (file->word_size != 8 || !elf_data_segment(file, PT_DYNAMIC, &segment))
        return (struct cursor){0};
    uint64_t address = 0, size = 0;
    struct cursor entries = file_range(file, segment.p_offset, segment.p_filesz);
    for (uint64_t tag; (tag = cursor_u64(&entries)) != DT_NULL;) {
        uint64_t value = cursor_u64(&entries);
        address = tag == DT_RELA ? value : address;
        size = tag == DT_RELASZ ? value : size;
    }
    struct cursor rows = elf_data_at(file, address);
    return cursor_slice(&rows, size <= MAX_RELOCATION_BYTES ? size : 0);
}

bool elf_data_next_relocation(struct cursor *rows, struct elf_relocation *row)
{
    row->place = cursor_u64(rows);
    cursor_u64(rows);
    row->addend = cursor_u64(rows);
    return !rows->failed;
}

/* LLD leaves the value only in the relocation. */
uint64_t elf_data_pointer(const struct elf_file *file, uint64_t place)
{
    struct cursor stored = elf_data_at(file, place);
    uint64_t value = cursor_unsigned(&stored, file->word_size);
    struct cursor rows = value ? (struct cursor){0} : elf_data_relocations(file);
    for (struct elf_relocation row; elf_data_next_relocation(&rows, &row);) {
        if (row.place == place)
            return row.addend;
    }
    return value;
}

struct cursor elf_data_stored(const struct elf_file *file, const GElf_Shdr *header)
{
    return file_range(file, header->sh_offset, header->sh_type == SHT_NOBITS ? 0 : header->sh_size);
}

static struct error *check_size(const char *name, uint64_t size)
{
    if (size >> 20 >= MAX_SECTION_MEGABYTES)
        return error_new("%s would take more than %d MB to decompress", name,
                         MAX_SECTION_MEGABYTES);
    return memory_check_optional(size);
}

static struct error *decompress(Elf_Scn *section, const char *name)
{
    GElf_Chdr header = {0};
    if (gelf_getchdr(section, &header))
        TRY(check_size(name, header.ch_size));
    if (elf_compress(section, 0, 0) >= 0)
        return NULL;
    if (header.ch_type == COMPRESSION_ZSTD)
        return error_new("%s is compressed with zstd, and this libelf cannot read it: %s", name,
                         elf_errmsg(-1));
    return error_new("decompressing %s failed: %s", name, elf_errmsg(-1));
}

/* GNU's older .zdebug sections begin with "ZLIB" and their size, big-endian. 0 for any other. */
static uint64_t gnu_inflated_size(struct cursor bytes)
{
    const uint8_t *magic = cursor_bytes(&bytes, 4);
    return magic && memcmp(magic, "ZLIB", 4) == 0 ? be64toh(cursor_u64(&bytes)) : 0;
}

static struct error *decompress_gnu(Elf_Scn *section, const char *name)
{
    Elf_Data *data = elf_getdata(section, NULL);
    uint64_t size =
        gnu_inflated_size(cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0));
    if (!size)
        return NULL;
    TRY(check_size(name, size));
    if (elf_compress_gnu(section, 0, 0) < 0)
        return error_new("decompressing %s failed: %s", name, elf_errmsg(-1));
    return NULL;
}

struct error *elf_data_debug_section(const struct elf_file *file, const char *name,
                                     struct cursor *bytes)
{
    *bytes = cursor_over(NULL, 0);
    AUTO_FREE char *gnu_name = heap_format(".z%s", name + 1);
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, name, &header);
    if (section && (header.sh_flags & SHF_COMPRESSED))
        TRY(decompress(section, name));
    if (!section && (section = elf_file_section(file, gnu_name, NULL)))
        TRY(decompress_gnu(section, gnu_name));
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    if (data && data->d_buf)
        *bytes = cursor_over(data->d_buf, data->d_size);
    return NULL;
}

uint64_t elf_data_inflated_size(const struct elf_file *file)
{
    uint64_t total = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compression;
        if (!gelf_getshdr(section, &header) || (header.sh_flags & SHF_ALLOC))
            continue;
        struct cursor stored = elf_data_stored(file, &header);
        uint64_t size = 0;
        if ((header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &compression))
            size = compression.ch_size;
        else if (!(header.sh_flags & SHF_COMPRESSED))
            size = gnu_inflated_size(stored);
        total += MIN(size, UINT64_MAX - total);
    }
    return total;
}

bool elf_data_has_dwarf(const struct elf_file *file)
{
    return elf_file_section(file, ".debug_info", NULL) ||
           elf_file_section(file, ".zdebug_info", NULL);
}

uint32_t elf_data_crc(const struct elf_file *file)
{
    uLong crc = 0;
    for (size_t at = 0; at < file->size; at += CRC_STEP_BYTES) {
        crc = crc32_z(crc, file->image + at, MIN(file->size - at, CRC_STEP_BYTES));
        elf_data_release_pages(file);
    }
    return (uint32_t)crc;
}

void elf_data_release_pages(const struct elf_file *file)
{
    madvise((void *)file->image, file->size, MADV_DONTNEED);
}
