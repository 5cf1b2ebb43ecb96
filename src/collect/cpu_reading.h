/* Decides when a collection reads the system's CPU clocks, and passes the readings to its check of
 * CPU time and to its meter of CPU load. */
#pragma once

#include "collect/collection.h"

/* A pause must begin and end with a reading. */
void cpu_reading_take(struct collection *self);

/* The monotonic time of the next reading. */
uint64_t cpu_reading_due(const struct collection *self);

/* Takes a reading if one is due, and lets the engine adapt to it. */
void cpu_reading_poll(struct collection *self);

/* Whether there is a reading whose samples have all come, after a poll that began at that time. */
bool cpu_reading_is_comparable(const struct collection *self, uint64_t delivered_until);

/* Compares the last reading with the samples. */
void cpu_reading_compare(struct collection *self);

/* Finishes the check of a file that ends at that time, or with UINT64_MAX of the last. */
void cpu_reading_end_file(struct collection *self, uint64_t time);
