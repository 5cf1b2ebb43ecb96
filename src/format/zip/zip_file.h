/* Lists the files in a zip archive, and unpacks them one at a time, in constant memory. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/error.h"

struct zip_entry {
    const char *name; /* without its folders */
    uint64_t offset;  /* of its local header */
    uint64_t packed_size;
    uint64_t size;
    uint32_t crc;
    uint16_t method;
    uint16_t flags;
};

struct zip_file {
    FILE *stream; /* borrowed */
    ARRAY(struct zip_entry) entries;
    struct arena storage;
};

struct zip_sink {
    struct error *(*write)(struct zip_sink *sink, const uint8_t *bytes, size_t size);
};

/* Whether the stream starts as an archive does. */
bool zip_file_has_magic(FILE *stream);

/* The stream must be able to seek. Call deinit after a failure too. */
MUST_CHECK struct error *zip_file_init(struct zip_file *zip, FILE *stream);
void zip_file_deinit(struct zip_file *zip);

/* Fails if the chosen entries together would expand as no single one may. */
MUST_CHECK struct error *zip_file_check_expansion(const struct zip_file *zip,
                                                  bool (*is_chosen)(const struct zip_entry *entry));

/* The sink never gets more than the entry's size. The error is the sink's, or the cause alone. */
MUST_CHECK struct error *zip_file_unpack(const struct zip_file *zip, const struct zip_entry *entry,
                                         struct zip_sink *sink);
