/* Measures a target's steal time and its throttling by CPU quotas. Each system implements it. */
#pragma once

#include "model/run.h"
#include "process/target.h"

struct steal_throttle_meter;

/* It borrows the target. */
struct steal_throttle_meter *steal_throttle_meter_create(const struct target *target);

/* Accepts NULL. */
void steal_throttle_meter_destroy(struct steal_throttle_meter *meter);

/* The totals since the first call. `members` are the target's processes now. The result's strings
 * last until the next call. */
struct steal_throttle steal_throttle_meter_read(struct steal_throttle_meter *meter,
                                                const id_list *members);
