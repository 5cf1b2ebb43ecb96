/* The waits analysis of the ptrace engine. It polls the blocked threads once in each period,
 * without stopping them. Set the first two fields, and zero the rest. */
#pragma once

#include "capture/linux/thread_poll.h"
#include "capture/plan/plan_set.h"
#include "capture/ptrace/poll_schedule.h"

struct wait_polling {
    struct poll_schedule schedule;
    struct plan_set plans;
    struct thread_poller poller;
    struct map processes;
    struct map waits; /* by thread */
    uint64_t round;
};

void wait_polling_deinit(struct wait_polling *polling);

/* Polls if that is due, reports the waits that have ended, and returns when it next is. */
uint64_t wait_polling_run(struct wait_polling *polling, struct event_sink *sink);

/* Reports the present waits of one process, or with 0 of all, as far as they have gone. */
void wait_polling_flush(struct wait_polling *polling, uint32_t pid, struct event_sink *sink);

/* The same for all, at the recording's end. */
void wait_polling_finish(struct wait_polling *polling, struct event_sink *sink);
