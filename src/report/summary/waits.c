/* The summary's part on waits: the threads' time, how many ran at once, and the longest waits.
 */
#include "analysis/quality.h"
#include "analysis/waits/concurrency.h"
#include "analysis/waits/thread_states.h"
#include "report/summary/parts.h"
#include "report/wait_tables.h"

enum {
    MAX_BARS = 6,
    BAR_WIDTH = 40,
    /* The summary leaves out what has less than this part of the time. */
    MIN_FRACTION = 200,
};

static struct states total_states(const struct waits *waits, size_t *threads)
{
    AUTO_ARRAY thread_states_rows rows = thread_states_of(waits);
    *threads = rows.count;
    return thread_states_total(&rows);
}

static struct wait_sum sum_requests(const struct waits *waits, bool writes)
{
    struct wait_sum sum = {0};
    array_each (request, &waits->requests) {
        if (writes == (((*request)->key->flags & WAIT_WRITES) != 0))
            wait_sum_add(&sum, &(*request)->sum);
    }
    return sum;
}

static void add_bar(const struct report *report, const struct concurrency *concurrency,
                    size_t first, size_t last)
{
    uint64_t time = 0;
    for (size_t threads = first; threads <= last; threads++)
        time += concurrency->times.items[threads];
    AUTO_FREE char *range = first == last
                                ? heap_format("%zu thread%s", first, first == 1 ? "" : "s")
                                : heap_format("%zu-%zu threads", first, last);
    CLEANUP(buffer_deinit) struct buffer bar = {0};
    double part = (double)time / (double)MAX(concurrency->total, 1);
    size_t width = MIN(BAR_WIDTH, report->width / 4);
    for (size_t left = (size_t)(MIN(part, 1) * (double)width + 0.5); left; left--)
        buffer_append_byte(&bar, '#');
    summary_add_line(report, first ? "" : "Running at once", "%-13s %6s%s%s", range,
                     number_share(time, concurrency->total).text, bar.size ? " " : "",
                     buffer_string(&bar));
}

static void add_histogram(const struct report *report)
{
    CLEANUP(concurrency_deinit) struct concurrency concurrency;
    concurrency_init(&concurrency, &report->query->profile, &report->query->filter,
                     &report->query->ticks);
    if (!concurrency.times.count)
        return;
    size_t max = concurrency.times.count - 1;
    size_t step = (max + MAX_BARS - 2) / (MAX_BARS - 1);
    add_bar(report, &concurrency, 0, 0);
    for (size_t first = 1; first <= max; first += step)
        add_bar(report, &concurrency, first, MIN(first + step - 1, max));
}

static void add_lines(const struct report *report)
{
    const struct waits *waits = &report->query->waits;
    if (sample_table_has_waits(&report->query->table)) {
        size_t threads;
        struct states states = total_states(waits, &threads);
        uint64_t all = states.running + states.ready + states.blocked;
        summary_add_line(
            report, "Thread time", "%s in %s thread%s: %s running, %s ready, %s blocked, %s idle",
            number_seconds(all).text, number_count(threads).text, threads == 1 ? "" : "s",
            number_share(states.running, all).text, number_share(states.ready, all).text,
            number_share(states.blocked - states.idle, all).text,
            number_share(states.idle, all).text);
        AUTO_FREE char *kinds = wait_describe_kinds(waits);
        summary_add_line(report, "Waits", "%s", kinds);
        add_histogram(report);
    }
    if (sample_table_has_requests(&report->query->table))
        summary_add_line(report, "Disk requests",
                         "%s to read and %s to write, which --view io shows",
                         number_count(sum_requests(waits, false).samples).text,
                         number_count(sum_requests(waits, true).samples).text);
}

/* The longest that are not idle. */
static struct table site_table(const struct report *report)
{
    const struct waits *waits = &report->query->waits;
    CLEANUP(wait_groups_deinit)
    struct wait_groups sites = wait_sites_of(report);
    struct table table = wait_site_table(report);
    uint64_t active = waits->total.weight - waits->idle.weight;
    uint64_t min = report->is_brief ? active / MIN_FRACTION : 0;
    for (size_t index = 0; index < sites.rows.count && table_row_count(&table) < report->limit;
         index++) {
        const struct wait_group *site = &sites.rows.items[index];
        if (site->heaviest->idle)
            break;
        if (index && site->sum.weight < min)
            continue;
        wait_add_site(&table, waits, site);
    }
    return table;
}

