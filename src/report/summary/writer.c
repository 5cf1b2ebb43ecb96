#include "report/summary/writer.h"

#include <string.h>

#include "base/text.h"

enum {
    LABEL_WIDTH = 16,
    MAX_LINES_OF_A_FACT = 3,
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

void summary_add_line(const struct report *report, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = heap_format_list(format, arguments);
    va_end(arguments);
    CLEANUP(buffer_deinit) struct buffer visible = {0};
    text_append_visible(&visible, raw);
    const char *rest = buffer_string(&visible);
    if (report->lines) {
        json_open_row(report->lines, NULL);
        json_string(report->lines, "label", label);
        json_string(report->lines, "text", rest);
        json_close(report->lines, '}');
        return;
    }
    size_t columns = report->width - LABEL_WIDTH;
    for (int line = 1; line <= MAX_LINES_OF_A_FACT && (line == 1 || *rest); line++) {
        const char *end = line == MAX_LINES_OF_A_FACT && text_width(rest) > columns ? "..." : "";
        size_t size = line_size(rest, columns - strlen(end));
        buffer_format(report->text, "%-*s%.*s%s\n", LABEL_WIDTH, line == 1 ? label : "", (int)size,
                      rest, end);
        rest += size + strspn(rest + size, " ");
    }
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
