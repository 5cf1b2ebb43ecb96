/* The report summary: metrics in a hierarchy, with the top functions among them. */
#include <math.h>
#include <time.h>

#include "analysis/quality.h"
#include "base/text.h"
#include "cli/caveats.h"
#include "cli/event_parts.h"
#include "model/counter.h"
#include "os/os.h"
#include "vtune/knobs.h"
#include "vtune/reports.h"

enum {
    TOP_ROWS = 5,
    WAIT_MEASURE = 1, /* where there are waits */
};

static void add_metric(const struct report *report, int level, const char *name,
                       enum sheet_kind kind, struct sheet_cell value)
{
    struct buffer *text = report->text;
    const char *delimiter = report->delimiter;
    if (delimiter)
        buffer_format(text, "%d%s", level, delimiter);
    else
        buffer_format(text, "%*s", 4 * level, "");
    sheet_append_cell(&(struct sheet_cell){.text = name}, SHEET_TEXT, delimiter, text);
    buffer_append_text(text, delimiter ?: kind == SHEET_TEXT && !value.text ? "" : ": ");
    sheet_append_cell(&value, kind, delimiter, text);
    buffer_append_byte(text, '\n');
}

static void add_number(const struct report *report, int level, const char *name,
                       enum sheet_kind kind, double number)
{
    add_metric(report, level, name, kind, (struct sheet_cell){.number = number});
}

/* Without text, it is a heading. */
static void add_text(const struct report *report, int level, const char *name, const char *text)
{
    add_metric(report, level, name, SHEET_TEXT, (struct sheet_cell){.text = text});
}

static size_t count_threads(const struct dataset *dataset)
{
    CLEANUP(map_deinit) struct map seen = {0};
    array_each (fact, &dataset->facts) {
        const struct thread *thread =
            &dataset->input->profile.recording->threads.items[fact->entry.thread];
        map_put(&seen, thread->pid, thread->tid, true);
    }
    return seen.count;
}

static void add_ratios(const struct report *report, struct event_ratios ratios)
{
    static const char *const titles[] = {[RATIO_RETIRING] = "Retiring",
                                         [RATIO_BAD_SPECULATION] = "Bad Speculation",
                                         [RATIO_FRONT_END] = "Front-End Bound",
                                         [RATIO_BACK_END] = "Back-End Bound"};
    if (ratios.values[RATIO_IPC] > 0)
        add_number(report, 1, "CPI Rate", SHEET_DECIMAL, 1 / ratios.values[RATIO_IPC]);
    for (size_t ratio = RATIO_RETIRING; ratio < COUNT_OF(titles); ratio++) {
        if (!isnan(ratios.values[ratio]))
            add_number(report, 1, titles[ratio], SHEET_PERCENT, ratios.values[ratio]);
    }
}

static void add_events(const struct report *report)
{
    const struct input *input = report->dataset->input;
    const struct event_tally *tally = &input->tally.events;
    CLEANUP(event_counts_deinit) struct event_counts counts;
    event_counts_init(&counts, &input->profile);
    for (size_t index = 0; index < tally->events.count; index++) {
        const struct tallied_event *event = &tally->events.items[index];
        counts.sampled[index].weight += counts.unsampled[index];
        const char *name = event == event_tally_find(tally, COUNTER_CYCLES) ? "Clockticks"
                           : event == event_tally_find(tally, COUNTER_INSTRUCTIONS)
                               ? "Instructions Retired"
                               : vtune_event_name(event->name);
        add_metric(report, 1, name, SHEET_COUNT,
                   (struct sheet_cell){event_tally_why_unknown(event),
                                       .number = (double)counts.sampled[index].weight});
    }
    add_ratios(report, event_ratios_of(tally, counts.sampled));
}

/* The groups with the most of one measure, each with its name, a detail or none, and its share. */
static void add_top(const struct report *report, const char *heading,
                    const struct grouping *grouping, size_t index)
{
    const struct measure *measure = &report->dataset->measures.items[index];
    if (measure->total == 0)
        return;
    struct report grouped = *report;
    grouped.groupings.items = &grouping;
    grouped.groupings.count = 1;
    CLEANUP(sheet_deinit) struct sheet all = {0};
    CLEANUP(sheet_deinit) struct sheet top = {0};
    size_t amount = report_group(&grouped, index, &all) + index;
    size_t detail = 1 + report->dataset->measures.count;
    trait_add_column(&top, grouping->keys[0]);
    trait_add_column(&top, grouping->details[0] ?: TRAIT_MODULE)->is_hidden = !grouping->details[0];
    report_add_measure(report, &top, measure, "", false);
    sheet_add_column(&top, SHEET_PERCENT, "%% of %s(%%)", measure->title);
    size_t limit = report->limit == SIZE_MAX ? TOP_ROWS : report->limit;
    struct sheet_cell *cells = NULL;
    array_each (row, &all.rows) {
        if (row->cells[amount].number == 0)
            break;
        if (!cells || top.rows.count <= limit) {
            cells = sheet_add_row(&top, false);
            bool is_rest = top.rows.count > limit;
            cells[0].text = is_rest ? "[Others]" : row->cells[0].text;
            cells[1].text = is_rest || !grouping->details[0] ? "N/A" : row->cells[detail].text;
        }
        cells[2].number += row->cells[amount].number;
        cells[3].number = 100 * cells[2].number * SECOND / measure->total;
    }
    buffer_append_text(report->text, report->delimiter ? "" : "\n");
    add_text(report, 0, heading, NULL);
    sheet_append(&top, report->delimiter, report->delimiter ? "1" : "", report->text);
}

