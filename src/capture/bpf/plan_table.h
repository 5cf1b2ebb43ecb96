/* Keeps the BPF program's table of copy plans. Start from `sampler`, which it borrows.
 *
 * A plan is found by where its process's program and main stack lie. A fork keeps both and an exec
 * moves them, so a worker has its parent's plan from its first instruction. A process whose plan
 * differs from that of its family gets an entry under its pid. */
#pragma once

#include "base/map.h"
#include "capture/bpf/records.h"
#include "model/copy_plan.h"

struct plan_table {
    struct sampler_bpf *sampler;
    struct map by_pid;   /* the entry that each process uses */
    struct map families; /* the entries without a pid, by the two addresses */
};

/* As plan_sink.set_plan. */
bool plan_table_set(struct plan_table *table, uint32_t pid, const struct copy_plan *plan);

/* The plan that the BPF program would follow, or NULL. */
const struct copy_plan *plan_table_find(const struct plan_table *table, struct plan_key key);

void plan_table_deinit(struct plan_table *table);
