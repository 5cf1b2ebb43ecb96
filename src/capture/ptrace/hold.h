/* Stops one thread for a moment, and lets it go as if nothing had happened. It is traced only
 * meanwhile, so its signals, its children and any debugger do not depend on us. */
#pragma once

#include "arch/registers.h"

struct hold {
    uint32_t tid;
    struct registers registers; /* none is known if the thread was killed, or has run an exec */
    uint64_t thread_pointer;
    int signal; /* that it was about to take */
};

/* Returns 0 or an errno. The stop comes later, with a SIGCHLD. */
int hold_request(uint32_t tid);

enum hold_news {
    HOLD_NONE_YET,
    HOLD_NONE_AWAITED,
    HOLD_STOPPED, /* it must be released */
    HOLD_EXITED,
};

enum hold_news hold_next(struct hold *hold);
void hold_release(const struct hold *hold);

/* Tries it on a child of ours. Returns 0 or an errno. */
int hold_try(void);
