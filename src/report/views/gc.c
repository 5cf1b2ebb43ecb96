/* Each pause for a garbage collection, and what collecting cost each process. */
#include "model/gc.h"
#include "analysis/gc/gc_costs.h"
#include "base/text.h"
#include "report/number.h"
#include "report/require.h"
#include "report/view.h"
#include "runtime/runtime_type.h"

struct listed_pause {
    struct gc_pause pause;
    uint64_t length; /* within the filter's time ranges */
};

struct gc_report {
    const struct report *report;
    const struct query *query;
    struct wait_stacks stacks;
    struct gc_costs costs;
    struct gc_process total;
    bool is_known; /* some process's pauses were recorded, or none can have had any */
    ARRAY(struct listed_pause) rows;
    ARRAY(char *) notes;
};

static int compare_lengths(const void *left, const void *right)
{
    const struct listed_pause *one = left;
    const struct listed_pause *other = right;
    return COMPARE(other->length, one->length) ?: COMPARE(one->pause.time, other->pause.time)
               ?: COMPARE(one->pause.pid, other->pause.pid);
}

static int compare_times(const void *left, const void *right)
{
    const struct listed_pause *one = left;
    const struct listed_pause *other = right;
    return COMPARE(one->pause.time, other->pause.time) ?: compare_lengths(left, right);
}

/* The longest that fit the limit, in the order of time. Returns how many there are in all. */
static size_t list_pauses(struct gc_report *self)
{
    array_each (pause, &self->query->gc.pauses) {
        if (gc_costs_find(&self->costs, pause->pid) &&
            filter_overlap(&self->query->filter, pause->time, pause->span))
            array_push(&self->rows, (struct listed_pause){
                                        *pause, gc_costs_kept_length(pause, &self->query->filter)});
    }
    size_t available = self->rows.count;
    array_sort(&self->rows, compare_lengths);
    self->rows.count = MIN(available, self->report->limit);
    array_sort(&self->rows, compare_times);
    return available;
}

/* Runtimes that left frames in the chosen processes, and no word of their collector. */
static void note_silent_runtimes(struct gc_report *self)
{
    const struct profile *profile = &self->query->profile;
    const struct recording *recording = profile->recording;
    AUTO_FREE uint32_t *runtimes = heap_allocate(recording->stacks.count, sizeof(*runtimes));
    for (size_t node = 1; node < recording->stacks.count; node++) {
        const struct stack_node *own = &recording->stacks.items[node];
        uint32_t module = profile->catalog.frames[own->frame].module;
        runtimes[node] = profile->catalog.modules.items[module].runtime ?: runtimes[own->parent];
    }
    CLEANUP(map_deinit) struct map noted = {0};
    const struct metric *metrics = profile->table->metrics;
    for (const struct metric *metric = metrics; metric < metrics + profile->table->metric_count;
         metric++) {
        array_each (group, &metric->groups) {
            const struct runtime_type *type = runtime_type_by_number(runtimes[group->stack]);
            if (!type || !profile->selection.threads[group->thread] ||
                gc_costs_find(&self->costs, recording->threads.items[group->thread].pid) ||
                map_get(&noted, type->module.runtime, 0))
                continue;
            map_put(&noted, type->module.runtime, 0, true);
            array_push(&self->notes,
                       heap_format(type->gc_code ? "The recording lacks the pauses of some %s code."
                                                 : "stackout cannot read the pauses of %s.",
                                   type->title));
        }
    }
}

static void add_up(struct gc_report *self)
{
    struct gc_process *total = &self->total;
    array_each (process, &self->costs.processes) {
        total->pauses += process->pauses;
        total->summed_pauses += process->summed_pauses;
        total->pause_time += process->pause_time;
        total->longest = MAX(total->longest, process->longest);
        total->worker_cpu += process->worker_cpu;
        total->assist_cpu += process->assist_cpu;
        self->is_known |= !process->obstacle || process->pauses;
        if (process->obstacle)
            array_push(&self->notes, heap_format("The pauses of %s (pid %u) are not known: %s.",
                                                 process->name, process->pid, process->obstacle));
    }
    note_silent_runtimes(self);
    if (!self->costs.processes.count && !self->notes.count) {
        self->is_known = true;
        array_push(&self->notes, heap_string("No process has a runtime that collects garbage."));
    }
    if (total->summed_pauses)
        array_push(
            &self->notes,
            heap_format("For %s of the pauses the runtime gave only a total, or no exact time. "
                        "Such a row lies somewhere in its span.",
                        number_count(total->summed_pauses).text));
}

