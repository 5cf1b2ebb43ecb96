#include "agent/pusher.h"

#include <errno.h>
#include <pthread.h>

#include "agent/uploads.h"
#include "base/map.h"
#include "base/wording.h"
#include "os/os.h"

#define FIRST_BACKOFF (500 * MILLISECOND)
#define MAX_BACKOFF (60 * SECOND)
#define SHUTDOWN_TIMEOUT (5 * SECOND)

enum {
    MAX_FAILURES = 5,
};

struct retry {
    uint64_t backoff; /* 0 while the server accepts uploads */
    uint64_t next_try;
};

struct pusher {
    const struct pyroscope_options *options;
    struct spool *spool;
    uint64_t interval;
    struct log *log;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool is_woken;
    _Atomic uint64_t deadline; /* UINT64_MAX until it is asked to stop */
    /* The thread's own. The backlog's failures never delay the current recording. */
    struct retry current;
    struct retry backlog;
    bool is_backlog_rate_limited;
    bool was_last_accepted;
    unsigned rejected_in_a_row;
    uint64_t next_recovery_message;
};

static struct retry *retry_of(struct pusher *self, const struct upload *upload)
{
    return upload->is_current ? &self->current : &self->backlog;
}

/* Waits from half of `time` to all of it, and at least `min`. Servers that lost the same link
 * must not all return in the same moment. */
static void delay(struct retry *retry, uint64_t time, uint64_t min)
{
    uint64_t jitter = map_mix(os_wall_time() ^ (uintptr_t)retry) % (time / 2);
    retry->next_try = MAX(retry->next_try, os_monotonic_time() + MAX(min, time / 2) + jitter);
}

static void back_off(struct pusher *self, const struct upload *upload,
                     const struct pyroscope_response *answer)
{
    struct retry *retry = retry_of(self, upload);
    if (!retry->backoff || retry->backoff == MAX_BACKOFF)
        log_warning(self->log, "cannot push to %s, so profiles wait in the folder: %s",
                    self->options->url, answer->reason);
    retry->backoff = MIN(MAX(2 * retry->backoff, FIRST_BACKOFF), MAX_BACKOFF);
    delay(retry, retry->backoff, answer->retry_after);
    if (answer->retry_after)
        delay(&self->current, FIRST_BACKOFF, answer->retry_after);
    /* The rate limit is the whole fleet's, and the other agents' current profiles need it more. */
    if (answer->outcome == PYROSCOPE_BUSY)
        delay(&self->backlog, MIN(self->interval, MAX_BACKOFF), 0);
}

static void reject(struct pusher *self, const char *path, const char *reason)
{
    uploads_mark_rejected(self->spool, path, reason);
    /* A wrong setting may have hundreds rejected. */
    unsigned count = ++self->rejected_in_a_row;
    if (!(count & (count - 1)))
        log_warning(self->log, "%s is set aside, and will not be pushed (%u in a row): %s", path,
                    count, reason);
}

static void expire(struct pusher *self, const char *path, const char *reason)
{
    size_t others = uploads_mark_expired(self->spool, path, reason);
    log_warning(self->log, "%s is too old for the server, and is set aside with %zu older ones: %s",
                path, others, reason);
}

/* A failure counts against the recording only if the server accepted the previous upload. */
static bool keeps_failing(struct pusher *self, const char *path, enum pyroscope_outcome outcome)
{
    return outcome == PYROSCOPE_FAILED && self->was_last_accepted &&
           uploads_count_failure(self->spool, path) >= MAX_FAILURES;
}

