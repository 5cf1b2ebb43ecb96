#include "cli/table_output.h"

#include "cli/output.h"

struct error *table_parse_format(const struct option_use *option, enum table_format *format)
{
    static const char *const names[] = {
        [TABLE_TEXT] = "text", [TABLE_CSV] = "csv", [TABLE_JSON] = "json"};
    size_t index;
    TRY(option_choice(option, names, COUNT_OF(names), &index));
    *format = (enum table_format)index;
    return NULL;
}

struct error *table_print(const struct table *table, enum table_format format, const char *key)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (format == TABLE_TEXT) {
        table_append_text(table, &text);
    } else if (format == TABLE_CSV) {
        table_append_csv(table, &text);
    } else {
        struct json json = {.text = &text};
        json_open(&json, NULL, '{');
        table_append_json(table, key, &json);
        json_close(&json, '}');
    }
    return output_write(NULL, &text);
}
