/* One buffer of a trace: its header, and the records in it. All here borrows the caller's bytes. */
#pragma once

#include "base/buffer.h"
#include "format/etl/etl_compression.h"
#include "format/etl/etw_record.h"

enum {
    ETL_BUFFER_HEADER_SIZE = 72, /* WMI_BUFFER_HEADER in phnt's ntwmi.h */
    ETL_MAX_BUFFER = 16 << 20,   /* the documented limit of EVENT_TRACE_PROPERTIES.BufferSize */
};

struct etl_buffer_header {
    uint32_t stored_size; /* in the file, where the next buffer follows */
    uint32_t used_size;   /* once expanded; both sizes count the header */
    uint16_t cpu;
    /* Only the first buffer of a compressed trace tells this, for all of them. */
    enum etl_compression compression;
    bool is_compressed;
    bool follows_loss;
};

/* False if the bytes cannot be the start of a buffer. */
bool etl_buffer_parse_header(struct cursor bytes, struct etl_buffer_header *header);

struct etl_buffer {
    struct cursor records;
    uint64_t timestamp;
    uint16_t cpu;
    bool is_damaged; /* some of its records cannot be read; final once they have all been taken */
};

/* `bytes` start with the header, and may stop short. Compressed records are expanded into
 * `scratch`, which must then stay as it is while they are read. */
void etl_buffer_open(struct etl_buffer *buffer, struct cursor bytes,
                     enum etl_compression compression, struct buffer *scratch);

/* False after the last record. Kernel classes that etw_provider.h lacks have a GUID of zeros. */
bool etl_buffer_next(struct etl_buffer *buffer, struct etw_record *record);

/* The time of the first record, from the first few hundred bytes alone. False if they hold none. */
bool etl_buffer_first_time(struct cursor bytes, enum etl_compression compression, uint64_t *time);
