/* Reads the values of --since and --until. */
#pragma once

#include "cli/options/options.h"

/* Either flag's value may be NULL, which gives 0. Times are nanoseconds since 1970. */
MUST_CHECK struct error *time_window_read(const struct option_use *since_option,
                                          const struct option_use *until_option, uint64_t now,
                                          uint64_t *since, uint64_t *until);
