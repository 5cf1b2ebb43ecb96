#include "report/findings/output.h"

#include "base/shell.h"
#include "base/text.h"
#include "os/os.h"
#include "os/standard_input.h"
#include "report/number.h"

enum {
    LABEL_WIDTH = 16,
    MAX_LINES = 6,
    /* Text gives this many faults, and counts the rest. */
    MAX_FAULTS = 5,
};

/* Whether the path alone selects the same samples again, with the same names. */
static bool is_whole_file(const struct query *query)
{
    const struct recording_set *set = &query->set;
    bool is_whole = set->paths.count == 1 && !standard_input_is_named(query->path) &&
                    !set->hosts.count && !set->since && !set->until && !query->filter.times.count;
    is_whole &=
        !query->search.folder_count && !query->search.server_count && !query->search.use_network;
    for (size_t subject = 0; subject < FILTER_SUBJECT_COUNT; subject++)
        is_whole &= !query->filter.patterns[subject].count;
    return is_whole;
}

static void append_time(struct buffer *text, uint64_t time)
{
    buffer_append_decimal(text, time / MILLISECOND, 3);
}

/* The flags of `report` that show the evidence. The caller frees them. */
static char *flags_for(const struct findings *findings, const struct evidence *evidence)
{
    struct buffer flags = {0};
    buffer_format(&flags, "--view %s", evidence->view);
    if (evidence->function >= FUNCTION_LABEL_COUNT) {
        const char *full =
            findings->query->profile.catalog.functions.items[evidence->function].name;
        size_t size = text_fit(full, FINDING_MAX_NAME);
        AUTO_FREE char *pattern = heap_format("%.*s%s", (int)size, full, full[size] ? "*" : "");
        AUTO_FREE char *name = shell_quote(pattern, "NAME");
        buffer_format(&flags, " --function %s", name);
    }
    if (evidence->times.to) {
        buffer_append_text(&flags, " --time ");
        append_time(&flags, evidence->times.from);
        buffer_append_byte(&flags, ':');
        append_time(&flags, saturating_add(evidence->times.to, MILLISECOND - 1));
    }
    return buffer_string(&flags);
}

/* The caller frees it. */
static char *command_for(const struct findings *findings, const struct evidence *evidence)
{
    AUTO_FREE char *flags = flags_for(findings, evidence);
    if (!is_whole_file(findings->query))
        return heap_format("this report with %s", flags);
    AUTO_FREE char *path = shell_quote_path(findings->query->path, "FILE");
    return heap_format("stackout report %s %s", path, flags);
}

void findings_append_text(const struct findings *findings, size_t width, bool has_evidence,
                          struct buffer *text)
{
    size_t faults = 0;
    array_each (finding, &findings->all)
        faults += finding->kind != FINDING_HOT;
    array_each (finding, &findings->all) {
        size_t position = (size_t)(finding - findings->all.items);
        if (position == MAX_FAULTS && position < faults)
            buffer_format(text, "%*sand %s more, which --format json gives\n", LABEL_WIDTH, "",
                          number_count(faults - MAX_FAULTS).text);
        if (position >= MAX_FAULTS && position < faults)
            continue;
        text_append_paragraph(text, finding_kind_title(finding->kind), LABEL_WIDTH,
                              buffer_string(&finding->text), width, MAX_LINES);
        if (!has_evidence)
            continue;
        /* On one line, so that it can be pasted. */
        AUTO_FREE char *command = command_for(findings, &finding->evidence);
        buffer_format(text, "%*ssee: %s\n", LABEL_WIDTH, "", command);
    }
}

void findings_append_json(const struct findings *findings, bool has_evidence, struct json *json)
{
    const struct function *functions = findings->query->profile.catalog.functions.items;
    json_open(json, "findings", '[');
    array_each (finding, &findings->all) {
        json_open(json, NULL, '{');
        json_string(json, "kind", finding_kind_key(finding->kind));
        json_string(json, "text", buffer_string(&finding->text));
        json_literal(json, "seconds", number_exact_seconds(finding->time).text);
        json_open(json, "functions", '[');
        array_each (function, &finding->functions)
            json_string(json, NULL, functions[*function].name);
        json_close(json, ']');
        AUTO_FREE char *flags = has_evidence ? flags_for(findings, &finding->evidence) : NULL;
        json_string(json, "evidence", flags);
        json_close(json, '}');
    }
    json_close(json, ']');
}
