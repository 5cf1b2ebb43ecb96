#include "report/dump/silence.h"

#include "base/shell.h"
#include "report/dump/dump.h"
#include "report/require.h"

static void explain(struct error *error, const struct query *query)
{
    CLEANUP(dump_deinit) struct dump dump;
    CLEANUP(findings_deinit) struct findings findings;
    dump_init(&dump, query);
    findings_init(&findings, query);
    struct finding *first = findings.all.count ? findings.all.items : NULL;
    if (first && first->kind != FINDING_HOT) {
        error_add(error, "%s: %s", finding_kind_title(first->kind), buffer_string(&first->text));
    } else if (dump.counts[DUMP_IDLE] == dump.threads.count) {
        error_add(error, "it was idle: put it under load while recording, or record for longer "
                         "with -d");
        return;
    } else {
        const struct dump_thread *thread = dump.groups.items[0].threads;
        CLEANUP(buffer_deinit) struct buffer state = {0};
        dump_append_state(&state, &dump, thread);
        error_add(error, "a thread in %s is %s",
                  waits_function(dump.states, thread->item->place.function)->name,
                  buffer_string(&state));
        if (thread->state == DUMP_BLOCKED)
            error_add(error,
                      "it is idle if that is how it waits for work, and otherwise it hangs there");
    }
    AUTO_FREE char *path = shell_quote_path(query->path, "FILE");
    error_add(error, "see: stackout report %s --view states", path);
}

void silence_explain(struct error *error, const char *path)
{
    struct log silent = {log_ignore};
    CLEANUP(query_deinit)
    struct query query = {.path = path,
                          .needs = {FINDINGS_NEEDS, .require = require_samples_or_states},
                          .log = &silent};
    struct error *failure = query_run(&query);
    if (!failure && query.states.passed.count)
        explain(error, &query);
    else
        error_add(error, "to see what its threads wait for: stackout dump");
    error_free(failure);
}
