/* Finds out which of the wanted events this machine and account can count, and says what is not. */
#pragma once

#include "capture/counters/linux/counter.h"

typedef ARRAY(struct counter) counter_set;

/* Fills in an empty set, whose counters must not move afterwards. */
void counter_set_init(counter_set *set, struct counter_context *context);
void counter_set_deinit(counter_set *set);
