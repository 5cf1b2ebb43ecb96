/* Expands the three formats of [MS-XCA], in which a trace's buffers may be compressed. */
#pragma once

#include "base/cursor.h"

/* COMPRESSION_FORMAT_* in winnt.h. */
enum etl_compression {
    ETL_LZNT1 = 2,
    ETL_XPRESS = 3,
    ETL_XPRESS_HUFFMAN = 4,
};

/* Stops when the output is full, when the input ends, or at damage. Returns the bytes written. */
size_t etl_decompress(enum etl_compression format, struct cursor input, uint8_t *output,
                      size_t size);
