/* Reads the metadata tables of ECMA-335 where a .NET runtime keeps them in its memory.
 *
 * It goes through the runtime's own index of them, CMiniMd or CMiniMdRW, and not through a file. So
 * it also serves assemblies that were loaded from bytes, bundled, or built by Reflection.Emit. */
#pragma once

#include "base/buffer.h"
#include "runtime/pages.h"

/* Start from the process in `pages`. */
struct metadata_reader {
    struct pages pages;
    uint32_t steps_left;    /* bounds the work for one name; reads fail at 0 */
    bool has_read_writable; /* tables that the process may be changing while we read them */
};

struct metadata {
    struct metadata_reader *reader;
    uint64_t definitions; /* of the tables' columns */
    uint64_t tables;
    uint64_t pool_size; /* of each table's pool, or 0 if they are read-only and have none */
    uint64_t strings;
    bool has_failed;
};

/* `importer` is an IMDInternalImport. False if it is none. */
bool metadata_open(struct metadata_reader *reader, uint64_t importer, struct metadata *metadata);

uint32_t metadata_major_version(struct metadata *metadata);

/* The row of the type that declares a method, or 0. `claimed` is the row that it is thought to be,
 * which is only checked, or 0 for a search. */
uint32_t metadata_owner(struct metadata *metadata, uint32_t method, uint32_t claimed);

/* These append a name, and are false if it cannot be read. A type's is spelled as the runtime does
 * it, such as "Shop.Cart`1+Item". */
bool metadata_append_assembly(struct metadata *metadata, struct buffer *text);
bool metadata_append_type(struct metadata *metadata, uint32_t row, struct buffer *text);
bool metadata_append_method(struct metadata *metadata, uint32_t row, struct buffer *text);
