#include "agent/agent.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "agent/loss_note.h"
#include "agent/pusher.h"
#include "base/glob.h"
#include "base/intern.h"
#include "os/log_queue.h"
#include "os/os.h"

#define SEARCH_INTERVAL (500 * MILLISECOND)
#define WARNING_INTERVAL (3600 * SECOND)
/* Pyroscope dates a profile by its start, and by default refuses one that is an hour old. This
 * leaves most of that hour for outages. */
#define MAX_PUSHED_INTERVAL (600 * SECOND)

enum {
    MAX_DISTINCT_WARNINGS = 1000,
};

struct agent {
    struct collect_observer observer; /* its console is the agent's log */
    struct collect_rotation rotation;
    const struct agent_options *options;
    struct log_queue outer_log;
    struct pyroscope_options server;
    char *name;
    struct target *target;
    struct spool *spool;
    struct loss_note loss;
    struct pusher *pusher;
    struct trigger trigger;
    struct work_queue *trigger_queue; /* the trigger writes to the folder, which may block */
    pthread_mutex_t lock;             /* of the log, and these: */
    struct intern_table warnings;
    uint64_t warnings_since;
};

/* Each interval would repeat the same warnings, so each is logged once an hour. */
static void write_log(struct log *log, enum log_level level, const char *message)
{
    struct agent *self = CONTAINER_OF(log, struct agent, observer.console);
    pthread_mutex_lock(&self->lock);
    uint64_t now = os_monotonic_time();
    if (now - self->warnings_since > WARNING_INTERVAL ||
        self->warnings.entries.count > MAX_DISTINCT_WARNINGS) {
        intern_deinit(&self->warnings);
        self->warnings = (struct intern_table){0};
        self->warnings_since = now;
    }
    size_t known = self->warnings.entries.count;
    if (level == LOG_LEVEL_INFO || intern_string(&self->warnings, message) > known)
        self->outer_log.log.write(&self->outer_log.log, level, message);
    pthread_mutex_unlock(&self->lock);
}

static struct error *name_next(struct collect_rotation *rotation, uint64_t wall_time, char **path)
{
    return spool_begin(CONTAINER_OF(rotation, struct agent, rotation)->spool, wall_time, false,
                       path);
}

static void on_closed(struct collect_rotation *rotation, const char *path)
{
    struct agent *self = CONTAINER_OF(rotation, struct agent, rotation);
    loss_note_save(&self->loss, rotation->loss);
    if (path)
        spool_finish(self->spool, path);
    pusher_wake(self->pusher);
}

static void on_start(struct collect_observer *observer, const struct collect_status *status)
{
    struct agent *self = CONTAINER_OF(observer, struct agent, observer);
    log_info(&observer->console,
             "recording %s with the %s engine at %.0f Hz into %s, a file every %g s",
             self->target->description, status->engine, (double)SECOND / (double)status->period,
             self->options->spool.folder, (double)self->rotation.interval / SECOND);
}

struct trigger_work {
    struct work work;
    struct trigger *trigger;
    struct collect_status status;
};

static void poll_trigger(struct work *work)
{
    struct trigger_work *self = CONTAINER_OF(work, struct trigger_work, work);
    trigger_poll(self->trigger, self->status.elapsed, self->status.cpu_time);
}

static void on_progress(struct collect_observer *observer, const struct collect_status *status)
{
    struct agent *self = CONTAINER_OF(observer, struct agent, observer);
    if (status->is_symbolizing || work_queue_backlog(self->trigger_queue))
        return;
    struct trigger_work *work = heap_allocate(1, sizeof(*work));
    *work = (struct trigger_work){{poll_trigger, .size = sizeof(*work)}, &self->trigger, *status};
    work_queue_add(self->trigger_queue, &work->work);
}

