#include "report/summary/writer.h"

#include <string.h>

#include "base/text.h"

enum {
    LABEL_WIDTH = 16,
    MAX_LINES_OF_A_FACT = 3,
};

void summary_add_line(const struct report *report, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = heap_format_list(format, arguments);
    va_end(arguments);
    if (!report->lines) {
        text_append_paragraph(report->text, label, LABEL_WIDTH, text, report->width,
                              MAX_LINES_OF_A_FACT);
        return;
    }
    CLEANUP(buffer_deinit) struct buffer visible = {0};
    text_append_visible(&visible, text);
    json_open_row(report->lines, NULL);
    json_string(report->lines, "label", label);
    json_string(report->lines, "text", buffer_string(&visible));
    json_close(report->lines, '}');
}

bool summary_abridges(const struct report *report, bool is_good, const char *format, ...)
{
    if (!report->good_measures || !is_good)
        return false;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *phrase = heap_format_list(format, arguments);
    va_end(arguments);
    struct buffer *line = report->good_measures;
    buffer_format(line, "%s%s", line->size && *phrase ? ", " : "", phrase);
    return true;
}

void facts_add_text(struct facts *facts, const char *key, const char *value)
{
    if (facts->json) {
        json_string(facts->json, key, value);
        return;
    }
    AUTO_FREE char *path = facts->group && key ? heap_format("%s.%s", facts->group, key)
                                               : heap_string(key ? key : facts->group);
    table_add_text(&facts->table, path);
    table_add_text(&facts->table, value);
}

void facts_add_number(struct facts *facts, const char *key, struct number value)
{
    if (facts->json)
        json_literal(facts->json, key, value.text);
    else
        facts_add_text(facts, key, value.text);
}

void facts_add_integer(struct facts *facts, const char *key, uint64_t value)
{
    facts_add_number(facts, key, number_integer(value));
}

void facts_add_if_known(struct facts *facts, const char *key, bool is_known, struct number value)
{
    if (is_known)
        facts_add_number(facts, key, value);
    else
        facts_add_text(facts, key, NULL);
}

void facts_open_group(struct facts *facts, const char *key, char bracket)
{
    facts->group = key;
    if (facts->json)
        json_open(facts->json, key, bracket);
}

void facts_close_group(struct facts *facts, char bracket)
{
    facts->group = NULL;
    if (facts->json)
        json_close(facts->json, bracket);
}
