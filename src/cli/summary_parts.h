/* The parts of the summary, and the two ways in which they write: lines for people, and facts for
 * scripts. */
#pragma once

#include "analysis/quality.h"
#include "cli/number.h"
#include "cli/view.h"

/* A label and its text, which is wrapped to the view's width. */
PRINTF_LIKE(3, 4)
void summary_add_line(const struct view *view, const char *label, const char *format, ...);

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

/* How far the stacks can be trusted. */
void summary_quality_lines(const struct view *view);

/* The causes and the advice in those lines, for the page to use under its own filters. */
void summary_quality_write_terms(const struct input *input, struct json *json);

/* What the hypervisor and CPU quotas took. */
void summary_steal_throttle_lines(const struct view *view);
void summary_steal_throttle_facts(struct facts *facts, const struct recording *recording);

/* These write nothing for a recording without waits or disk requests. */
void summary_waits_lines(const struct view *view);
void summary_waits_table(const struct view *view);
void summary_waits_facts(struct facts *facts, const struct view *view);

/* And these nothing for one without counted calls. */
void summary_calls_lines(const struct view *view);
void summary_calls_facts(struct facts *facts, const struct view *view);
