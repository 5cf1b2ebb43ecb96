#include "capture/counters/counters.h"

void counters_list(struct counter_visitor *visitor)
{
    (void)visitor;
}

/* A script that names events should still get its timer samples here. */
const char *counters_check_name(const char *name)
{
    (void)name;
    return NULL;
}

struct error *counters_open(const struct engine *engine, const struct source_options *options,
                            struct event_source **source)
{
    TRY(engine->open(options, source));
    log_warning(options->log, "on Windows stackout reads no counters, so it has the timer only");
    return NULL;
}
