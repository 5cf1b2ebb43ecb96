#include "agent/service.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "os/daemon.h"
#include "os/os.h"

enum {
    MAX_LOG_BYTES = 256 << 10,
};

struct file_log {
    struct log log;
    const struct agent_options *options;
    FILE *file;
    size_t size;
};

/* The last one is kept beside it. */
static void begin_log(struct file_log *self)
{
    os_file_close_pointer(&self->file);
    self->file = NULL;
    self->size = 0;
    AUTO_FREE char *path = heap_format("%s/" AGENT_SERVICE_LOG, self->options->spool.folder);
    AUTO_FREE char *older = heap_format("%s.old", path);
    error_free(spool_make_folder(self->options->spool.folder));
    error_free(os_file_rename(path, older));
    error_free(os_file_create_private(path, true, &self->file));
}

static void write_log(struct log *log, enum log_level level, const char *message)
{
    static const char *const labels[] = {
        [LOG_LEVEL_INFO] = "", [LOG_LEVEL_WARNING] = "warning: ", [LOG_LEVEL_ERROR] = "error: "};
    struct file_log *self = CONTAINER_OF(log, struct file_log, log);
    if (!self->file || self->size > MAX_LOG_BYTES)
        begin_log(self);
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_format(&line, "%s %s", timestamp_local(os_wall_time()).text, labels[level]);
    text_append_visible(&line, message);
    buffer_append_text(&line, "\r\n");
    self->size += self->file ? fwrite(line.bytes, 1, line.size, self->file) : 0;
}

static bool work(void *context)
{
    struct file_log *self = context;
    const struct agent_options *options = self->options;
    struct error *error =
        options->server.url ? pyroscope_check(&options->server, &self->log) : NULL;
    error = error ?: agent_run(options, &self->log);
    AUTO_FREE char *text = error ? error_flatten(error) : NULL;
    write_log(&self->log, error ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO, text ?: "stopped");
    error_free(error);
    os_file_close_pointer(&self->file);
    return !text;
}

struct error *agent_service_run(const struct agent_options *options)
{
    return daemon_run(work, &(struct file_log){{write_log}, .options = options});
}

struct error *agent_service_install(const char *name, const char *const *flags, size_t count,
                                    const char *log_path)
{
    AUTO_ARRAY ARRAY(const char *) words = {0};
    array_push(&words, "agent");
    array_push(&words, "--" DAEMON_FLAG);
    for (size_t index = 0; index < count; index++)
        array_push(&words, flags[index]);
    array_push(&words, NULL);
    struct error *error = daemon_install(name, (char *const *)words.items);
    return error && os_file_exists(log_path) ? error_add(error, "see its log: %s", log_path)
                                             : error;
}
