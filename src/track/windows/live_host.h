/* Lends the live host the handles through which it reads processes. */
#pragma once

#include "process/windows/remote.h"
#include "track/live_host.h"

/* It borrows the handle until live_host_remove_process. */
void live_host_add_process(struct host *host, struct remote *remote);
void live_host_remove_process(struct host *host, uint32_t pid);
