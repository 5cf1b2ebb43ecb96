/* The tables that all threads of a Firefox profile share, and the way that any table is written:
 * as an object with a list for each column. */
#pragma once

#include "base/json.h"
#include "export/stacks.h"
#include "export/stream.h"
#include "runtime/runtime_type.h"

enum firefox_category {
    FIREFOX_OTHER,
    FIREFOX_USER,
    FIREFOX_SYSTEM,
    FIREFOX_KERNEL,
};

/* The runtimes come next, in the order of their numbers, and then these. */
#define FIREFOX_GENERATED (FIREFOX_KERNEL + runtime_last_number() + 1)
#define FIREFOX_WAIT (FIREFOX_GENERATED + 1)
#define FIREFOX_IDLE_WAIT (FIREFOX_GENERATED + 2)

/* Writes `categories` into the open object. */
void firefox_tables_write_categories(struct json *json);

/* Writes `libs` and `shared` into the open object. The stacks have EXPORT_FRAMES. A stack's index
 * is its call less one, and the first strings are the keys of the kinds of wait. */
void firefox_tables_write(const struct export_stacks *stacks, struct json *json,
                          struct export_stream *stream);

/* Writes a column with one value, which the body gives, for each `row` below `count`. */
#define FIREFOX_COLUMN(json, stream, key, count, ...) \
    do { \
        json_open(json, key, '['); \
        for (size_t row = 0; row < (count) && export_stream_checkpoint(stream); row++) \
            __VA_ARGS__; \
        json_close(json, ']'); \
    } while (0)

/* A column with the same literal in every row. */
void firefox_tables_fill(struct json *json, struct export_stream *stream, const char *key,
                         size_t count, const char *literal);

/* Writes `number` less one, or null for 0. */
void firefox_tables_index(struct json *json, uint64_t number);
