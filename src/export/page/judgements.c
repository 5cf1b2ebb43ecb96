#include "export/page/judgements.h"

#include <ctype.h>
#include <string.h>

#include "analysis/calls/call_notes.h"
#include "analysis/counters/event_counts.h"
#include "analysis/counters/event_ratios.h"
#include "analysis/waits/wait_io.h"
#include "base/log.h"
#include "base/text.h"
#include "export/page/samples.h"
#include "report/summary/phrases.h"
#include "runtime/runtime_type.h"

static void write_code_kinds(struct json *json)
{
    static const struct {
        const char *key;
        const char *title;
    } kinds[] = {
        [PAGE_CODE_LABEL] = {"label", "No frame"},
        [PAGE_CODE_USER] = {"user", "User"},
        [PAGE_CODE_SYSTEM] = {"system", "System"},
        [PAGE_CODE_KERNEL] = {"kernel", "Kernel"},
        [PAGE_CODE_GENERATED] = {"generated", "Other generated"},
    };
    json_open(json, "codeKinds", '[');
    for (size_t kind = 0; kind <= PAGE_CODE_GENERATED + runtime_last_number(); kind++) {
        const struct runtime_type *type =
            kind > PAGE_CODE_GENERATED ? runtime_type_by_number(kind - PAGE_CODE_GENERATED) : NULL;
        size_t row = MIN(kind, (size_t)PAGE_CODE_GENERATED);
        json_open(json, NULL, '{');
        json_string(json, "key", type ? "runtime" : kinds[row].key);
        json_string(json, "title", type ? type->title : kinds[row].title);
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* What the numbers in the page's other data stand for. */
static void write_constants(struct json *json)
{
    static const char *const log_prefixes[] = {
        [LOG_LEVEL_INFO] = "", [LOG_LEVEL_WARNING] = "Warning: ", [LOG_LEVEL_ERROR] = "Error: "};
    json_open(json, "frameModes", '[');
    for (size_t mode = 0; mode < FILTER_FRAMES_COUNT; mode++)
        json_string(json, NULL, filter_frames_names[mode]);
    json_close(json, ']');
    json_open(json, "logPrefixes", '[');
    for (size_t level = 0; level < COUNT_OF(log_prefixes); level++)
        json_string(json, NULL, log_prefixes[level]);
    json_close(json, ']');
    json_open(json, "labels", '{');
    json_integer(json, "root", FUNCTION_ROOT);
    json_integer(json, "truncated", FUNCTION_TRUNCATED);
    json_integer(json, "noFrames", FUNCTION_NO_FRAMES);
    json_integer(json, "system", FUNCTION_SYSTEM);
    json_integer(json, "count", FUNCTION_LABEL_COUNT);
    json_close(json, '}');
    json_open(json, "nodeFlags", '{');
    json_integer(json, "isFrame", PAGE_NODE_IS_FRAME);
    json_integer(json, "isGuessed", PAGE_NODE_IS_GUESSED);
    json_integer(json, "isUnnamed", PAGE_NODE_IS_UNNAMED);
    json_integer(json, "causeShift", PAGE_NODE_CAUSE_SHIFT);
    json_close(json, '}');
}

struct page_metric {
    const char *key;   /* in the URL's fragment */
    const char *title; /* on its own */
    const char *noun;  /* within a sentence */
    const char *unit;
    const char *rows; /* which of the page's rows it adds up */
    size_t event;     /* for the rows of "counts" */
};

static void write_metric(struct json *json, struct page_metric metric)
{
    json_open(json, NULL, '{');
    json_string(json, "key", metric.key);
    json_string(json, "title", metric.title);
    json_string(json, "noun", metric.noun);
    json_string(json, "unit", metric.unit);
    json_string(json, "rows", metric.rows);
    json_integer(json, "event", metric.event);
    json_close(json, '}');
}

static void write_metrics(struct json *json, const struct sample_table *table)
{
    static const struct page_metric times[] = {
        {"cpu", "CPU time", "CPU time", "nanoseconds", "cpu", 0},
        {"wait", "Wait time", "wait time", "nanoseconds", "waitsNotIdle", 0},
        {"off-cpu", "Wait and idle time", "wait and idle time", "nanoseconds", "waits", 0},
    };
    json_open(json, "metrics", '[');
    for (size_t index = 0; index < COUNT_OF(times); index++)
        write_metric(json, times[index]);
    /* The metrics up to the calls have tables of their own. */
    for (size_t position = METRIC_CALLS + 1; position < table->metric_count; position++) {
        const struct metric *metric = &table->metrics[position];
        if (!metric->declared->help || !metric->is_present)
            continue;
        CLEANUP(buffer_deinit) struct buffer visible = {0};
        text_append_visible(&visible, metric->noun);
        const char *noun = buffer_string(&visible);
        AUTO_FREE char *key =
            metric_is_event(metric) ? heap_format("event:%s", noun) : heap_string(metric->name);
        write_metric(json,
                     (struct page_metric){key, noun, noun, metric_unit_name(metric->declared->unit),
                                          "counts", page_samples_series(table, metric)});
    }
    json_close(json, ']');
}

/* The state of a thread in such a wait, which is also its colour in the timeline. */
static const char *thread_state_of(enum wait_kind kind)
{
    if (wait_is_for_cpu(kind))
        return "ready";
    if (wait_io_includes(kind))
        return "io";
    if (kind == WAIT_GC)
        return "gc";
    return kind == WAIT_LOCK ? "lock" : "blocked";
}

static void write_wait_kinds(struct json *json)
{
    json_open(json, "waitKinds", '[');
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        /* "page_fault" has the title "Page fault". */
        AUTO_FREE char *title =
            heap_string(kind == WAIT_GC ? "garbage collection" : wait_kind_key(kind));
        title[0] = (char)toupper(title[0]);
        for (char *gap = title; (gap = strchr(gap, '_'));)
            *gap = ' ';
        json_open(json, NULL, '{');
        json_string(json, "key", wait_kind_key(kind));
        json_string(json, "title", kind == WAIT_GC ? "GC" : title);
        json_string(json, "state", thread_state_of(kind));
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* Rows of a kind of wait, an object and its peer. The last two are numbers of strings. */
static void write_peers(struct json *json, struct page_names *names, const struct waits *waits)
{
    CLEANUP(map_deinit) struct map written = {0};
    json_open(json, "peers", '[');
    array_each (passed, &waits->passed) {
        const struct wait_item *item = *passed;
        const char *object = waits_text(waits, item->attributes->object);
        size_t length = wait_io_peer_length(item->kind, object);
        if (!length || map_get(&written, item->attributes->object, item->kind))
            continue;
        map_put(&written, item->attributes->object, item->kind, true);
        AUTO_FREE char *peer = heap_format("%.*s", (int)length, object);
        json_open(json, NULL, '[');
        json_integer(json, NULL, item->kind);
        json_integer(json, NULL, page_string(names, object));
        json_integer(json, NULL, page_string(names, peer));
        json_close(json, ']');
    }
    json_close(json, ']');
}

static void write_calls(struct json *json)
{
    json_open(json, "calls", '{');
    json_integer(json, "isCounted", CALL_BEGINS);
    json_integer(json, "notSeen", CALL_NOT_SEEN);
    json_integer(json, "hasNoTimePerCall", CALL_HAS_NO_TIME_PER_CALL);
    json_open(json, "notes", '[');
    for (size_t note = 0; note < NOTE_COUNT; note++) {
        if (!call_notes[note].flag)
            continue;
        json_open(json, NULL, '{');
        json_integer(json, "flag", call_notes[note].flag);
        json_string(json, "text", call_notes[note].tag);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

/* Only the ratios whose events were all counted are written. */
static void write_events(struct json *json, const struct metric_list *events)
{
    AUTO_FREE struct cost *no_costs = heap_allocate(events->count + 1, sizeof(*no_costs));
    struct event_ratios ratios = event_ratios_of(events, no_costs);
    json_open(json, "ratios", '[');
    for (size_t index = 0; index < event_ratio_count; index++) {
        const struct event_ratio *ratio = &event_ratio_table[index];
        if (!ratios.is_recorded[index])
            continue;
        json_open(json, NULL, '{');
        json_string(json, "key", ratio->key);
        json_string(json, "title", ratio->title);
        json_string(json, "description", ratio->description);
        json_integer(json, "decimals", (uint64_t)ratio->decimals);
        formula_write(ratio->value, events, json, "value");
        formula_write(ratio->has_enough_samples, events, json, "hasEnoughSamples");
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "events", '[');
    array_each (event, events) {
        json_open(json, NULL, '{');
        json_double(json, "meanPeriod", formula_mean_period(event));
        json_double(json, "rankFactor", event_counts_rank_factor(events, event));
        json_boolean(json, "isReplaced", event_ratios_replace_event(&ratios, event->name));
        json_close(json, '}');
    }
    json_close(json, ']');
    formula_write(&event_rank_share, events, json, "rankShare");
}

static void write_summary(struct json *json)
{
#define NAMED(macro) #macro, macro
    static const char *const phrases[][2] = {
        {NAMED(LABEL_COLLECTED)},        {NAMED(PHRASE_SOME_SAMPLES)},
        {NAMED(PHRASE_WITH_WAITS)},      {NAMED(LABEL_CPU_TIME)},
        {NAMED(PHRASE_CPU_TIME)},        {NAMED(PHRASE_UNSAMPLED)},
        {NAMED(LABEL_CPU_CLOCK)},        {NAMED(PHRASE_CPU_CLOCK)},
        {NAMED(PHRASE_UNCHECKED)},       {NAMED(PHRASE_BOTH_SHARES)},
        {NAMED(PHRASE_CAUSE)},           {NAMED(PHRASE_MORE)},
        {NAMED(LABEL_WHOLE_STACKS)},     {NAMED(LABEL_CUT)},
        {NAMED(LABEL_NAMED_FRAMES)},     {NAMED(LABEL_UNNAMED)},
        {NAMED(LABEL_UNNAMED_IN)},       {NAMED(LABEL_UNNAMED_IN_WAITS)},
        {NAMED(PHRASE_ADVICE)},          {NAMED(LABEL_GUESSED_FRAMES)},
        {NAMED(PHRASE_NO_GUESSES)},      {NAMED(PHRASE_GUESSES)},
        {NAMED(PHRASE_GUESSES_IN_BOTH)},
    };
#undef NAMED
    json_open(json, "phrases", '{');
    for (size_t index = 0; index < COUNT_OF(phrases); index++)
        json_string(json, phrases[index][0], phrases[index][1]);
    json_close(json, '}');
    json_integer(json, "maxModulesInLine", SUMMARY_MAX_MODULES);
    json_integer(json, "uncheckedDivisor", SUMMARY_UNCHECKED_DIVISOR);
}

void page_judgements_write(struct page_names *names, const struct waits *waits, struct json *json)
{
    const struct metric_list *events = &names->profile->table->events;
    json_open(json, "judgements", '{');
    write_constants(json);
    write_code_kinds(json);
    write_metrics(json, names->profile->table);
    write_wait_kinds(json);
    write_peers(json, names, waits);
    write_calls(json);
    write_events(json, events);
    write_summary(json);
    json_close(json, '}');
}
