/* The values of -knob and -report-knob, and Intel's names for our events. */
#pragma once

#include "cli/options/event_options.h"
#include "vtune/grammar.h"

/* Starts zeroed. */
struct vtune_knobs {
    uint64_t period; /* or 0 */
    struct event_options events;
};

/* Takes every knob of the line. */
MUST_CHECK struct error *vtune_knobs_read(const struct vtune_line *line, struct vtune_knobs *knobs);
void vtune_knobs_deinit(struct vtune_knobs *knobs);

/* What VTune calls an event of a recording. */
const char *vtune_event_name(const char *event);
