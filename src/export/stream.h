/* Where an export goes as it is made, so that none need be held in memory whole. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* With a NULL `drain`, the bytes only pile up, and the stream's owner takes them at the end. */
struct export_stream {
    struct buffer bytes;
    /* Takes what has piled up. After it has returned false it is not called again. */
    bool (*drain)(struct export_stream *stream);
    bool has_failed;
};

/* The stream's owner calls this at the end. */
static inline void export_stream_flush(struct export_stream *stream)
{
    if (!stream->drain)
        return;
    stream->has_failed = stream->has_failed || !stream->drain(stream);
    stream->bytes.size = 0;
}

/* A writer calls this between records, and it flushes a full buffer. False once a flush has failed.
 */
static inline bool export_stream_checkpoint(struct export_stream *stream)
{
    if (stream->bytes.size >= 64 * 1024)
        export_stream_flush(stream);
    return !stream->has_failed;
}