static uint64_t duration_of(const struct gc_report *self)
{
    return filter_overlap(&self->query->filter, 0, self->query->table.recording.progress.duration);
}

static void add_unknown(struct table *table, int columns)
{
    while (columns--)
        table_add_text(table, NULL);
}

static void add_process(const struct gc_report *self, struct table *table,
                        const struct gc_process *process)
{
    table_add_integer(table, process->pid);
    table_add_text(table, process->name);
    table_add_text(table, process->collector);
    if (process->obstacle && !process->pauses) {
        add_unknown(table, 4);
    } else {
        table_add_count(table, process->pauses);
        table_add_duration(table, process->pause_time);
        table_add_share(table, process->pause_time, MAX(duration_of(self), process->pause_time));
        table_add_duration(table, process->longest);
    }
    /* It has collected, so no sample of that means that its code or its threads lack names. */
    if (process->pauses && !process->worker_cpu && !process->assist_cpu) {
        add_unknown(table, 3);
    } else {
        table_add_duration(table, process->worker_cpu);
        table_add_duration(table, process->assist_cpu);
        table_add_share(table, process->worker_cpu + process->assist_cpu, process->cpu);
    }
    if (sample_table_has_waits(&self->query->table))
        table_add_duration(table, process->stall_time);
    else
        table_add_text(table, NULL);
    const struct function *functions = self->query->profile.catalog.functions.items;
    table_add_text(table, process->allocator ? functions[process->allocator].name : NULL);
}

static struct table process_table(const struct gc_report *self)
{
    static const struct table_column columns[] = {
        {"pid", "PID", false},
        {"process", "Process", true},
        {"collector", "Collector", false},
        {"pauses", "Pauses", false},
        {"pause_seconds", "Paused", false},
        {"pause_percent", "Share", false},
        {"longest_seconds", NULL, false},
        {"collector_cpu_seconds", "GC CPU", false},
        {"assist_cpu_seconds", "Assists", false},
        {"cpu_percent", "Of CPU", false},
        {"stall_seconds", "Stalls", false},
        {"allocator", "Allocates most", true},
    };
    struct table table = REPORT_TABLE(self->report, columns);
    table.hides_empty = true;
    array_each (process, &self->costs.processes)
        add_process(self, &table, process);
    return table;
}

static void add_pause(const struct gc_report *self, struct table *table,
                      const struct listed_pause *row)
{
    const struct sample_table *samples = &self->query->table;
    const struct sample_group *group =
        &samples->metrics[METRIC_GC_PAUSES].groups.items[row->pause.group];
    const struct sample_attributes *attributes = sample_table_attributes(samples, group);
    CLEANUP(buffer_deinit) struct buffer remark = {0};
    if (group->flags & GC_IS_SUM)
        buffer_format(&remark, "%s within %s", number_count(attributes->count).text,
                      number_duration(row->pause.span).text);
    else if (group->flags & GC_IS_UNFINISHED)
        buffer_append_text(&remark, "unfinished");
    table_add_seconds(table, row->pause.time);
    table_add_duration(table, row->length);
    table_add_integer(table, row->pause.pid);
    table_add_text(table, samples->recording.threads.items[group->thread].process_name);
    table_add_text(table, sample_table_text(samples, attributes->object)
                              ?: group->flags & GC_IS_CYCLE ? "all stops of a cycle"
                                                            : NULL);
    table_add_text(table, remark.size ? buffer_string(&remark) : NULL);
    table_add_count(table, attributes->count);
    table_add_boolean(table, group->flags & (GC_IS_SUM | GC_IS_CYCLE));
    table_add_seconds(table, row->pause.span);
    table_add_boolean(table, group->flags & GC_IS_UNFINISHED);
}

static struct table pause_table(const struct gc_report *self)
{
    static const struct table_column columns[] = {
        {"start_seconds", "Start", false},
        {"seconds", "Length", false},
        {"pid", "PID", false},
        {"process", "Process", true},
        {"kind", "Kind", true},
        {NULL, "Note", false},
        {"pauses", NULL, false},
        {"is_sum", NULL, false},
        {"span_seconds", NULL, false},
        {"is_unfinished", NULL, false},
    };
    struct table table = REPORT_TABLE(self->report, columns);
    table.hides_empty = true;
    array_each (row, &self->rows)
        add_pause(self, &table, row);
    return table;
}

