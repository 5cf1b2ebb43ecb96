/* Finds the time ranges of a trace in which context switches are missing. Any thread that was off
 * the CPUs may have run in one. Times are ticks. Start from a zeroed table and set
 * `longest_silence`.
 *
 * A CPU has a gap if its outgoing thread is not its last incoming one, if that is unknown, or if
 * the timer keeps finding another thread on it. A gap can also begin and end with the same thread.
 * So once records are known to be missing, a CPU whose samples stop for longer than
 * `longest_silence` has a gap too. An idle CPU may sleep through the timer, so its silence counts
 * only near the time of a known loss. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct etw_time_range {
    uint64_t start;
    uint64_t end;
};

typedef ARRAY(struct etw_time_range) etw_time_ranges; /* in order, and apart */

struct etw_gaps {
    uint64_t longest_silence;
    bool has_losses;
    bool has_samples;
    bool has_switches;
    bool is_complete; /* an earlier pass found them all */
    uint64_t first_ticks;
    uint64_t last_ticks;
    uint64_t count;
    uint64_t silence_count;
    etw_time_ranges gaps;
    etw_time_ranges silences; /* of busy CPUs; gaps, in a trace with losses and samples */
    etw_time_ranges losses;
    ARRAY(struct etw_cpu) cpus;
};

void etw_gaps_deinit(struct etw_gaps *gaps);

/* Records of that time were lost, on any CPU. Call it before the records after that time. */
void etw_gaps_add_loss(struct etw_gaps *gaps, struct etw_time_range time);

/* Thread 0 is the idle one. */
void etw_gaps_add_sample(struct etw_gaps *gaps, uint16_t cpu, uint32_t tid, uint64_t ticks);

/* What a CPU did between two of its switches. */
struct etw_slice {
    uint32_t tid;       /* the incoming thread; 0 if that is not known */
    uint64_t confirmed; /* until when that thread surely had the CPU */
    bool has_gap;       /* from then on */
};

/* Returns the slice that the switch ends. */
struct etw_slice etw_gaps_add_switch(struct etw_gaps *gaps, uint16_t cpu, uint32_t previous,
                                     uint32_t next, uint64_t ticks);

/* The CPU's slice so far, given that the thread `tid` has the CPU at `ticks`. */
struct etw_slice etw_gaps_slice(const struct etw_gaps *gaps, uint16_t cpu, uint32_t tid,
                                uint64_t ticks);

/* The last incoming thread; 0 if that is not known. */
uint32_t etw_gaps_thread_on(const struct etw_gaps *gaps, uint16_t cpu);

/* Takes in the last slice of each CPU. */
void etw_gaps_finish(struct etw_gaps *gaps, uint64_t ticks);

/* After etw_gaps_finish: the same records follow again, with every gap known ahead. */
void etw_gaps_rewind(struct etw_gaps *gaps);

/* The part of `time` from its first gap to its last. It is empty, at the end, if there is none. */
struct etw_time_range etw_gaps_within(const struct etw_gaps *gaps, struct etw_time_range time);

uint64_t etw_gaps_count(const struct etw_gaps *gaps);
