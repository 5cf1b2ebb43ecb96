#include "export/page/recording.h"

#include "export/page.h"
#include "export/page/findings.h"
#include "export/page/judgements.h"
#include "export/page/samples.h"
#include "export/page/states.h"
#include "report/summary/summary.h"

static void write_filter(struct json *json, struct page_names *names, const struct filter *filter)
{
    json_integer(json, "frames", filter->frames);
    json_open(json, "filters", '[');
    for (size_t subject = 0; subject < FILTER_SUBJECT_COUNT; subject++) {
        array_each (pattern, &filter->patterns[subject]) {
            AUTO_FREE char *text = heap_format("--%s %s", filter_subject_names[subject], *pattern);
            json_integer(json, NULL, page_string(names, text));
        }
    }
    json_close(json, ']');
    json_open(json, "times", '[');
    array_each (range, &filter->times) {
        json_open_row(json, NULL);
        json_integer(json, "from", range->from);
        json_integer(json, "to", range->to);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_facts(struct json *json, struct page_names *names, struct query *query)
{
    const struct recording *recording = &query->table.recording;
    json_string(json, "kind", "recording");
    json_integer(json, "target", page_string(names, recording->header.target));
    json_integer(json, "host", page_string(names, recording->header.host));
    json_integer(json, "damage", page_string(names, recording->damage));
    json_integer(json, "duration", recording->progress.duration);
    write_filter(json, names, &query->filter);
    summary_write_lines(query, json);
    page_findings_write(names, query, json);
    page_judgements_write(names, &query->waits, json);
    json_open(json, "log", '[');
    array_each (entry, &recording->log) {
        json_open_row(json, NULL);
        json_integer(json, "time", entry->time);
        json_integer(json, "level", entry->level);
        json_integer(json, "message", page_string(names, entry->message));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_source(struct page_names *names, const page_folders *folders, struct log *log,
                         struct buffer *tables)
{
    if (page_source_write(names, folders, log, tables) || !folders->count)
        return;
    if (names->files.count)
        log_warning(log,
                    "embedded no source: --source has none of the recording's files, such as %s",
                    intern_get(&names->strings, names->files.items[names->files.count - 1].name));
    else
        log_warning(log, "embedded no source: the recording has no line numbers, which --symbols "
                         "can add from debug files");
}

/* If no name narrows the rows, the reading can stop keeping them once a page cannot hold them. */
static uint64_t max_rows_of(const struct filter *filter)
{
    for (size_t subject = 0; subject < FILTER_SUBJECT_COUNT; subject++) {
        if (filter->patterns[subject].count)
            return 0;
    }
    return PAGE_MAX_MILLIONS * 1000000ULL + 1;
}

struct error *page_of_recording(struct query *query, const page_folders *folders,
                                struct buffer *page)
{
    /* The same query as the summary's gives the same findings. Building its call tree also refuses
     * stacks that no browser could expand. */
    query->needs = view_summary.needs;
    query->needs.aggregation = AGGREGATE_BY_BOTH;
    query->needs.rows = ROWS_ALL;
    query->needs.max_rows = max_rows_of(&query->filter);
    TRY(query_read(query));
    query->filter.hides_interpreters &= !sample_table_has_calls(&query->table);
    TRY(query_analyse(query));

    CLEANUP(buffer_deinit) struct buffer facts = {0};
    CLEANUP(buffer_deinit) struct buffer tables = {0};
    struct json json = {.text = &facts};
    struct page_names names;
    page_names_init(&names, &query->profile);
    json_open_row(&json, NULL);
    write_facts(&json, &names, query);
    call_tree_deinit(&query->profile.tree);
    page_states_write(&names, query, &tables);
    struct error *error = page_samples_write(&names, query, &tables);
    if (!error)
        write_source(&names, folders, query->log, &tables);
    page_names_finish(&names, &json, &tables);
    json_close(&json, '}');
    return error ?: page_append(page, &facts, &tables);
}
