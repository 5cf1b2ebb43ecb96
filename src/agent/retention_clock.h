/* The clock by which recordings age. It runs on the monotonic clock while an agent uses the folder,
 * and stands still between runs, where a pause cannot be told from a step of the system's clock.
 * Its file has a line for each recording, with the name and this clock's reading at its end. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/intern.h"

struct retention_stamp {
    const char *name;
    uint64_t time;
};

typedef ARRAY(struct retention_stamp) retention_stamps;

/* What the file held. A zeroed one is empty. */
struct retention_history {
    bool exists;
    struct intern_table names;
    ARRAY(uint64_t) times; /* by the name's number less one */
};

struct retention_clock {
    char *path;
    FILE *file; /* NULL if the file lacks a stamp */
    size_t line_count;
    uint64_t offset; /* from the monotonic clock, modulo 2^64 */
};

/* Takes over the path. Both need their deinit. */
void retention_clock_init(struct retention_clock *clock, char *path,
                          struct retention_history *history);
void retention_clock_deinit(struct retention_clock *clock);

/* False if the history lacks that name. */
bool retention_history_find(const struct retention_history *history, const char *name,
                            uint64_t *time);
void retention_history_deinit(struct retention_history *history);

void retention_clock_set(struct retention_clock *clock, uint64_t time);
uint64_t retention_clock_now(const struct retention_clock *clock);

/* Adds a stamp to the file. False if the caller should replace them all instead: a write has
 * failed, or most lines are of deleted recordings, of which `live_count` are left. */
bool retention_clock_append(struct retention_clock *clock, struct retention_stamp stamp,
                            size_t live_count);

/* If it fails, the old file stays. A recording without a stamp only lives longer. */
void retention_clock_replace(struct retention_clock *clock, const retention_stamps *stamps);
