/* Words the cause of a cut stack for one recording. If a limit cut it, that includes the remedy. */
#pragma once

#include "recording/reader.h"

/* Returned by value, so that it needs no freeing. */
struct cut_cause {
    char text[192];
};

struct cut_cause cut_cause_of(const struct recording *recording, enum stack_end end);
