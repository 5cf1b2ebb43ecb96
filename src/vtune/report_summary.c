/* The report summary: metrics in a hierarchy, with the top functions among them. */
#include <math.h>
#include <time.h>

#include "analysis/counters/event_counts.h"
#include "analysis/counters/event_ratios.h"
#include "analysis/quality.h"
#include "base/text.h"
#include "model/counter.h"
#include "os/os.h"
#include "vtune/knobs.h"
#include "vtune/reports.h"

enum {
    TOP_ROWS = 5,
    WAIT_MEASURE = 1, /* where there are waits */
};

/* Without a value, it is a heading. */
static void add_text(const struct vtune_request *request, int level, const char *name,
                     const char *value)
{
    struct buffer *text = request->text;
    const char *delimiter = request->delimiter;
    if (delimiter) {
        buffer_format(text, "%d%s", level, delimiter);
        table_append_field(text, name, delimiter);
        buffer_append_text(text, delimiter);
        table_append_field(text, value ?: "", delimiter);
    } else {
        buffer_format(text, "%*s", 4 * level, "");
        text_append_visible(text, name);
        buffer_append_text(text, value ? ": " : "");
        text_append_visible(text, value ?: "");
    }
    buffer_append_byte(text, '\n');
}

static void add_number(const struct vtune_request *request, int level, const char *name,
                       enum column_kind kind, double number)
{
    add_text(request, level, name, columns_spell(number, kind, request->delimiter).text);
}

static size_t count_threads(const struct dataset *dataset)
{
    CLEANUP(map_deinit) struct map seen = {0};
    array_each (measurement, &dataset->measurements) {
        const struct thread *thread =
            &dataset->query->profile.recording->threads.items[measurement->group.thread];
        map_put(&seen, thread->pid, thread->tid, true);
    }
    return seen.count;
}

static void add_ratios(const struct vtune_request *request, struct event_ratios ratios)
{
    static const char *const titles[] = {[RATIO_RETIRING] = "Retiring",
                                         [RATIO_BAD_SPECULATION] = "Bad Speculation",
                                         [RATIO_FRONT_END] = "Front-End Bound",
                                         [RATIO_BACK_END] = "Back-End Bound"};
    if (ratios.values[RATIO_IPC] > 0)
        add_number(request, 1, "CPI Rate", COLUMN_DECIMAL, 1 / ratios.values[RATIO_IPC]);
    for (size_t ratio = RATIO_RETIRING; ratio < COUNT_OF(titles); ratio++) {
        if (!isnan(ratios.values[ratio]))
            add_number(request, 1, titles[ratio], COLUMN_PERCENT, ratios.values[ratio]);
    }
}

static void add_events(const struct vtune_request *request)
{
    const struct query *query = request->dataset->query;
    const struct metric_list *events = &query->table.events;
    CLEANUP(event_counts_deinit) struct event_counts counts;
    event_counts_init(&counts, &query->profile);
    for (size_t index = 0; index < events->count; index++) {
        const struct metric *event = &events->items[index];
        const char *name = event == events_find(events, COUNTER_CYCLES) ? "Clockticks"
                           : event == events_find(events, COUNTER_INSTRUCTIONS)
                               ? "Instructions Retired"
                               : vtune_event_name(event->name);
        if (event->is_present)
            add_number(request, 1, name, COLUMN_COUNT, (double)counts.totals[index].weight);
        else
            add_text(request, 1, name, events_why_unknown(event));
    }
    add_ratios(request, event_ratios_of(events, counts.totals));
}

/* The groups with the most of one measure, each with its name, a detail or none, and its share. */
static void add_top(const struct vtune_request *request, const char *heading,
                    const struct grouping *grouping, size_t index)
{
    const struct measure *measure = &request->dataset->measures.items[index];
    if (measure->total == 0)
        return;
    struct vtune_request grouped = *request;
    grouped.groupings.items = &grouping;
    grouped.groupings.count = 1;
    CLEANUP(columns_deinit) struct columns all = columns_create(request->delimiter);
    size_t amount = vtune_report_groups(&grouped, index, &all) + index;
    size_t detail = 1 + request->dataset->measures.count;
    size_t count = 0;
    while (count < table_row_count(&all.table) && table_number_at(&all.table, count, amount) != 0)
        count++;

    CLEANUP(columns_deinit) struct columns top = columns_create(request->delimiter);
    /* In CSV every line, the heading too, starts with its level. */
    if (request->delimiter)
        columns_add(&top, COLUMN_TEXT, "1");
    columns_add(&top, COLUMN_KEY, "%s", field_title(grouping->keys[0]));
    if (grouping->details[0])
        columns_add(&top, COLUMN_TEXT, "%s", field_title(grouping->details[0]));
    columns_add(&top, vtune_measure_kind(request, measure, false), "%s", measure->title);
    columns_add(&top, COLUMN_PERCENT, "%% of %s(%%)", measure->title);
    size_t limit = request->limit == SIZE_MAX ? TOP_ROWS : request->limit;
    for (size_t row = 0; row < count && row <= limit; row++) {
        bool is_rest = row == limit;
        double sum = 0;
        for (size_t next = row; next < (is_rest ? count : row + 1); next++)
            sum += table_number_at(&all.table, next, amount);
        if (request->delimiter)
            table_add_text(&top.table, "1");
        table_add_text(&top.table, is_rest ? "[Others]" : table_text_at(&all.table, row, 0));
        if (grouping->details[0])
            table_add_text(&top.table, is_rest ? "N/A" : table_text_at(&all.table, row, detail));
        columns_add_number(&top, sum);
        columns_add_number(&top, 100 * sum * SECOND / measure->total);
    }
    buffer_append_text(request->text, request->delimiter ? "" : "\n");
    add_text(request, 0, heading, NULL);
    columns_append(&top, request->text);
}

