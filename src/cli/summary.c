/* The summary as text: what was recorded, how far to trust it, and the hot functions. */
#include "cli/summary.h"

#include <string.h>

#include "base/text.h"
#include "cli/caveats.h"
#include "cli/event_parts.h"
#include "cli/output.h"
#include "cli/summary_parts.h"
#include "os/os.h"
#include "report/summary/phrases.h"

enum {
    MIN_WIDTH = 60,
    MAX_WIDTH = 100,
    LABEL_WIDTH = 16,
    MAX_LINES_OF_A_FACT = 3,
    MAX_WARNINGS = 3,
};

/* The bytes of `text` that go on one line, which ends at a space if there is one. */
static size_t line_size(const char *text, size_t columns)
{
    size_t fits = text_fit(text, columns);
    for (size_t size = fits; text[fits] && size > fits / 2; size--) {
        if (text[size] == ' ')
            return size;
    }
    return fits;
}

void summary_add_line(const struct view *view, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = heap_format_list(format, arguments);
    va_end(arguments);
    CLEANUP(buffer_deinit) struct buffer visible = {0};
    text_append_visible(&visible, raw);
    const char *rest = buffer_string(&visible);
    if (view->lines) {
        json_open_row(view->lines, NULL);
        json_string(view->lines, "label", label);
        json_string(view->lines, "text", rest);
        json_close(view->lines, '}');
        return;
    }
    size_t columns = view->width - LABEL_WIDTH;
    for (int line = 1; line <= MAX_LINES_OF_A_FACT && (line == 1 || *rest); line++) {
        const char *end = line == MAX_LINES_OF_A_FACT && text_width(rest) > columns ? "..." : "";
        size_t size = line_size(rest, columns - strlen(end));
        buffer_format(view->text, "%-*s%.*s%s\n", LABEL_WIDTH, line == 1 ? label : "", (int)size,
                      rest, end);
        rest += size + strspn(rest + size, " ");
    }
}

static void add_run(const struct view *view)
{
    const struct profile *profile = &view->input->profile;
    const struct run_header *header = &profile->recording->header;
    const struct run_progress *progress = &profile->recording->progress;
    summary_add_line(view, "Target", "%s on %s", header->target, header->host);
    struct number rate = number_count(number_rate(recording_mean_period(profile->recording)));
    struct number nominal = number_count(number_rate(header->period));
    AUTO_FREE char *rates = strcmp(rate.text, nominal.text) == 0
                                ? heap_format("%s Hz", rate.text)
                                : heap_format("%s Hz (down from %s)", rate.text, nominal.text);
    summary_add_line(view, "Recorded", "%s for %s, at %s with the %s engine",
                     number_date(header->wall_time).text, number_seconds(progress->duration).text,
                     rates, header->engine);
    if (recording_time_paused(profile->recording))
        summary_add_line(view, "Paused", "for %s more, which no time here includes",
                         number_seconds(recording_time_paused(profile->recording)).text);
    if (progress->lost_time)
        summary_add_line(view, "Lost", "%s more, which the agent could not write to its folder",
                         number_seconds(progress->lost_time).text);
    if (progress->lost_history)
        summary_add_line(view, "Lost", "%s records of mappings and forks",
                         number_count(progress->lost_history).text);
    const struct wait_tally *waits = &profile->tally->waits;
    if (waits->missed_events)
        summary_add_line(
            view, "Missed events",
            "%s switches or wakeups; %s of waits are timed from the scheduler's totals",
            number_count(waits->missed_events).text, number_seconds(waits->reconstructed).text);
    if (progress->gaps.count)
        summary_add_line(view, "Lost",
                         "context switches, in %s gap%s: %s of the threads' time is unknown, and "
                         "counts as neither running nor waiting",
                         number_count(progress->gaps.count).text,
                         progress->gaps.count == 1 ? "" : "s",
                         number_seconds(progress->gaps.thread_time).text);
}

/* What ends the line on the samples that were collected. The caller frees it. */
static char *describe_loss(const struct tally *tally)
{
    const struct run_progress *progress = &tally->recording.progress;
    uint64_t lost = progress->lost_samples;
    bool has_other_losses =
        progress->gaps.count || progress->lost_history || tally->waits.missed_events;
    uint64_t kept = tally->total.samples + tally->wait_total.samples;
    return lost ? heap_format("; %s more lost (%s)", number_count(lost).text,
                              number_share(lost, lost + kept).text)
                : heap_string(has_other_losses ? "" : ", none lost");
}

static void add_cpu_time(const struct view *view)
{
    const struct profile *profile = &view->input->profile;
    uint64_t total = profile->total.weight;
    struct cpu_modes modes = quality_modes(profile);
    AUTO_FREE char *unsampled =
        heap_format(PHRASE_UNSAMPLED, number_share(modes.unsampled, total).text);
    summary_add_line(view, LABEL_CPU_TIME, PHRASE_CPU_TIME, number_seconds(total).text,
                     number_share(modes.user, total).text, number_share(modes.kernel, total).text,
                     modes.unsampled ? unsampled : "");
    struct cpu_clock clock = cpu_clock_total(&profile->clocks);
    if (!clock.counted)
        return;
    uint64_t sampled = total - modes.unsampled;
    uint64_t unchecked = sampled - MIN(sampled, clock.explained);
    AUTO_FREE char *rest = unchecked > sampled / SUMMARY_UNCHECKED_DIVISOR
                               ? heap_format(PHRASE_UNCHECKED, number_seconds(unchecked).text)
                               : heap_string("");
    summary_add_line(view, LABEL_CPU_CLOCK, PHRASE_CPU_CLOCK, number_seconds(clock.counted).text,
                     number_ratio(100 * (double)clock.explained / (double)clock.counted, 1).text,
                     rest);
}

