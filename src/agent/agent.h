/* Records a target without end, into a folder that it keeps within bounds and may push. */
#pragma once

#include "agent/pyroscope.h"
#include "agent/trigger.h"
#include "collect/collect.h"

struct agent_options {
    struct target_request target;
    struct collect_options collect;
    struct spool_options spool;
    struct trigger_options trigger;
    struct pyroscope_options server; /* without a URL, nothing is sent */
};

/* Returns at a request to stop, or when a target that cannot return is gone. */
MUST_CHECK struct error *agent_run(const struct agent_options *options, struct log *log);
