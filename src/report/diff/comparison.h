/* The two recordings that `stackout diff` reads, and their comparison. */
#pragma once

#include "analysis/diff/diff.h"
#include "report/caveats.h"

/* Starts zeroed but for the first three members. */
struct comparison {
    struct query *queries[DIFF_SIDES]; /* borrowed; they have the same metric and filters */
    struct log *log;
    struct filter code; /* --module and --function, which the queries do not apply */
    struct selection selections[DIFF_SIDES];
    struct diff diff;
    ARRAY(char *) warnings;          /* why the comparison may mislead */
    caveat_list caveats[DIFF_SIDES]; /* and why each recording may */
};

/* "before" or "after". */
const char *comparison_side_name(enum diff_side side);

/* Reads both, and fills in `diff`, `warnings` and `caveats`. */
MUST_CHECK struct error *comparison_run(struct comparison *comparison, enum diff_basis basis);

/* One of that side's caveats as a warning that names the recording. The caller frees it. */
NEVER_NULL char *comparison_describe_caveat(const struct comparison *comparison,
                                            enum diff_side side, const struct caveat *caveat);

/* Logs it too. */
PRINTF_LIKE(2, 3) void comparison_warn(struct comparison *comparison, const char *format, ...);

/* Only the user knows whether there was more work, or the same work became slower. This reads
 * "allows for ...", or is NULL if the difference is small. The caller frees it. */
char *comparison_scale_advice(const struct comparison *comparison);

/* A gate that cannot see what it guards against should not pass in silence. Takes the percentage of
 * --fail-above. */
void comparison_warn_if_gate_is_blind(struct comparison *comparison, double gate);

void comparison_deinit(struct comparison *comparison);
