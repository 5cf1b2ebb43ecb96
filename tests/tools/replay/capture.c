/* Makes the whole program write a capture of its collection to the file that STACKOUT_CAPTURE
 * names. It stands in the collection's calls of its sampler and tracker, through the linker's
 * --wrap. Each input is written once it has been handled, and so follows its answers. */
#include <err.h>

#include "capture_writer.h"
#include "capturing_host.h"
#include "collect/sampler.h"
#include "track/live_host.h"

/* The wrapped functions have no argument to carry it. */
static struct {
    FILE *file;
    struct tracker_options options;
    void (*on_event)(struct event_sink *sink, const struct event *event); /* the sampler's own */
} capture;

static void write_input(const char *tag, const uint64_t *numbers, size_t count)
{
    struct buffer record = {0};
    struct codec codec = capture_begin(&record, tag);
    for (size_t index = 0; index < count; index++)
        codec_number(&codec, numbers[index]);
    capture_end(capture.file, &record);
}

static void on_event(struct event_sink *sink, const struct event *event)
{
    /* A worker would change the order of the questions to the host. */
    struct event written = *event;
    written.stack.loan = NULL;
    capture.on_event(sink, &written);
    struct buffer record = {0};
    struct codec codec = capture_begin(&record, "event");
    struct event_storage storage = {0};
    capture_code_event(&codec, &written, &storage);
    array_deinit(&storage.segments);
    capture_end(capture.file, &record);
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name

WRAPPED(live_host_create);
WRAPPED(tracker_create);
WRAPPED(tracker_rescan);
WRAPPED(tracker_finish);
WRAPPED(sampler_init);
WRAPPED(sampler_poll);
WRAPPED(sampler_set_file_end);
WRAPPED(sampler_flush);
WRAPPED(recording_output_begin);
WRAPPED(recording_output_pause);
WRAPPED(recording_output_resume);

struct host *__wrap_live_host_create(const struct live_host_options *options)
{
    AUTO_FREE char *path = os_environment("STACKOUT_CAPTURE");
    if (!path)
        errx(2, "set STACKOUT_CAPTURE to the file to write");
    capture.file = capture_create(path);
    return capturing_host_create(__real_live_host_create(options), capture.file);
}

struct tracker *__wrap_tracker_create(const struct tracker_options *options)
{
    capture.options = *options;
    return __real_tracker_create(options);
}

void __wrap_sampler_init(struct sampler *sampler, struct tracker *tracker,
                         struct module_table *modules, struct symbolizer *symbolizer,
                         struct sampler_limits limits, uint64_t period)
{
    if (!capture.file)
        errx(2, "only a live collection can be captured");
    __real_sampler_init(sampler, tracker, modules, symbolizer, limits, period);
    capture.on_event = sampler->sink.on_event;
    sampler->sink.on_event = on_event;
    uint64_t options[] = {period,
                          limits.max_frames,
                          limits.max_stack,
                          capture.options.delivery_delay,
                          target_is_system(capture.options.target),
                          capture.options.plans != NULL};
    write_input("options", options, COUNT_OF(options));
}

struct error *__wrap_recording_output_begin(struct recording_output *output, const char *path,
                                            bool replace, struct run_header header)
{
    TRY(__real_recording_output_begin(output, path, replace, header));
    struct buffer record = {0};
    struct codec codec = capture_begin(&record, "begin");
    codec_number(&codec, output->origin);
    codec_text(&codec, header.analysis);
    capture_end(capture.file, &record);
    return NULL;
}

void __wrap_tracker_rescan(struct tracker *tracker, const id_list *members)
{
    __real_tracker_rescan(tracker, members);
    struct buffer record = {0};
    struct codec codec = capture_begin(&record, "rescan");
    codec_bytes(&codec, members->items, &(size_t){members->count * sizeof(*members->items)});
    capture_end(capture.file, &record);
}

void __wrap_tracker_finish(struct tracker *tracker)
{
    __real_tracker_finish(tracker);
    write_input("finish", NULL, 0);
}

bool __wrap_sampler_poll(struct sampler *sampler)
{
    bool is_urgent = __real_sampler_poll(sampler);
    write_input("poll", NULL, 0);
    return is_urgent;
}

void __wrap_sampler_flush(struct sampler *sampler)
{
    __real_sampler_flush(sampler);
    write_input("flush", NULL, 0);
}

void __wrap_sampler_set_file_end(struct sampler *sampler, uint64_t time)
{
    __real_sampler_set_file_end(sampler, time);
    write_input("end", &time, 1);
}

void __wrap_recording_output_pause(struct recording_output *output, uint64_t now)
{
    __real_recording_output_pause(output, now);
    write_input("pause", &now, 1);
}

void __wrap_recording_output_resume(struct recording_output *output, uint64_t now)
{
    __real_recording_output_resume(output, now);
    write_input("resume", &now, 1);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
