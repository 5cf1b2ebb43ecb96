/* Tells whether a .NET process's finalizer thread has run. No other thread frees code. Each OS
 * implements it. */
#pragma once

#include "process/live.h"

#define FINALIZER_NAME ".NET Finalizer"

struct finalizer;

/* NULL if the thread cannot be found, or this system cannot tell when it runs. */
struct finalizer *finalizer_open(struct live_process *process);

/* Accepts NULL. */
void finalizer_close(struct finalizer *finalizer);

/* The thread has not run between two calls that give the same number, unless that is 0. */
uint64_t finalizer_activity(struct finalizer *finalizer);