static void add_samples(const struct view *view)
{
    const struct profile *profile = &view->input->profile;
    const struct tally *tally = profile->tally;
    AUTO_FREE char *cpu = view_describe_samples(profile);
    uint64_t waits = view->input->waits.total.samples;
    AUTO_FREE char *samples = tally->waits.has_waits
                                  ? heap_format(PHRASE_WITH_WAITS, cpu, number_count(waits).text)
                                  : heap_string(cpu);
    AUTO_FREE char *loss = describe_loss(tally);
    summary_add_line(view, LABEL_COLLECTED, "%s%s", samples, loss);
    if (!cost_is_zero(profile->total))
        add_cpu_time(view);
}

/* An error ends a collection, so it comes last in the log and must not be crowded out. */
static void add_warnings(const struct view *view)
{
    size_t count = 0;
    for (enum log_level level = LOG_LEVEL_ERROR; level > LOG_LEVEL_INFO; level--) {
        array_each (entry, &view->input->tally.recording.log) {
            if (entry->level == level && ++count <= MAX_WARNINGS)
                summary_add_line(view, level == LOG_LEVEL_ERROR ? "Error" : "Warning", "%s",
                                 entry->message);
        }
    }
    if (count > MAX_WARNINGS)
        summary_add_line(view, "", "and %s more, which --view log shows",
                         number_count(count - MAX_WARNINGS).text);
}

static void add_distortions(const struct view *view)
{
    CLEANUP(caveats_deinit) caveat_list caveats = caveats_of(view->input);
    array_each (caveat, &caveats) {
        if (!caveat->has_own_line)
            summary_add_line(view, "Warning", "%s", caveat->text);
    }
}

static void add_functions(const struct view *view)
{
    AUTO_ARRAY function_rows rows = ranking_of_functions(&view->input->profile);
    size_t hot = ranking_count_hot(&rows);
    CLEANUP(table_deinit)
    struct table table = view_function_table(view, &rows, MIN(hot, view->limit));
    buffer_append_byte(view->text, '\n');
    table_append_text(&table, view->text);
    struct cost rest = {0};
    for (size_t index = view->limit; index < hot; index++)
        cost_add(&rest, rows.items[index].self);
    if (!cost_is_zero(rest))
        buffer_format(view->text, "\nThe other %s is in %s more, which --view bottom-up shows.\n",
                      number_share(rest.weight, view->input->profile.total.weight).text,
                      number_count(hot - view->limit).text);
}

struct error *view_summary(const struct view *view)
{
    if (view->format != TABLE_TEXT) {
        view_summary_facts(view);
        return NULL;
    }
    struct view screen = *view;
    screen.width = view->width && view->width < MAX_WIDTH ? MAX(view->width, MIN_WIDTH) : MAX_WIDTH;
    /* Two tables share the screen. */
    if (view->input->waits.passed.count && view->is_brief)
        screen.limit = SUMMARY_FUNCTIONS / 2;
    add_run(&screen);
    add_samples(&screen);
    summary_waits_lines(&screen);
    summary_calls_lines(&screen);
    summary_events_lines(&screen);
    summary_steal_throttle_lines(&screen);
    summary_quality_lines(&screen);
    add_warnings(&screen);
    add_distortions(&screen);
    if (!cost_is_zero(view->input->profile.total))
        add_functions(&screen);
    summary_waits_table(&screen);
    return NULL;
}

void summary_write_lines(const struct input *input, struct json *json)
{
    static const struct {
        const char *key;
        void (*add)(const struct view *view);
    } parts[] = {{"run", add_run},
                 {"share", summary_steal_throttle_lines},
                 {"distortions", add_distortions},
                 {"warnings", add_warnings}};
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        json_open(json, parts[index].key, '[');
        parts[index].add(&(struct view){.input = input, .lines = json});
        json_close(json, ']');
    }
    AUTO_FREE char *loss = describe_loss(&input->tally);
    json_string(json, "loss", loss);
    json_integer(json, "recordedSamples", input->tally.total.samples);
    json_integer(json, "hasWaits", input->tally.waits.has_waits);
    summary_quality_write_terms(input, json);
}

struct error *summary_print_file(const char *path)
{
    CLEANUP(input_deinit) struct input input = {.path = path, .need = INPUT_ANYTHING};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    TRY(input_analyse(&input));
    TRY(view_summary(&(struct view){.input = &input,
                                    .format = TABLE_TEXT,
                                    .limit = SUMMARY_FUNCTIONS,
                                    .is_brief = true,
                                    .width = os_terminal_width(stdout),
                                    .text = &text}));
    return output_write(NULL, &text);
}
