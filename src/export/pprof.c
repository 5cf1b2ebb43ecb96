#include "export/pprof.h"

#include "export/format.h"
#include "export/gzip_stream.h"
#include "export/pprof_tables.h"
#include "export/protobuf.h"
#include "export/stacks.h"

/* Field numbers in proto/profile.proto of google/pprof. */
enum {
    VALUE_TYPE = 1,
    VALUE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    LABEL_NUMBER = 3,
};

struct entry {
    struct cost cost;
    const struct wait_item *wait; /* or NULL */
    uint32_t thread;
    uint32_t call;
};

typedef ARRAY(struct entry) entries;

/* A frame's calls in the tree, from one of them up to the function that holds the code. */
struct call_location {
    uint32_t id;
    uint32_t above; /* the next call towards the root */
};

struct writer {
    struct gzip_stream gzip;
    struct pprof_tables tables;
    struct buffer message;
    struct buffer inner;
    /* Of a call tree: */
    const struct profile *profile;
    const struct export_stacks *stacks;
    uint32_t *by_frame; /* the id of its location with all its inlined calls, or 0 */
};

/* What a profile weighs, and when. */
struct header {
    const char *type;
    const char *unit;
    bool has_sample_counts;
    uint64_t period;
    uint64_t start; /* nanoseconds since the recording began */
    uint64_t duration;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *one = left;
    const struct entry *other = right;
    if (one->call != other->call)
        return COMPARE(one->call, other->call);
    return one->thread != other->thread ? COMPARE(one->thread, other->thread)
                                        : COMPARE(one->wait, other->wait);
}

/* In the order of the tree, so that neighbours share most of their stack and compress well. */
static entries list_entries(const struct export_stacks *stacks)
{
    const struct export_source *source = stacks->source;
    entries list = {0};
    if (!profile_weighs(source->profile, METRIC_WAIT)) {
        array_each (entry, &source->profile->selection.groups)
            array_push(&list, (struct entry){entry->cost, NULL, entry->thread,
                                             export_stacks_call(stacks, entry->stack, entry->end)});
    } else {
        for (size_t index = 0; index < source->waits->item_count; index++) {
            const struct wait_item *item = &source->waits->items[index];
            struct cost cost = export_stacks_wait_cost(source, index);
            uint32_t call = export_stacks_call(stacks, item->key->stack, item->key->end);
            if (cost.samples)
                array_push(&list, (struct entry){cost, item, item->key->thread, call});
        }
    }
    array_sort(&list, compare_entries);
    return list;
}

/* A label has either a text or a number, and is left out with neither. */
static void add_label(struct writer *writer, const char *key, const char *text, uint32_t number)
{
    uint32_t string = pprof_tables_string(&writer->tables, text);
    if (!string && !number)
        return;
    protobuf_number(&writer->inner, LABEL_KEY, pprof_tables_string(&writer->tables, key));
    protobuf_number(&writer->inner, LABEL_TEXT, string);
    protobuf_number(&writer->inner, LABEL_NUMBER, number);
    protobuf_move(&writer->message, SAMPLE_LABEL, &writer->inner);
}

/* `inner` holds the sample's locations. More labels may follow, until end_sample. */
static void begin_sample(struct writer *writer, struct cost cost, bool has_count,
                         const struct thread *thread)
{
    protobuf_move(&writer->message, SAMPLE_LOCATIONS, &writer->inner);
    if (has_count)
        buffer_append_uleb128(&writer->inner, cost.samples);
    buffer_append_uleb128(&writer->inner, cost.weight);
    protobuf_move(&writer->message, SAMPLE_VALUES, &writer->inner);
    add_label(writer, "process", thread->process_name, 0);
}

static void end_sample(struct writer *writer)
{
    protobuf_move(writer->tables.profile, PPROF_SAMPLE, &writer->message);
}

static struct call_location locate_call(struct writer *writer, uint32_t call)
{
    const struct call *calls = writer->stacks->tree.calls.items;
    uint32_t frame = calls[call].frame;
    if (!frame)
        return (struct call_location){pprof_tables_label(&writer->tables, calls[call].function),
                                      calls[call].parent};
    uint32_t levels[FRAME_MAX_LOCATIONS];
    size_t count = 0;
    do {
        levels[count++] = calls[call].level;
        call = calls[call].parent;
    } while (calls[call].frame == frame && calls[call].level < levels[count - 1]);
    uint32_t of_part = 0;
    bool is_whole = count == writer->profile->catalog.frames[frame].count;
    uint32_t *id = is_whole ? &writer->by_frame[frame] : &of_part;
    if (!*id)
        *id = pprof_tables_location(&writer->tables, frame, levels, count);
    return (struct call_location){*id, call};
}

