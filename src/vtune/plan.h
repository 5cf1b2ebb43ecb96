/* What the flags of -collect ask for, in the terms of `stackout record`. */
#pragma once

#include "collect/collect.h"
#include "vtune/knobs.h"
#include "vtune/settings.h"

/* Borrows the line's strings. */
struct vtune_plan {
    const char *short_name;         /* of the analysis, such as "hs" */
    struct collect_options collect; /* but for the path and the control */
    struct target_request target;
    bool samples_system; /* for as long as the target lasts, if that is not the system itself */
    uint64_t resume_after;
    struct vtune_knobs knobs;
    struct symbol_options symbols;
};

/* Initialises `plan`, which needs vtune_plan_deinit even after an error. */
MUST_CHECK struct error *vtune_plan_read(const struct vtune_line *line, struct vtune_plan *plan);
void vtune_plan_deinit(struct vtune_plan *plan);
