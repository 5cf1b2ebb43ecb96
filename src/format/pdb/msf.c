/* The superblock is BIGMSF_HDR, in microsoft-pdb's PDB/msf/msf.cpp. LLVM's "The MSF File Format"
 * describes the stream directory. */
#include "format/pdb/msf.h"

#include <errno.h>

struct error *msf_damage(const char *cause)
{
    struct error *error = error_new("%s", cause);
    error->code = EILSEQ;
    return error;
}

static uint64_t block_list_size(const struct msf *msf, uint64_t size)
{
    return (size + msf->block_size - 1) / msf->block_size * sizeof(uint32_t);
}

static uint64_t file_offset(const struct msf *msf, struct msf_stream stream, uint64_t offset)
{
    uint32_t block;
    memcpy(&block, stream.blocks + offset / msf->block_size * sizeof(block), sizeof(block));
    return (uint64_t)block * msf->block_size + offset % msf->block_size;
}

static struct cursor read_blocks(const struct msf *msf, struct msf_stream stream, uint64_t offset,
                                 uint64_t size, struct buffer *scratch)
{
    if (offset > stream.size || size > stream.size - offset)
        return (struct cursor){.failed = true};
    scratch->size = 0;
    while (scratch->size < size) {
        uint64_t at = offset + scratch->size, left = size - scratch->size;
        uint64_t start = file_offset(msf, stream, at);
        uint64_t length = msf->block_size - at % msf->block_size;
        while (length < left && file_offset(msf, stream, at + length) == start + length)
            length += msf->block_size;

        struct cursor file = msf->file;
        cursor_bytes(&file, start);
        struct cursor run = cursor_slice(&file, MIN(length, left));
        if (run.failed || run.left == size)
            return run;
        buffer_append(scratch, run.next, run.left);
    }
    return cursor_over(scratch->bytes, size);
}

static bool skip_text(struct cursor *cursor, const char *text, size_t size)
{
    return cursor->left >= size && memcmp(cursor->next, text, size) == 0 &&
           cursor_bytes(cursor, size);
}

static struct error *check_signature(struct cursor *header)
{
    static const char current[] = "Microsoft C/C++ MSF 7.00\r\n\032DS\0\0";
    static const char old[] = "Microsoft C/C++ program database 2.00";
    if (skip_text(header, current, sizeof(current)))
        return NULL;
    if (skip_text(header, "BSJB", 4))
        return error_new("it is a portable PDB, which describes .NET source and no machine code");
    if (skip_text(header, old, sizeof(old) - 1))
        return error_new("it is a PDB of version 2.0, from Visual C++ 6 or before");
    if (skip_text(header, "MSCF", 4))
        return error_new("it is a compressed cabinet; unpack it with expand or cabextract");
    return msf_damage("it is not a PDB");
}

static bool read_directory(struct msf *msf, struct cursor directory)
{
    struct cursor sizes = cursor_slice(&directory, cursor_u32(&directory) * 4ULL);
    uint64_t total = 0;
    while (sizes.left && !directory.failed) {
        uint32_t size = cursor_u32(&sizes);
        if (size == UINT32_MAX) /* deleted */
            size = 0;
        total += size;
        array_push(&msf->streams,
                   (struct msf_stream){size, cursor_bytes(&directory, block_list_size(msf, size))});
    }
    /* Streams that shared blocks could make a small file cost any amount of memory. */
    return !directory.failed && total <= msf->file.left;
}

struct error *msf_init(struct msf *msf, const void *bytes, size_t size)
{
    *msf = (struct msf){.file = cursor_over(bytes, size)};
    struct cursor header = msf->file;
    TRY(check_signature(&header));
    msf->block_size = cursor_u32(&header);
    cursor_u32(&header); /* the free block map */
    uint32_t block_count = cursor_u32(&header);
    struct msf_stream directory = {.size = cursor_u32(&header)};
    cursor_u32(&header);
    if (header.failed || (uint64_t)block_count * msf->block_size > size)
        return msf_damage("it is cut short");
    if (msf->block_size < 512 || (msf->block_size & (msf->block_size - 1)) || directory.size > size)
        return msf_damage("its header is damaged");

    struct msf_stream list = {.size = (uint32_t)block_list_size(msf, directory.size)};
    list.blocks = cursor_bytes(&header, block_list_size(msf, list.size));
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    if (list.blocks)
        directory.blocks = read_blocks(msf, list, 0, list.size, &scratch).next;
    if (!directory.blocks ||
        !read_directory(msf, read_blocks(msf, directory, 0, directory.size, &msf->directory)))
        return msf_damage("its list of streams is damaged");
    return NULL;
}

void msf_deinit(struct msf *msf)
{
    buffer_deinit(&msf->directory);
    array_deinit(&msf->streams);
}

uint32_t msf_stream_size(const struct msf *msf, uint32_t stream)
{
    return stream < msf->streams.count ? msf->streams.items[stream].size : 0;
}

struct cursor msf_read(const struct msf *msf, uint32_t stream, uint64_t offset, uint64_t size,
                       struct buffer *scratch)
{
    if (stream >= msf->streams.count)
        return (struct cursor){.failed = true};
    return read_blocks(msf, msf->streams.items[stream], offset, size, scratch);
}
