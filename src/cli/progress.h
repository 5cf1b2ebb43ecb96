/* Shows a collection's start, warnings and, on a terminal, its progress in one line. The collection
 * never waits for any of that. */
#pragma once

#include "collect/collect.h"
#include "os/log_queue.h"

struct progress {
    struct collect_observer observer;
    struct log_queue queue;
    struct log messages; /* these two write to the terminal */
    struct log line;
    const struct target *target;
    const struct collect_options *options;
    bool is_live;
};

/* It borrows both while the collection runs. */
void progress_init(struct progress *progress, const struct target *target,
                   const struct collect_options *options);

/* Waits for the terminal, and takes the line away. Accepts one that is zeroed, or finished. */
void progress_finish(struct progress *progress);
