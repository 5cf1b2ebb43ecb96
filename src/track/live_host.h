/* The host that asks the machine that we run on. */
#pragma once

#include "base/log.h"
#include "process/host.h"

struct live_host_options {
    struct log *log;       /* borrowed */
    bool is_system_wide;   /* so idle CPUs are sampled too */
    bool sees_kernel_code; /* as in the engine's event_source */
};

/* Each OS implements it, with the questions of its own host.h. Destroy it after the tracker. */
struct host *live_host_create(const struct live_host_options *options);
