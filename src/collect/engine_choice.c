/* Finds the best engine that works. */
#include <errno.h>

#include "capture/counters/counters.h"
#include "collect/collection.h"
#include "os/os.h"

/* Takes over the reasons against the better engines. */
static void adopt(struct collection *self, const struct engine *engine, struct error *failure)
{
    struct log *log = &self->output.log;
    self->status.period = self->source->period ?: self->source_options.period;
    self->status.engine = engine->name;
    for (size_t line = 1; line < failure->lines.count; line++)
        log_warning(log, "using the %s engine, not %s", engine->name, failure->lines.items[line]);
    error_free(failure);
    if (engine->risk)
        log_warning(log, "the %s engine can harm the service: %s", engine->name, engine->risk);
}

struct error *collection_open_engine(struct collection *self)
{
    size_t count = 1;
    const struct engine *engines =
        self->options->engine ? self->options->engine : source_engines(&count);
    struct error *failure =
        error_new("cannot sample %s: no safe engine works here", self->target->description);
    for (size_t index = 0; index < count; index++) {
        if (count > 1 && engines[index].risk) {
            error_add(failure, "%s: not chosen, since %s; to accept that, give --engine %s",
                      engines[index].name, engines[index].risk, engines[index].name);
            continue;
        }
        const char *reason =
            count > 1 && engines[index].declines ? engines[index].declines(self->target) : NULL;
        if (reason) {
            AUTO_FREE char *note =
                heap_format("passing over the %s engine: %s", engines[index].name, reason);
            log_info(&self->output.log, "%s", note);
            log_info(&self->observer->console, "%s", note);
            continue;
        }
        uint64_t period =
            self->options->period ?: self->options->default_period ?: SECOND / engines[index].default_rate;
        self->source_options.period = period;
        self->source_options.may_slow_down = !self->options->period;
        struct error *error =
            self->options->analysis == ANALYSIS_HARDWARE
                ? counters_open(&engines[index], &self->source_options, &self->source)
                : engines[index].open(&self->source_options, &self->source);
        if (!error) {
            adopt(self, &engines[index], failure);
            return NULL;
        }
        /* The next engine would take the memory that is left, and cost the service more. */
        if (count == 1 || error->code == ENOMEM) {
            error_free(failure);
            return error_wrap(error, "cannot sample %s with the %s engine",
                              self->target->description, engines[index].name);
        }
        AUTO_FREE char *cause = error_flatten(error);
        error_add(failure, "%s: %s", engines[index].name, cause);
        error_free(error);
    }
    return error_add(failure, "see: stackout doctor");
}
