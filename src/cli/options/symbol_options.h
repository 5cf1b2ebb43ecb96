/* The flags that say where debug files are. */
#pragma once

#include "base/arena.h"
#include "cli/options/options.h"
#include "symbol/search.h"

/* A command's own flags take ids below these. */
enum symbol_option {
    SYMBOL_OPTION_FOLDER = 2000,
    SYMBOL_OPTION_DEBUGINFOD,
    SYMBOL_OPTION_SERVER,
};

/* For a command's list of option definitions. */
/* clang-format off */
#define SYMBOL_OPTION_DEFINITIONS \
    {.help = "Names:"}, \
    {SYMBOL_OPTION_FOLDER, 0, "symbols", "DIR", "look for PDBs and debug files here", true}, \
    {SYMBOL_OPTION_SERVER, 0, "symbol-server", "URL", \
     "fetch PDBs from this server; or say microsoft, or\n" \
     "env for the servers in _NT_SYMBOL_PATH", true}, \
    {SYMBOL_OPTION_DEBUGINFOD, 0, "debuginfod", NULL, \
     "on Linux, fetch debug files from DEBUGINFOD_URLS", false}
/* clang-format on */

/* Starts zeroed, and borrows the command line's strings. */
struct symbol_options {
    ARRAY(const char *) folders;
    ARRAY(const char *) servers;
    bool use_debuginfod;
    struct seen_set *seen;
    struct arena storage;
};

/* Does nothing for a flag that is not one of these. */
MUST_CHECK struct error *symbol_options_take(struct symbol_options *options,
                                             const struct option_use *option);

/* Call it after the last flag. The result borrows from `options`; the caller sets its `log`, and
 * its `is_local` and `bundle` where they apply. */
struct symbol_search symbol_options_search(struct symbol_options *options);

void symbol_options_deinit(struct symbol_options *options);
