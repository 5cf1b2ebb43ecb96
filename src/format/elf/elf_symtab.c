#include "format/elf/elf_symtab.h"

#include <lzma.h>

#include "format/elf/elf_data.h"
#include "os/memory.h"

enum {
    VERSION_HIDDEN = 0x8000, /* VERSYM_HIDDEN in binutils' include/elf/common.h */
    MAX_EMBEDDED_MEGABYTES = 64,
    BYTES_PER_PACKED_BYTE = 16,   /* for xz's dictionary, its output, and the copy of that */
    MAX_DECODER_BYTES = 80 << 20, /* enough for xz -9 */
};

static size_t entry_size(uint8_t word_size)
{
    return word_size == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);
}

/* An x32 file is for x86-64, and yet has 32-bit tables. */
static uint8_t table_word_size(const struct elf_file *file)
{
    return gelf_getclass(file->elf) == ELFCLASS32 ? 4 : 8;
}

struct elf_symtab elf_symtab_of_section(const struct elf_file *file, Elf_Scn *section)
{
    struct elf_symtab table = {.word_size = table_word_size(file)};
    GElf_Shdr header, strings;
    if (gelf_getshdr(section, &header) &&
        gelf_getshdr(elf_getscn(file->elf, header.sh_link), &strings)) {
        table.entries = elf_data_stored(file, &header);
        table.strings = elf_data_stored(file, &strings);
        table.count = table.entries.left / entry_size(table.word_size);
    }
    return table;
}

/* The bytes that an entry of the dynamic section points to. */
static struct cursor dynamic_data(const struct elf_file *file, uint64_t wanted)
{
    GElf_Phdr segment;
    struct cursor entries = {0};
    if (elf_data_segment(file, PT_DYNAMIC, &segment))
        entries = elf_data_at(file, segment.p_vaddr);
    for (uint64_t tag; (tag = cursor_unsigned(&entries, table_word_size(file)));) {
        uint64_t address = cursor_unsigned(&entries, table_word_size(file));
        if (tag == wanted)
            return elf_data_at(file, address);
    }
    return (struct cursor){.failed = true};
}

/* DT_GNU_HASH has no count of symbols, but they end with the last bucket's chain. The layout is the
 * one that _dl_setup_hash reads in glibc. */
static size_t count_by_gnu_hash(struct cursor hash, uint8_t word_size)
{
    uint32_t bucket_count = cursor_u32(&hash);
    uint32_t first_hashed = cursor_u32(&hash);
    uint64_t filter_words = cursor_u32(&hash);
    cursor_bytes(&hash, sizeof(uint32_t) + filter_words * word_size);
    size_t last = 0;
    for (uint32_t bucket = 0; bucket < bucket_count && !hash.failed; bucket++) {
        uint32_t first = cursor_u32(&hash);
        last = MAX(last, first);
    }
    if (last < first_hashed)
        return first_hashed;
    cursor_bytes(&hash, (last - first_hashed) * sizeof(uint32_t));
    while (!(cursor_u32(&hash) & 1) && !hash.failed)
        last++;
    return hash.failed ? 0 : last + 1;
}

struct elf_symtab elf_symtab_dynamic(const struct elf_file *file)
{
    struct elf_symtab table = {
        .word_size = table_word_size(file),
        .entries = dynamic_data(file, DT_SYMTAB),
        .strings = dynamic_data(file, DT_STRTAB),
        .versions = dynamic_data(file, DT_VERSYM),
    };
    struct cursor hash = dynamic_data(file, DT_HASH);
    cursor_u32(&hash);
    size_t count = cursor_u32(&hash);
    if (!count)
        count = count_by_gnu_hash(dynamic_data(file, DT_GNU_HASH), table.word_size);
    table.count = MIN(count, table.entries.left / entry_size(table.word_size));
    return table;
}

struct elf_symbol elf_symtab_get(const struct elf_symtab *table, size_t index)
{
    struct elf_symbol symbol = {0};
    if (index >= table->count)
        return symbol;
    struct cursor entry = table->entries;
    cursor_bytes(&entry, index * entry_size(table->word_size));
    symbol.name = table->strings;
    cursor_bytes(&symbol.name, cursor_u32(&entry));
    /* The two classes have the same fields, in another order. */
    struct cursor extent = table->word_size == 4 ? cursor_slice(&entry, 8) : (struct cursor){0};
    uint8_t info = cursor_u8(&entry);
    cursor_u8(&entry);
    symbol.section = cursor_u16(&entry);
    if (table->word_size == 8)
        extent = entry;
    symbol.address = cursor_unsigned(&extent, table->word_size);
    symbol.size = cursor_unsigned(&extent, table->word_size);
    symbol.type = GELF_ST_TYPE(info);
    symbol.binding = GELF_ST_BIND(info);

    struct cursor version = table->versions;
    cursor_bytes(&version, index * sizeof(uint16_t));
    symbol.is_old_version = cursor_u16(&version) & VERSION_HIDDEN;
    return symbol;
}

struct error *elf_symtab_open_embedded(const struct elf_file *file, struct elf_file **embedded)
{
    *embedded = NULL;
    GElf_Shdr header;
    if (!elf_file_section(file, ".gnu_debugdata", &header))
        return NULL;
    struct cursor packed = elf_data_stored(file, &header);
    TRY(memory_check(packed.left * BYTES_PER_PACKED_BYTE));
    /* Only the pages that get written take memory. */
    size_t capacity = (size_t)MAX_EMBEDDED_MEGABYTES << 20;
    AUTO_FREE uint8_t *bytes = heap_resize(NULL, capacity, 1);
    uint64_t memory_limit = MAX_DECODER_BYTES;
    size_t consumed = 0, size = 0;
    lzma_ret result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.next, &consumed,
                                                packed.left, bytes, &size, capacity);
    if (result == LZMA_BUF_ERROR)
        return error_new("it holds more than %d MB", MAX_EMBEDDED_MEGABYTES);
    if (result != LZMA_OK)
        return error_new("decompressing it failed (liblzma error %d)", result);
    return elf_file_open_bytes(bytes, size, embedded);
}
