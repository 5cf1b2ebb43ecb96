/* The agent as a Windows service. */
#pragma once

#include "agent/agent.h"

/* The name of its log, in its folder. */
#define AGENT_SERVICE_LOG "stackout-agent.log"

/* `flags` are the agent's own, with full paths. */
MUST_CHECK struct error *agent_service_install(const char *name, const char *const *flags,
                                               size_t count, const char *log_path);

/* It has no console, so its messages go to a file in its folder. */
MUST_CHECK struct error *agent_service_run(const struct agent_options *options);
