/* Compares a recording of the known work with what that work is known to have done. */
#pragma once

#include "base/error.h"
#include "doctor/checks.h"

struct grading_plan {
    unsigned threads; /* each ran the work once */
    bool checks_rate;
};

/* The recording must be of this very program. An error means that it could not be read. */
MUST_CHECK struct error *grading_run(const char *path, struct grading_plan plan,
                                     struct checks *checks);
