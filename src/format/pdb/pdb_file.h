/* A PDB: its identity and its streams. It borrows the bytes. One thread at a time may use it. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "model/frame.h"

struct pdb_file;

/* The streams that the DBI stream's optional header lists, by their places there: DBGTYPE in
 * microsoft-pdb's langapi/include/pdb.h. */
enum pdb_debug_stream {
    PDB_DEBUG_FPO = 0,
    PDB_DEBUG_OMAP_TO_SOURCE = 3,
    PDB_DEBUG_OMAP_FROM_SOURCE = 4,
    PDB_DEBUG_SECTIONS = 5,
    PDB_DEBUG_FRAME_DATA = 9,
    PDB_DEBUG_ORIGINAL_SECTIONS = 10,
};

/* The error is the cause alone. Its code is EILSEQ if the file is damaged. */
MUST_CHECK struct error *pdb_file_open(const void *bytes, size_t size, struct pdb_file **file);

/* Accepts NULL. */
void pdb_file_close(struct pdb_file *file);

/* In the form of a module's, so that equal ids mean a match. */
struct build_id pdb_file_build_id(const struct pdb_file *file);

/* Whether it was linked with /DEBUG:FASTLINK, which leaves most symbols in the object files. */
bool pdb_file_is_partial(const struct pdb_file *file);

/* Empty if the PDB has none. The bytes last until the file is closed. */
struct cursor pdb_file_debug_stream(struct pdb_file *file, enum pdb_debug_stream stream);

/* An entry of the "/names" table, or "". */
const char *pdb_file_string(struct pdb_file *file, uint32_t offset);

/* Where a tool rearranged the image after the link, the PDB's records keep the addresses from
 * before. This gives such an address for one of the image, or 0 if there is none. */
uint32_t pdb_file_original_address(struct pdb_file *file, uint32_t address);

/* The reverse: where an address of the PDB's records lies in the image, or 0. */
uint32_t pdb_file_image_address(struct pdb_file *file, uint32_t address);

/* Streams with fixed numbers: snPDB, snTpi, snDbi and snIpi in microsoft-pdb's
 * PDB/dbi/dbiimpl.h. */
enum {
    PDB_STREAM_INFO = 1,
    PDB_STREAM_TYPES = 2,
    PDB_STREAM_DBI = 3,
    PDB_STREAM_IDS = 4,
};

/* The parts of the DBI stream, in their order there. */
enum pdb_dbi_part {
    PDB_DBI_MODULES,
    PDB_DBI_CONTRIBUTIONS,
    PDB_DBI_SECTION_MAP,
    PDB_DBI_SOURCES,
    PDB_DBI_TYPE_SERVERS,
    PDB_DBI_EDIT_NAMES,
    PDB_DBI_DEBUG_STREAMS,
    PDB_DBI_PART_COUNT,
};

struct pdb_dbi {
    uint16_t machine;
    uint16_t publics_stream;
    uint16_t symbols_stream;
};

const struct pdb_dbi *pdb_file_dbi(const struct pdb_file *file);

/* These two are empty if there are no such bytes, and last until the file is closed. */
struct cursor pdb_file_dbi_part(struct pdb_file *file, enum pdb_dbi_part part);
struct cursor pdb_file_stream(struct pdb_file *file, uint32_t stream);

/* Some of a stream, without the cost of the rest. The cursor has failed if the stream is shorter.
 * Bytes that lie apart in the file are joined in `scratch`, in place of what it held. */
struct cursor pdb_file_read(const struct pdb_file *file, uint32_t stream, uint64_t offset,
                            uint64_t size, struct buffer *scratch);
