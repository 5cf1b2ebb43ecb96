/* Usage: replay_capture [--strict | --full-load WORKERS] CAPTURE RECORDING [SYMBOL-FOLDER...]
 *
 * Runs a capture through the program's own sampler, tracker, unwinder and symbolizer, and writes an
 * ordinary recording. It needs no privilege, no process and no timing. With --strict, it fails if
 * the host is asked anything that the live one was not. Warnings go to standard error. For
 * --full-load, see full_load.h. With "whole" for WORKERS there are none, and no walk joins another.
 */
#include <err.h>

#include "collect/sampler.h"
#include "full_load.h"
#include "os/file_view.h"
#include "replayed_host.h"

struct replay {
    const char *path; /* of the recording */
    struct target_request request;
    struct target target;
    struct symbol_search search;
    struct replayed_host host;
    struct recording_output output;
    struct module_table modules;
    struct symbolizer *symbolizer;
    struct plan_sink plans;
    struct tracker *tracker;
    struct sampler sampler;
    struct event_storage storage;
    const char *workers; /* NULL without --full-load */
    struct full_load load;
    bool has_finished;
};

static void check(struct error *error)
{
    if (error)
        errx(1, "%s", error_flatten(error));
}

static void print_warning(struct log *log, enum log_level level, const char *message)
{
    (void)log;
    (void)level;
    fprintf(stderr, "%s\n", message);
}

/* The samples have the items already. */
static bool accept_plan(struct plan_sink *sink, uint32_t pid, const struct copy_plan *plan)
{
    (void)sink;
    (void)pid;
    (void)plan;
    return true;
}

static void on_options(struct replay *self, struct codec *codec)
{
    uint64_t period = codec_number(codec, 0);
    struct sampler_limits limits = {.max_frames = codec_number(codec, 0)};
    limits.max_stack = codec_number(codec, 0);
    struct tracker_options options = {&self->host.host.host, &self->search, &self->target,
                                      .delivery_delay = codec_number(codec, 0),
                                      .runtime_events = &self->sampler.runtime_sink};
    self->request.kind = codec_number(codec, 0) ? TARGET_SYSTEM : TARGET_PIDS;
    self->plans.set_plan = accept_plan;
    options.plans = codec_number(codec, 0) ? &self->plans : NULL;
    self->tracker = tracker_create(&options);
    sampler_init(&self->sampler, self->tracker, &self->modules, self->symbolizer, limits, period);
}

static void on_begin(struct replay *self, struct codec *codec)
{
    self->output.origin = codec_number(codec, 0);
    self->host.time = MAX(self->host.time, self->output.origin);
    struct run_header header = {.wall_time = SECOND,
                                .period = self->sampler.period,
                                .host = "replay",
                                .system = "Linux",
                                .producer = "stackout " STACKOUT_VERSION,
                                .target = "a capture",
                                .engine = "replay",
                                .analysis = codec_text(codec, NULL) ?: ""};
    check(recording_output_begin(&self->output, self->path, true, header));
}

static void on_event(struct replay *self, struct codec *codec)
{
    struct event event = {0};
    capture_code_event(codec, &event, &self->storage);
    if (codec->input.failed)
        return;
    if (!event_changes_state(&event) && !self->output.origin)
        errx(1, "the capture has a sample before its recording begins");
    self->host.time = MAX(self->host.time, event.time + 1);
    if (self->workers && event.kind == EVENT_CPU_SAMPLE && event.stack.registers)
        full_load_hold(&self->load, &event);
    else
        self->sampler.sink.on_event(&self->sampler.sink, &event);
}

static void on_rescan(struct replay *self, struct codec *codec)
{
    struct cursor pids = {0};
    pids.next = codec_bytes(codec, NULL, &pids.left);
    AUTO_ARRAY id_list members = {0};
    while (pids.left)
        array_push(&members, cursor_u32(&pids));
    tracker_rescan(self->tracker, &members);
}

static void finish(struct replay *self)
{
    if (self->workers) {
        self->sampler.keeps_all_frames = strcmp(self->workers, "whole") == 0;
        sampler_use_workers(&self->sampler, strtoul(self->workers, NULL, 10));
        full_load_play(&self->load, &self->sampler, &self->host.time);
    }
    sampler_flush(&self->sampler);
    tracker_finish(self->tracker);
    self->has_finished = true;
}

