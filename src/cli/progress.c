#include "cli/progress.h"

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "cli/console.h"
#include "os/os.h"

enum {
    LINE_WIDTH = 72,
};

/* It clears the line with spaces, since not every terminal has escape codes. */
static void show_line(struct log *log, enum log_level level, const char *text)
{
    (void)level;
    if (!CONTAINER_OF(log, struct progress, line)->is_live)
        return;
    int width = (int)MIN(os_terminal_width(stderr) - 1, LINE_WIDTH);
    fprintf(stderr, "\r%-*.*s\r", width, width, text);
}

static void show_message(struct log *log, enum log_level level, const char *message)
{
    show_line(&CONTAINER_OF(log, struct progress, messages)->line, level, "");
    console_log_all(log, level, message);
}

static void write_log(struct log *log, enum log_level level, const char *message)
{
    struct log *queue = &CONTAINER_OF(log, struct progress, observer.console)->queue.log;
    queue->write(queue, level, message);
}

static void on_start(struct collect_observer *observer, const struct collect_status *status)
{
    struct progress *progress = CONTAINER_OF(observer, struct progress, observer);
    const struct collect_options *options = progress->options;
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_format(&line, "recording %s", progress->target->description);
    if (status->process_count != 1)
        buffer_format(&line, ", %zu processes,", status->process_count);
    buffer_format(&line, " with the %s engine at %.0f Hz", status->engine,
                  (double)SECOND / (double)status->period);
    if (options->duration)
        buffer_format(&line, " for %g s", (double)options->duration / SECOND);
    else
        buffer_append_text(&line, "; Ctrl-C ends it");
    log_info(&observer->console, "%s", buffer_string(&line));
}

static void on_progress(struct collect_observer *observer, const struct collect_status *status)
{
    struct progress *progress = CONTAINER_OF(observer, struct progress, observer);
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_format(&line, "  %.1f s, %" PRIu64 " samples", (double)status->elapsed / SECOND,
                  status->sample_count);
    if (status->lost_samples)
        buffer_format(&line, ", %" PRIu64 " lost", status->lost_samples);
    if (status->is_paused && !status->is_symbolizing)
        buffer_append_text(&line, "; paused");
    if (status->is_symbolizing)
        buffer_append_text(&line, "; looking up names");
    log_queue_write_if_idle(&progress->queue, &progress->line, buffer_string(&line));
}

void progress_init(struct progress *progress, const struct target *target,
                   const struct collect_options *options)
{
    *progress = (struct progress){
        .observer = {{write_log}, on_start, .on_progress = on_progress},
        .messages = {show_message},
        .line = {show_line},
        .target = target,
        .options = options,
        /* A command writes to the same terminal. */
        .is_live = os_terminal_width(stderr) && target->request->kind != TARGET_COMMAND,
    };
    log_queue_init(&progress->queue, &progress->messages);
}

void progress_finish(struct progress *progress)
{
    log_queue_deinit(&progress->queue);
    show_line(&progress->line, LOG_LEVEL_INFO, "");
    progress->is_live = false;
}
