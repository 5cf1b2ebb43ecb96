#include "doctor/trial.h"

#include <inttypes.h>
#include <pthread.h>

#include "os/os.h"

struct trial_observer {
    struct collect_observer observer;
    pthread_mutex_t lock;
    struct trial *trial;
};

static void on_message(struct log *log, enum log_level level, const char *message)
{
    struct trial_observer *self = CONTAINER_OF(log, struct trial_observer, observer.console);
    if (level == LOG_LEVEL_INFO)
        return;
    pthread_mutex_lock(&self->lock);
    checks_add(&self->trial->warnings, CHECK_NOTE, "warning", "%s", message);
    pthread_mutex_unlock(&self->lock);
}

static void on_status(struct collect_observer *observer, const struct collect_status *status)
{
    (void)status;
    CONTAINER_OF(observer, struct trial_observer, observer)->trial->has_started = true;
}

static struct error *record(const struct target_request *request,
                            const struct collect_options *options, struct trial *trial)
{
    struct trial_observer trial_observer = {
        {{on_message}, on_status, on_status, .was_interrupted = false},
        PTHREAD_MUTEX_INITIALIZER,
        trial};
    struct target *target;
    TRY(target_open(request, &target));
    trial->description = heap_string(target->description);
    struct error *error = collect_run(target, options, &trial_observer.observer);
    trial->was_interrupted = trial_observer.observer.was_interrupted;
    trial->order = trial_observer.observer.order;
    target_end_command(target);
    target_close(target);
    /* The next trial's workload would inherit the priority. */
    os_thread_set_high_priority(os_thread_id(), false);
    return error;
}

struct error *trial_run(const struct target_request *request, struct collect_options options,
                        struct trial *trial)
{
    *trial = (struct trial){0};
    AUTO_FREE char *name = heap_format("stackout-trial-%" PRIu64 ".stackout", os_wall_time());
    AUTO_FREE char *path = os_temporary_path(name);
    /* A folder that we cannot write to must not pass for a fault of the engine. */
    FILE *file;
    struct error *error = os_file_create_private(path, false, &file);
    if (error)
        return error_add(error_wrap(error, "cannot write %s", path),
                         "set TMPDIR, or on Windows TMP, to a folder that you may write to");
    fclose(file);
    options.path = trial->path = heap_string(path);
    options.replace = options.ends_command = options.search.is_local = true;
    trial->error = record(request, &options, trial);
    return NULL;
}

void trial_deinit(struct trial *trial)
{
    if (trial->path)
        os_file_remove(trial->path);
    free(trial->path);
    free(trial->description);
    checks_deinit(&trial->warnings);
    error_free(trial->error);
}
