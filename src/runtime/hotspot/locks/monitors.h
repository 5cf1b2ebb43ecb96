/* The monitors of `synchronized`. One that a thread waits for has been inflated: it is an
 * ObjectMonitor outside the heap, which does not move. */
#pragma once

#include "runtime/hotspot/references.h"

/* The object that it belongs to, or 0. */
uint64_t monitors_object(struct references *references, uint64_t monitor);

/* What a monitor says of its owner. At most one of these is set. */
struct monitor_owner {
    /* The JavaThread, or before JDK 24 perhaps the lock that it took in its own stack. */
    uint64_t address;
    uint64_t id;     /* from JDK 24, that of the java.lang.Thread, which may be a virtual one */
    uint64_t object; /* the owner is anonymous, and has this in its lock stack */
};

struct monitor_owner monitors_owner(struct references *references, uint64_t monitor);

/* Whether that is the JavaThread, or the virtual thread that it carries. */
bool monitors_is_owner(struct references *references, struct monitor_owner owner, uint64_t thread);
