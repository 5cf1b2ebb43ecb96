#include "export/page/samples.h"

#include "analysis/calls/call_times.h"
#include "analysis/waits/wait_chains.h"
#include "export/page/blame.h"
#include "model/counter.h"
#include "os/os.h"

enum {
    /* A browser's tab holds about 50 bytes for each. */
    MAX_MILLIONS = 20,
};

struct writer {
    struct sample_sink sink;
    struct blame_sink blame_sink;
    struct page_names *names;
    const struct profile *profile;
    const struct filter *filter;
    const struct waits *waits;
    bool *trapped;            /* by stack, where calls were counted */
    struct wait_tally repeat; /* numbers the waits as the first reading did */
    struct map retries;       /* (thread, time) -> the entry of the wait's last piece, from 1 */
    uint32_t *cause_numbers;  /* by entry */
    uint32_t *lock_numbers;
    struct map holder_numbers;
    struct page_blame blame;
    uint64_t seen;
    bool differs; /* from the first reading */
    struct page_table cpu, spans, causes, locks, holders, counts, calls;
};

static bool is_full(const struct writer *writer)
{
    return writer->cpu.rows + writer->spans.rows + writer->counts.rows + writer->calls.rows >
           MAX_MILLIONS * 1000000;
}

static uint32_t add_lock(struct writer *writer, uint32_t lock)
{
    if (lock && !writer->lock_numbers[lock])
        writer->lock_numbers[lock] = PAGE_ADD(
            &writer->locks, page_string(writer->names, writer->waits->locks.items[lock].name));
    return writer->lock_numbers[lock];
}

/* The waker of a wait for a lock. Threads that released it in one stack are one holder. */
static uint32_t add_holder(struct writer *writer, const struct wait_item *item)
{
    if (!item->lock)
        return 0;
    struct page_names *names = writer->names;
    const struct waker *waker = &item->key->waker;
    uint32_t node = waker->stack ? page_stack(names, waker->stack, waker->end) : 0;
    uint32_t thread = node ? 0 : page_thread(names, waker->thread);
    uint64_t who = (uint64_t)node << 32 | thread;
    uint32_t number = (uint32_t)map_get(&writer->holder_numbers, item->lock, who);
    if (!number) {
        number = PAGE_ADD(&writer->holders, add_lock(writer, item->lock), thread, node,
                          page_function(names, item->waker.function));
        map_put(&writer->holder_numbers, item->lock, who, number);
    }
    return number;
}

static uint32_t add_cause(struct writer *writer, uint32_t entry)
{
    struct page_names *names = writer->names;
    const struct wait_item *item = &writer->waits->items[entry];
    const struct wait_key *key = item->key;
    if (!writer->cause_numbers[entry])
        writer->cause_numbers[entry] = PAGE_ADD(
            &writer->causes, item->kind, item->idle != IDLE_NOT,
            key->is_request ? 1 + !!(key->flags & WAIT_WRITES) : 0, add_lock(writer, item->lock),
            page_thread(names, key->thread), page_stack(names, key->stack, key->end),
            page_function(names, item->place.function),
            page_string(names, wait_tally_name(writer->waits->tally, key->object)),
            page_string(names, wait_tally_name(writer->waits->tally, key->device)),
            page_thread(names, key->waker.thread),
            key->waker.stack ? page_stack(names, key->waker.stack, key->waker.end) : 0,
            page_function(names, item->waker.function), add_holder(writer, item), key->end);
    return writer->cause_numbers[entry];
}

static void add_blame(struct blame_sink *sink, const struct blame_transfer *transfer)
{
    struct writer *writer = CONTAINER_OF(sink, struct writer, blame_sink);
    uint32_t from = add_holder(writer, transfer->from);
    uint32_t to = add_holder(writer, transfer->to);
    uint32_t cause = add_cause(writer, (uint32_t)(transfer->wait - writer->waits->items));
    if (from != to)
        page_blame_add(&writer->blame,
                       (struct page_blame_row){transfer->range, transfer->weight, cause, from, to});
}

static void add_wait(struct writer *writer, const struct sample *sample)
{
    uint32_t entry = wait_tally_entry_of(&writer->repeat, sample);
    uint64_t length = sample->wait.length;
    uint64_t extent = MAX(length ? length : sample->weight, 1);
    writer->differs |= entry >= writer->profile->tally->waits.entries.count;
    if (writer->differs || !filter_overlap(writer->filter, sample->time, extent))
        return;
    uint64_t last_piece = map_get(&writer->retries, sample->thread,
                                  filter_trim(writer->filter, sample->time, extent).from);
    bool is_retry = last_piece && writer->waits->items[entry].lock;
    entry = is_retry ? (uint32_t)last_piece - 1 : entry;
    if (writer->waits->items[entry].passes)
        PAGE_ADD(&writer->spans, sample->time / MICROSECOND, add_cause(writer, entry), length,
                 sample->weight == length ? 0 : sample->weight + 1, sample->wait.bytes, is_retry);
}

