#include "export/tracks.h"

struct builder {
    struct tracks *tracks;
    const struct export_source *source;
    struct map by_ids;
    uint32_t *by_thread; /* each holds a track's position plus one */
};

static struct track *track_of(struct builder *builder, uint32_t number)
{
    const struct thread *thread = &builder->source->profile->recording->threads.items[number];
    uint32_t *place = &builder->by_thread[number];
    if (!*place)
        *place = (uint32_t)map_get(&builder->by_ids, thread->pid, thread->tid);
    if (!*place) {
        array_push(&builder->tracks->list, (struct track){.thread = thread});
        *place = (uint32_t)builder->tracks->list.count;
        map_put(&builder->by_ids, thread->pid, thread->tid, *place);
    }
    struct track *track = &builder->tracks->list.items[*place - 1];
    track->thread = MAX(track->thread, thread);
    return track;
}

static void add_samples(struct builder *builder)
{
    const struct profile *profile = builder->source->profile;
    struct row_reader rows = row_log_read(builder->source->rows);
    for (const struct logged_row *next; (next = row_reader_next(&rows));) {
        const struct sample_row *row = &next->row;
        const struct sample_group *group = &next->key;
        if (!row->value || !selection_keeps(&profile->selection, group->thread, group->stack))
            continue;
        uint32_t call = export_stacks_call(&builder->tracks->stacks, group->stack, group->end);
        if (!call)
            continue;
        struct track *track = track_of(builder, group->thread);
        array_push(&track->samples,
                   (struct track_span){row->time, row->value, row->duration, .call = call});
    }
}

/* Adds the part of a wait that lies in the range. */
static void add_wait(struct builder *builder, struct sample_row span, struct time_range range)
{
    const struct sample_group *key = builder->source->waits->items[span.group].key;
    uint32_t call = export_stacks_call(&builder->tracks->stacks, key->stack, key->end);
    if (!call || !sample_row_clip(&span, range))
        return;
    struct track *track = track_of(builder, key->thread);
    array_push(&track->waits,
               (struct track_span){span.time, span.value, span.duration, call, span.group});
}

static void add_waits(struct builder *builder)
{
    const struct export_source *source = builder->source;
    const struct waits *waits = source->waits;
    /* These go with the costs that export_stacks_wait_cost gives. */
    const struct sample_row *spans =
        source->drops_idle ? waits->timeline.spans : waits->spans->rows.items;
    for (size_t index = 0; index < waits->timeline.count; index++) {
        if (!export_stacks_wait_cost(source, spans[index].group).samples)
            continue;
        array_each (range, &source->filter->times)
            add_wait(builder, spans[index], *range);
        if (!source->filter->times.count)
            add_wait(builder, spans[index], (struct time_range){0, UINT64_MAX});
    }
}

static int compare_spans(const void *left, const void *right)
{
    const struct track_span *one = left;
    const struct track_span *other = right;
    if (one->time != other->time)
        return COMPARE(one->time, other->time);
    if (one->call != other->call)
        return COMPARE(one->call, other->call);
    return one->item != other->item ? COMPARE(one->item, other->item)
                                    : COMPARE(one->weight, other->weight);
}

/* A thread's samples are nearly always in order already. */
static void sort_spans(track_spans *spans)
{
    size_t count = 1;
    while (count < spans->count && spans->items[count - 1].time <= spans->items[count].time)
        count++;
    if (count < spans->count)
        array_sort(spans, compare_spans);
}

static int compare_tracks(const void *left, const void *right)
{
    const struct thread *one = ((const struct track *)left)->thread;
    const struct thread *other = ((const struct track *)right)->thread;
    return one->pid != other->pid ? COMPARE(one->pid, other->pid) : COMPARE(one->tid, other->tid);
}

struct error *tracks_init(struct tracks *tracks, const struct export_source *source,
                          unsigned details)
{
    *tracks = (struct tracks){0};
    TRY(export_stacks_init(&tracks->stacks, source, details | EXPORT_WAIT_STACKS));
    AUTO_FREE uint32_t *by_thread =
        heap_allocate(source->profile->recording->threads.count, sizeof(*by_thread));
    struct builder builder = {tracks, source, .by_thread = by_thread};

    add_samples(&builder);
    if (source->waits)
        add_waits(&builder);
    map_deinit(&builder.by_ids);
    array_each (track, &tracks->list) {
        sort_spans(&track->samples);
        sort_spans(&track->waits);
    }
    array_sort(&tracks->list, compare_tracks);
    return NULL;
}

void tracks_deinit(struct tracks *tracks)
{
    array_each (track, &tracks->list) {
        array_deinit(&track->samples);
        array_deinit(&track->waits);
    }
    array_deinit(&tracks->list);
    export_stacks_deinit(&tracks->stacks);
}
