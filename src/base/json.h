/* Writes JSON into a buffer that it borrows. `key` is NULL at the top and inside an array. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct json {
    struct buffer *text;
    unsigned depth;
    unsigned row_depth; /* from this depth inward all is on one line; 0 outside a row */
    bool after_value;
};

/* `bracket` is '{' or '[', and json_close takes the matching one. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* Opens an object that takes one line. */
void json_open_row(struct json *json, const char *key);

/* NULL is written as null. */
void json_string(struct json *json, const char *key, const char *value);
void json_integer(struct json *json, const char *key, uint64_t value);
void json_boolean(struct json *json, const char *key, bool value);

/* `value` divided by ten to the power of `decimals`. */
void json_decimal(struct json *json, const char *key, uint64_t value, unsigned decimals);

/* With all the digits that tell it from any other double. It must be finite. */
void json_double(struct json *json, const char *key, double value);

/* A number, true, false or null, already formatted. */
void json_literal(struct json *json, const char *key, const char *literal);
