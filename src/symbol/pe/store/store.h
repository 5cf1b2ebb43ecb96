/* Finds the PDB or the image of a Windows module: on this machine, in symbol stores and, when asked
 * to, on symbol servers. Any thread may call it. */
#pragma once

#include "symbol/pe/store/stored_file.h"
#include "symbol/search.h"

/* A file of the right name and the wrong build is refused, with a warning that names it. */
bool store_find_pdb(const struct module *module, const struct symbol_search *search,
                    struct stored_file *found);
bool store_find_image(const struct module *module, const struct symbol_search *search,
                      struct stored_file *found);

/* Reads like "app.pdb with the id 1F0C...", or is NULL. The caller frees it. */
char *store_describe_need(const struct module *module);
