/* Threads that have ended a wait, until that wait is reported. A zeroed one is empty. */
#pragma once

#include "base/map.h"
#include "collect/recording_output.h"
#include "model/event.h"

struct wakers {
    struct map recent; /* by wakeup */
    struct map older;
    struct map outsiders; /* (pid, tid) -> the thread's number in the recording */
};

void wakers_keep(struct wakers *wakers, uint64_t wakeup, struct waker waker);

/* Of a thread outside the target it keeps the ids and the name, and never the stack. */
void wakers_keep_outsider(struct wakers *wakers, const struct event *event,
                          struct recording_output *output);

/* Zeroed if there is none. */
struct waker wakers_take(struct wakers *wakers, uint64_t wakeup);

void wakers_deinit(struct wakers *wakers);
