/* Arithmetic on the counts of events, as a constant tree. Reports evaluate it here, and the page
 * gets the same tree as JSON and evaluates it under its own filters (ui/analysis/formula.ts). */
#pragma once

#include "analysis/counters/events.h"
#include "base/json.h"

enum formula_operator {
    FORMULA_CONSTANT,
    /* Of one event: */
    FORMULA_COUNT,
    FORMULA_SAMPLES,
    FORMULA_PERIOD,       /* the mean count of a sample; with no samples here, the recording's */
    FORMULA_IF_REQUESTED, /* the first operand if the recording names the event, else the second */
    /* Folded over the operands from the left: */
    FORMULA_ADD,
    FORMULA_SUBTRACT,
    FORMULA_MULTIPLY,
    FORMULA_DIVIDE,
    FORMULA_MIN,
    FORMULA_MAX,
    FORMULA_AT_LEAST, /* 1 or 0 */
    FORMULA_OPERATOR_COUNT,
};

struct formula {
    enum formula_operator op;
    double constant;
    const char *event;
    size_t position; /* of its cost, for FORMULA_COUNT or FORMULA_SAMPLES that names no event */
    const struct formula *const *operands; /* ends with NULL */
};

/* `costs` has the samples of each of the table's events. The result is NAN if the formula needs an
 * event that was not counted. */
double formula_evaluate(const struct formula *formula, const struct metric_list *events,
                        const struct cost *costs);

/* Writes a constant as a number, and any other node as an array: ["count", 2] for the table's event
 * 2, or ["/", left, right]. FORMULA_IF_REQUESTED becomes the operand that it chooses. All events
 * that the formula needs must have been counted. */
void formula_write(const struct formula *formula, const struct metric_list *events,
                   struct json *json, const char *key);

/* The count of a sample of the event, over the whole recording; 0 if it has none. */
double formula_mean_period(const struct metric *event);
