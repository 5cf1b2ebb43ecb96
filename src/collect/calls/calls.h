/* The stage of a collection that counts calls. From the events it learns where probes are needed,
 * and it adds the counts to them as samples. Each OS implements it. */
#pragma once

#include "base/array.h"

typedef ARRAY(const char *) call_patterns;

struct call_options {
    call_patterns patterns; /* none for the hottest functions */
    unsigned budget;        /* percent */
};

extern const struct stage_type calls_type;