static tally_entries entries_of(const struct dataset *dataset, uint32_t measure)
{
    tally_entries entries = {0};
    array_each (fact, &dataset->facts) {
        if (fact->measure == measure)
            array_push(&entries, fact->entry);
    }
    return entries;
}

static void add_share(const struct report *report, const char *name, struct cost part,
                      struct cost whole)
{
    if (whole.weight)
        add_number(report, 1, name, SHEET_PERCENT,
                   100.0 * (double)part.weight / (double)whole.weight);
}

/* The shares are of CPU time, or without any, of the next measure. */
static void add_quality(const struct report *report)
{
    const struct input *input = report->dataset->input;
    AUTO_ARRAY tally_entries cpu_entries = entries_of(report->dataset, 0);
    AUTO_ARRAY tally_entries next_entries = entries_of(report->dataset, WAIT_MEASURE);
    CLEANUP(quality_deinit) struct quality cpu;
    CLEANUP(quality_deinit) struct quality next;
    quality_init(&cpu, &input->profile, &cpu_entries);
    quality_init(&next, &input->profile, &next_entries);
    add_text(report, 0, "Stack Quality", NULL);
    add_number(report, 1, "Samples", SHEET_COUNT,
               (double)(cpu.stacks.samples + next.stacks.samples));
    add_number(report, 1, "Lost Samples", SHEET_COUNT,
               (double)input->profile.recording->progress.lost_samples);
    const struct quality *shown = cpu.stacks.samples ? &cpu : &next;
    add_share(report, "Whole Stacks", shown->stacks_by_end[STACK_WHOLE], shown->stacks);
    add_share(report, "Named Frames", shown->named_frames, shown->frames);
    add_share(report, "Guessed Frames", shown->guessed_frames, shown->frames);
    if (input->tally.waits.has_waits)
        add_share(report, "Whole Wait Stacks", next.stacks_by_end[STACK_WHOLE], next.stacks);
}

static void add_date(const struct report *report, const char *name, uint64_t wall_time)
{
    char text[64] = "";
    const struct tm *date = gmtime(&(time_t){(time_t)(wall_time / SECOND)});
    if (date)
        strftime(text, sizeof(text), "%H:%M:%S %d/%m/%Y UTC", date);
    add_text(report, 1, name, text);
}

static void add_platform(const struct report *report, const struct recording *recording)
{
    const struct run_header *header = &recording->header;
    add_text(report, 0, "Collection and Platform Info", NULL);
    add_text(report, 1, "Target", header->target);
    add_text(report, 1, "Operating System", header->system);
    add_text(report, 1, "Computer Name", header->host);
    AUTO_FREE char *size = heap_format("%.1f KB", (double)recording->size / 1000);
    add_text(report, 1, "Result Size", size);
    add_date(report, "Collection start time", header->wall_time);
    add_date(report, "Collection stop time",
             header->wall_time + recording->progress.duration + recording->paused);
    AUTO_FREE char *collector =
        heap_format("%s with the %s engine", header->producer, header->engine);
    add_text(report, 1, "Collector Type", collector);
    CLEANUP(caveats_deinit) caveat_list caveats = caveats_of(report->dataset->input);
    array_each (caveat, &caveats) {
        if (!caveat->has_own_line)
            add_text(report, 1, "Warning", caveat->text);
    }
}

struct error *report_summary(const struct report *report)
{
    const struct dataset *dataset = report->dataset;
    const struct recording *recording = dataset->input->profile.recording;
    if (report->delimiter) {
        CLEANUP(sheet_deinit) struct sheet titles = {0};
        sheet_add_column(&titles, SHEET_TEXT, "Hierarchy Level");
        sheet_add_column(&titles, SHEET_TEXT, "Metric Name");
        sheet_add_column(&titles, SHEET_TEXT, "Metric Value");
        sheet_append(&titles, report->delimiter, "", report->text);
    }
    double paused = (double)recording->paused / SECOND;
    add_number(report, 0, "Elapsed Time", SHEET_SECONDS,
               (double)recording->progress.duration / SECOND + paused);
    array_each (measure, &dataset->measures)
        add_number(report, 1, measure->title, measure->is_time ? SHEET_SECONDS : SHEET_COUNT,
                   measure->is_time ? measure->total / SECOND : measure->total);
    add_events(report);
    add_number(report, 1, "Total Thread Count", SHEET_COUNT, (double)count_threads(dataset));
    add_number(report, 1, "Paused Time", SHEET_SECONDS, paused);
    add_top(report, "Top Hotspots", grouping_of_functions(), 0);
    if (dataset->measures.count > WAIT_MEASURE)
        add_top(report, "Top Waiting Objects", &(struct grouping){.keys = {TRAIT_OBJECT}},
                WAIT_MEASURE);
    add_platform(report, recording);
    add_quality(report);
    return NULL;
}
