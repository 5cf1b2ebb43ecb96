/* Counts calls with uprobes. Each probe is tied to one process, so no other is patched. A helper
 * process, the supervisor, owns the probes, keeps them within their budget, and exits when we do.
 * It knows nothing of symbols. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "capture/uprobes/uprobe.h"

struct call_counter;

struct call_counter_row {
    struct call_counter_key key;
    struct call_counter_value value;
};

typedef ARRAY(struct call_counter_row) call_counter_rows;

/* A fork copies the breakpoints. Unless the caller `follows_children`, and so probes and later
 * clears them, they go at the child's first hit. `percent` is the budget. */
MUST_CHECK struct error *call_counter_open(bool follows_children, unsigned percent,
                                           struct call_counter **counter);

/* Accepts NULL. */
void call_counter_close(struct call_counter *counter);

/* Returns 0 or an errno, which is EAGAIN if the function is evicted and no window has begun, and
 * EBUSY if it must be tried again later. */
int call_counter_attach(struct call_counter *counter, const struct uprobe *probe);

/* Removes the probes of a process, or with 0 all. */
void call_counter_release(struct call_counter *counter, uint32_t pid);

/* Without links, probes are slow to remove. */
bool call_counter_has_links(const struct call_counter *counter);

/* Whether a probe that was attached through that thread goes on counting after its exit. */
bool call_counter_outlives_thread(const struct call_counter *counter, uint32_t pid, uint32_t tid);

/* A function's probes count nothing until it is switched on. */
void call_counter_switch(struct call_counter *counter, uint32_t function, bool on);

/* What the budget is charged for a hit, in nanoseconds. */
void call_counter_set_hit_costs(struct call_counter *counter, uint64_t emulated, uint64_t stepped);

/* What it has been charged for a function so far, to which the second adds. */
uint64_t call_counter_cost(const struct call_counter *counter, uint32_t function);
void call_counter_add_cost(struct call_counter *counter, uint32_t function, uint64_t cost);

/* Tells the supervisor that we are running, and how many CPUs the target keeps busy. */
void call_counter_heartbeat(struct call_counter *counter, double busy_cpus);

/* False once the supervisor is gone, and every probe with it. */
bool call_counter_has_supervisor(const struct call_counter *counter);

/* When the supervisor took the function's probes away, or 0; and whether it has lately done so
 * because we were stopped. */
uint64_t call_counter_evicted_at(const struct call_counter *counter, uint32_t function);
bool call_counter_take_was_stopped(struct call_counter *counter);

/* Evicted functions can be attached between these two, and are counted from the second until the
 * window's traps have cost that much. Either may refuse. */
bool call_counter_begin_window(struct call_counter *counter, uint64_t cost);
bool call_counter_open_window(struct call_counter *counter);

struct call_counter_window {
    uint64_t opened_at;
    uint64_t closed_at; /* 0 while it is open */
};

/* The last one that opened. */
struct call_counter_window call_counter_window(const struct call_counter *counter);

/* The hits that have found the table of counts full since the last time. */
uint64_t call_counter_take_lost_hits(struct call_counter *counter, uint32_t function);

/* The totals so far, with their times on our clock. They last until the next call. */
const call_counter_rows *call_counter_read(struct call_counter *counter);
void call_counter_forget(struct call_counter *counter, const struct call_counter_key *key);
