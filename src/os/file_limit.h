/* Looking at a process takes descriptors, and without any a living one seems to be gone. */
#pragma once

#include "base/error.h"

/* Fails with the cause and the remedy, unless a few more files can be opened. */
MUST_CHECK struct error *file_limit_check(void);
