/* The helper process that owns the probes and enforces their budget, whatever stackout is doing. It
 * runs in a session of its own, and exits when its socket closes. */
#pragma once

#include <stdint.h>

#include "capture/uprobes/uprobe.h"

#define SUPERVISOR_NAME "stackout-probes"
#define SUPERVISOR_FLAG "--hold-probes"

/* The descriptors that it is started with. */
enum supervisor_descriptor {
    SUPERVISOR_SOCKET = 3,
    SUPERVISOR_STATE, /* the map that holds a struct call_counter_state */
    SUPERVISOR_LINK_PROGRAM,
    SUPERVISOR_EVENT_PROGRAM,
    SUPERVISOR_DESCRIPTORS_END,
};

enum supervisor_command {
    SUPERVISOR_CONFIGURE, /* comes first */
    /* Fails with EBUSY until the next trial is allowed, and with EAGAIN for an evicted function
     * outside a window. */
    SUPERVISOR_ATTACH,
    SUPERVISOR_RELEASE,      /* the probes of a process, or with pid 0 all */
    SUPERVISOR_BEGIN_WINDOW, /* fails with EAGAIN while the budget allows none */
    SUPERVISOR_OPEN_WINDOW,  /* once its probes are in; fails with EAGAIN if it has ended already */
};

/* The reply to each is an int: 0 or an errno. */
struct supervisor_request {
    enum supervisor_command command;
    struct uprobe probe; /* its file is a descriptor of stackout's */
    uint32_t pid;
    uint64_t window_cost;
    unsigned percent;
    struct uprobe_support support;
};

_Noreturn int supervisor_main(char **arguments);
