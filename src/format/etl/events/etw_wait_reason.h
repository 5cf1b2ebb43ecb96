/* Classifies waits by the kernel's KWAIT_REASON, which is in wdm.h. */
#pragma once

#include "model/wait.h"

/* WAIT_OTHER where locks, conditions and events share the reason, and only the stack can tell. */
enum wait_kind etw_wait_reason_kind(unsigned reason);

/* Whether a thread that waits for its own I/O gives that reason. */
bool etw_wait_reason_fits_io(unsigned reason);

/* Whether a program asked for the wait, and so is in no call to a file system. */
bool etw_wait_reason_is_requested(unsigned reason);
