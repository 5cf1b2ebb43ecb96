#include "export/timed_samples.h"

#include <strings.h>

#include "model/counter.h"

static void keep(struct sample_sink *sink, const struct sample *sample)
{
    struct timed_samples *timed_samples = CONTAINER_OF(sink, struct timed_samples, sink);
    if (sample->kind != timed_samples->kind || !sample->weight ||
        !filter_keeps_time(timed_samples->filter, sample->time))
        return;
    if (sample->kind == SAMPLE_EVENT &&
        (!sample->event || strcasecmp(sample->event, timed_samples->event) != 0 ||
         (sample->flags & (COUNTER_NEVER_SCHEDULED | COUNTER_UNAVAILABLE))))
        return;
    array_push(&timed_samples->list,
               (struct timed_sample){sample->time, sample->weight, sample->thread, sample->stack,
                                     sample->end});
}

void timed_samples_init(struct timed_samples *timed_samples, const struct filter *filter,
                        enum sample_kind kind, const char *event)
{
    *timed_samples = (struct timed_samples){{keep}, filter, kind, .event = event};
}

void timed_samples_deinit(struct timed_samples *timed_samples)
{
    array_deinit(&timed_samples->list);
}