static void add_table(const struct report *report)
{
    const struct waits *waits = &report->query->waits;
    if (!waits->passed.count)
        return;
    CLEANUP(table_deinit) struct table table = site_table(report);
    buffer_append_byte(report->text, '\n');
    if (!table.cells.count) {
        buffer_append_text(report->text, "Every wait was idle; --view waits shows them.\n");
        return;
    }
    table_append_text(&table, report->text);
    buffer_append_text(report->text, "For more, see --view waits, locks, io or threads.\n");
}

static void add_kinds(struct facts *facts, const char *key, const uint64_t *times)
{
    facts_open_group(facts, key, '{');
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        if (times[kind])
            facts_add_number(facts, wait_kind_key(kind), number_exact_seconds(times[kind]));
    }
    facts_close_group(facts, '}');
}

static void add_wait_stacks(struct facts *facts, const struct waits *waits)
{
    AUTO_ARRAY sample_groups groups = waits_groups(waits, true);
    CLEANUP(quality_deinit) struct quality quality;
    quality_init(&quality, waits->profile, &groups);
    struct cost whole = quality.stacks_by_end[STACK_WHOLE];
    facts_add_integer(facts, "wait_samples", waits->total.samples);
    facts_add_integer(facts, "whole_wait_stacks", whole.samples);
    facts_add_number(facts, "whole_wait_stacks_percent",
                     number_percent(whole.weight, waits->total.weight));
    summary_add_cut_stacks(facts, "cut_wait_stacks", &quality);
    facts_add_number(facts, "named_wait_frames_percent",
                     number_percent(quality.named_frames.weight, quality.frames.weight));
}

static void add_concurrency(struct facts *facts, const struct report *report)
{
    CLEANUP(concurrency_deinit) struct concurrency concurrency;
    concurrency_init(&concurrency, &report->query->profile, &report->query->filter,
                     &report->query->ticks);
    facts_open_group(facts, "concurrency", '{');
    for (size_t threads = 0; threads < concurrency.times.count; threads++)
        facts_add_number(facts, number_integer(threads).text,
                         number_exact_seconds(concurrency.times.items[threads]));
    facts_close_group(facts, '}');
}

static void add_facts(struct facts *facts, const struct report *report)
{
    const struct waits *waits = &report->query->waits;
    if (sample_table_has_requests(&report->query->table)) {
        facts_add_integer(facts, "disk_reads", sum_requests(waits, false).samples);
        facts_add_integer(facts, "disk_writes", sum_requests(waits, true).samples);
    }
    if (!sample_table_has_waits(&report->query->table))
        return;
    size_t threads;
    struct states states = total_states(waits, &threads);
    facts_add_integer(facts, "threads", threads);
    facts_add_number(facts, "running_seconds", number_exact_seconds(states.running));
    facts_add_number(facts, "ready_seconds", number_exact_seconds(states.ready));
    facts_add_number(facts, "blocked_seconds", number_exact_seconds(states.blocked));
    facts_add_number(facts, "idle_seconds", number_exact_seconds(states.idle));
    facts_add_integer(facts, "missed_scheduler_events",
                      report->query->table.metrics[METRIC_MISSED_EVENTS].total.weight);
    facts_add_number(
        facts, "reconstructed_seconds",
        number_exact_seconds(report->query->table.metrics[METRIC_RECONSTRUCTED].total.weight));
    add_kinds(facts, "kinds", waits->by_kind);
    add_kinds(facts, "idle_kinds", waits->idle_by_kind);
    add_wait_stacks(facts, waits);
    add_concurrency(facts, report);
    if (facts->json) {
        CLEANUP(table_deinit) struct table table = site_table(report);
        table_append_json(&table, "waits", facts->json);
    }
}

const struct summary_part summary_waits = {
    .lines = add_lines, .table = add_table, .facts = add_facts};
