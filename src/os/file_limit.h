/* Checks for free file descriptors. Without them, reading /proc fails and a live process seems to
 * have exited. */
#pragma once

#include "base/error.h"

/* Fails with the cause and the remedy, unless a few more files can be opened. */
MUST_CHECK struct error *file_limit_check(void);
