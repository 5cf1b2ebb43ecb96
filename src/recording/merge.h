/* Reads the parts of a set into one recording, on one clock. */
#pragma once

#include "recording/set.h"

/* As recording_read. Several parts share one clock, on which the gaps between them are pauses. */
MUST_CHECK struct error *recording_set_read(struct recording_set *set, struct sample_sink *sink,
                                            struct recording *recording);