static void send_batch(struct pusher *self, const struct upload *upload,
                       const struct upload_batch *batch)
{
    struct pyroscope_response answer = pyroscope_send(self->options, batch, &self->deadline);
    AUTO_FREE char *reason = answer.reason;
    if (keeps_failing(self, upload->path, answer.outcome))
        answer.outcome = PYROSCOPE_REJECTED;
    self->was_last_accepted = answer.outcome == PYROSCOPE_ACCEPTED;
    if (!upload->is_current)
        self->is_backlog_rate_limited = answer.outcome == PYROSCOPE_BUSY;
    switch (answer.outcome) {
    case PYROSCOPE_ACCEPTED:
        if (!self->is_backlog_rate_limited)
            self->backlog.next_try = 0;
        uploads_mark_sent(self->spool, upload->path, batch->end);
        self->rejected_in_a_row = 0;
        break;
    case PYROSCOPE_REJECTED:
        reject(self, upload->path, reason);
        break;
    case PYROSCOPE_TOO_OLD:
        expire(self, upload->path, reason);
        break;
    default:
        back_off(self, upload, &answer);
        return;
    }
    struct retry *retry = retry_of(self, upload);
    if (retry->backoff && self->was_last_accepted &&
        os_monotonic_time() >= self->next_recovery_message) {
        log_info(self->log, "%s answers again", self->options->url);
        self->next_recovery_message = os_monotonic_time() + MAX_BACKOFF;
    }
    retry->backoff = 0;
}

static void send_piece(struct pusher *self, const struct upload *upload)
{
    CLEANUP(upload_batch_deinit) struct upload_batch batch;
    uploads_begin_reading(self->spool, upload->path);
    struct error *error = upload_batch_pack(upload->path, upload->sent, &batch);
    uploads_end_reading(self->spool, upload->path);
    AUTO_FREE char *reason = error ? error_flatten(error) : NULL;
    if (error && (error->code == EMFILE || error->code == ENFILE || error->code == ENOMEM))
        back_off(self, upload, &(struct pyroscope_response){PYROSCOPE_FAILED, .reason = reason});
    else if (error)
        reject(self, upload->path, reason);
    else if (batch.body.size)
        send_batch(self, upload, &batch);
    else
        uploads_mark_sent(self->spool, upload->path, batch.end);
    error_free(error);
}

static void wait_until(struct pusher *self, uint64_t end)
{
    struct timespec deadline = {(time_t)(end / SECOND), (long)(end % SECOND)};
    pthread_mutex_lock(&self->lock);
    if (!self->is_woken)
        pthread_cond_clockwait(&self->woken, &self->lock, CLOCK_MONOTONIC, &deadline);
    self->is_woken = false;
    pthread_mutex_unlock(&self->lock);
}

static void *run(void *argument)
{
    struct pusher *self = argument;
    for (uint64_t now; (now = os_monotonic_time()) < self->deadline;) {
        bool is_ending = self->deadline != UINT64_MAX;
        struct upload upload = uploads_next(self->spool);
        AUTO_FREE char *path = upload.path;
        uint64_t due = path ? retry_of(self, &upload)->next_try : now + MAX_BACKOFF;
        if (now >= due)
            send_piece(self, &upload);
        else if (is_ending)
            break;
        else
            wait_until(self, due);
    }
    return NULL;
}

struct error *pusher_create(const struct pyroscope_options *options, struct spool *spool,
                            uint64_t interval, struct log *log, struct pusher **pusher)
{
    struct pusher *self = heap_allocate(1, sizeof(*self));
    *self = (struct pusher){options,
                            spool,
                            interval,
                            log,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .woken = PTHREAD_COND_INITIALIZER,
                            .deadline = UINT64_MAX};
    int code = pthread_create(&self->thread, NULL, run, self);
    if (code) {
        free(self);
        return error_add(error_system(code, "starting a thread"), "%s", wording_more_threads);
    }
    *pusher = self;
    return NULL;
}

void pusher_wake(struct pusher *pusher)
{
    if (!pusher)
        return;
    pthread_mutex_lock(&pusher->lock);
    pusher->is_woken = true;
    pthread_cond_signal(&pusher->woken);
    pthread_mutex_unlock(&pusher->lock);
}

void pusher_destroy(struct pusher *pusher)
{
    if (!pusher)
        return;
    pusher->deadline = os_monotonic_time() + SHUTDOWN_TIMEOUT;
    pusher_wake(pusher);
    pthread_join(pusher->thread, NULL);
    free(pusher);
}
