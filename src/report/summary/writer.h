/* The two forms in which the parts of the summary write: lines for people, and facts for scripts.
 */
#pragma once

#include "report/number.h"
#include "report/report.h"

/* A label and its text, which is wrapped to the view's width. */
PRINTF_LIKE(3, 4)
void summary_add_line(const struct report *report, const char *label, const char *format, ...);

/* For a measure of the recording's quality. If it is good, and the report gives all such measures
 * in one line, this adds the phrase to that line and returns true. Otherwise the caller writes its
 * own lines. The phrase may be empty. */
PRINTF_LIKE(3, 4)
bool summary_abridges(const struct report *report, bool is_good, const char *format, ...);

/* A JSON object, or the same keys and values as rows of CSV. */
struct facts {
    struct json *json; /* NULL for CSV */
    struct table table;
    const char *group; /* the key of the object or array being written, or NULL */
};

/* NULL is a missing value. */
void facts_add_text(struct facts *facts, const char *key, const char *value);
void facts_add_number(struct facts *facts, const char *key, struct number value);
void facts_add_integer(struct facts *facts, const char *key, uint64_t value);
void facts_add_if_known(struct facts *facts, const char *key, bool is_known, struct number value);
void facts_open_group(struct facts *facts, const char *key, char bracket);
void facts_close_group(struct facts *facts, char bracket);
