/* The engine that takes no samples. */
#include "capture/states/state_reader.h"

enum {
    NOMINAL_RATE = 999,
};

static struct error *add_process(struct event_source *source, uint32_t pid)
{
    (void)source;
    (void)pid;
    return NULL;
}

static void remove_process(struct event_source *source, uint32_t pid)
{
    (void)source;
    (void)pid;
}

static struct error *start(struct event_source *source)
{
    (void)source;
    return NULL;
}

static void poll_nothing(struct event_source *source, uint64_t timeout, struct event_sink *sink)
{
    (void)source;
    (void)sink;
    os_sleep(timeout);
}

static void adapt(struct event_source *source, const id_list *pids, size_t stack_size)
{
    (void)source;
    (void)pids;
    (void)stack_size;
}

static void stop(struct event_source *source)
{
    (void)source;
}

static void destroy(struct event_source *source)
{
    free(source);
}

static struct error *open_source(const struct source_options *options, struct event_source **source)
{
    (void)options;
    *source = heap_allocate(1, sizeof(**source));
    **source = (struct event_source){add_process, remove_process,    start, poll_nothing, adapt,
                                     stop,        .destroy = destroy};
    return NULL;
}

const struct engine state_reader_engine = {"none", open_source, .default_rate = NOMINAL_RATE};
