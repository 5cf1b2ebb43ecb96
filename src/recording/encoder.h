/* Gathers records into sections, and sections into chunks. A zeroed encoder is ready. */
#pragma once

#include "base/intern.h"
#include "os/work_queue.h"
#include "recording/chunk.h"
#include "recording/layout.h"

struct section {
    struct buffer bytes;
    struct section_state state;
};

/* A chunk on its way through the packer, which may run on another thread. */
struct packing {
    struct buffer parts[SECTION_KIND_COUNT];
    size_t count; /* 0 if there is no such chunk */
    size_t size;  /* of the parts */
    struct buffer packed;
    bool has_failed;
};

struct encoder {
    struct section sections[SECTION_KIND_COUNT];
    struct buffer sealed; /* finished chunks that wait to be written */
    /* NULL, or why the recording cannot go on. Nothing is sealed once it is set. */
    const char *failure;
    uint64_t table_cost;
    struct intern_table strings; /* the recent ones */
    uint32_t strings_evicted;
    size_t string_bytes;
    struct chunk_packer packer;
    struct packing packing;
    struct work_queue *packing_queue; /* borrowed, for full chunks; or NULL */
};

static inline void section_put(struct section *section, uint64_t number)
{
    buffer_append_uleb128(&section->bytes, number);
}

/* Puts the difference from the section's previous value, which this one then becomes. */
void section_put_delta(struct section *section, uint64_t value);
void section_put_reference(struct section *section, uint32_t number);

/* Puts nothing if the value is the default. */
void section_put_attribute(struct section *section, enum attribute_key key, uint64_t value,
                           uint64_t usual);

/* Puts nothing if there are no bytes. */
void section_put_bytes_attribute(struct section *section, enum attribute_key key, const void *bytes,
                                 size_t size);

/* Puts nothing for NULL or "". Returns the length, once cut to the format's limit. */
size_t section_put_text_attribute(struct section *section, enum attribute_key key,
                                  const char *text);

/* Appends the text, cut to the format's limit, and a NUL. NULL counts as "". */
void encoder_append_text(struct buffer *bytes, const char *text);

/* The text's number among the strings, to which it is added if it is new. */
uint32_t encoder_add_string(struct encoder *encoder, const char *text);

/* Adds the text, and puts a reference to it. */
void encoder_put_string(struct encoder *encoder, struct section *section, const char *text);

size_t encoder_unsealed_size(const struct encoder *encoder);

/* Follows each record, with what it adds to a reader's tables. Seals a chunk that is full. */
void encoder_end_record(struct encoder *encoder, uint64_t cost);

/* The same for a record that ends with attributes. */
static inline void encoder_end_attributes(struct encoder *encoder, struct section *section,
                                          uint64_t cost)
{
    section_put(section, ATTRIBUTES_END);
    encoder_end_record(encoder, cost);
}

/* Appends a chunk to `output`, or sets `failure`. */
void encoder_pack(struct encoder *encoder, enum chunk_kind kind, const struct buffer *parts,
                  size_t count, struct buffer *output);

/* Moves all the sections into a chunk at the end of `sealed`. */
void encoder_seal(struct encoder *encoder);
void encoder_deinit(struct encoder *encoder);
