/* Keeps the probes of the probe set in each of the target's processes. */
#pragma once

#include "capture/uprobes/call_counter.h"
#include "collect/calls/linux/probe_set.h"

struct probed_process {
    uint32_t pid;
    uint32_t anchor; /* the thread through which probes are attached */
    uint64_t known_since;
    struct address_space code; /* its owners are images, or NULL */
    uint64_t unprobed_time;    /* its CPU time since its last window */
    bool has_probes;
    bool is_placed[PROBE_SET_LIMIT];
    bool has_exited;
    bool is_due;    /* it may lack some probes */
    bool is_listed; /* by the last rescan */
};

/* Set the first two, which it borrows, and zero the rest. */
struct placement {
    struct probe_set *probe_set;
    struct call_counter *counter;
    struct map processes;
    uint64_t spent_until; /* a token bucket for late probes: when it will be full again */
};

static inline struct probed_process *placement_find(const struct placement *placement, uint32_t pid)
{
    return map_get_pointer(&placement->processes, pid, 0);
}

/* It has no code yet. */
struct probed_process *placement_add(struct placement *placement, uint32_t pid);
void placement_remove(struct placement *placement, struct probed_process *process);

/* Reads what it has mapped now. */
void placement_scan(struct placement *placement, struct probed_process *process);

/* Attaches what the process lacks in this image, mapped or not, or in all that it has mapped.
 * Probes slow forks down, so amid a stream of new processes the latter skips those that are
 * young. */
void placement_cover_image(struct placement *placement, struct probed_process *process,
                           const struct call_image *image);
void placement_cover(struct placement *placement, struct probed_process *process);

/* The anchor has exited. */
void placement_move_anchor(struct placement *placement, struct probed_process *process);

/* Attaches those evicted functions for a window that has begun. False if some could not be. */
bool placement_open_window(struct placement *placement, struct probed_process *process,
                           const id_list *functions);

void placement_deinit(struct placement *placement);
