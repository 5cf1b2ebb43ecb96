/* Deletes a spool's recordings for their age and their size. Hold its lock around each call. */
#pragma once

#include "agent/spool_entry.h"

void retention_prune(struct spool *self);

void retention_save_ages(struct spool *self);

/* Without the clock's file, each recording counts as at most an interval older than the next, so
 * that no step of the system's clock between two of them adds to an age. */
void retention_estimate_ages(struct spool *self);

/* Sets the clock to the latest stamp. A recording without one, such as the one that was open at a
 * kill, counts as just ended. */
void retention_restore_ages(struct spool *self, const struct retention_history *history);