static void replay_input(struct replay *self, const char *tag, struct codec *codec)
{
    if ((strcmp(tag, "options") == 0) != !self->tracker)
        errx(1, "a capture must have its options once, as its first input");
    if (!self->tracker)
        on_options(self, codec);
    else if (strcmp(tag, "begin") == 0)
        on_begin(self, codec);
    else if (strcmp(tag, "event") == 0)
        on_event(self, codec);
    else if (strcmp(tag, "poll") == 0)
        sampler_poll(&self->sampler);
    else if (strcmp(tag, "flush") == 0)
        sampler_flush(&self->sampler);
    else if (strcmp(tag, "end") == 0)
        sampler_set_file_end(&self->sampler, codec_number(codec, 0));
    else if (strcmp(tag, "rescan") == 0)
        on_rescan(self, codec);
    else if (strcmp(tag, "sweep") == 0)
        tracker_sweep(self->tracker, 0);
    else if (strcmp(tag, "pause") == 0)
        recording_output_pause(&self->output, codec_number(codec, 0));
    else if (strcmp(tag, "resume") == 0)
        recording_output_resume(&self->output, codec_number(codec, 0));
    else if (strcmp(tag, "finish") == 0)
        finish(self);
    else
        errx(1, "the capture has a record of an unknown kind: %s", tag);
    self->host.answers.input_count++;
}

/* The kernel's names come late, from the symbolizer's thread, so they are read in a pass of their
 * own. */
static void read_records(struct replay *self, struct cursor file, bool wants_kernel_names)
{
    while (file.left) {
        struct codec codec = {.input = cursor_slice(&file, cursor_u64(&file))};
        const char *tag = codec_text(&codec, NULL) ?: "";
        bool is_kernel_name = strcmp(tag, "kernel_name") == 0;
        if (is_kernel_name && wants_kernel_names)
            replayed_host_read_kernel_name(&self->host, &codec);
        else if (!is_kernel_name && !wants_kernel_names &&
                 !answers_read(&self->host.answers, tag, &codec))
            replay_input(self, tag, &codec);
        if (codec.input.failed || file.left % 8)
            errx(1, "the capture is damaged, or cut short");
    }
}

static void write_last_chunk(struct replay *self)
{
    /* The second pass is for names that were pending in the first. */
    for (int pass = 0; pass < 2; pass++) {
        symbolizer_retry_pending(self->symbolizer);
        while (!symbolizer_wait(self->symbolizer, SECOND))
            continue;
    }
    struct run_progress progress = {
        .duration = recording_output_time(&self->output, self->host.time) + self->sampler.period};
    recording_output_flush(&self->output, &self->output.file, &progress, true);
    check(recording_output_check(&self->output));
}

int main(int count, char **arguments)
{
    bool is_strict = count > 1 && strcmp(arguments[1], "--strict") == 0;
    bool is_full_load = count > 1 && strcmp(arguments[1], "--full-load") == 0;
    int skipped = is_strict + 2 * is_full_load;
    char **paths = arguments + 1 + skipped;
    if (count - skipped < 3)
        errx(2, "usage: replay_capture [--strict | --full-load WORKERS] CAPTURE RECORDING "
                "[SYMBOL-FOLDER...]");
    struct replay self = {
        .path = paths[1],
        .workers = is_full_load ? arguments[2] : NULL,
        .target.request = &self.request,
        .search = {.folders = (const char *const *)paths + 2,
                   .folder_count = (size_t)(count - skipped - 3),
                   .is_local = true,
                   .log = &self.output.log},
        .modules.output = &self.output,
    };
    struct log console = {print_warning};
    recording_output_init(&self.output, &console, NULL);
    check(symbolizer_create(&self.output, &self.symbolizer));
    replayed_host_init(&self.host);
    self.host.answers.is_strict = is_strict;
    CLEANUP(file_view_close) struct file_view view;
    check(file_view_open(paths[0], &view));

    read_records(&self, cursor_over(view.bytes, view.size), true);
    read_records(&self, cursor_over(view.bytes, view.size), false);
    if (!self.output.origin)
        errx(1, "the capture's recording never begins");
    self.host.answers.is_strict = false;
    if (!self.has_finished)
        finish(&self);
    write_last_chunk(&self);

    symbolizer_destroy(self.symbolizer);
    sampler_deinit(&self.sampler);
    tracker_destroy(self.tracker);
    self.host.host.host.destroy(&self.host.host.host);
    module_table_deinit(&self.modules);
    recording_output_deinit(&self.output);
    array_deinit(&self.storage.segments);
    full_load_deinit(&self.load);
    return 0;
}