static void write_text(const struct gc_report *self, const struct table *processes,
                       const struct table *pauses, size_t available)
{
    struct buffer *text = self->report->text;
    const struct gc_process *total = &self->total;
    if (total->pauses)
        buffer_format(
            text, "%s %s for garbage collection in %s: %s in all, and %s%s at the longest\n",
            number_count(total->pauses).text, total->pauses == 1 ? "pause" : "pauses",
            number_seconds(duration_of(self)).text, number_duration(total->pause_time).text,
            total->summed_pauses ? "at least " : "", number_duration(total->longest).text);
    else if (self->is_known && self->costs.processes.count)
        buffer_format(text, "No pause for garbage collection in %s.\n",
                      number_seconds(duration_of(self)).text);
    array_each (note, &self->notes) {
        text_append_visible(text, *note);
        buffer_append_byte(text, '\n');
    }
    if (self->costs.processes.count) {
        buffer_append_byte(text, '\n');
        table_append_text(processes, text);
    }
    if (!self->rows.count)
        return;
    buffer_append_text(text, self->rows.count < available ? "\nThe longest pauses\n" : "\n");
    table_append_text(pauses, text);
    report_note_limit(self->report, self->rows.count, available, "rows");
}

static void write_seconds(const struct gc_report *self, struct json *json, const char *key,
                          uint64_t nanoseconds)
{
    json_literal(json, key, self->is_known ? number_exact_seconds(nanoseconds).text : "null");
}

static void write_json(const struct gc_report *self, const struct table *processes,
                       const struct table *pauses, size_t available)
{
    const struct gc_process *total = &self->total;
    struct json json = report_begin_json(self->report);
    json_literal(&json, "pauses", self->is_known ? number_integer(total->pauses).text : "null");
    write_seconds(self, &json, "pause_seconds", total->pause_time);
    write_seconds(self, &json, "longest_seconds", total->longest);
    json_integer(&json, "summed_pauses", total->summed_pauses);
    json_literal(&json, "collector_cpu_seconds", number_exact_seconds(total->worker_cpu).text);
    json_literal(&json, "assist_cpu_seconds", number_exact_seconds(total->assist_cpu).text);
    json_open(&json, "notes", '[');
    array_each (note, &self->notes)
        json_string(&json, NULL, *note);
    json_close(&json, ']');
    table_append_json(processes, "processes", &json);
    json_integer(&json, "omitted", available - self->rows.count);
    table_append_json(pauses, "rows", &json);
    json_close(&json, '}');
}

static struct error *show(const struct report *report)
{
    const struct query *query = report->query;
    struct gc_report self = {.report = report, .query = query};
    wait_stacks_init(&self.stacks, &query->profile);
    gc_costs_init(&self.costs, &query->gc, &query->filter, &self.stacks,
                  query->waits.items ? &query->waits : NULL);
    add_up(&self);
    size_t available = list_pauses(&self);
    CLEANUP(table_deinit) struct table processes = process_table(&self);
    CLEANUP(table_deinit) struct table pauses = pause_table(&self);
    if (report->format == TABLE_TEXT)
        write_text(&self, &processes, &pauses, available);
    else if (report->format == TABLE_JSON)
        write_json(&self, &processes, &pauses, available);
    else
        table_append_csv(&pauses, report->text);
    array_each (note, &self.notes) {
        if (report->format == TABLE_CSV)
            log_warning(query->log, "%s", *note);
        free(*note);
    }
    array_deinit(&self.notes);
    array_deinit(&self.rows);
    gc_costs_deinit(&self.costs);
    wait_stacks_deinit(&self.stacks);
    return NULL;
}

static struct error *require(const struct sample_table *table)
{
    return sample_table_has_gc(table) ? NULL : require_any_samples(table);
}

const struct view view_gc = {
    .name = "gc",
    .help = "pauses and CPU time of garbage collection",
    .text_limit = 20,
    .needs = {.other_metrics = true,
              .runtime_reports = true,
              .require = require,
              .waits = true,
              .skips_tree = true},
    .show = show,
};