static sample_groups groups_of(const struct dataset *dataset, uint32_t measure)
{
    sample_groups groups = {0};
    array_each (measurement, &dataset->measurements) {
        if (measurement->measure == measure)
            array_push(&groups, measurement->group);
    }
    return groups;
}

static void add_share(const struct vtune_request *request, const char *name, struct cost part,
                      struct cost whole)
{
    if (whole.weight)
        add_number(request, 1, name, COLUMN_PERCENT,
                   100.0 * (double)part.weight / (double)whole.weight);
}

/* The shares are of CPU time, or without any, of the next measure. */
static void add_quality(const struct vtune_request *request)
{
    const struct query *query = request->dataset->query;
    AUTO_ARRAY sample_groups cpu_groups = groups_of(request->dataset, 0);
    AUTO_ARRAY sample_groups next_groups = groups_of(request->dataset, WAIT_MEASURE);
    CLEANUP(quality_deinit) struct quality cpu;
    CLEANUP(quality_deinit) struct quality next;
    quality_init(&cpu, &query->profile, &cpu_groups);
    quality_init(&next, &query->profile, &next_groups);
    add_text(request, 0, "Stack Quality", NULL);
    add_number(request, 1, "Samples", COLUMN_COUNT,
               (double)(cpu.stacks.samples + next.stacks.samples));
    add_number(request, 1, "Lost Samples", COLUMN_COUNT,
               (double)query->profile.recording->progress.lost_samples);
    const struct quality *shown = cpu.stacks.samples ? &cpu : &next;
    add_share(request, "Whole Stacks", shown->stacks_by_end[STACK_WHOLE], shown->stacks);
    add_share(request, "Named Frames", shown->named_frames, shown->frames);
    add_share(request, "Guessed Frames", shown->guessed_frames, shown->frames);
    if (sample_table_has_waits(&query->table))
        add_share(request, "Whole Wait Stacks", next.stacks_by_end[STACK_WHOLE], next.stacks);
}

static void add_date(const struct vtune_request *request, const char *name, uint64_t wall_time)
{
    char text[64] = "";
    const struct tm *date = gmtime(&(time_t){(time_t)(wall_time / SECOND)});
    if (date)
        strftime(text, sizeof(text), "%H:%M:%S %d/%m/%Y UTC", date);
    add_text(request, 1, name, text);
}

static void add_platform(const struct vtune_request *request, const struct recording *recording)
{
    const struct run_header *header = &recording->header;
    add_text(request, 0, "Collection and Platform Info", NULL);
    add_text(request, 1, "Target", header->target);
    add_text(request, 1, "Operating System", header->system);
    add_text(request, 1, "Computer Name", header->host);
    AUTO_FREE char *size = heap_format("%.1f KB", (double)recording->size / 1000);
    add_text(request, 1, "Result Size", size);
    add_date(request, "Collection start time", header->wall_time);
    add_date(request, "Collection stop time",
             header->wall_time + recording->progress.duration + recording->paused);
    AUTO_FREE char *collector =
        heap_format("%s with the %s engine", header->producer, header->engine);
    add_text(request, 1, "Collector Type", collector);
    array_each (caveat, &request->dataset->caveats) {
        if (!caveat->has_own_line)
            add_text(request, 1, "Warning", caveat->text);
    }
}

struct error *vtune_report_summary(const struct vtune_request *request)
{
    const struct dataset *dataset = request->dataset;
    const struct recording *recording = dataset->query->profile.recording;
    if (request->delimiter) {
        CLEANUP(columns_deinit) struct columns titles = columns_create(request->delimiter);
        columns_add(&titles, COLUMN_TEXT, "Hierarchy Level");
        columns_add(&titles, COLUMN_TEXT, "Metric Name");
        columns_add(&titles, COLUMN_TEXT, "Metric Value");
        columns_append(&titles, request->text);
    }
    double paused = (double)recording->paused / SECOND;
    add_number(request, 0, "Elapsed Time", COLUMN_SECONDS,
               (double)recording->progress.duration / SECOND + paused);
    array_each (measure, &dataset->measures)
        add_number(request, 1, measure->title, measure->is_time ? COLUMN_SECONDS : COLUMN_COUNT,
                   measure->is_time ? measure->total / SECOND : measure->total);
    add_events(request);
    add_number(request, 1, "Total Thread Count", COLUMN_COUNT, (double)count_threads(dataset));
    add_number(request, 1, "Paused Time", COLUMN_SECONDS, paused);
    add_top(request, "Top Hotspots", grouping_of_functions(), 0);
    if (dataset->measures.count > WAIT_MEASURE)
        add_top(request, "Top Waiting Objects", &(struct grouping){.keys = {FIELD_OBJECT}},
                WAIT_MEASURE);
    add_platform(request, recording);
    add_quality(request);
    return NULL;
}