static void add_calls(struct writer *writer, const struct sample *sample)
{
    struct page_names *names = writer->names;
    if (!sample->stack || !sample->weight || (sample->flags & CALL_RESUMES))
        return;
    struct call_ends ends = call_counts_ends(writer->profile, sample->stack, sample->flags);
    PAGE_ADD(&writer->calls, sample->time / MICROSECOND, page_thread(names, sample->thread),
             page_function(names, ends.caller), page_function(names, ends.callee), sample->weight,
             ends.is_recursive, !!(sample->flags & CALL_IS_TAIL));
}

static void add_event(struct writer *writer, const struct sample *sample)
{
    const struct event_tally *tally = &writer->profile->tally->events;
    const struct tallied_event *event =
        sample->event ? event_tally_find(tally, sample->event) : NULL;
    if (event && sample->weight &&
        !(sample->flags & (COUNTER_NEVER_SCHEDULED | COUNTER_UNAVAILABLE)))
        PAGE_ADD(&writer->counts, sample->time / MICROSECOND,
                 page_thread(writer->names, sample->thread),
                 page_stack(writer->names, sample->stack, sample->end), sample->weight,
                 (uint64_t)(event - tally->events.items), !!(sample->flags & COUNTER_UNSAMPLED));
}

static void add_sample(struct sample_sink *sink, const struct sample *sample)
{
    struct writer *writer = CONTAINER_OF(sink, struct writer, sink);
    const struct profile *profile = writer->profile;
    /* The recording may be growing. */
    if (sample->kind == SAMPLE_CPU_CLOCK || ++writer->seen > profile->tally->sample_count ||
        is_full(writer))
        return;
    writer->differs |= sample->stack >= profile->recording->stacks.count ||
                       sample->thread >= profile->recording->threads.count;
    if (sample->kind == SAMPLE_WAIT || sample->kind == SAMPLE_DISK_REQUEST)
        add_wait(writer, sample);
    if (writer->differs || !selection_keeps(&profile->selection, sample->thread, sample->stack) ||
        !filter_keeps_time(writer->filter, sample->time))
        return;
    if (sample->kind == SAMPLE_CPU)
        PAGE_ADD(&writer->cpu, sample->time / MICROSECOND,
                 page_thread(writer->names, sample->thread),
                 page_stack(writer->names, sample->stack, sample->end), sample->weight,
                 writer->trapped && writer->trapped[sample->stack], sample->end);
    else if (sample->kind == SAMPLE_CALL)
        add_calls(writer, sample);
    else if (sample->kind == SAMPLE_EVENT)
        add_event(writer, sample);
}

static void find_retries(struct writer *writer)
{
    const struct waits *waits = writer->waits;
    for (size_t index = 0; waits->tally && index < waits->tally->spans.count; index++) {
        const struct wait_span *span = &waits->timeline.spans[index];
        if (span->is_retry)
            map_put(&writer->retries, waits->items[span->entry].key->thread, span->time,
                    span->entry + 1);
    }
}

static void write_events(struct page_names *names, struct buffer *tables)
{
    struct page_table table = {.name = "events", {"name", "unknown"}};
    array_each (event, &names->profile->tally->events.events)
        PAGE_ADD(&table, page_string(names, event->name),
                 page_string(names, event_tally_why_unknown(event)));
    page_table_finish(&table, tables);
}

static void write_counted(struct page_names *names, struct buffer *tables)
{
    const struct profile *profile = names->profile;
    struct page_table table = {.name = "counted", {"function", "flags", "from", "to"}};
    CLEANUP(call_counts_deinit) struct call_counts counts;
    call_counts_init(&counts, profile);
    for (uint32_t number = 0; number < profile->catalog.functions.count; number++) {
        const struct function_calls *function = &counts.functions[number];
        if (function->flags)
            PAGE_ADD(&table, page_function(names, number), function->flags, function->counted.from,
                     function->counted.to);
    }
    page_table_finish(&table, tables);
}

/* The scheduler's own sums have no stack and no time, so they hold only where nothing cuts those.
 */
