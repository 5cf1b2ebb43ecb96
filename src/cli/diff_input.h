/* The two recordings that `stackout diff` reads, and their comparison. */
#pragma once

#include "analysis/diff/diff.h"
#include "cli/caveats.h"

/* Starts zeroed. Give both inputs the same flags. */
struct diff_input {
    struct input inputs[DIFF_SIDES];
    struct diff_batches batches[DIFF_SIDES];
    struct filter code; /* --module and --function, which the inputs do not apply */
    struct selection selections[DIFF_SIDES];
    struct diff diff;
    ARRAY(char *) warnings;          /* why the comparison may mislead */
    caveat_list caveats[DIFF_SIDES]; /* and why each recording may */
};

/* "before" or "after". */
const char *diff_input_side_name(enum diff_side side);

/* Takes one of the INPUT_OPTIONS. */
MUST_CHECK struct error *diff_input_take_option(struct diff_input *input,
                                                const struct option_use *option);

/* Reads both, and fills in `diff`, `warnings` and `caveats`. */
MUST_CHECK struct error *diff_input_compare(struct diff_input *input, enum diff_basis basis);

/* One of that side's caveats as a warning that names the recording. The caller frees it. */
NEVER_NULL char *diff_input_describe_caveat(const struct diff_input *input, enum diff_side side,
                                            const struct caveat *caveat);

/* Prints it too. */
PRINTF_LIKE(2, 3) void diff_input_warn(struct diff_input *input, const char *format, ...);

void diff_input_deinit(struct diff_input *input);
