/* The summary's warnings: those in the recording's log, and the caveats that distort a profile. */
#include "report/caveats.h"
#include "report/summary/parts.h"

enum {
    MAX_WARNINGS = 3,
};

/* An error ends a collection, so it comes last in the log and must not be crowded out. */
static void add_warnings(const struct report *report)
{
    size_t count = 0;
    for (enum log_level level = LOG_LEVEL_ERROR; level > LOG_LEVEL_INFO; level--) {
        array_each (entry, &report->query->table.recording.log) {
            if (entry->level == level && ++count <= MAX_WARNINGS)
                summary_add_line(report, level == LOG_LEVEL_ERROR ? "Error" : "Warning", "%s",
                                 entry->message);
        }
    }
    if (count > MAX_WARNINGS)
        summary_add_line(report, "", "and %s more, which --view log shows",
                         number_count(count - MAX_WARNINGS).text);
}

static void add_warning_facts(struct facts *facts, const struct report *report)
{
    facts_open_group(facts, "warnings", '[');
    array_each (entry, &report->query->table.recording.log) {
        if (entry->level != LOG_LEVEL_INFO)
            facts_add_text(facts, NULL, entry->message);
    }
    facts_close_group(facts, ']');
}

static void add_distortions(const struct report *report)
{
    CLEANUP(caveats_deinit) caveat_list caveats = caveats_of(report->query);
    array_each (caveat, &caveats) {
        if (!caveat->has_own_line)
            summary_add_line(report, "Warning", "%s", caveat->text);
    }
}

static void add_distortion_facts(struct facts *facts, const struct report *report)
{
    facts_open_group(facts, "distortions", '[');
    CLEANUP(caveats_deinit) caveat_list caveats = caveats_of(report->query);
    array_each (caveat, &caveats) {
        if (!caveat->has_own_line)
            facts_add_text(facts, NULL, caveat->text);
    }
    facts_close_group(facts, ']');
}

const struct summary_part summary_warnings = {.lines = add_warnings, .facts = add_warning_facts};

const struct summary_part summary_distortions = {.lines = add_distortions,
                                                 .facts = add_distortion_facts};
