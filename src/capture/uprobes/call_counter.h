/* Counts calls with uprobes. Each probe is tied to one process, so no other is patched. A guard
 * process holds the probes, keeps them within their budget, and leaves when we do. It knows nothing
 * of symbols. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "capture/uprobes/uprobe.h"

struct counter;

struct counter_row {
    struct counter_key key;
    struct counter_value value;
};

typedef ARRAY(struct counter_row) counter_rows;

/* A fork copies the breakpoints. Unless the caller `follows_children`, and so probes and later
 * clears them, they go at the child's first hit. `percent` is the budget. */
MUST_CHECK struct error *counter_open(bool follows_children, unsigned percent,
                                      struct counter **counter);

/* Accepts NULL. */
void counter_close(struct counter *counter);

/* Returns 0 or an errno, which is EAGAIN if the function is evicted and no window has begun, and
 * EBUSY if it must be tried again later. */
int counter_attach(struct counter *counter, const struct uprobe *probe);

/* Removes the probes of a process, or with 0 all. */
void counter_release(struct counter *counter, uint32_t pid);

/* Without links, probes are slow to remove. */
bool counter_has_links(const struct counter *counter);

/* Whether a probe that was attached through that thread goes on counting after its exit. */
bool counter_outlives_thread(const struct counter *counter, uint32_t pid, uint32_t tid);

/* A function's probes count nothing until it is switched on. */
void counter_switch(struct counter *counter, uint32_t function, bool on);

/* What the budget is charged for a hit, in nanoseconds. */
void counter_set_hit_costs(struct counter *counter, uint64_t emulated, uint64_t stepped);

/* What it has been charged for a function so far, to which the second adds. */
uint64_t counter_cost(const struct counter *counter, uint32_t function);
void counter_add_cost(struct counter *counter, uint32_t function, uint64_t cost);

/* Tells the guard that we run, and how many CPUs the target keeps busy. */
void counter_beat(struct counter *counter, double busy_cpus);

/* False once the guard is gone, and every probe with it. */
bool counter_has_guard(const struct counter *counter);

/* When the guard took the function's probes away, or 0; and whether it has lately done so because
 * we were stopped. */
uint64_t counter_evicted_at(const struct counter *counter, uint32_t function);
bool counter_take_was_stopped(struct counter *counter);

/* Evicted functions can be attached between these two, and are counted from the second until the
 * window's traps have cost that much. Either may refuse. */
bool counter_begin_window(struct counter *counter, uint64_t cost);
bool counter_open_window(struct counter *counter);

struct counter_window {
    uint64_t opened_at;
    uint64_t closed_at; /* 0 while it is open */
};

/* The last one that opened. */
struct counter_window counter_window(const struct counter *counter);

/* The hits that have found the table of counts full since the last time. */
uint64_t counter_take_lost_hits(struct counter *counter, uint32_t function);

/* The totals so far, with their times on our clock. They last until the next call. */
const counter_rows *counter_read(struct counter *counter);
void counter_forget(struct counter *counter, const struct counter_key *key);