static void write_sample(struct writer *writer, const struct entry *entry)
{
    const struct export_source *source = writer->stacks->source;
    for (uint32_t call = entry->call; call;) {
        struct call_location location = locate_call(writer, call);
        buffer_append_uleb128(&writer->inner, location.id);
        call = location.above;
    }
    const struct thread *thread = &source->profile->recording->threads.items[entry->thread];
    begin_sample(writer, entry->cost, metric_has(source->profile->metric, METRIC_IS_SAMPLED),
                 thread);
    add_label(writer, "thread", thread->name, 0);
    add_label(writer, "pid", NULL, thread->pid);
    add_label(writer, "tid", NULL, thread->tid);
    if (entry->wait) {
        add_label(writer, "kind", wait_kind_key(entry->wait->kind), 0);
        add_label(writer, "idle", idle_cause_key(entry->wait->idle), 0);
        add_label(writer, "target", waits_target(source->waits, entry->wait), 0);
    }
    end_sample(writer);
}

static void write_samples(struct writer *writer, struct export_stream *stream)
{
    AUTO_ARRAY entries list = list_entries(writer->stacks);
    for (size_t index = 0; index < list.count && export_stream_checkpoint(stream); index++) {
        struct entry *entry = &list.items[index];
        if (index + 1 < list.count && compare_entries(entry, entry + 1) == 0)
            cost_add(&entry[1].cost, entry->cost);
        else
            write_sample(writer, entry);
    }
}

static void write_type(struct writer *writer, enum pprof_field field, const char *type,
                       const char *unit)
{
    protobuf_number(&writer->message, VALUE_TYPE, pprof_tables_string(&writer->tables, type));
    protobuf_number(&writer->message, VALUE_UNIT, pprof_tables_string(&writer->tables, unit));
    protobuf_move(writer->tables.profile, field, &writer->message);
}

/* The writer's tables must have their recording and catalog. */
static struct error *begin_profile(struct writer *writer, struct export_stream *stream,
                                   const uint64_t *frame_weights, struct header header)
{
    struct pprof_tables *tables = &writer->tables;
    TRY(gzip_stream_init(&writer->gzip, stream));
    struct buffer *profile = tables->profile = &writer->gzip.plain.bytes;
    pprof_tables_begin(tables, frame_weights);
    if (header.has_sample_counts)
        write_type(writer, PPROF_SAMPLE_TYPE, "samples", "count");
    write_type(writer, PPROF_SAMPLE_TYPE, header.type, header.unit);
    write_type(writer, PPROF_PERIOD_TYPE, header.type, header.unit);
    protobuf_number(profile, PPROF_PERIOD, header.period);
    protobuf_number(profile, PPROF_DEFAULT_SAMPLE_TYPE, pprof_tables_string(tables, header.type));
    protobuf_number(profile, PPROF_TIME, tables->recording->header.wall_time + header.start);
    protobuf_number(profile, PPROF_DURATION, header.duration);

    CLEANUP(arena_deinit) struct arena storage = {0};
    AUTO_ARRAY export_facts facts =
        export_source_facts(tables->recording, writer->profile, &storage);
    array_each (fact, &facts) {
        AUTO_FREE char *comment = heap_format("%s: %s", fact->label, fact->text);
        protobuf_number(profile, PPROF_COMMENT, pprof_tables_string(tables, comment));
    }
    return NULL;
}

static void end_profile(struct writer *writer)
{
    pprof_tables_deinit(&writer->tables);
    buffer_deinit(&writer->message);
    buffer_deinit(&writer->inner);
    gzip_stream_finish(&writer->gzip);
}

static struct header header_of(const struct export_source *source)
{
    const struct metric *metric = source->profile->metric;
    struct time_range range = export_source_range(source);
    return (struct header){
        .type = metric->name,
        .unit = metric_unit_name(metric->declared->unit),
        .has_sample_counts = metric_has(metric, METRIC_IS_SAMPLED),
        .period =
            metric_has(metric, METRIC_IS_PERIODIC) ? source->profile->recording->header.period : 1,
        .start = range.from,
        .duration = filter_overlap(source->filter, range.from, range.to - range.from),
    };
}

