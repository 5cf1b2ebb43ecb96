/* What the commands that end with a summary share with `stackout report`. */
#pragma once

#include "base/error.h"

/* Prints the top functions and the quality of the stacks to standard output, within one screen.
 * A recording with no samples is an error that gives the causes from its log. */
MUST_CHECK struct error *report_print_summary(const char *path);
