/* The flags that choose what to profile. */
#pragma once

#include "base/wording.h"
#include "cli/options/options.h"
#include "process/target.h"

/* A command's own flags take ids below these. */
enum target_option {
    TARGET_OPTION_PID = 1000,
    TARGET_OPTION_PROCESS,
    TARGET_OPTION_SERVICE,
    TARGET_OPTION_CGROUP,
    TARGET_OPTION_APP_POOL,
    TARGET_OPTION_SYSTEM,
    TARGET_OPTION_NO_CHILDREN,
};

/* For a command's list of option definitions. */
// clang-format off
#define TARGET_OPTION_DEFINITIONS \
    {.help = "Target (one kind, or -- COMMAND...):"}, TARGET_FLAG_DEFINITIONS
#define RUNNING_TARGET_OPTION_DEFINITIONS {.help = "Target (one kind):"}, TARGET_FLAG_DEFINITIONS
#define TARGET_FLAG_DEFINITIONS \
    {TARGET_OPTION_PID, 'p', "pid", "PID", "a running process; several, with commas", true}, \
    {TARGET_OPTION_PROCESS, 0, "process", "NAME", "all processes of that name, now and later", false}, \
    {TARGET_OPTION_SERVICE, 0, "service", "NAME", wording_service_help, false}, \
    {TARGET_OPTION_CGROUP, 0, "cgroup", "PATH", "a Linux cgroup, such as a container's", false}, \
    {TARGET_OPTION_APP_POOL, 0, "app-pool", "NAME", "the workers of an IIS pool, through recycles", false}, \
    {TARGET_OPTION_SYSTEM, 0, "system", NULL, "every process, kernel thread and interrupt", false}, \
    {TARGET_OPTION_NO_CHILDREN, 0, "no-children", NULL, "leave out the target's child processes", false}
// clang-format on

/* Reads the target from a command line, whose strings it borrows. The caller frees `request->pids`,
 * even after an error. */
MUST_CHECK struct error *target_options_read(const struct command_line *line,
                                             struct target_request *request);
