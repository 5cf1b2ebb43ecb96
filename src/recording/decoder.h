/* Turns the payloads of chunks into a recording's tables and samples, checking every number. */
#pragma once

#include "base/cursor.h"
#include "recording/layout.h"
#include "recording/reader.h"

struct decoder {
    struct recording *recording; /* borrowed, as is the sink, which may be NULL */
    struct sample_sink *sink;
    ARRAY(const char *) strings;
    ARRAY(uint32_t) depths; /* of each stack node */
    uint64_t table_cost;
    uint64_t max_bytes;   /* of the file, for its reader */
    uint64_t latest_time; /* of any sample */
    bool ended;           /* the writer marked the recording as complete */
    const char *excess;   /* NULL, or which limit the last payload passed */
    /* For a reader that keeps the stack nodes of one chunk at a time: */
    size_t dropped_nodes;           /* those before the table's first; 0 for any other reader */
    enum section_kind only_section; /* 0 for all */
    /* Stays zeroed. Each sample starts as a copy, since GCC zeroes a struct this large with the
     * slower `rep stos`. */
    struct sample blank_sample;
};

/* `recording` must be initialised, and hold no more than a header. */
void decoder_init(struct decoder *decoder, struct recording *recording, struct sample_sink *sink);
void decoder_deinit(struct decoder *decoder);

/* These fail at the first record that is malformed or past a limit. Those before it are kept. */
MUST_CHECK bool decoder_read_header(struct decoder *decoder, struct cursor payload);
MUST_CHECK bool decoder_read_data(struct decoder *decoder, struct cursor payload);
