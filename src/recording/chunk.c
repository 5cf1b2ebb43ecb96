#include "recording/chunk.h"

#include "recording/layout.h"

enum {
    FIELDS_SIZE = 12, /* kind, stored size and size; the checksum follows them */
    ENVELOPE_SIZE = FIELDS_SIZE + 4,
    RAW_DEFLATE = -MAX_WBITS,
    /* zlib's usual level takes five times as long over new stacks, and saves 2%. */
    LEVEL = 4,
    MEMORY_LEVEL = 8,
    /* A smaller part saves less with a Huffman code of its own than the code's table takes. */
    MIN_BLOCK_SIZE = 256,
};

static uint32_t checksum(const uint8_t *fields, const uint8_t *stored, size_t size)
{
    uLong sum = crc32(0, fields, FIELDS_SIZE);
    return (uint32_t)(size ? crc32(sum, stored, (uInt)size) : sum);
}

static bool expands_too_much(size_t stored_size, size_t size)
{
    return size > (uint64_t)stored_size * RECORDING_MAX_EXPANSION;
}

static void deflate_part(z_stream *stream, const struct buffer *part, int flush,
                         struct buffer *output)
{
    stream->next_in = part->bytes;
    stream->avail_in = (uInt)part->size;
    do {
        stream->avail_out = (uInt)part->size + 4096;
        stream->next_out = buffer_extend(output, stream->avail_out);
        deflate(stream, flush);
        output->size -= stream->avail_out;
    } while (!stream->avail_out);
}

static void deflate_parts(z_stream *stream, int strategy, const struct buffer *parts, size_t count,
                          struct buffer *output)
{
    deflateReset(stream);
    /* Some releases of zlib write a block here, and must not do so through an old pointer. */
    stream->avail_out = 0;
    deflateParams(stream, LEVEL, strategy);
    for (size_t index = 0; index < count; index++) {
        int flush = parts[index].size >= MIN_BLOCK_SIZE ? Z_BLOCK : Z_NO_FLUSH;
        deflate_part(stream, &parts[index], index + 1 == count ? Z_FINISH : flush, output);
    }
}

bool chunk_pack(struct chunk_packer *packer, uint32_t kind, const struct buffer *parts,
                size_t count, struct buffer *output)
{
    z_stream *stream = &packer->stream;
    if (!packer->started && deflateInit2(stream, LEVEL, Z_DEFLATED, RAW_DEFLATE, MEMORY_LEVEL,
                                         Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    packer->started = true;

    size_t start = output->size;
    uint32_t fields[4] = {kind};
    buffer_append(output, fields, ENVELOPE_SIZE);
    deflate_parts(stream, Z_DEFAULT_STRATEGY, parts, count, output);
    if (expands_too_much(stream->total_out, stream->total_in)) {
        /* Without matches, each byte takes at least a bit. */
        output->size = start + ENVELOPE_SIZE;
        deflate_parts(stream, Z_HUFFMAN_ONLY, parts, count, output);
    }
    fields[1] = (uint32_t)stream->total_out;
    fields[2] = (uint32_t)stream->total_in;
    fields[3] = checksum((uint8_t *)fields, output->bytes + start + ENVELOPE_SIZE, fields[1]);
    memcpy(output->bytes + start, fields, ENVELOPE_SIZE);
    return true;
}

void chunk_packer_deinit(struct chunk_packer *packer)
{
    if (packer->started)
        deflateEnd(&packer->stream);
    *packer = (struct chunk_packer){0};
}

static enum chunk_status short_read(const struct chunk *chunk, FILE *file)
{
    if (ferror(file))
        return CHUNK_UNREADABLE;
    return chunk->file_size ? CHUNK_CUT : CHUNK_ABSENT;
}

enum chunk_status chunk_read(struct chunk *chunk, FILE *file)
{
    uint8_t envelope[ENVELOPE_SIZE];
    chunk->file_size = fread(envelope, 1, sizeof(envelope), file);
    if (chunk->file_size < sizeof(envelope))
        return short_read(chunk, file);

    struct cursor fields = cursor_over(envelope, sizeof(envelope));
    chunk->kind = cursor_u32(&fields);
    uint32_t stored_size = cursor_u32(&fields);
    chunk->size = cursor_u32(&fields);
    if (stored_size > RECORDING_MAX_CHUNK_SIZE)
        return CHUNK_TOO_LARGE;

    chunk->stored.size = 0;
    uint8_t *stored = buffer_extend(&chunk->stored, stored_size);
    size_t got = fread(stored, 1, stored_size, file);
    chunk->file_size += got;
    if (got < stored_size)
        return short_read(chunk, file);
    return cursor_u32(&fields) == checksum(envelope, stored, got) ? CHUNK_INTACT : CHUNK_CORRUPT;
}

enum chunk_status chunk_unpack(struct chunk *chunk, struct cursor *payload)
{
    if (chunk->size > RECORDING_MAX_CHUNK_SIZE || expands_too_much(chunk->stored.size, chunk->size))
        return CHUNK_TOO_LARGE;
    chunk->payload.size = 0;
    z_stream stream = {
        .next_in = chunk->stored.bytes,
        .avail_in = (uInt)chunk->stored.size,
        .next_out = buffer_extend(&chunk->payload, chunk->size),
        .avail_out = chunk->size,
    };
    if (inflateInit2(&stream, RAW_DEFLATE) != Z_OK)
        return CHUNK_TOO_LARGE;
    bool exact = inflate(&stream, Z_FINISH) == Z_STREAM_END && !stream.avail_out;
    inflateEnd(&stream);
    *payload = cursor_over(chunk->payload.bytes, chunk->size);
    return exact ? CHUNK_INTACT : CHUNK_CORRUPT;
}

void chunk_deinit(struct chunk *chunk)
{
    buffer_deinit(&chunk->stored);
    buffer_deinit(&chunk->payload);
}
