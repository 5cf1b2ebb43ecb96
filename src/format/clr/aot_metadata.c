#include "format/clr/aot_metadata.h"

/* HandleType, in NativeFormatReaderCommonGen.cs. */
enum record_kind {
    NAMESPACE_DEFINITION = 0x2f,
    NAMESPACE_REFERENCE = 0x30,
    TYPE_DEFINITION = 0x3a,
    TYPE_INSTANTIATION = 0x3c,
    TYPE_REFERENCE = 0x3d,
    TYPE_SPECIFICATION = 0x3e,
};

enum {
    MAX_DEPTH = 64,
    MAX_STRING_BYTES = 1024,
    MAX_NUMBER_BYTES = 5,
};

struct handle {
    uint32_t kind;
    uint32_t offset;
};

/* The low bits that are set in the first byte count the bytes that follow. */
static uint32_t read_bits(struct cursor *bytes, unsigned *bit_count)
{
    uint8_t first = cursor_u8(bytes);
    unsigned size = 1 + (unsigned)__builtin_ctz(~(unsigned)first);
    *bit_count = size < MAX_NUMBER_BYTES ? 7 * size : 32;
    if (size > MAX_NUMBER_BYTES)
        cursor_fail(bytes);
    if (size >= MAX_NUMBER_BYTES)
        return cursor_u32(bytes);
    uint32_t bits = first;
    for (unsigned index = 1; index < size; index++)
        bits |= (uint32_t)cursor_u8(bytes) << 8 * index;
    return bits >> size;
}

uint32_t aot_read_unsigned(struct cursor *bytes)
{
    unsigned bit_count;
    return read_bits(bytes, &bit_count);
}

int32_t aot_read_signed(struct cursor *bytes)
{
    unsigned bit_count;
    uint32_t bits = read_bits(bytes, &bit_count);
    return (int32_t)(bits << (32 - bit_count)) >> (32 - bit_count);
}

static struct cursor record_at(const struct aot_metadata *metadata, uint32_t offset)
{
    struct cursor record = metadata->bytes;
    cursor_bytes(&record, offset);
    return record;
}

static void skip_numbers(struct cursor *record, unsigned count)
{
    while (count--)
        aot_read_unsigned(record);
}

/* Where a field allows several kinds of record, the kind is in its low bits. */
static struct handle read_handle(const struct aot_metadata *metadata, struct cursor *record)
{
    uint32_t bits = aot_read_unsigned(record);
    return (struct handle){bits & ((1U << metadata->kind_bits) - 1), bits >> metadata->kind_bits};
}

static bool append_string(const struct aot_metadata *metadata, uint32_t offset, struct buffer *text)
{
    if (!offset)
        return true;
    struct cursor record = record_at(metadata, offset);
    struct cursor string = cursor_slice(&record, aot_read_unsigned(&record));
    if (!string.next || string.left > MAX_STRING_BYTES || memchr(string.next, 0, string.left))
        return false;
    buffer_append(text, string.next, string.left);
    return true;
}

/* One part of a qualified name. */
struct part {
    uint32_t name;
    char separator; /* from the part before */
};

/* Steps from a type or a namespace to what encloses it, whose kind is 0 at the root. */
static bool read_part(const struct aot_metadata *metadata, struct handle *at, struct part *part)
{
    struct cursor record = record_at(metadata, at->offset);
    struct handle outer;
    *part = (struct part){0, '.'};
    switch (at->kind) {
    case TYPE_DEFINITION:
        skip_numbers(&record, 2); /* its flags and base type */
        outer = (struct handle){NAMESPACE_DEFINITION, aot_read_unsigned(&record)};
        part->name = aot_read_unsigned(&record);
        skip_numbers(&record, 2); /* its size and packing */
        uint32_t enclosing = aot_read_unsigned(&record);
        outer = enclosing ? (struct handle){TYPE_DEFINITION, enclosing} : outer;
        break;
    case TYPE_REFERENCE:
    case NAMESPACE_DEFINITION:
    case NAMESPACE_REFERENCE:
        outer = read_handle(metadata, &record);
        part->name = aot_read_unsigned(&record);
        if (at->kind != TYPE_REFERENCE && outer.kind != at->kind)
            outer.kind = 0; /* it is an assembly */
        break;
    case TYPE_SPECIFICATION:
    case TYPE_INSTANTIATION:
        outer = read_handle(metadata, &record);
        break;
    default:
        return false;
    }
    if (outer.kind == TYPE_DEFINITION || outer.kind == TYPE_REFERENCE)
        part->separator = '+';
    *at = outer;
    return !record.failed;
}

uint32_t aot_metadata_method_name(const struct aot_metadata *metadata, uint32_t method)
{
    struct cursor record = record_at(metadata, method);
    skip_numbers(&record, 2); /* two sets of flags */
    uint32_t name = aot_read_unsigned(&record);
    return record.failed ? 0 : name;
}

bool aot_metadata_append_name(const struct aot_metadata *metadata, uint32_t type, uint32_t name,
                              struct buffer *text)
{
    struct part parts[MAX_DEPTH] = {{name, '.'}};
    size_t count = 1;
    unsigned offset_bits = 32 - metadata->kind_bits;
    for (struct handle at = {type >> offset_bits, type & ((1U << offset_bits) - 1)}; at.kind;) {
        if (count == MAX_DEPTH || !read_part(metadata, &at, &parts[count++]))
            return false;
    }
    size_t start = text->size;
    for (size_t index = count; index--;) {
        if (parts[index].name && text->size > start)
            buffer_append_byte(text, (uint8_t)parts[index].separator);
        if (!append_string(metadata, parts[index].name, text))
            return false;
    }
    return count > 1 && name;
}
