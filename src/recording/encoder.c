#include "recording/encoder.h"

enum {
    /* Small enough that packing one does not hold up sampling for long. */
    FULL_CHUNK_SIZE = 256 << 10,
    MAX_CACHED_STRINGS = 48 << 10,
    MAX_CACHED_STRING_BYTES = 3 << 20,
};

static const char no_memory[] = "there is no memory to compress it with";

void section_put_delta(struct section *section, uint64_t value)
{
    buffer_append_sleb128(&section->bytes, (int64_t)(value - section->state.previous));
    section->state.previous = value;
}

void section_put_reference(struct section *section, uint32_t number)
{
    /* A new entry is just past the highest so far, and an old one repeats the same bytes. */
    uint64_t highest = section->state.highest;
    section_put(section, number > highest ? (number - highest) * 2 - 1 : (uint64_t)number * 2);
    section->state.highest = MAX(highest, number);
}

void section_put_attribute(struct section *section, enum attribute_key key, uint64_t value,
                           uint64_t usual)
{
    if (value == usual)
        return;
    section_put(section, key);
    section_put(section, value);
}

void section_put_bytes_attribute(struct section *section, enum attribute_key key, const void *bytes,
                                 size_t size)
{
    section_put_attribute(section, key, size, 0);
    buffer_append(&section->bytes, bytes, size);
}

static size_t stored_length(const char *text)
{
    size_t length = text ? strnlen(text, RECORDING_MAX_STRING_SIZE) : 0;
    if (length < RECORDING_MAX_STRING_SIZE)
        return length;
    /* Cut between two UTF-8 characters. */
    for (int step = 0; step < 3 && (text[length] & 0xc0) == 0x80; step++)
        length--;
    return length;
}

size_t section_put_text_attribute(struct section *section, enum attribute_key key, const char *text)
{
    size_t length = stored_length(text);
    section_put_bytes_attribute(section, key, text, length);
    return length;
}

void encoder_append_text(struct buffer *bytes, const char *text)
{
    buffer_append(bytes, text, stored_length(text));
    buffer_append_byte(bytes, 0);
}

uint32_t encoder_add_string(struct encoder *encoder, const char *text)
{
    size_t length = stored_length(text);
    if (!length)
        return 0;
    struct intern_table *strings = &encoder->strings;
    if (strings->entries.count >= MAX_CACHED_STRINGS ||
        encoder->string_bytes >= MAX_CACHED_STRING_BYTES) {
        encoder->strings_evicted += (uint32_t)strings->entries.count;
        encoder->string_bytes = 0;
        intern_deinit(strings);
    }
    size_t known = strings->entries.count;
    uint32_t number = intern_bytes(strings, text, length);
    if (number > known) {
        encoder_append_text(&encoder->sections[SECTION_STRINGS].bytes, text);
        encoder->string_bytes += length;
        encoder->table_cost += COST_STRING + length;
    }
    return encoder->strings_evicted + number;
}

void encoder_put_string(struct encoder *encoder, struct section *section, const char *text)
{
    section_put_reference(section, encoder_add_string(encoder, text));
}

static size_t size_of_sections(const struct encoder *encoder)
{
    size_t size = 0;
    for (size_t kind = 0; kind < SECTION_KIND_COUNT; kind++)
        size += encoder->sections[kind].bytes.size;
    return size;
}

size_t encoder_unsealed_size(const struct encoder *encoder)
{
    return size_of_sections(encoder) + encoder->packing.size;
}

struct packing_work {
    struct work work;
    struct encoder *encoder;
};

static void pack(struct work *work)
{
    struct encoder *encoder = CONTAINER_OF(work, struct packing_work, work)->encoder;
    struct packing *packing = &encoder->packing;
    packing->has_failed =
        !chunk_pack(&encoder->packer, CHUNK_DATA, packing->parts, packing->count, &packing->packed);
}

static void finish_packing(struct encoder *encoder)
{
    struct packing *packing = &encoder->packing;
    if (!packing->count)
        return;
    work_queue_wait(encoder->packing_queue);
    if (packing->has_failed)
        encoder->failure = encoder->failure ?: no_memory;
    buffer_append(&encoder->sealed, packing->packed.bytes, packing->packed.size);
    packing->packed.size = packing->count = packing->size = 0;
}

static void start_packing(struct encoder *encoder, struct work_queue *queue)
{
    finish_packing(encoder);
    struct packing *packing = &encoder->packing;
    for (size_t kind = 0; kind < SECTION_KIND_COUNT; kind++) {
        struct section *section = &encoder->sections[kind];
        if (section->bytes.size && !encoder->failure) {
            struct buffer *part = &packing->parts[packing->count++];
            part->size = 0;
            buffer_append_uleb128(part, kind);
            buffer_append_uleb128(part, section->bytes.size);
            buffer_append(part, section->bytes.bytes, section->bytes.size);
            packing->size += part->size;
        }
        section->bytes.size = 0;
        section->state = (struct section_state){0};
    }
    if (!packing->count)
        return;
    struct packing_work *work = heap_allocate(1, sizeof(*work));
    *work = (struct packing_work){{.run = pack, .size = sizeof(*work)}, encoder};
    work_queue_add(queue, &work->work);
    if (!queue)
        finish_packing(encoder);
}

void encoder_end_record(struct encoder *encoder, uint64_t cost)
{
    encoder->table_cost += cost;
    if (encoder->table_cost > RECORDING_MAX_TABLE_COST)
        encoder->failure = "it holds as many distinct stacks and names as a recording can";
    if (size_of_sections(encoder) >= FULL_CHUNK_SIZE)
        start_packing(encoder, encoder->packing_queue);
}

void encoder_pack(struct encoder *encoder, enum chunk_kind kind, const struct buffer *parts,
                  size_t count, struct buffer *output)
{
    finish_packing(encoder);
    if (!encoder->failure && !chunk_pack(&encoder->packer, kind, parts, count, output))
        encoder->failure = no_memory;
}

void encoder_seal(struct encoder *encoder)
{
    start_packing(encoder, NULL);
}

void encoder_deinit(struct encoder *encoder)
{
    finish_packing(encoder);
    for (size_t kind = 0; kind < SECTION_KIND_COUNT; kind++) {
        buffer_deinit(&encoder->sections[kind].bytes);
        buffer_deinit(&encoder->packing.parts[kind]);
    }
    buffer_deinit(&encoder->packing.packed);
    buffer_deinit(&encoder->sealed);
    intern_deinit(&encoder->strings);
    chunk_packer_deinit(&encoder->packer);
}
