/* One search for one file: what it is called, and whether a candidate is it. */
#pragma once

#include "base/arena.h"
#include "symbol/pe/store/stored_file.h"
#include "symbol/search.h"

/* It borrows the first three members. */
struct store_lookup {
    const struct module *module;
    const struct symbol_search *search;
    struct stored_file *found; /* empty until a file matches */
    bool is_pdb;
    /* Each is safe as one part of a path. */
    const char *name;
    const char *packed_name; /* as in app.pd_ */
    struct build_id_text
        key; /* the store's folder for this build: GUID and age, or time and size */
    struct arena storage;
};

/* False if the module does not say what to look for. The lookup needs deinit either way. */
bool store_lookup_init(struct store_lookup *lookup, bool is_pdb);
void store_lookup_deinit(struct store_lookup *lookup);

static inline bool store_lookup_is_done(const struct store_lookup *lookup)
{
    return lookup->found->path;
}

/* Opens the file that `file` holds the bytes or the path of. The error says why it is no match. */
MUST_CHECK struct error *store_lookup_check(const struct store_lookup *lookup,
                                            struct stored_file *file);

/* Takes over `file`, and keeps it if it matches. */
void store_lookup_consider(struct store_lookup *lookup, struct stored_file file);

/* The same for a path, unless the lookup is done or there is no such file. */
void store_lookup_try(struct store_lookup *lookup, const char *path);

/* Warns that `place` cannot be used, and takes over the error. */
void store_lookup_reject(const struct store_lookup *lookup, const char *place, struct error *error);

/* Logs a message unless this run already has. */
PRINTF_LIKE(3, 4)
void store_lookup_log(const struct store_lookup *lookup, enum log_level level, const char *format,
                      ...);

/* Text that lasts as long as the lookup. */
PRINTF_LIKE(2, 3)
const char *store_lookup_format(struct store_lookup *lookup, const char *format, ...);
