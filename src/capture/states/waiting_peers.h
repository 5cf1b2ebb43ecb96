/* Finds the blocked threads for which a client waits. Each OS implements it; Windows tells nothing
 * of the kind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct waiting_peers;

struct waiting_peers *waiting_peers_create(void);

/* Accepts NULL. */
void waiting_peers_destroy(struct waiting_peers *peers);

/* It looks at each process once, when it is first asked about one of its threads. */
bool waiting_peers_wait_for(struct waiting_peers *peers, uint32_t pid, uint32_t tid);
