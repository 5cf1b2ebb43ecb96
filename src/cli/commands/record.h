/* What other ways to start a collection share with `stackout record`. */
#pragma once

#include "cli/options/options.h"
#include "collect/collect.h"

enum {
    RECORD_MAX_RATE = 20000, /* in a VM, a faster timer leaves the service little time */
};

/* The options of a collection for which no flag was given. */
struct collect_options record_defaults(void);

/* These take -F and --max-overhead. */
MUST_CHECK struct error *record_read_rate(const struct option_use *option,
                                          struct collect_options *collect);
MUST_CHECK struct error *record_read_overhead(const struct option_use *option,
                                              struct collect_options *collect);
