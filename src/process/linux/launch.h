/* Starts a command in two steps, so that sampling is ready before its first instruction. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "base/error.h"

struct launch {
    uint32_t pid; /* 0 if there is no child, or no longer */
    int channel;  /* to the child while it waits, and then -1 */
    const char *program;
    uint32_t zombie; /* the command that has ended, whose CPU time can be read until it is reaped */
};

/* Forks a child that waits. It exits if we die first. Call this before starting any thread. */
MUST_CHECK struct error *launch_prepare(char *const *command, struct launch *launch);

/* Lets the child run the command. */
MUST_CHECK struct error *launch_release(struct launch *launch);

/* Returns true once, when the command has ended, with its status as waitid gives it. */
bool launch_has_just_ended(struct launch *launch, siginfo_t *status);

/* A child that still waits exits. A command that runs is left running. */
void launch_deinit(struct launch *launch);