static struct error *write_profile(const struct export_source *source, struct export_stream *stream)
{
    const struct profile *profile = source->profile;
    if (profile->total.weight > INT64_MAX)
        return error_add(error_new("the samples weigh more than pprof's 63 bits hold"),
                         "choose fewer of them with --time, --process or --thread");
    CLEANUP(export_stacks_deinit) struct export_stacks stacks;
    TRY(export_stacks_init(&stacks, source, EXPORT_FRAMES));
    AUTO_FREE uint64_t *weights = heap_allocate(profile->recording->frames.count, sizeof(*weights));
    array_each (call, &stacks.tree.calls)
        weights[call->frame] =
            MAX(weights[call->frame], call_tree_total(&stacks.tree, call).weight + 1);
    AUTO_FREE uint32_t *by_frame =
        heap_allocate(profile->recording->frames.count, sizeof(*by_frame));
    struct writer writer = {
        .tables = {.recording = profile->recording, .catalog = &profile->catalog},
        .profile = profile,
        .stacks = &stacks,
        .by_frame = by_frame};
    TRY(begin_profile(&writer, stream, weights, header_of(source)));
    write_samples(&writer, &writer.gzip.plain);
    end_profile(&writer);
    return NULL;
}

static uint32_t locate_whole_frame(struct pprof_tables *tables, uint32_t frame)
{
    uint32_t levels[FRAME_MAX_LOCATIONS];
    uint32_t count = tables->catalog->frames[frame].count;
    for (uint32_t index = 0; index < count; index++)
        levels[index] = count - 1 - index;
    return pprof_tables_location(tables, frame, levels, count);
}

/* From the root in, so that neighbours share most of their stack and compress well. */
static int compare_stacks(const void *left, const void *right)
{
    const struct excerpt_stack *one = left;
    const struct excerpt_stack *other = right;
    for (size_t depth = 1; depth <= MIN(one->frames.count, other->frames.count); depth++) {
        int order = COMPARE(one->frames.items[one->frames.count - depth],
                            other->frames.items[other->frames.count - depth]);
        if (order)
            return order;
    }
    return COMPARE(one->frames.count, other->frames.count)
               ?: COMPARE(one->thread, other->thread) ?: COMPARE(one->end, other->end);
}

static void write_excerpt_samples(struct writer *writer, const excerpt_stacks *stacks)
{
    struct pprof_tables *tables = &writer->tables;
    AUTO_FREE uint32_t *by_frame =
        heap_allocate(tables->recording->frames.count, sizeof(*by_frame));
    AUTO_ARRAY excerpt_stacks sorted = {0};
    array_each (stack, stacks)
        array_push(&sorted, *stack);
    array_sort(&sorted, compare_stacks);
    array_each (stack, &sorted) {
        array_each (frame, &stack->frames) {
            by_frame[*frame] = by_frame[*frame] ?: locate_whole_frame(tables, *frame);
            buffer_append_uleb128(&writer->inner, by_frame[*frame]);
        }
        if (stack->end != STACK_WHOLE)
            buffer_append_uleb128(&writer->inner, pprof_tables_label(tables, FUNCTION_TRUNCATED));
        else if (!stack->frames.count)
            buffer_append_uleb128(&writer->inner, pprof_tables_label(tables, FUNCTION_NO_FRAMES));
        begin_sample(writer, (struct cost){stack->samples, stack->weight}, true,
                     &tables->recording->threads.items[stack->thread]);
        end_sample(writer);
        export_stream_checkpoint(&writer->gzip.plain);
    }
}

struct error *pprof_write_excerpt(const struct recording *recording, struct time_range range,
                                  const excerpt_stacks *stacks, struct export_stream *stream)
{
    CLEANUP(catalog_deinit) struct catalog catalog;
    catalog_init(&catalog, recording);
    AUTO_FREE uint64_t *weights = heap_allocate(recording->frames.count, sizeof(*weights));
    array_each (stack, stacks) {
        array_each (frame, &stack->frames)
            weights[*frame] += MAX(stack->samples, 1);
    }
    struct writer writer = {
        .tables = {.recording = recording, .catalog = &catalog, .keeps_nameless_addresses = true}};
    TRY(begin_profile(&writer, stream, weights,
                      (struct header){"cpu", "nanoseconds", true, recording->header.period,
                                      range.from, range.to - range.from}));
    write_excerpt_samples(&writer, stacks);
    end_profile(&writer);
    return NULL;
}

const struct export_format export_pprof = {
    .name = "pprof",
    .help = "for go tool pprof; gzipped",
    .needs = {AGGREGATE_BY_BOTH, .waits = true, .skips_tree = true},
    .is_binary = true,
    .write = write_profile,
};
