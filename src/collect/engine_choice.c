#include "collect/engine_choice.h"

#include <errno.h>

#include "capture/states/state_reader.h"
#include "collect/stage.h"
#include "os/os.h"

/* Takes over the reasons against the better engines. */
static void log_choice(struct log *log, const struct engine *engine, struct error *failure)
{
    for (size_t line = 1; line < failure->lines.count; line++)
        log_warning(log, "using the %s engine, not %s", engine->name, failure->lines.items[line]);
    error_free(failure);
    if (engine->risk)
        log_warning(log, "the %s engine can harm the service: %s", engine->name, engine->risk);
}

/* A dump can do without samples, and says what it lacks only if a running thread needed them. */
static struct error *choose_for_dump(struct source_options *source_options,
                                     struct engine_choice *choice)
{
    size_t count;
    const struct engine *engines = source_engines(&count);
    struct log *log = source_options->log;
    struct log silent = {log_ignore};
    source_options->log = &silent;
    for (size_t index = 0; index < count && !state_reader_suspends && !choice->engine; index++) {
        if (engines[index].risk)
            continue;
        source_options->period = SECOND / engines[index].default_rate;
        struct error *error = engines[index].open(source_options, &choice->source);
        choice->engine = error ? NULL : &engines[index];
        error_free(error);
    }
    source_options->log = log;
    if (choice->engine)
        return NULL;
    choice->engine = &state_reader_engine;
    source_options->period = SECOND / state_reader_engine.default_rate;
    return state_reader_engine.open(source_options, &choice->source);
}

struct error *engine_choose(const struct collect_options *options,
                            struct source_options *source_options, struct log *console,
                            struct engine_choice *choice)
{
    if (options->states == COLLECT_STATES_ONLY)
        return choose_for_dump(source_options, choice);
    const struct target *target = source_options->target;
    size_t count = 1;
    const struct engine *engines = options->engine ? options->engine : source_engines(&count);
    struct error *failure =
        error_new("cannot sample %s: no safe engine works here", target->description);
    for (size_t index = 0; index < count; index++) {
        if (count > 1 && engines[index].risk) {
            error_add(failure, "%s: not chosen, since %s; to accept that, give --engine %s",
                      engines[index].name, engines[index].risk, engines[index].name);
            continue;
        }
        const char *reason =
            count > 1 && engines[index].declines ? engines[index].declines(target) : NULL;
        if (reason) {
            AUTO_FREE char *note =
                heap_format("passing over the %s engine: %s", engines[index].name, reason);
            log_info(source_options->log, "%s", note);
            log_info(console, "%s", note);
            continue;
        }
        uint64_t period =
            options->period ?: options->default_period ?: SECOND / engines[index].default_rate;
        source_options->period = period;
        source_options->may_slow_down = !options->period;
        const struct stage_type *type = stage_type_of(options->analysis);
        struct error *error =
            type->open_engine ? type->open_engine(&engines[index], source_options, &choice->source)
                              : engines[index].open(source_options, &choice->source);
        if (!error) {
            choice->engine = &engines[index];
            log_choice(source_options->log, choice->engine, failure);
            return NULL;
        }
        /* The next engine would take the memory that is left, and cost the service more. */
        if (count == 1 || error->code == ENOMEM) {
            error_free(failure);
            return error_wrap(error, "cannot sample %s with the %s engine", target->description,
                              engines[index].name);
        }
        AUTO_FREE char *cause = error_flatten(error);
        error_add(failure, "%s: %s", engines[index].name, cause);
        error_free(error);
    }
    return error_add(failure, "see: stackout doctor");
}
