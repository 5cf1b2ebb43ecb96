/* What the views of waits share: their columns, stacks and phrases. */
#pragma once

#include "analysis/waits/wait_groups.h"
#include "report/report.h"

#define WAIT_UNKNOWN_HEADING \
    "Blocked for an unknown cause: nothing shows whether these threads have work"

/* The four columns that wait_add_sum fills. */
/* clang-format off */
#define WAIT_SUM_COLUMNS(time_title, count_title) \
    {"percent", "Share", false}, \
    {"seconds", time_title, false}, \
    {"count", count_title, false}, \
    {"longest_seconds", "Longest", false}
/* clang-format on */

/* The count and the longest are missing where the engine only polled. */
void wait_add_sum(struct table *table, const struct wait_sum *sum, uint64_t whole);

/* The share in text is of the waits that are idle, or of those that are not, as this one is. */
uint64_t wait_whole_for(const struct waits *waits, const struct wait_item *item);

/* Appends "waited on cache_lock in lookup", or "was preempted in compress". */
void wait_append_phrase(struct buffer *text, const struct waits *waits,
                        const struct wait_item *item);

/* Appends the function at that place, if wanted, and its nearest callers: "get <- serve <- ...". */
void wait_append_callers(struct buffer *text, const struct waits *waits,
                         const struct wait_place *place, bool with_function);

/* Notes on the main ways to the group's waits, each with its time and then `lead`. */
void wait_note_callers(struct table *table, const struct waits *waits,
                       const struct wait_group *group, const char *lead, bool with_function);

/* Whether text has room for the row at this index, among those that make up `whole`. */
bool wait_note_is_shown(size_t index, uint64_t weight, uint64_t whole);

/* The keys `function` and `stack`, root first. */
void wait_json_place(struct json *json, const struct waits *waits, const struct wait_place *place);
void wait_json_seconds(struct json *json, const char *key, uint64_t nanoseconds);

/* An array with the place and the time of each of the group's stacks. */
void wait_json_stacks(struct json *json, const char *key, const struct waits *waits,
                      const struct wait_group *group);

/* Opens the object, and writes the keys that every view has. */
struct json wait_json_begin(const struct report *report, size_t available);

/* The time that is not idle, by kind, such as "lock 1.200 s, disk 0.300 s". The caller frees it.
 */
NEVER_NULL char *wait_describe_kinds(const struct waits *waits);

/* The functions that waited, as the waits view and the summary show them. In text, all the waits
 * for a CPU are one site, since it is chance in which function a thread loses its CPU. */
struct wait_groups wait_sites_of(const struct report *report);
struct table wait_site_table(const struct report *report);
void wait_add_site(struct table *table, const struct waits *waits, const struct wait_group *site);

/* For struct view. Always true: below the call into a library, all waits of a kind look the same.
 */
bool wait_hides_system_code(const struct sample_table *table);
