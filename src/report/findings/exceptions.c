/* Exceptions that take a large part of the CPU time. */
#include "analysis/exceptions/exceptions.h"
#include "report/findings/findings.h"
#include "report/number.h"

enum {
    MIN_PERCENT_OF_CPU_TIME = 10,
    MIN_PERCENT_OF_ONE_CPU = 2,
    MIN_SAMPLES = 20,
};

finder find_exceptions;

static bool is_storm(const struct findings *findings, struct cost cost)
{
    return cost.samples >= MIN_SAMPLES &&
           cost.weight >= findings->query->profile.total.weight / 100 * MIN_PERCENT_OF_CPU_TIME &&
           cost.weight >= findings->duration / 100 * MIN_PERCENT_OF_ONE_CPU;
}

/* The frames that an exception passes through may cost more than the one that throws it. */
static const struct exception_row *find_thrower(const struct exceptions *exceptions)
{
    const struct exception_row *most = NULL;
    array_each (row, &exceptions->rows) {
        if (row->function >= FUNCTION_LABEL_COUNT &&
            row->by_step[THROW_RAISES] > (most ? most->by_step[THROW_RAISES] : 0))
            most = row;
    }
    return most;
}

static void describe_thrower(struct findings *findings, struct finding *finding,
                             const struct exceptions *exceptions, const struct exception_row *row)
{
    uint64_t thrown = 0;
    array_each (other, &exceptions->rows)
        thrown += other->by_step[THROW_RAISES];
    struct buffer *text = &finding->text;
    AUTO_FREE char *type = exception_row_type(row, &findings->query->profile.catalog);
    buffer_format(text, " %s throws ", findings_name(findings, finding, row->function));
    if (row->by_step[THROW_RAISES] > thrown / 2)
        buffer_append_text(text, row->by_step[THROW_RAISES] == thrown ? "them" : "most of them");
    else
        buffer_append_text(text, "more than any other function");
    if (type && row->constructor.weight > row->cost.weight / 2)
        buffer_format(text, " (%s)", findings_shorten(findings, type));
    else if (row->call.weight > row->cost.weight / 2)
        buffer_format(text, ", in %s", findings_name(findings, finding, row->call.function));
    buffer_append_byte(text, '.');
}

void find_exceptions(struct findings *findings)
{
    const struct query *query = findings->query;
    const struct waits *waits = findings->waits == &query->waits ? findings->waits : NULL;
    CLEANUP(exceptions_deinit) struct exceptions exceptions;
    exceptions_init(&exceptions, &query->profile, waits, findings->is_explained);
    if (!is_storm(findings, exceptions.cost))
        return;
    uint64_t time = exceptions.cost.weight;
    struct finding *finding = findings_add(findings, FINDING_EXCEPTIONS, time + exceptions.waited,
                                           (struct evidence){.view = "exceptions"});
    struct buffer *text = &finding->text;
    if (exceptions.is_all_counted)
        buffer_format(text, "%s exceptions", number_count(exceptions.count).text);
    else
        buffer_append_text(text, "Exceptions");
    buffer_format(text, " take %s of the CPU time (%s)",
                  number_share(time, query->profile.total.weight).text, number_seconds(time).text);
    if (exceptions.waited > time / 10)
        buffer_format(text, " and wait %s for locks", number_seconds(exceptions.waited).text);
    buffer_append_byte(text, '.');
    const struct exception_row *thrower = find_thrower(&exceptions);
    if (thrower)
        describe_thrower(findings, finding, &exceptions, thrower);
    findings->explained_cpu += time;
    array_each (item, &exceptions.waits)
        findings->is_explained[*item - findings->waits->items] = true;
}
