/* The headers of a PE image: an .exe, .dll or .sys. It borrows the bytes and never changes, so
 * several threads may read one. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "model/frame.h"

enum pe_layout {
    PE_LAYOUT_FILE,
    PE_LAYOUT_MEMORY, /* as the loader maps it, with each section at its address */
};

/* IMAGE_DIRECTORY_ENTRY_* in winnt.h. */
enum pe_directory {
    PE_DIRECTORY_EXPORT = 0,
    PE_DIRECTORY_IMPORT = 1,
    PE_DIRECTORY_EXCEPTION = 3,
    PE_DIRECTORY_DEBUG = 6,
    PE_DIRECTORY_CLR = 14,
    PE_DIRECTORY_COUNT = 16,
};

enum {
    PE_MAX_SECTIONS = 96, /* the loader's limit: "COFF File Header" in Microsoft's "PE Format" */
};

/* Every address in this folder is an RVA: it counts from the image's base. */
struct pe_range {
    uint32_t address;
    uint32_t size;
};

struct pe_section {
    struct pe_range range;
    uint32_t file_offset;
    uint32_t file_size;
    bool is_code;
    bool is_writable;
};

struct pe_file {
    const uint8_t *bytes;
    size_t size;
    enum pe_layout layout;
    uint16_t machine;
    uint8_t word_size;
    uint32_t entry;
    uint64_t preferred_base;
    struct image_stamp stamp;
    struct build_id build_id; /* empty if it names no PDB */
    const char *pdb_path;     /* NULL if it names none */
    uint32_t symbol_offset;   /* of the COFF symbols in the file, which the loader does not map */
    uint32_t symbol_count;
    struct pe_range directories[PE_DIRECTORY_COUNT];
    struct pe_section sections[PE_MAX_SECTIONS];
    size_t section_count;
};

/* The bytes may be only the image's first page: what lies beyond them is then missing. The error is
 * the cause alone. */
MUST_CHECK struct error *pe_file_parse(const void *bytes, size_t size, enum pe_layout layout,
                                       struct pe_file *file);

/* NULL if no section holds the address. */
const struct pe_section *pe_file_section(const struct pe_file *file, uint32_t address);

/* From the address to the end of its section. The cursor has failed if there are no such bytes. */
struct cursor pe_file_at(const struct pe_file *file, uint32_t address);

/* A directory's bytes, or none. */
struct cursor pe_file_directory(const struct pe_file *file, enum pe_directory directory);
