/* Keeps names from debug files in a recording. */
#pragma once

#include "cli/options/symbol_options.h"

struct symbolize_request {
    const char *path;   /* a recording, or a result folder */
    const char *output; /* NULL to change the recording itself */
    bool replaces_output;
    bool is_quiet; /* it prints warnings alone */
};

MUST_CHECK struct error *symbolize_run(const struct symbolize_request *request,
                                       struct symbol_options *symbols);