static void write_exact_times(struct page_names *names, const struct filter *filter,
                              struct buffer *tables)
{
    const struct selection *selection = &names->profile->selection;
    const struct wait_tally *tally = &names->profile->tally->waits;
    struct page_table table = {.name = "exact", {"thread", "running", "ready", "blocked"}};
    for (uint32_t thread = 1; thread < tally->running.count && !filter->times.count; thread++) {
        struct off_cpu off = tally->off_cpu.items[thread];
        if (selection_keeps(selection, thread, 0) &&
            (tally->running.items[thread] || off.ready || off.blocked))
            PAGE_ADD(&table, page_thread(names, thread), tally->running.items[thread], off.ready,
                     off.blocked);
    }
    page_table_finish(&table, tables);
}

static void write_clocks(struct page_names *names, struct buffer *tables)
{
    const cpu_clocks_by_thread *clocks = &names->profile->clocks;
    struct page_table table = {.name = "clocks", {"thread", "counted", "explained"}};
    array_each (clock, clocks) {
        if (clock->counted || clock->explained)
            PAGE_ADD(&table, page_thread(names, (uint32_t)(clock - clocks->items)), clock->counted,
                     clock->explained);
    }
    page_table_finish(&table, tables);
}

static struct error *read_again(struct writer *writer)
{
    struct recording_set *set = writer->profile->tally->set;
    CLEANUP(recording_deinit) struct recording again;
    struct error *error = recording_set_read(set, &writer->sink, &again);
    if (is_full(writer)) {
        error_free(error);
        return error_add(error_new("a page holds at most %d million samples", MAX_MILLIONS),
                         "choose fewer of them with --time, --process or --thread");
    }
    if (!error && !writer->differs && writer->seen >= writer->profile->tally->sample_count)
        return NULL;
    error_free(error);
    return error_add(
        error_new("cannot read %s a second time, for its samples' times", set->paths.items[0]),
        "it must be a file that nothing replaces meanwhile; for a pipe, give - and send it to "
        "standard input");
}

struct error *page_samples_write(struct page_names *names, const struct filter *filter,
                                 const struct waits *waits, struct buffer *tables)
{
    const struct profile *profile = names->profile;
    struct writer writer = {
        .sink = {add_sample},
        .blame_sink = {add_blame},
        .names = names,
        .profile = profile,
        .filter = filter,
        .waits = waits,
        .trapped = profile->tally->calls.entries.count ? call_times_find_traps(profile) : NULL,
        .cause_numbers = heap_allocate(profile->tally->waits.entries.count + 1, sizeof(uint32_t)),
        .lock_numbers = heap_allocate(waits->locks.count + 1, sizeof(uint32_t)),
        .cpu = {.name = "cpu", {"+time", "thread", "node", "weight", "trapped", "end"}},
        .spans = {.name = "spans", {"+time", "cause", "length", "weight", "bytes", "retry"}},
        .causes = {.name = "causes",
                   {"kind", "idle", "request", "lock", "thread", "node", "site", "object", "device",
                    "waker", "wakerNode", "wakerSite", "holder", "end"}},
        .holders = {.name = "holders", {"lock", "thread", "node", "site"}},
        .blame = {.filter = filter,
                  .duration = filter_overlap(filter, 0, profile->recording->progress.duration)},
        .locks = {.name = "locks", {"name"}},
        .counts = {.name = "counts", {"+time", "thread", "node", "weight", "event", "unsampled"}},
        .calls = {.name = "calls",
                  {"+time", "thread", "caller", "callee", "count", "recursive", "tail"}},
    };
    PAGE_ADD(&writer.causes, 0);
    PAGE_ADD(&writer.locks, 0);
    PAGE_ADD(&writer.holders, 0);
    find_retries(&writer);
    struct error *error = read_again(&writer);
    if (!error && waits->tally)
        wait_chains_trace_blame(waits, &writer.blame_sink);
    struct page_table *all[] = {&writer.cpu,     &writer.spans,  &writer.causes, &writer.locks,
                                &writer.holders, &writer.counts, &writer.calls};
    for (size_t index = 0; index < COUNT_OF(all); index++)
        page_table_finish(all[index], tables);
    page_blame_finish(&writer.blame, tables);
    write_events(names, tables);
    write_counted(names, tables);
    write_exact_times(names, filter, tables);
    write_clocks(names, tables);
    wait_tally_deinit(&writer.repeat);
    map_deinit(&writer.retries);
    map_deinit(&writer.holder_numbers);
    free(writer.trapped);
    free(writer.cause_numbers);
    free(writer.lock_numbers);
    return error;
}
