#include "export/gzip_stream.h"

enum {
    GZIP_WINDOW = MAX_WBITS + 16,
    MEMORY_LEVEL = 8,
    STEP = 64 * 1024,
};

static void pack(struct gzip_stream *gzip, int flush)
{
    z_stream *deflater = &gzip->deflater;
    deflater->next_in = gzip->plain.bytes.bytes;
    deflater->avail_in = (uInt)gzip->plain.bytes.size;
    do {
        deflater->avail_out = STEP;
        deflater->next_out = buffer_extend(&gzip->packed->bytes, STEP);
        deflate(deflater, flush);
        gzip->packed->bytes.size -= deflater->avail_out;
    } while (!deflater->avail_out);
}

static bool drain(struct export_stream *plain)
{
    struct gzip_stream *gzip = CONTAINER_OF(plain, struct gzip_stream, plain);
    pack(gzip, Z_NO_FLUSH);
    return export_stream_checkpoint(gzip->packed);
}

struct error *gzip_stream_init(struct gzip_stream *gzip, struct export_stream *packed)
{
    *gzip = (struct gzip_stream){.plain.drain = drain, .packed = packed};
    int status = deflateInit2(&gzip->deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                              MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    return status == Z_OK ? NULL : error_new("cannot compress the export: %s", zError(status));
}

void gzip_stream_finish(struct gzip_stream *gzip)
{
    pack(gzip, Z_FINISH);
    deflateEnd(&gzip->deflater);
    buffer_deinit(&gzip->plain.bytes);
}
