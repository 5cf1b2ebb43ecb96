/* The framing that a PDB's CodeView symbol and type records share. This folder cites the sources
 * that Microsoft publishes as microsoft-pdb; the records are in its include/cvinfo.h. */
#pragma once

#include "format/pdb/pdb_file.h"

enum {
    CODEVIEW_SIGNATURE_C13 = 4, /* starts a module's symbols; older forms have lower ones */
};

struct codeview_record {
    uint16_t kind; /* 0 if the bytes held no whole record */
    struct cursor body;
};

static inline struct codeview_record codeview_next(struct cursor *records)
{
    struct cursor body = cursor_slice(records, cursor_u16(records));
    uint16_t kind = cursor_u16(&body);
    return (struct codeview_record){kind, body};
}

/* One record of a stream, as pdb_file_read gives bytes. */
static inline struct codeview_record codeview_read(const struct pdb_file *file, uint32_t stream,
                                                   uint64_t offset, struct buffer *scratch)
{
    struct cursor head = pdb_file_read(file, stream, offset, sizeof(uint16_t), scratch);
    size_t size = sizeof(uint16_t) + cursor_u16(&head);
    struct cursor whole = pdb_file_read(file, stream, offset, size, scratch);
    return codeview_next(&whole);
}

/* A CodeView address is a section's number and an offset in it. Packed into one number, called
 * `cv_address`, addresses sort and subtract. */
static inline uint64_t codeview_address(uint16_t section, uint32_t offset)
{
    return (uint64_t)section << 32 | offset;
}

static inline uint64_t codeview_read_address(struct cursor *cursor)
{
    uint32_t offset = cursor_u32(cursor);
    return codeview_address(cursor_u16(cursor), offset);
}
