/* Finds the monitors that a blocked thread holds. Until another thread wants one, only the frame
 * that entered it knows of it. */
#pragma once

#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/references.h"

/* Whether the application's own code has entered a monitor, other than the one that Object.wait has
 * released. Those of the JDK and of known libraries do not count, since idle threads hold them too,
 * as in a selector or a BufferedReader. False where it cannot be told. */
bool held_monitors_has_any(const struct java_walker *walker, struct references *references,
                           uint64_t thread);
