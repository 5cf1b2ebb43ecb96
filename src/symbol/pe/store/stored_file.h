/* A PDB or an image that a search of the symbol stores has opened. */
#pragma once

#include "format/pdb/pdb_file.h"
#include "format/pe/pe_file.h"
#include "os/file_view.h"

#define STORE_REPLACE_DAMAGED \
    "copy it again from the build's output, or delete it if it was downloaded"

/* A file that matched. It owns all its members. A zeroed one is empty. */
struct stored_file {
    char *path;
    struct file_view view;
    struct buffer bytes;  /* in place of the view, for a copy, or a file of a bundle or cabinet */
    struct pdb_file *pdb; /* one of these two is set */
    struct pe_file *image;
    bool was_damaged; /* in an empty one: a file of its name was there, and is damaged */
};

void stored_file_deinit(struct stored_file *file);
