/* The parts of the summary, one file each. A part writes nothing for a recording that lacks its
 * subject. */
#pragma once

#include "analysis/quality.h"
#include "report/summary/writer.h"

/* Any member may be NULL. */
struct summary_part {
    void (*lines)(const struct report *report);
    void (*table)(const struct report *report); /* in text, above the lines of all parts */
    void (*facts)(struct facts *facts, const struct report *report);
    /* For the page, which computes the part's lines under its own filters: adds their wording to
     * the open object. */
    void (*page_terms)(const struct query *query, struct json *json);
};

extern const struct summary_part summary_findings;
extern const struct summary_part summary_run;
extern const struct summary_part summary_samples;
extern const struct summary_part summary_missed_events;
extern const struct summary_part summary_cpu_time;
extern const struct summary_part summary_cpu_clock;
extern const struct summary_part summary_functions;
extern const struct summary_part summary_waits;
extern const struct summary_part summary_states;
extern const struct summary_part summary_calls;
extern const struct summary_part summary_events;
extern const struct summary_part summary_steal_throttle;
extern const struct summary_part summary_quality;
extern const struct summary_part summary_warnings;
extern const struct summary_part summary_distortions;

/* A group of facts: how many stacks were cut for each cause. */
void summary_add_cut_stacks(struct facts *facts, const char *key, const struct quality *quality);
