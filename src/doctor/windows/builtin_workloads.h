/* What this program does as a scenario's workload. scenarios_run_work runs them. */
#pragma once

#include <stdint.h>

/* It asks for a file's attributes without end, which the file system's drivers answer. */
#define WORK_DRIVER "driver"
/* One thread waits for a lock that another holds most of the time. A third writes through to a
 * file. */
#define WORK_WAITS "waits"
/* The known work, on more threads than the few CPUs that it allows itself. It is a command. */
#define WORK_CROWD "crowd"
/* It starts a kernel trace session as a recording does, and waits to be killed. */
#define WORK_SESSION "session"
/* It suspends the thread whose id is its argument, without a watchdog, and waits to be killed. */
#define WORK_HOLD "hold"

/* The values that WORK_WAITS announces. WORK_SESSION announces its claim's slot, and WORK_HOLD
 * whether it has a state-change object. */
enum {
    VALUE_WAITER,
    VALUE_HOLDER,
    VALUE_WRITER,
    VALUE_LOCK,
};

#define MAX_CROWDED_CPUS 4U /* the rest of a larger machine is left to its services */

unsigned builtin_crowd_size(void);

/* The name of the temporary file of WORK_WAITS. The caller frees it. */
char *builtin_file_name(uint32_t pid);
