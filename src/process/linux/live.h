/* What code for Linux alone may ask of a live process. */
#pragma once

#include "process/live.h"

/* A thread through which its files in /proc can be reached. */
uint32_t live_thread(struct live_process *process);

/* Its root folder, which lasts as long as it is open, or -1. */
int live_root(struct live_process *process);

/* Whether the file belongs to the account that the process runs as. */
bool live_owns(struct live_process *process, int fd);
