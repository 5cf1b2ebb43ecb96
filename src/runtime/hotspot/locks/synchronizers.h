/* The locks of java.util.concurrent, which are objects in the heap, and the fields of
 * java.lang.Thread that lead to them. Addresses of objects hold only until a collection moves them.
 */
#pragma once

#include "runtime/hotspot/references.h"

/* Start from the first field, which it borrows. */
struct synchronizers {
    struct references *references;
    struct map fields; /* by class and name: each offset, plus one. Only the JDK's are in it. */
    struct buffer text;
};

void synchronizers_deinit(struct synchronizers *synchronizers);

/* The java.lang.Thread that a JavaThread runs. For a carrier, that is its virtual thread. */
uint64_t synchronizers_running_thread(struct synchronizers *synchronizers, uint64_t java_thread);

/* The JavaThread of a java.lang.Thread, or of its carrier. 0 if it has none at the moment. */
uint64_t synchronizers_java_thread(struct synchronizers *synchronizers, uint64_t thread);

/* Whether the `threadStatus` of a java.lang.Thread is that constant of the JVM's. */
bool synchronizers_has_status(struct synchronizers *synchronizers, uint64_t thread,
                              struct vm_field status);

struct synchronizer {
    uint64_t object; /* an AbstractOwnableSynchronizer, or 0 */
    uint64_t owner;  /* the java.lang.Thread that has it exclusively, or 0 */
    bool was_signalled;
};

/* The one that a java.lang.Thread is parked for. That includes the lock which it must take again
 * once its Condition has been signalled. */
struct synchronizer synchronizers_awaited(struct synchronizers *synchronizers, uint64_t thread);
