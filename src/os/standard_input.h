/* Standard input, which the path "-" names. Each OS implements it. Errors are the failed step. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/error.h"

static inline bool standard_input_is_named(const char *path)
{
    return strcmp(path, "-") == 0;
}

/* What messages call the file at that path. */
static inline const char *standard_input_describe(const char *path)
{
    return standard_input_is_named(path) ? "standard input" : path;
}

/* Gives a binary stream of its own, which the caller closes. A terminal is refused. */
MUST_CHECK struct error *standard_input_open(FILE **file);

/* Makes that file the standard input. The caller still closes the stream. */
MUST_CHECK struct error *standard_input_replace(FILE *file);

/* Whether the stream comes from a pipe, a socket or a device, and so cannot be read twice. */
bool standard_input_is_sequential(FILE *file);
