/* -collect: records into a result folder, accepting commands meanwhile, and prints the summary. */
#include <errno.h>
#include <string.h>

#include "cli/console.h"
#include "cli/progress.h"
#include "os/folder.h"
#include "os/os.h"
#include "recording/reader.h"
#include "vtune/actions.h"
#include "vtune/control.h"
#include "vtune/plan.h"
#include "vtune/result_folder.h"

struct session {
    const struct vtune_line *line;
    struct vtune_plan plan;
    char *program; /* the command's full path, if it starts in another folder */
    struct target *target;
    char *folder;
    bool made_folder;
    struct channel *channel;
    struct progress progress;
};

static void session_deinit(struct session *self)
{
    channel_close(self->channel);
    progress_finish(&self->progress);
    if (self->made_folder)
        folder_remove(self->folder);
    free(self->folder);
    target_close(self->target);
    free(self->program);
    vtune_plan_deinit(&self->plan);
}

/* A command is made ready here, and inherits our working folder. */
static struct error *open_target(struct session *self)
{
    const struct option_use *there = vtune_line_find(self->line, VTUNE_APP_WORKING_DIR);
    if (!there || self->plan.target.kind != TARGET_COMMAND)
        return target_open(&self->plan.target, &self->target);
    char **command = self->line->rest;
    if (strpbrk(command[0], folder_separators) && os_file_exists(command[0]))
        command[0] = self->program = folder_full_path(command[0]);
    AUTO_FREE char *here = folder_full_path(".");
    struct error *error = folder_enter(there->value);
    if (error)
        return error_add(error_wrap(error, "cannot run %s", command[0]), "check -app-working-dir");
    return target_open(&self->plan.target, &self->target) ?: folder_enter(here);
}

/* Some file systems hold no sockets, which matters only if commands are sure to be needed. */
static struct error *open_channel(struct session *self)
{
    AUTO_FREE char *path = result_folder_channel(self->folder);
    struct error *error = channel_open(path, &self->channel);
    if (!error)
        return NULL;
    if (error->code == EEXIST || (self->plan.collect.starts_paused && !self->plan.resume_after))
        return error_add(error_wrap(error, "cannot listen for commands in %s", self->folder),
                         "give -result-dir a new folder on a local disk");
    AUTO_FREE char *cause = error_flatten(error);
    console_warning("-command cannot reach this collection: %s", cause);
    error_free(error);
    return NULL;
}

static void ignore_start(struct collect_observer *observer, const struct collect_status *status)
{
    (void)observer;
    (void)status;
}

static struct error *sample(struct session *self, struct target *sampled)
{
    AUTO_FREE char *path = heap_format("%s/" RECORDING_IN_FOLDER, self->folder);
    struct vtune_control vtune_control = {{vtune_control_next_order},
                                          self->line,
                                          &self->progress.observer.console,
                                          self->folder,
                                          self->channel,
                                          sampled == self->target ? NULL : self->target,
                                          .resume_after = self->plan.resume_after};
    struct collect_options options = self->plan.collect;
    options.path = path;
    options.control = &vtune_control.control;
    progress_init(&self->progress, sampled, &options);
    if (vtune_line_is_on(self->line, VTUNE_QUIET, false))
        self->progress.observer.on_start = ignore_start;
    uint64_t start = os_monotonic_time();
    struct error *error = collect_run(sampled, &options, &self->progress.observer);
    /* As in VTune the user's end ends the command too, but a cause of our own must not. */
    bool has_run_out = options.duration && os_monotonic_time() - start >= options.duration;
    if (!vtune_control.was_detached && (self->progress.observer.was_interrupted || has_run_out))
        target_end_command(self->target);
    if (!vtune_control.failure)
        return error ?: vtune_modes_save(self->line, self->folder);
    error_free(error);
    return vtune_control.failure;
}

static struct error *run(struct session *self)
{
    TRY(vtune_plan_read(self->line, &self->plan));
    TRY(open_target(self));
    TRY(result_folder_create(self->line, self->plan.short_name, &self->folder, &self->made_folder));
    TRY(open_channel(self));
    struct target_request everything = {.kind = TARGET_SYSTEM, .with_children = true};
    struct target *system = NULL;
    if (self->plan.samples_system && !target_is_system(self->target))
        TRY(target_open(&everything, &system));
    struct error *error = sample(self, system ?: self->target);
    target_close(system);
    TRY(error);
    /* This lets -command stop return, now that the result is whole. */
    channel_close(self->channel);
    self->channel = NULL;
    progress_finish(&self->progress);
    vtune_notice(self->line, "Collection stopped. The result is in %s", self->folder);
    return vtune_line_is_on(self->line, VTUNE_SUMMARY, true) ? vtune_report_summary_of(self->folder)
                                                             : NULL;
}

struct error *vtune_collect(const struct vtune_line *line)
{
    struct session self = {.line = line};
    struct error *error = run(&self);
    int code = self.target ? self.target->exit_code : 0;
    session_deinit(&self);
    if (!code || !vtune_line_is_on(line, VTUNE_RETURN_APP_EXITCODE, false))
        return error;
    console_finish(error);
    exit(code);
}
