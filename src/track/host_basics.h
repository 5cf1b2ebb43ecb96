/* The answers that the live hosts of Linux and Windows share. */
#pragma once

#include "process/host.h"

/* `destroy` must first call work_queue_destroy with the host's queue. */
struct host host_basics(void (*destroy)(struct host *host));
