#include "analysis/counters/formula.h"

#include <math.h>

static double period_of(struct cost cost)
{
    return cost.samples ? (double)cost.weight / (double)cost.samples : 0;
}

double formula_mean_period(const struct metric *event)
{
    return period_of(event->total);
}

static const struct formula *choose_branch(const struct formula *formula,
                                           const struct metric_list *events)
{
    while (formula->op == FORMULA_IF_REQUESTED)
        formula = formula->operands[events_find(events, formula->event) ? 0 : 1];
    return formula;
}

static double read_event(const struct formula *formula, const struct metric_list *events,
                         const struct cost *costs)
{
    const struct metric *event = formula->event ? events_find(events, formula->event) : NULL;
    if (formula->event && (!event || !event->is_present))
        return NAN;
    struct cost cost = costs[event ? (size_t)(event - events->items) : formula->position];
    if (event && formula->op == FORMULA_PERIOD)
        return cost.samples ? period_of(cost) : formula_mean_period(event);
    return (double)(formula->op == FORMULA_COUNT ? cost.weight : cost.samples);
}

static double apply(enum formula_operator op, double left, double right)
{
    switch (op) {
    case FORMULA_ADD:
        return left + right;
    case FORMULA_SUBTRACT:
        return left - right;
    case FORMULA_MULTIPLY:
        return left * right;
    case FORMULA_DIVIDE:
        return right ? left / right : 0; /* NAN is kept for an event that was not counted */
    case FORMULA_MIN:
        return MIN(left, right);
    case FORMULA_MAX:
        return MAX(left, right);
    default:
        return left >= right;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): formulas are constants of the program, a few levels deep */
double formula_evaluate(const struct formula *formula, const struct metric_list *events,
                        const struct cost *costs)
{
    formula = choose_branch(formula, events);
    if (formula->op == FORMULA_CONSTANT)
        return formula->constant;
    if (!formula->operands)
        return read_event(formula, events, costs);
    double result = formula_evaluate(formula->operands[0], events, costs);
    for (size_t index = 1; formula->operands[index] && !isnan(result); index++) {
        double next = formula_evaluate(formula->operands[index], events, costs);
        result = isnan(next) ? NAN : apply(formula->op, result, next);
    }
    return result;
}

/* NOLINTNEXTLINE(misc-no-recursion): as above */
void formula_write(const struct formula *formula, const struct metric_list *events,
                   struct json *json, const char *key)
{
    static const char *const names[FORMULA_OPERATOR_COUNT] = {
        [FORMULA_COUNT] = "count", [FORMULA_SAMPLES] = "samples", [FORMULA_PERIOD] = "period",
        [FORMULA_ADD] = "+",       [FORMULA_SUBTRACT] = "-",      [FORMULA_MULTIPLY] = "*",
        [FORMULA_DIVIDE] = "/",    [FORMULA_MIN] = "min",         [FORMULA_MAX] = "max",
        [FORMULA_AT_LEAST] = ">=",
    };
    formula = choose_branch(formula, events);
    if (formula->op == FORMULA_CONSTANT) {
        json_double(json, key, formula->constant);
        return;
    }
    json_open(json, key, '[');
    json_string(json, NULL, names[formula->op]);
    if (formula->event)
        json_integer(json, NULL, (uint64_t)(events_find(events, formula->event) - events->items));
    else if (!formula->operands)
        json_integer(json, NULL, formula->position);
    for (size_t index = 0; formula->operands && formula->operands[index]; index++)
        formula_write(formula->operands[index], events, json, NULL);
    json_close(json, ']');
}
