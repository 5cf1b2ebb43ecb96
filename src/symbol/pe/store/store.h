/* Finds the PDB or the image of a Windows module: on this machine, in symbol stores and, when asked
 * to, on symbol servers. Any thread may call it. */
#pragma once

#include "format/pdb/pdb_file.h"
#include "format/pe/pe_file.h"
#include "os/file_view.h"
#include "symbol/search.h"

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

/* A file of the right name and the wrong build is refused, with a warning that names it. */
bool store_find_pdb(const struct module *module, const struct symbol_search *search,
                    struct stored_file *found);
bool store_find_image(const struct module *module, const struct symbol_search *search,
                      struct stored_file *found);

/* Reads like "app.pdb with the id 1F0C...", or is NULL. The caller frees it. */
char *store_describe_need(const struct module *module);

void stored_file_deinit(struct stored_file *file);
