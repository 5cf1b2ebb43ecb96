/* A local control channel, addressed by a path. A call is a one-byte request and a short answer.
 *
 * Only our own account, the machine's administrators and, under sudo, the invoking user may call.
 * The listening side never blocks. Errors are the failed step alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum {
    CHANNEL_ANSWER_SIZE = 256, /* with its NUL */
};

struct channel;

/* Creates the path, which must not exist. */
MUST_CHECK struct error *channel_open(const char *path, struct channel **channel);

/* Removes the path, and disconnects every caller. Accepts NULL. */
void channel_close(struct channel *channel);

/* Takes the next call, if there is one. Answer it before taking another. */
bool channel_take(struct channel *channel, uint8_t *request);

/* With `keeps_open`, the caller waits until the channel closes. Take no call after that. */
void channel_answer(struct channel *channel, const char *answer, bool keeps_open);

/* Calls, and returns once the other side has answered and disconnected. The error's code is ESRCH
 * if nothing listens there, EACCES if we may not call, and ETIMEDOUT if no answer came in time. */
MUST_CHECK struct error *channel_call(const char *path, uint8_t request, uint64_t timeout,
                                      char answer[CHANNEL_ANSWER_SIZE]);
