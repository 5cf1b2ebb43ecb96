/* Chrome's Trace Event Format, for Perfetto: a flame chart of each thread on the time axis. */
#include <string.h>

#include "export/format.h"
#include "export/wait_fields.h"
#include "os/os.h"

/* Times here are whole microseconds. Readers add a slice's start and length in floating point, and
 * with fractions a callee could end after its caller. */
struct slice {
    uint64_t start;
    uint64_t end;
    uint32_t call;
};

struct writer {
    const struct export_source *source;
    const struct call *calls;
    struct export_stream *stream;
    struct json json;
    const struct thread *thread;
    uint64_t wait_count;
    uint64_t remainder; /* nanoseconds, carried from one sample to the next */
    ARRAY(uint32_t) path;
    ARRAY(struct slice) slices; /* that began, callers before their callees */
    ARRAY(size_t) open;         /* the positions of those that have not ended */
};

static const struct function *function_of(const struct writer *writer, uint32_t call)
{
    return &writer->source->profile->catalog.functions.items[writer->calls[call].function];
}

static void open_event(struct writer *writer, const char *phase, const char *name,
                       const char *category, uint64_t time)
{
    json_open_row(&writer->json, NULL);
    json_string(&writer->json, "name", name);
    if (category)
        json_string(&writer->json, "cat", category);
    json_string(&writer->json, "ph", phase);
    json_integer(&writer->json, "pid", writer->thread->pid);
    json_integer(&writer->json, "tid", writer->thread->tid);
    json_integer(&writer->json, "ts", time);
}

static void close_event(struct writer *writer)
{
    json_close(&writer->json, '}');
    export_stream_checkpoint(writer->stream);
}

static void write_name(struct writer *writer, const char *subject, const char *name)
{
    open_event(writer, "M", subject, NULL, 0);
    json_open(&writer->json, "args", '{');
    json_string(&writer->json, "name", name);
    json_close(&writer->json, '}');
    close_event(writer);
}

static bool leads_to(const struct writer *writer, uint32_t caller, uint32_t call)
{
    return call >= caller && call - caller < writer->calls[caller].size;
}

/* Whether a slice would begin just as another of its name ends. speedscope takes that for one slice
 * without length, and loses its place. */
static bool repeats_name(const struct writer *writer, uint32_t last, uint32_t next)
{
    if (leads_to(writer, next, last))
        return false;
    while (!leads_to(writer, writer->calls[next].parent, last))
        next = writer->calls[next].parent;
    for (; last != writer->calls[next].parent; last = writer->calls[last].parent) {
        if (strcmp(function_of(writer, last)->name, function_of(writer, next)->name) == 0)
            return true;
    }
    return false;
}

/* Ends the open slices that do not lead to the call; all of them for the root. */
static void end_slices(struct writer *writer, uint32_t call, uint64_t time)
{
    for (; writer->open.count; writer->open.count--) {
        struct slice *slice = &writer->slices.items[writer->open.items[writer->open.count - 1]];
        if (leads_to(writer, slice->call, call))
            return;
        slice->end = time;
    }
    /* Of two slices with the same times, readers take the first for the caller. */
    array_each (slice, &writer->slices) {
        const struct function *function = function_of(writer, slice->call);
        open_event(writer, "X", function->name, function->module->name, slice->start);
        json_integer(&writer->json, "dur", slice->end - slice->start);
        close_event(writer);
    }
    writer->slices.count = 0;
}

static void begin_slices(struct writer *writer, uint32_t call, uint64_t time)
{
    uint32_t innermost = writer->open.count
                             ? writer->slices.items[writer->open.items[writer->open.count - 1]].call
                             : 0;
    for (; call != innermost; call = writer->calls[call].parent)
        array_push(&writer->path, call);
    while (writer->path.count) {
        array_push(&writer->open, writer->slices.count);
        array_push(&writer->slices,
                   (struct slice){time, time, writer->path.items[--writer->path.count]});
    }
}

/* A sample is as wide as it weighs, and begins when it was taken. But timers jitter, so one that
 * would overlap its predecessor, or nearly touches it, begins where that one ends. */
static void write_chart(struct writer *writer, const track_spans *spans)
{
    const struct profile *profile = writer->source->profile;
    uint64_t period = profile->recording->header.period / MICROSECOND;
    uint64_t end = 0;
    uint32_t last = 0;
    for (size_t index = 0; index < spans->count && !writer->stream->has_failed; index++) {
        const struct track_span *span = &spans->items[index];
        writer->remainder += span->weight % MICROSECOND;
        uint64_t length = span->weight / MICROSECOND + writer->remainder / MICROSECOND;
        writer->remainder %= MICROSECOND;
        if (!length)
            continue;
        uint64_t start = span->time / MICROSECOND;
        uint64_t slack =
            metric_has(profile->metric, METRIC_IS_PERIODIC) ? MAX(period, length) / 2 : 1;
        bool follows = writer->open.count && start <= end + slack;
        end_slices(writer, follows ? span->call : 0, end);
        start = follows ? end : start;
        if (follows && length > 1 && repeats_name(writer, last, span->call)) {
            start++;
            length -= writer->open.count > 0; /* their caller has that microsecond */
        }
        begin_slices(writer, span->call, start);
        end = start + length;
        last = span->call;
    }
    end_slices(writer, 0, end);
}

