/* The flags that both -collect and -report take. A result keeps the modes that it was collected
 * with, as the defaults of its reports. */
#pragma once

#include "analysis/filter.h"
#include "cli/options/symbol_options.h"
#include "vtune/grammar.h"

struct vtune_modes {
    enum filter_frames frames;
    bool hides_inlined;
};

/* From the line, and else from the result, which may be NULL. */
MUST_CHECK struct error *vtune_modes_read(const struct vtune_line *line, const char *folder,
                                          struct vtune_modes *modes);
MUST_CHECK struct error *vtune_modes_save(const struct vtune_line *line, const char *folder);

/* Takes each -search-dir. */
void vtune_search_read(const struct vtune_line *line, struct symbol_options *symbols);
