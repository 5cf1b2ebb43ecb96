/* Which waits count as I/O, and which peer a network wait is added up under. */
#pragma once

#include <stddef.h>

#include "model/wait.h"

bool wait_io_includes(enum wait_kind kind);

/* The length of the start of `object` that names the peer, or 0 if the wait has none. It leaves out
 * the port, because each connection from one client has a different one. `object` may be NULL. */
size_t wait_io_peer_length(enum wait_kind kind, const char *object);
