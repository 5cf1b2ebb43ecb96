/* The summary that ends a collection. */
#pragma once

#include "base/json.h"
#include "cli/input.h"

enum {
    SUMMARY_FUNCTIONS = 10,
};

/* Prints the top functions and the quality of the stacks to standard output, within one screen.
 * A recording with no samples is an error that gives the causes from its log. */
MUST_CHECK struct error *summary_print_file(const char *path);

/* For the page: the lines that no filter changes, as lists of labels and texts, and the wording of
 * the others. */
void summary_write_lines(const struct input *input, struct json *json);
