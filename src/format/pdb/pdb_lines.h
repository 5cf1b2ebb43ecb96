/* One module's source lines, in the C13 form. It borrows the bytes. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "format/pdb/pdb_extents.h"

struct pdb_line {
    uint32_t file;   /* for pdb_lines_file */
    uint32_t number; /* 0 if unknown */
};

struct pdb_lines {
    struct cursor subsections;
    struct cursor files;
    struct pdb_extents tables; /* to offsets of subsections */
    struct map inlinees;       /* from ids to lines */
};

void pdb_lines_init(struct pdb_lines *lines, struct cursor subsections);
void pdb_lines_deinit(struct pdb_lines *lines);

/* The line in the function that holds the code. For inlined code, that is the line of the call. */
struct pdb_line pdb_lines_find(const struct pdb_lines *lines, uint64_t cv_address);

/* Where an inlined function begins in its source. */
struct pdb_line pdb_lines_inlinee(const struct pdb_lines *lines, uint32_t id);

/* Gives the file's path as an offset for pdb_file_string. */
bool pdb_lines_file(const struct pdb_lines *lines, uint32_t file, uint32_t *path);