/* It is the same whether or not the target runs yet. The caller frees it. */
static char *default_name(const struct agent *self)
{
    const char *name = self->options->target.name ?: self->target->short_name;
    const char *last = name;
    for (const char *at = name; *at; at++)
        last = strchr("/\\", *at) && at[1] ? at + 1 : last;
    char *safe = pyroscope_name_for(last);
    if (glob_matches("?*.service", safe, false) || glob_matches("?*.exe", safe, true))
        *strrchr(safe, '.') = 0;
    return safe;
}

/* The server takes times in whole seconds, so no two profiles should begin in the same one. */
static struct error *start_pushing(struct agent *self)
{
    uint64_t now = os_wall_time();
    if (spool_last_change(self->spool) / SECOND == now / SECOND)
        os_sleep(SECOND - now % SECOND);
    if (self->rotation.interval != self->options->spool.interval)
        log_info(&self->observer.console,
                 "each --interval is split into files of %g s, since Pyroscope refuses a profile "
                 "that began over an hour ago",
                 (double)self->rotation.interval / SECOND);
    self->name = default_name(self);
    self->server = self->options->server;
    self->server.name = self->server.name ?: self->name;
    return pusher_create(&self->server, self->spool, self->rotation.interval,
                         &self->observer.console, &self->pusher);
}

/* At boot a service may start after us, so it is no error that it is not running yet. */
static struct error *allow_absence(struct agent *self, struct error *error)
{
    if (!error || error->code != ESRCH || !self->options->target.name)
        return error;
    log_warning(&self->observer.console, "%s; waiting for it to start", error->lines.items[0]);
    error_free(error);
    return NULL;
}

static struct error *run(struct agent *self)
{
    const struct agent_options *options = self->options;
    struct log *log = &self->observer.console;
    struct error *error = target_open(&options->target, &self->target);
    /* Before our first message, and after the fork of a command, which would inherit it. */
    os_stop_requests_catch();
    TRY(allow_absence(self, error));
    TRY(spool_open(&options->spool, log, &self->spool));
    loss_note_init(&self->loss, options->spool.folder);
    self->rotation.loss = self->loss.loss;
    if (options->server.url)
        TRY(start_pushing(self));
    while (!self->target) {
        os_sleep(SEARCH_INTERVAL);
        if (os_stop_requested())
            return NULL;
        TRY(allow_absence(self, target_open(&options->target, &self->target)));
    }
    self->trigger = (struct trigger){&options->trigger, &options->spool, self->spool, log,
                                     .target = self->target};
    self->trigger_queue = options->trigger.threshold ? work_queue_create() : NULL;
    struct collect_options collect = options->collect;
    collect.path = options->spool.folder;
    collect.rotation = &self->rotation;
    return collect_run(self->target, &collect, &self->observer);
}

static uint64_t file_length(const struct spool_options *options)
{
    uint64_t parts = (options->interval - 1) / MAX_PUSHED_INTERVAL + 1;
    return options->is_pushed ? options->interval / parts : options->interval;
}

struct error *agent_run(const struct agent_options *options, struct log *log)
{
    struct agent self = {
        .observer = {{write_log}, on_start, .on_progress = on_progress},
        .rotation = {file_length(&options->spool), spool_file_limit(&options->spool), name_next,
                     .on_closed = on_closed},
        .options = options,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    log_queue_init(&self.outer_log, log);
    struct error *error = run(&self);
    os_stop_requests_release();
    if (self.rotation.loss.time)
        log_warning(
            &self.observer.console,
            "%.1f s of recording could not be written; the next recording in %s will say so",
            (double)self.rotation.loss.time / SECOND, options->spool.folder);
    loss_note_deinit(&self.loss);
    work_queue_destroy(self.trigger_queue);
    trigger_deinit(&self.trigger);
    pusher_destroy(self.pusher);
    spool_close(self.spool);
    target_close(self.target);
    log_queue_deinit(&self.outer_log);
    intern_deinit(&self.warnings);
    free(self.name);
    return error;
}
