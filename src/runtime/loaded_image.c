#include "runtime/loaded_image.h"

#include "format/pe/pe_file.h"

/* Elf64_Ehdr and Elf64_Phdr, in elf.h, which Windows' compilers lack. */
enum {
    ELF_MAGIC = 0x464c457f,
    ELF_SEGMENTS_OFFSET = 32,
    ELF_SEGMENT_COUNT = 56,
    SEGMENT_SIZE = 56,
    SEGMENT_LOAD = 1,
    SEGMENT_RELRO = 0x6474e552,
    SEGMENT_IS_WRITABLE = 2,
};

enum {
    HEADER_BYTES = 4096,
    MAX_PART_BYTES = 4 << 20,
};

static struct image_part part_of(uint64_t start, uint64_t size)
{
    uint64_t skipped = -start % 8;
    if (size < skipped || size > MAX_PART_BYTES)
        return (struct image_part){0};
    return (struct image_part){start + skipped, (size - skipped) / 8 * 8};
}

static uint64_t number_at(const uint8_t *headers, size_t offset, size_t size)
{
    struct cursor bytes = cursor_over(headers + offset, size);
    return cursor_unsigned(&bytes, size);
}

/* The variables are in the writable segment that has the most zeroed bytes. */
static struct loaded_image read_elf(const uint8_t *headers, uint64_t base)
{
    struct loaded_image image = {.all.start = base};
    uint64_t most_zeroed = 0;
    struct cursor segments = cursor_over(headers, HEADER_BYTES);
    cursor_bytes(&segments, number_at(headers, ELF_SEGMENTS_OFFSET, 8));
    for (uint64_t left = number_at(headers, ELF_SEGMENT_COUNT, 2); left && !segments.failed;
         left--) {
        struct cursor segment = cursor_slice(&segments, SEGMENT_SIZE);
        uint32_t type = cursor_u32(&segment);
        uint32_t flags = cursor_u32(&segment);
        cursor_u64(&segment);
        uint64_t address = cursor_u64(&segment);
        cursor_u64(&segment);
        uint64_t stored = cursor_u64(&segment);
        uint64_t size = cursor_u64(&segment);
        if (type == SEGMENT_LOAD)
            image.all.size = address + size;
        if (type == SEGMENT_LOAD && (flags & SEGMENT_IS_WRITABLE) && size - stored > most_zeroed) {
            most_zeroed = size - stored;
            image.variables = part_of(base + address, size);
        }
        if (type == SEGMENT_RELRO)
            image.constants = part_of(base + address, size);
    }
    return image;
}

/* Microsoft's linker puts .rdata just before .data, which is the largest writable section. */
static struct loaded_image read_pe(const uint8_t *headers, uint64_t base)
{
    struct pe_file file;
    struct error *error = pe_file_parse(headers, HEADER_BYTES, PE_LAYOUT_MEMORY, &file);
    error_free(error);
    if (error)
        return (struct loaded_image){0};
    struct loaded_image image = {.all = {base, file.stamp.size}};
    for (size_t index = 1; index < file.section_count; index++) {
        struct pe_range range = file.sections[index].range;
        struct pe_range before = file.sections[index - 1].range;
        if (!file.sections[index].is_writable || range.size <= image.variables.size)
            continue;
        image.variables = part_of(base + range.address, range.size);
        image.constants = part_of(base + before.address, before.size);
    }
    return image;
}

struct loaded_image loaded_image_at(struct live_process *process, uint64_t headers)
{
    uint8_t bytes[HEADER_BYTES];
    if (!headers || !live_read(process, headers, bytes, sizeof(bytes)))
        return (struct loaded_image){0};
    if (number_at(bytes, 0, 4) != ELF_MAGIC)
        return read_pe(bytes, headers);
    return process->word_size == 8 ? read_elf(bytes, headers) : (struct loaded_image){0};
}

struct loaded_image loaded_image_find(struct live_process *process, const char *pattern)
{
    static const char *const name = LIVE_HEADERS;
    uint64_t headers = 0;
    error_free(live_find_exports(process, pattern, &name, 1, &headers));
    return loaded_image_at(process, headers);
}

bool image_part_read(struct live_process *process, struct image_part part, struct buffer *bytes)
{
    bytes->size = 0;
    if (part.size && !live_read(process, part.start, buffer_extend(bytes, part.size), part.size))
        bytes->size = 0;
    return bytes->size;
}
