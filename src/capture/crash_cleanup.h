/* Undoes what a killed stackout leaves on the machine: on Windows, its trace sessions, their
 * sampling rate and a suspended thread. Linux releases all that we use by itself. */
#pragma once

#include "capture/source.h"

struct crash_cleanup;

/* Cleans up after earlier runs, and starts a process that would do so after this one. A failure is
 * only warned of. It may return NULL. */
struct crash_cleanup *crash_cleanup_start(struct log *log);

/* Accepts NULL. */
void crash_cleanup_stop(struct crash_cleanup *cleanup);

/* The run of this program that cleans up after a kill. It is zero on Linux. */
struct helper_program crash_cleanup_helper(void);
