/* The user's function that takes the most CPU time, with the library calls that it makes. */
#include "report/findings/hot.h"

#include "analysis/user_code.h"
#include "report/findings/findings.h"
#include "report/number.h"

enum {
    /* A function with less than this part of the CPU time does not stand out. */
    FLAT_DIVISOR = 20,
    /* A service that uses less than this part of one CPU is nearly idle. */
    IDLE_DIVISOR = 100,
};

finder find_hot_code;

/* The user's hottest, unless that is a trifle beside the runtime's own threads or the kernel's. */
static const struct user_function *choose(const user_functions *rows)
{
    const struct user_function *hottest = NULL;
    array_each (row, rows) {
        if (!row->cost.samples || row->function < FUNCTION_LABEL_COUNT)
            continue;
        hottest = hottest ?: row;
        if (row->is_users)
            return row->cost.weight >= hottest->cost.weight / FLAT_DIVISOR ? row : hottest;
    }
    return hottest;
}

uint32_t hot_function_of(const struct profile *profile)
{
    AUTO_ARRAY user_functions rows = user_code_of(profile);
    const struct user_function *row = choose(&rows);
    return row ? row->function : 0;
}

void find_hot_code(struct findings *findings)
{
    const struct profile *profile = &findings->query->profile;
    AUTO_ARRAY user_functions rows = user_code_of(profile);
    const struct user_function *row = choose(&rows);
    uint64_t total = profile->total.weight;
    bool is_idle = total < findings->duration / IDLE_DIVISOR;
    /* Beside a fault, the few samples of a service that hardly runs would only distract. */
    if (!row || (is_idle && findings->all.count))
        return;
    struct finding *finding = findings_add(findings, FINDING_HOT, row->cost.weight,
                                           (struct evidence){"callers", .function = row->function});
    struct buffer *text = &finding->text;
    if (is_idle)
        buffer_format(text, "The service used only %s of a CPU. ",
                      number_share(total, findings->duration).text);
    else if (row->cost.weight < total / FLAT_DIVISOR)
        buffer_append_text(text, "No function stands out. ");
    buffer_format(
        text, "%s takes %s of the CPU time (%s)", findings_name(findings, finding, row->function),
        number_share(row->cost.weight, total).text, number_seconds(row->cost.weight).text);
    if (row->in_main_leaf > row->cost.weight / 2)
        buffer_format(text, ", mostly in %s", findings_name(findings, finding, row->main_leaf));
    else if (row->self < row->cost.weight / 2)
        buffer_append_text(text, ", mostly in the library code that it calls");
    buffer_append_byte(text, '.');
}
