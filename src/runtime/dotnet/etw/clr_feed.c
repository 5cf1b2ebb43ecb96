#include "runtime/dotnet/etw/clr_feed.h"

#include "os/os.h"
#include "process/windows/live.h"

#define RUNDOWN_TIMEOUT (15 * SECOND)

enum {
    MAX_REQUESTS = 3,
};

static struct clr_feed *self_of(struct feed *feed)
{
    return CONTAINER_OF(feed, struct clr_feed, feed);
}

bool clr_feed_awaits_rundown(const struct clr_feed *feed)
{
    return feed->rundown == RUNDOWN_QUEUED || feed->rundown == RUNDOWN_RUNNING;
}

static uint64_t take(struct feed *feed, struct buffer *events)
{
    struct clr_feed *self = self_of(feed);
    self->has_events |= self->queue.size > 0;
    buffer_append(events, self->queue.bytes, self->queue.size);
    buffer_deinit(&self->queue);
    return clr_feed_awaits_rundown(self) ? 0 : os_monotonic_time() - CLR_EVENT_DELAY;
}

static void finish(struct feed *feed)
{
    struct clr_feed *self = self_of(feed);
    bool has_no_events = !self->request_count && !self->has_events && !self->queue.size;
    if (!self->has_warned && (self->rundown != RUNDOWN_DONE || has_no_events))
        log_warning(self->host->log,
                    "%s did not finish listing its .NET methods, so some lack names; see that "
                    "COMPlus_ETWEnabled is not 0, and record for longer",
                    self->host->description);
    self->rundown = RUNDOWN_FAILED;
}

static bool has_exited(struct feed *feed)
{
    return !remote_is_running(live_remote(self_of(feed)->host->process));
}

static void destroy(struct feed *feed)
{
    struct clr_feed *self = self_of(feed);
    map_remove(self->feeds, self->host->process->pid, self->is_framework);
    buffer_deinit(&self->queue);
    free(self);
}

struct clr_feed *clr_feed_create(struct map *feeds, const struct runtime_host *host,
                                 bool is_framework)
{
    struct clr_feed *self = heap_allocate(1, sizeof(*self));
    *self = (struct clr_feed){
        {take, finish, has_exited, destroy}, feeds, host, .is_framework = is_framework};
    map_put_pointer(feeds, host->process->pid, is_framework, self);
    return self;
}

void clr_feed_note_request(struct clr_feed *feed, bool may_repeat)
{
    feed->rundown = RUNDOWN_RUNNING;
    feed->has_answered = false;
    feed->deadline = os_monotonic_time() +
                     (may_repeat ? CLR_EVENT_DELAY << feed->request_count : RUNDOWN_TIMEOUT);
    feed->request_count++;
}

/* A runtime that is still starting ignores the request: see EtwCallback in vm/eventtrace.cpp. */
void clr_feed_check_rundown(struct clr_feed *feed, bool may_repeat)
{
    if (feed->rundown != RUNDOWN_RUNNING || os_monotonic_time() < feed->deadline)
        return;
    bool repeats = may_repeat && !feed->has_answered && feed->request_count < MAX_REQUESTS &&
                   !has_exited(&feed->feed);
    feed->rundown = repeats ? RUNDOWN_QUEUED : RUNDOWN_FAILED;
}

void clr_feed_note_rundown_event(struct clr_feed *feed, bool is_last)
{
    /* One that began before the process was followed has lost its first events. */
    if (!feed->request_count)
        return;
    feed->has_answered = true;
    feed->deadline = os_monotonic_time() + RUNDOWN_TIMEOUT;
    if (is_last)
        feed->rundown = RUNDOWN_DONE;
}
