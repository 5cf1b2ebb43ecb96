/* The Firefox Profiler's processed format (src/types/profile.js in firefox-devtools/profiler):
 * threads with timed samples, and waits as markers. */
#include <inttypes.h>

#include "export/firefox_tables.h"
#include "export/format.h"
#include "export/wait_fields.h"

enum {
    /* The first to share its tables among threads. The profiler upgrades it as it loads, and
     * Perfetto reads it too. */
    PROCESSED_VERSION = 60,
    GECKO_VERSION = 33,
    WEIGHT_DECIMALS = 6,
    WEIGHT_UNIT = 1000000,
};

struct writer {
    const struct export_source *source;
    struct tracks tracks;
    struct export_stream *stream;
    struct json json;
    const struct metric *metric;
    bool is_periodic;
};

static void write_time(struct json *json, const char *key, uint64_t nanoseconds)
{
    json_decimal(json, key, nanoseconds, TRACK_MILLISECOND_DECIMALS);
}

static void write_marker_schema(struct json *json, const char *type, bool is_in_timeline)
{
    static const char *const fields[][3] = {
        {"kind", "Kind", "string"},
        {"idle", "Idle because of", "string"},
        {"target", "Waited for", "sanitized-string"},
        {"waker", "Woken by", "string"},
        {"owner", "Still held by", "string"},
        {"weight", "Stands for", "duration"},
    };
    json_open(json, NULL, '{');
    json_string(json, "name", type);
    json_string(json, "chartLabel", "{marker.data.target}");
    json_string(json, "tableLabel", "{marker.data.target}");
    json_open(json, "display", '[');
    json_string(json, NULL, "marker-chart");
    json_string(json, NULL, "marker-table");
    if (is_in_timeline)
        json_string(json, NULL, "timeline-overview");
    json_close(json, ']');
    json_open(json, "fields", '[');
    for (size_t index = 0; index < COUNT_OF(fields); index++) {
        json_open(json, NULL, '{');
        json_string(json, "key", fields[index][0]);
        json_string(json, "label", fields[index][1]);
        json_string(json, "format", fields[index][2]);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_facts(struct writer *writer)
{
    struct json *json = &writer->json;
    CLEANUP(arena_deinit) struct arena storage = {0};
    AUTO_ARRAY export_facts facts =
        export_source_facts(writer->source->profile->recording, writer->source->profile, &storage);
    if (!metric_is_time(writer->metric))
        array_push(&facts, (struct export_fact){"Samples count", writer->metric->noun});
    json_open(json, "extra", '[');
    json_open(json, NULL, '{');
    json_string(json, "label", "Recording");
    json_open(json, "entries", '[');
    array_each (fact, &facts) {
        json_open(json, NULL, '{');
        json_string(json, "label", fact->label);
        json_string(json, "format", "string");
        json_string(json, "value", fact->text);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
    json_close(json, ']');
}

/* The profiler shows nothing outside the range, and the last sample or wait may reach beyond. */
static struct time_range range_of(const struct writer *writer)
{
    struct time_range range = export_source_range(writer->source);
    uint64_t period = writer->source->profile->recording->header.period;
    array_each (track, &writer->tracks.list) {
        array_each (span, &track->samples)
            range.to = MAX(range.to, saturating_add(span->time, period));
        array_each (span, &track->waits)
            range.to = MAX(range.to, saturating_add(span->time, span->length));
    }
    return range;
}

static void write_meta(struct writer *writer)
{
    struct json *json = &writer->json;
    const struct run_header *header = &writer->source->profile->recording->header;
    struct time_range range = range_of(writer);
    json_open(json, "meta", '{');
    json_integer(json, "version", GECKO_VERSION);
    json_integer(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_string(json, "product", header->target);
    json_string(json, "importedFrom", "stackout " STACKOUT_VERSION);
    json_string(json, "oscpu", header->system);
    write_time(json, "interval", header->period);
    write_time(json, "startTime", header->wall_time);
    write_time(json, "profilingStartTime", range.from);
    write_time(json, "profilingEndTime", range.to);
    json_integer(json, "processType", 0);
    json_integer(json, "stackwalk", 1);
    json_literal(json, "symbolicated", "true");
    json_literal(json, "symbolicationNotSupported", "true");
    json_literal(json, "usesOnlyOneStackType", "true");
    json_literal(json, "sourceCodeIsNotOnSearchfox", "true");
    if (writer->is_periodic) {
        json_open(json, "sampleUnits", '{');
        json_string(json, "time", "ms");
        json_string(json, "eventDelay", "ms");
        json_string(json, "threadCPUDelta", "ns");
        json_close(json, '}');
    }
    firefox_tables_write_categories(json);
    json_open(json, "markerSchema", '[');
    write_marker_schema(json, "Wait", true);
    write_marker_schema(json, "IdleWait", false);
    json_close(json, ']');
    write_facts(writer);
    json_close(json, '}');
}

/* The profiler draws a sample up to the next one. So where a thread pauses, a sample without stack
 * or weight follows. */
static track_spans mark_pauses(const struct writer *writer, const track_spans *spans)
{
    uint64_t period = writer->source->profile->recording->header.period;
    bool is_counted = !metric_is_time(writer->metric);
    track_spans samples = {0};
    for (size_t index = 0; index < spans->count; index++) {
        const struct track_span *span = &spans->items[index];
        array_push(&samples, *span);
        uint64_t length = is_counted ? period : writer->is_periodic ? span->weight : span->length;
        uint64_t end = saturating_add(span->time, length);
        /* A CPU sample's weight is the time before it, which may differ from its neighbour's. */
        bool is_last = index + 1 == spans->count;
        uint64_t reach = writer->is_periodic && !is_last ? MAX(length, span[1].weight) : length;
        uint64_t slack = (writer->is_periodic ? MAX(length, period) : period) / 2;
        if (is_last || span[1].time > saturating_add(saturating_add(span->time, reach), slack))
            array_push(&samples, (struct track_span){.time = end});
    }
    return samples;
}

/* CPU time weighs in sampling periods, other times in milliseconds, and the rest as they are. */
static void write_weight(struct writer *writer, uint64_t weight)
{
    uint64_t period = writer->source->profile->recording->header.period;
    if (writer->is_periodic) {
        __uint128_t scaled = ((__uint128_t)weight * WEIGHT_UNIT + period / 2) / period;
        json_decimal(&writer->json, NULL, (uint64_t)MIN(scaled, UINT64_MAX), WEIGHT_DECIMALS);
    } else if (metric_is_time(writer->metric)) {
        write_time(&writer->json, NULL, weight);
    } else {
        json_integer(&writer->json, NULL, weight);
    }
}

static const char *weight_type(const struct writer *writer)
{
    if (writer->metric->declared->unit == UNIT_BYTES)
        return "bytes";
    return metric_is_time(writer->metric) && !writer->is_periodic ? "tracing-ms" : "samples";
}

static void write_samples(struct writer *writer, const struct track *track)
{
    struct json *json = &writer->json;
    AUTO_ARRAY track_spans samples = mark_pauses(writer, tracks_weighed(&writer->tracks, track));
    const struct track_span *rows = samples.items;
    json_open(json, "samples", '{');
    FIREFOX_COLUMN(json, writer->stream, "stack", samples.count,
                   firefox_tables_index(json, rows[row].call));
    FIREFOX_COLUMN(json, writer->stream, "time", samples.count,
                   write_time(json, NULL, rows[row].time));
    FIREFOX_COLUMN(json, writer->stream, "weight", samples.count,
                   write_weight(writer, rows[row].weight));
    json_string(json, "weightType", weight_type(writer));
    if (writer->is_periodic)
        FIREFOX_COLUMN(json, writer->stream, "threadCPUDelta", samples.count,
                       json_integer(json, NULL, row ? rows[row - 1].weight : 0));
    json_integer(json, "length", samples.count);
    json_close(json, '}');
}

static void write_marker_data(struct writer *writer, const struct track *track,
                              const struct track_span *span)
{
    struct json *json = &writer->json;
    json_open(json, NULL, '{');
    json_string(json, "type", writer->source->waits->items[span->item].idle ? "IdleWait" : "Wait");
    wait_fields_write(json, writer->source, span);
    json_open(json, "cause", '{');
    json_integer(json, "tid", track->thread->tid);
    write_time(json, "time", span->time);
    json_integer(json, "stack", span->call - 1);
    json_close(json, '}');
    json_close(json, '}');
}

static void write_markers(struct writer *writer, const struct track *track)
{
    struct json *json = &writer->json;
    struct export_stream *stream = writer->stream;
    const struct track_span *rows = track->waits.items;
    size_t count = track->waits.count;
    const struct wait_item *items = count ? writer->source->waits->items : NULL;
    json_open(json, "markers", '{');
    FIREFOX_COLUMN(json, stream, "name", count,
                   json_integer(json, NULL, items[rows[row].item].kind));
    FIREFOX_COLUMN(
        json, stream, "category", count,
        json_integer(json, NULL, items[rows[row].item].idle ? FIREFOX_IDLE_WAIT : FIREFOX_WAIT));
    FIREFOX_COLUMN(json, stream, "startTime", count, write_time(json, NULL, rows[row].time));
    FIREFOX_COLUMN(json, stream, "endTime", count,
                   write_time(json, NULL, saturating_add(rows[row].time, rows[row].length)));
    firefox_tables_fill(json, stream, "phase", count, "1"); /* the marker phase INTERVAL */
    FIREFOX_COLUMN(json, stream, "data", count, write_marker_data(writer, track, &rows[row]));
    json_integer(json, "length", count);
    json_close(json, '}');
}

static void write_thread(struct writer *writer, const struct track *track)
{
    struct json *json = &writer->json;
    const struct thread *thread = track->thread;
    AUTO_FREE char *pid = heap_format("%" PRIu32, thread->pid);
    json_open(json, NULL, '{');
    json_string(json, "name", *thread->name ? thread->name : "[unnamed]");
    json_string(json, "processName", thread->process_name);
    json_string(json, "pid", pid);
    json_integer(json, "tid", thread->tid);
    json_boolean(json, "isMainThread", thread->pid == thread->tid);
    json_boolean(json, "showMarkersInTimeline", track->waits.count);
    json_string(json, "processType", "default");
    json_integer(json, "processStartupTime", 0);
    json_literal(json, "processShutdownTime", "null");
    json_integer(json, "registerTime", 0);
    json_literal(json, "unregisterTime", "null");
    json_literal(json, "pausedRanges", "[]");
    write_samples(writer, track);
    write_markers(writer, track);
    json_close(json, '}');
}

static struct error *write_profile(const struct export_source *source, struct export_stream *stream)
{
    struct writer writer = {
        .source = source,
        .stream = stream,
        .json.text = &stream->bytes,
        .metric = source->profile->metric,
        .is_periodic = metric_has(source->profile->metric, METRIC_IS_PERIODIC),
    };
    struct error *error = tracks_init(&writer.tracks, source, EXPORT_FRAMES);
    if (!error) {
        json_open_row(&writer.json, NULL);
        write_meta(&writer);
        firefox_tables_write(&writer.tracks.stacks, &writer.json, stream);
        FIREFOX_COLUMN(&writer.json, stream, "threads", writer.tracks.list.count,
                       write_thread(&writer, &writer.tracks.list.items[row]));
        json_close(&writer.json, '}');
    }
    tracks_deinit(&writer.tracks);
    return error;
}

const struct export_format export_firefox = {
    .name = "firefox",
    .help = "for the Firefox Profiler",
    .needs = EXPORT_NEEDS_OF_TRACKS,
    .write = write_profile,
};