/* A count or a size has no length, so each sample is an instant, beside a curve of the running
 * total. */
static void write_counts(struct writer *writer, const track_spans *spans,
                         const struct metric *metric)
{
    uint64_t total = 0;
    for (size_t index = 0; index < spans->count && !writer->stream->has_failed; index++) {
        const struct track_span *span = &spans->items[index];
        const struct function *function = function_of(writer, span->call);
        uint32_t caller = writer->calls[span->call].parent;
        open_event(writer, "i", function->name, function->module->name, span->time / MICROSECOND);
        json_string(&writer->json, "s", "t");
        json_open(&writer->json, "args", '{');
        json_integer(&writer->json, metric_unit_key(metric->declared->unit), span->weight);
        if (caller)
            json_string(&writer->json, "caller", function_of(writer, caller)->name);
        json_close(&writer->json, '}');
        close_event(writer);

        total += span->weight;
        open_event(writer, "C", metric->name, NULL, span->time / MICROSECOND);
        json_integer(&writer->json, "id", writer->thread->tid);
        json_open(&writer->json, "args", '{');
        json_integer(&writer->json, "total", total);
        json_close(&writer->json, '}');
        close_event(writer);
    }
}

/* As a pair of asynchronous events, which get tracks of their own and so leave the chart alone. */
static void write_wait(struct writer *writer, const struct track_span *span)
{
    const struct wait_item *item = &writer->source->waits->items[span->item];
    AUTO_FREE char *name =
        heap_format("%s: %s", item->idle ? "idle" : "wait", wait_kind_key(item->kind));
    open_event(writer, "b", name, "wait", span->time / MICROSECOND);
    json_integer(&writer->json, "id", ++writer->wait_count);
    json_open(&writer->json, "args", '{');
    json_string(&writer->json, "thread", writer->thread->name);
    json_string(&writer->json, "function",
                waits_function(writer->source->waits, item->place.function)->name);
    wait_fields_write(&writer->json, writer->source, span);
    json_close(&writer->json, '}');
    close_event(writer);
    open_event(writer, "e", name, "wait", saturating_add(span->time, span->length) / MICROSECOND);
    json_integer(&writer->json, "id", writer->wait_count);
    close_event(writer);
}

static void write_track(struct writer *writer, const struct tracks *tracks,
                        const struct track *track)
{
    bool begins_process = !writer->thread || writer->thread->pid != track->thread->pid;
    writer->thread = track->thread;
    if (begins_process)
        write_name(writer, "process_name", track->thread->process_name);
    write_name(writer, "thread_name", track->thread->name);
    const struct metric *metric = writer->source->profile->metric;
    if (!metric_is_time(metric))
        write_counts(writer, tracks_weighed(tracks, track), metric);
    else
        write_chart(writer, tracks_weighed(tracks, track));
    for (size_t index = 0; index < track->waits.count && !writer->stream->has_failed; index++)
        write_wait(writer, &track->waits.items[index]);
}

static struct error *write_profile(const struct export_source *source, struct export_stream *stream)
{
    CLEANUP(tracks_deinit) struct tracks tracks;
    TRY(tracks_init(&tracks, source, 0));
    struct writer writer = {source, tracks.stacks.tree.calls.items, stream,
                            .json.text = &stream->bytes, .remainder = MICROSECOND / 2};
    json_open(&writer.json, NULL, '{');
    json_open(&writer.json, "traceEvents", '[');
    array_each (track, &tracks.list)
        write_track(&writer, &tracks, track);
    json_close(&writer.json, ']');
    json_open(&writer.json, "otherData", '{');
    CLEANUP(arena_deinit) struct arena storage = {0};
    AUTO_ARRAY export_facts facts =
        export_source_facts(source->profile->recording, source->profile, &storage);
    array_each (fact, &facts)
        json_string(&writer.json, fact->label, fact->text);
    json_close(&writer.json, '}');
    json_close(&writer.json, '}');
    array_deinit(&writer.path);
    array_deinit(&writer.slices);
    array_deinit(&writer.open);
    return NULL;
}

const struct export_format export_chrome = {
    .name = "chrome",
    .help = "a trace for Perfetto",
    .needs = EXPORT_NEEDS_OF_TRACKS,
    .write = write_profile,
};
