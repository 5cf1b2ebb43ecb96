#include "base/json.h"

#include <string.h>

#include "base/text.h"

static void new_line(struct json *json)
{
    size_t indent = 2 * (size_t)json->depth;
    buffer_append_byte(json->text, '\n');
    memset(buffer_extend(json->text, indent), ' ', indent);
}

static void begin_value(struct json *json, const char *key)
{
    if (json->after_value)
        buffer_append_text(json->text, json->row_depth ? ", " : ",");
    if (json->depth && !json->row_depth)
        new_line(json);
    if (key) {
        text_append_json(json->text, key);
        buffer_append_text(json->text, ": ");
    }
    json->after_value = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    buffer_append_byte(json->text, (uint8_t)bracket);
    json->depth++;
    json->after_value = false;
}

void json_open_row(struct json *json, const char *key)
{
    json_open(json, key, '{');
    if (!json->row_depth)
        json->row_depth = json->depth;
}

void json_close(struct json *json, char bracket)
{
    json->depth--;
    if (json->after_value && !json->row_depth)
        new_line(json);
    if (json->depth < json->row_depth)
        json->row_depth = 0;
    buffer_append_byte(json->text, (uint8_t)bracket);
    if (!json->depth)
        buffer_append_byte(json->text, '\n');
    json->after_value = true;
}

void json_string(struct json *json, const char *key, const char *value)
{
    begin_value(json, key);
    if (value)
        text_append_json(json->text, value);
    else
        buffer_append_text(json->text, "null");
}

void json_integer(struct json *json, const char *key, uint64_t value)
{
    json_decimal(json, key, value, 0);
}

void json_boolean(struct json *json, const char *key, bool value)
{
    json_literal(json, key, value ? "true" : "false");
}

void json_decimal(struct json *json, const char *key, uint64_t value, unsigned decimals)
{
    begin_value(json, key);
    buffer_append_decimal(json->text, value, decimals);
}

void json_double(struct json *json, const char *key, double value)
{
    begin_value(json, key);
    buffer_format(json->text, "%.17g", value);
}

void json_literal(struct json *json, const char *key, const char *literal)
{
    begin_value(json, key);
    buffer_append_text(json->text, literal);
}
