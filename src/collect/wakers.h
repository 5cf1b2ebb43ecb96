/* Threads that have ended a wait, until that wait is reported, and those that were sampled with a
 * runtime's lock. A zeroed one is empty. */
#pragma once

#include "base/map.h"
#include "collect/recording_output.h"
#include "model/event.h"

struct wakers {
    struct map recent; /* by wakeup */
    struct map older;
    struct map outsiders; /* (pid, tid) -> the thread's number in the recording */
    struct map holders;   /* (pid, the lock's address) -> its latest holder */
};

void wakers_keep(struct wakers *wakers, uint64_t wakeup, struct waker waker);

/* The number in the recording of a thread that the tracker does not keep. */
uint32_t wakers_number_outsider(struct wakers *wakers, const struct thread *thread,
                                struct recording_output *output);

/* Of a thread outside the target it keeps the ids and the name, and never the stack. */
void wakers_keep_outsider(struct wakers *wakers, const struct event *event,
                          struct recording_output *output);

/* Zeroed if there is none. */
struct waker wakers_take(struct wakers *wakers, uint64_t wakeup);

/* For a CPU sample of a thread that held the lock at that address. */
void wakers_keep_holder(struct wakers *wakers, const struct event *event, uint64_t lock,
                        struct waker holder);

/* The thread that was last sampled with the lock, if it held that during this wait. Otherwise
 * zeroed.
 */
struct waker wakers_find_holder(const struct wakers *wakers, const struct event *event,
                                uint64_t lock);

void wakers_deinit(struct wakers *wakers);
