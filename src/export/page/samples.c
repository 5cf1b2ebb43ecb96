#include "export/page/samples.h"

#include "analysis/calls/call_times.h"
#include "analysis/counters/events.h"
#include "analysis/waits/wait_chains.h"
#include "export/page/blame.h"
#include "model/counter.h"
#include "os/os.h"

struct writer {
    struct blame_sink blame_sink;
    struct page_names *names;
    const struct profile *profile;
    const struct filter *filter;
    const struct waits *waits;
    bool *trapped;           /* by stack, where calls were counted */
    struct map retries;      /* (thread, time) -> the item of the wait's last piece, from 1 */
    uint32_t *cause_numbers; /* by item */
    uint32_t *lock_numbers;
    struct map holder_numbers;
    struct page_blame blame;
    struct page_table cpu, spans, causes, locks, holders, counts, calls;
};

static bool is_full(const struct writer *writer)
{
    return writer->cpu.rows + writer->spans.rows + writer->counts.rows + writer->calls.rows >
           PAGE_MAX_MILLIONS * 1000000;
}

static uint32_t add_lock(struct writer *writer, uint32_t lock)
{
    if (lock && !writer->lock_numbers[lock])
        writer->lock_numbers[lock] = PAGE_ADD(
            &writer->locks, page_string(writer->names, writer->waits->locks.items[lock].name));
    return writer->lock_numbers[lock];
}

/* As `owner` in ui/data/recording.ts. */
static uint32_t ownership_of(const struct wait_item *item)
{
    return item->key->flags & WAIT_OWNER_EXITED ? 2 : item->has_owner;
}

/* The waker of a wait for a lock. Threads that released it in one stack are one holder. */
static uint32_t add_holder(struct writer *writer, const struct wait_item *item)
{
    if (!item->lock)
        return 0;
    struct page_names *names = writer->names;
    const struct waker *waker = &item->attributes->waker;
    uint32_t node = waker->stack ? page_stack(names, waker->stack, waker->end) : 0;
    uint32_t thread = node && !item->has_owner ? 0 : page_thread(names, waker->thread);
    uint64_t who = (uint64_t)node << 32 | thread;
    uint64_t what = (uint64_t)ownership_of(item) << 32 | item->lock;
    uint32_t number = (uint32_t)map_get(&writer->holder_numbers, what, who);
    if (!number) {
        number = PAGE_ADD(&writer->holders, add_lock(writer, item->lock), thread, node,
                          page_function(names, item->waker.function), ownership_of(item));
        map_put(&writer->holder_numbers, what, who, number);
    }
    return number;
}

