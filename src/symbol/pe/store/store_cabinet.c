/* The layout is that of Microsoft's [MS-CAB] (CFHEADER, CFFOLDER, CFFILE and CFDATA), and the
 * compression that of [MS-MCI]. */
#include "symbol/pe/store/store_cabinet.h"

#include <zlib.h>

#include "format/pdb/msf.h"

#define UNPACK_IT "unpack it with expand or cabextract"

enum {
    HAS_PREVIOUS_OR_NEXT = 3,
    HAS_RESERVED_AREAS = 4,
    METHOD_MASK = 15,
    METHOD_NONE = 0,
    METHOD_MSZIP = 1,
    MSZIP_SIGNATURE = 'C' | 'K' << 8,
    WINDOW_SIZE = 32 << 10,
    MAX_FILE_SIZE = 1 << 30,
};

struct contents {
    uint32_t size;
    uint16_t method;
    uint8_t block_padding;
    struct cursor blocks;
};

bool store_cabinet_has_magic(struct cursor bytes)
{
    return bytes.left >= 4 && memcmp(bytes.next, "MSCF", 4) == 0;
}

static struct error *read_contents(struct cursor cabinet, struct contents *contents)
{
    struct cursor header = cabinet, entry = cabinet;
    cursor_bytes(&header, 16);
    cursor_bytes(&entry, cursor_u32(&header));
    cursor_bytes(&header, 8);
    uint16_t file_count = cursor_u16(&header), flags = cursor_u16(&header);
    cursor_bytes(&header, 4);
    if (flags & HAS_RESERVED_AREAS) {
        uint16_t header_padding = cursor_u16(&header);
        cursor_u8(&header);
        contents->block_padding = cursor_u8(&header);
        cursor_bytes(&header, header_padding);
    }
    contents->blocks = cabinet;
    cursor_bytes(&contents->blocks, cursor_u32(&header));
    cursor_u16(&header);
    contents->method = cursor_u16(&header) & METHOD_MASK;
    contents->size = cursor_u32(&entry);
    if (header.failed || entry.failed)
        return msf_damage("it is a cabinet that is cut short");
    if (file_count != 1 || (flags & HAS_PREVIOUS_OR_NEXT))
        return error_new("it is a cabinet with several files or parts: " UNPACK_IT);
    if (contents->method > METHOD_MSZIP)
        return error_new("it is compressed with LZX or Quantum, not MSZIP: " UNPACK_IT);
    if (contents->size > MAX_FILE_SIZE)
        return error_new("it is a cabinet that holds over 1 GB: " UNPACK_IT);
    return NULL;
}

/* Each block is a deflate stream of its own, which may still refer to the blocks before. */
static bool inflate_block(struct cursor block, uint16_t size, struct buffer *file)
{
    z_stream stream = {0};
    if (cursor_u16(&block) != MSZIP_SIGNATURE || inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return false;
    uInt history = (uInt)MIN(file->size, WINDOW_SIZE);
    stream.next_out = buffer_extend(file, size);
    stream.avail_out = size;
    stream.next_in = (Bytef *)block.next;
    stream.avail_in = (uInt)block.left;
    inflateSetDictionary(&stream, stream.next_out - history, history);
    bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && !stream.avail_out;
    inflateEnd(&stream);
    return is_whole;
}

static bool append_block(struct contents *contents, struct buffer *file)
{
    cursor_u32(&contents->blocks);
    uint16_t stored_size = cursor_u16(&contents->blocks), size = cursor_u16(&contents->blocks);
    cursor_bytes(&contents->blocks, contents->block_padding);
    struct cursor block = cursor_slice(&contents->blocks, stored_size);
    if (block.failed || !size)
        return false;
    if (contents->method == METHOD_MSZIP)
        return inflate_block(block, size, file);
    buffer_append(file, block.next, block.left);
    return size == stored_size;
}

struct error *store_cabinet_expand(struct cursor cabinet, struct buffer *file)
{
    struct contents contents = {0};
    TRY(read_contents(cabinet, &contents));
    while (file->size < contents.size) {
        if (!append_block(&contents, file))
            return msf_damage("it is a cabinet that is damaged or cut short");
    }
    return NULL;
}
