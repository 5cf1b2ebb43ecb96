/* Stops one thread for a moment, and resumes it with no visible effect. It is traced only
 * meanwhile, so its signals, its children and any debugger do not depend on us. */
#pragma once

#include "arch/registers.h"

struct thread_stop {
    uint32_t tid;
    struct registers registers; /* none is known if the thread was killed, or has run an exec */
    uint64_t thread_pointer;
    int signal; /* that it was about to take */
};

/* Returns 0 or an errno. The stop comes later, with a SIGCHLD. */
int thread_stop_request(uint32_t tid);

enum thread_stop_status {
    THREAD_STOP_NONE_YET,
    THREAD_STOP_NONE_PENDING,
    THREAD_STOP_STOPPED, /* it must be released */
    THREAD_STOP_EXITED,
};

enum thread_stop_status thread_stop_next(struct thread_stop *stop);
void thread_stop_release(const struct thread_stop *stop);

/* Tries it on a child of ours. Returns 0 or an errno. */
int thread_stop_try(void);