static uint32_t add_cause(struct writer *writer, uint32_t position)
{
    struct page_names *names = writer->names;
    const struct wait_item *item = &writer->waits->items[position];
    const struct sample_group *key = item->key;
    const struct sample_attributes *attributes = item->attributes;
    if (!writer->cause_numbers[position])
        writer->cause_numbers[position] = PAGE_ADD(
            &writer->causes, item->kind, item->idle != IDLE_NOT,
            item->is_request ? 1 + !!(key->flags & WAIT_WRITES) : 0, add_lock(writer, item->lock),
            page_thread(names, key->thread), page_stack(names, key->stack, key->end),
            page_function(names, item->place.function),
            page_string(names, waits_text(writer->waits, attributes->object)),
            page_string(names, waits_text(writer->waits, attributes->device)),
            page_thread(names, attributes->waker.thread),
            attributes->waker.stack
                ? page_stack(names, attributes->waker.stack, attributes->waker.end)
                : 0,
            page_function(names, item->waker.function), add_holder(writer, item), key->end,
            page_string(names, wait_item_verdict(item)));
    return writer->cause_numbers[position];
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

static void add_wait(struct writer *writer, const struct sample_row *row)
{
    uint32_t position = waits_item_of(writer->waits, row);
    const struct wait_item *item = &writer->waits->items[position];
    struct time_range range = filter_trim(writer->filter, row->time, row->duration);
    uint64_t last_piece = map_get(&writer->retries, item->key->thread, range.from);
    bool is_retry = last_piece && (item->lock || row->is_polled);
    position = is_retry ? (uint32_t)last_piece - 1 : position;
    item = &writer->waits->items[position];
    uint64_t length = row->is_polled ? 0 : row->duration;
    if (item->passes)
        PAGE_ADD(&writer->spans, row->time / MICROSECOND, add_cause(writer, position), length,
                 row->value == length ? 0 : row->value + 1, row->bytes, is_retry,
                 wait_chains_waker_waited(writer->waits, item, range));
}

static void add_calls(struct writer *writer, const struct sample_row *row,
                      const struct sample_group *group)
{
    struct page_names *names = writer->names;
    if (group->flags & CALL_RESUMES)
        return;
    struct call_ends ends = call_counts_ends(writer->profile, group->stack, group->flags);
    PAGE_ADD(&writer->calls, row->time / MICROSECOND, page_thread(names, group->thread),
             page_function(names, ends.caller), page_function(names, ends.callee), row->value,
             ends.is_recursive, !!(group->flags & CALL_IS_TAIL));
}

size_t page_samples_series(const struct sample_table *table, const struct metric *metric)
{
    return metric_is_event(metric) ? (size_t)(metric - table->events.items)
                                   : table->events.count + metric->number;
}

static void add_row(struct writer *writer, const struct sample_row *row,
                    const struct sample_group *group)
{
    if (row->metric == METRIC_WAIT || row->metric == METRIC_DISK_REQUESTS) {
        add_wait(writer, row);
        return;
    }
    struct page_names *names = writer->names;
    const struct sample_table *table = writer->profile->table;
    const struct metric *metric = sample_table_metric_of(table, row);

    if (!selection_keeps(&writer->profile->selection, group->thread, group->stack))
        return;
    if (row->metric == METRIC_CALLS) {
        add_calls(writer, row, group);
        return;
    }
    uint32_t thread = page_thread(names, group->thread);
    uint32_t node = page_stack(names, group->stack, group->end);
    if (row->metric == METRIC_CPU)
        PAGE_ADD(&writer->cpu, row->time / MICROSECOND, thread, node, row->value,
                 writer->trapped && writer->trapped[group->stack], group->end);
    else
        PAGE_ADD(&writer->counts, row->time / MICROSECOND, thread, node, row->value,
                 page_samples_series(table, metric),
                 metric_is_event(metric) && (group->flags & COUNTER_UNSAMPLED));
}

static void find_retries(struct writer *writer)
{
    const struct waits *waits = writer->waits;
    for (size_t index = 0; index < waits->timeline.count; index++) {
        const struct sample_row *span = &waits->timeline.spans[index];
        if (span->is_retry)
            map_put(&writer->retries, waits->items[span->group].key->thread, span->time,
                    span->group + 1);
    }
}

static void write_events(struct page_names *names, struct buffer *tables)
{
    struct page_table table = {.name = "events", {"name", "unknown"}};
    array_each (event, &names->profile->table->events)
        PAGE_ADD(&table, page_string(names, event->name),
                 page_string(names, events_why_unknown(event)));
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

/* Without waits, only a thread with CPU samples has a row to show it in. */
static void add_run_delay(const struct sample_table *table, uint64_t *ready)
{
    AUTO_FREE uint64_t *sampled = metric_by_thread(&table->metrics[METRIC_CPU], &table->recording);
    array_each (group, &table->metrics[METRIC_RUN_DELAY].groups)
        ready[group->thread] += sampled[group->thread] ? group->cost.weight : 0;
}

/* The scheduler's own sums have no stack and no time, so they hold only where nothing cuts those.
 */
static void write_exact_times(struct page_names *names, const struct filter *filter,
                              struct buffer *tables)
{
    const struct selection *selection = &names->profile->selection;
    const struct recording *recording = names->profile->recording;
    const struct metric *metrics = names->profile->table->metrics;
    AUTO_FREE uint64_t *running = metric_by_thread(&metrics[METRIC_RUNNING], recording);
    AUTO_FREE uint64_t *ready = metric_by_thread(&metrics[METRIC_READY], recording);
    AUTO_FREE uint64_t *blocked = metric_by_thread(&metrics[METRIC_BLOCKED], recording);
    if (!sample_table_has_waits(names->profile->table))
        add_run_delay(names->profile->table, ready);
    struct page_table table = {.name = "exact", {"thread", "running", "ready", "blocked"}};
    for (uint32_t thread = 1; thread < recording->threads.count && !filter->times.count; thread++) {
        if (selection_keeps(selection, thread, 0) &&
            (running[thread] || ready[thread] || blocked[thread]))
            PAGE_ADD(&table, page_thread(names, thread), running[thread], ready[thread],
                     blocked[thread]);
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

static struct error *add_rows(struct writer *writer, const struct row_log *log)
{
    struct row_reader rows = row_log_read(log);
    bool is_cut = log->count == log->max_count;
    for (const struct logged_row *next;
         !is_cut && !is_full(writer) && (next = row_reader_next(&rows));)
        add_row(writer, &next->row, &next->key);
    if (!is_cut && !is_full(writer))
        return NULL;
    return error_add(error_new("a page holds at most %d million samples", PAGE_MAX_MILLIONS),
                     "choose fewer of them with --time, --process or --thread");
}

struct error *page_samples_write(struct page_names *names, const struct query *query,
                                 struct buffer *tables)
{
    const struct profile *profile = &query->profile;
    const struct filter *filter = &query->filter;
    const struct waits *waits = &query->waits;
    struct writer writer = {

        .blame_sink = {add_blame},
        .names = names,
        .profile = profile,
        .filter = filter,
        .waits = waits,
        .trapped = sample_table_has_calls(profile->table) ? call_times_find_traps(profile) : NULL,
        .cause_numbers = heap_allocate(waits->item_count + 1, sizeof(uint32_t)),
        .lock_numbers = heap_allocate(waits->locks.count + 1, sizeof(uint32_t)),
        .cpu = {.name = "cpu", {"+time", "thread", "node", "weight", "trapped", "end"}},
        .spans = {.name = "spans",
                  {"+time", "cause", "length", "weight", "bytes", "retry", "wakerWaited"}},
        .causes = {.name = "causes",
                   {"kind", "idle", "request", "lock", "thread", "node", "site", "object", "device",
                    "waker", "wakerNode", "wakerSite", "holder", "end", "verdict"}},
        .holders = {.name = "holders", {"lock", "thread", "node", "site", "owner"}},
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
    struct error *error = add_rows(&writer, &query->rows);
    if (!error && waits->profile)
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

    map_deinit(&writer.retries);
    map_deinit(&writer.holder_numbers);
    free(writer.trapped);
    free(writer.cause_numbers);
    free(writer.lock_numbers);
    return error;
}
