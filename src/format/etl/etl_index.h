/* Finds the buffers of a trace, stepping over damage. */
#pragma once

#include "format/etl/etl_buffer.h"
#include "format/etl/etl_file.h"

struct etl_index_entry {
    uint64_t first_time;
    uint64_t offset;
    uint32_t stored_size;
    uint32_t used_size;
    uint16_t cpu;
    bool is_first_of_cpu;
    const struct etl_index_entry *next_of_cpu;
};

struct etl_index {
    FILE *stream; /* borrowed */
    struct etl_header header;
    enum etl_compression compression;
    ARRAY(struct etl_index_entry) entries; /* by the time of their first records */
    struct etl_damage damage;
};

/* The error is the cause alone. Call deinit after a failure too. */
MUST_CHECK struct error *etl_index_init(struct etl_index *index, FILE *stream);
void etl_index_deinit(struct etl_index *index);
