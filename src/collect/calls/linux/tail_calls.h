/* Tells a call from a jump, by the instruction before the return address. */
#pragma once

#include "collect/calls/linux/probe_set.h"

/* If the caller called some other function, which then jumped on, returns that one's address in the
 * process. Otherwise, and for a call through a pointer, 0. `entry` is the callee's address there.
 */
uint64_t tail_calls_find(const struct counted_function *callee, uint64_t entry,
                         const struct mapping *caller, uint64_t return_address,
                         const struct call_images *images);
