/* Each lock that was waited for, with those who waited and those who held it. */
#include <inttypes.h>

#include "analysis/waits/wait_chains.h"
#include "analysis/waits/wait_owners.h"
#include "report/number.h"
#include "report/require.h"
#include "report/view.h"
#include "report/wait_tables.h"

static const struct table_column columns[] = {
    WAIT_SUM_COLUMNS("Wait time", "Waits"),
    {"pid", NULL, false},
    {"address", NULL, false},
    {"waiter", NULL, false},
    {"holder", NULL, false},
    {"lock", "Lock", true},
};

/* The same time twice: by those who waited, and by those who made them wait. */
struct locks {
    struct wait_groups waited;
    struct wait_groups held;
    const struct wait_group **held_by_number;
    wait_items holders;
};

static bool by_lock(const struct wait_item *item, struct wait_group_key *key)
{
    key->first = item->lock;
    return item->lock;
}

static bool by_holder(const struct wait_item *item, struct wait_group_key *key)
{
    *key = (struct wait_group_key){item->waker.leaf,
                                   2ULL * item->attributes->waker.thread + item->has_owner};
    return item->attributes->waker.thread;
}

/* Threads that share a way to the lock share a row. One without a stack has its own, and so has one
 * that still held the lock at the end. */
static bool by_holders_callers(const struct wait_item *item, struct wait_group_key *key)
{
    uint32_t thread = item->attributes->waker.thread;
    *key = item->has_owner
               ? (struct wait_group_key){UINT64_MAX, thread}
               : (struct wait_group_key){item->waker.call, item->waker.call ? 0 : thread};
    return thread;
}

static bool by_holders_thread(const struct wait_item *item, struct wait_group_key *key)
{
    key->first = item->attributes->waker.thread;
    return true;
}

static void locks_init(struct locks *locks, const struct waits *waits)
{
    locks->waited = wait_groups_of(waits->passed.items, waits->passed.count, by_lock);
    locks->holders = wait_chains_holders(waits);
    AUTO_ARRAY wait_list list = {0};
    array_each (item, &locks->holders)
        array_push(&list, item);
    locks->held = wait_groups_of(list.items, list.count, by_lock);
    locks->held_by_number = heap_allocate(waits->locks.count, sizeof(void *));
    array_each (group, &locks->held.rows)
        locks->held_by_number[group->heaviest->lock] = group;
}

static void locks_deinit(struct locks *locks)
{
    wait_groups_deinit(&locks->waited);
    wait_groups_deinit(&locks->held);
    free((void *)locks->held_by_number);
    array_deinit(&locks->holders);
}

static const struct wait_group *holders_of(const struct locks *locks, const struct wait_group *lock)
{
    return locks->held_by_number[lock->heaviest->lock] ?: lock;
}

static const char *main_function(const struct waits *waits, const struct wait_group *lock,
                                 bool of_holder)
{
    CLEANUP(wait_groups_deinit)
    struct wait_groups ways =
        wait_groups_within(lock, of_holder ? by_holders_callers : wait_by_callers);
    if (!ways.rows.count)
        return NULL;
    const struct wait_item *item = ways.rows.items[0].heaviest;
    const struct wait_place *place = of_holder ? &item->waker : &item->place;
    return place->leaf ? waits_function(waits, place->function)->name : NULL;
}

static void add_lock(struct table *table, const struct waits *waits, const struct wait_group *group,
                     const struct wait_group *holders)
{
    const struct lock *lock = &waits->locks.items[group->heaviest->lock];
    AUTO_FREE char *address = lock->address ? heap_format("0x%" PRIx64, lock->address) : NULL;
    wait_add_sum(table, &group->sum, waits->by_kind[WAIT_LOCK]);
    table_add_integer(table, lock->pid);
    table_add_text(table, address);
    table_add_text(table, main_function(waits, group, false));
    table_add_text(table, main_function(waits, holders, true));
    table_add_text(table, lock->name);
}

static void note_owner(struct table *table, const struct waits *waits,
                       const struct wait_group *holder)
{
    const struct wait_item *item = holder->heaviest;
    const struct thread *thread = waits_thread(waits, item->attributes->waker.thread);
    const struct wait_item *last = wait_owners_wait(waits, item);
    CLEANUP(buffer_deinit) struct buffer note = {0};
    buffer_format(&note, "%9s held to the end by ", number_seconds(holder->sum.weight).text);
    if (thread->tid)
        buffer_format(&note, "%s (%" PRIu32 ")", *thread->name ? thread->name : "thread",
                      thread->tid);
    else
        buffer_format(&note, "a thread of %s (pid %" PRIu32 ")", thread->process_name, thread->pid);
    if (item->key->flags & WAIT_OWNER_EXITED) {
        buffer_append_text(&note, ", which has exited");
    } else if (last) {
        buffer_append_text(&note, ", which ");
        wait_append_phrase(&note, waits, last);
        CLEANUP(buffer_deinit) struct buffer callers = {0};
        wait_append_callers(&callers, waits, &item->waker, false);
        buffer_format(&note, "%s%s", callers.size ? " " : "", buffer_string(&callers));
    } else if (item->waker.call) {
        buffer_append_text(&note, ", which ran in ");
        wait_append_callers(&note, waits, &item->waker, true);
    }
    table_add_note(table, buffer_string(&note));
}

static void note_holder(struct table *table, const struct waits *waits,
                        const struct wait_group *holder)
{
    const struct wait_item *item = holder->heaviest;
    const struct thread *thread = waits_thread(waits, item->attributes->waker.thread);
    CLEANUP(wait_groups_deinit)
    struct wait_groups threads = wait_groups_within(holder, by_holders_thread);
    CLEANUP(buffer_deinit) struct buffer note = {0};
    buffer_format(&note, "%9s held by ", number_seconds(holder->sum.weight).text);
    if (threads.rows.count > 1)
        buffer_format(&note, "%s threads", number_count(threads.rows.count).text);
    else
        buffer_format(&note, "%s (%" PRIu32 ")", *thread->name ? thread->name : "thread",
                      thread->tid);
    if (item->waker.call) {
        buffer_append_text(&note, " in ");
        wait_append_callers(&note, waits, &item->waker, true);
    }
    table_add_note(table, buffer_string(&note));
}

static void note_holders(struct table *table, const struct waits *waits,
                         const struct wait_group *lock)
{
    CLEANUP(wait_groups_deinit)
    struct wait_groups holders = wait_groups_within(lock, by_holders_callers);
    uint64_t unknown = lock->sum.weight;
    for (size_t index = 0; index < holders.rows.count; index++) {
        const struct wait_group *holder = &holders.rows.items[index];
        unknown -= holder->sum.weight;
        if (holder->heaviest->has_owner)
            note_owner(table, waits, holder);
        else if (wait_note_is_shown(index, holder->sum.weight, lock->sum.weight))
            note_holder(table, waits, holder);
    }
    AUTO_FREE char *note = heap_format("%9s with no holder seen", number_seconds(unknown).text);
    if (unknown && wait_note_is_shown(1, unknown, lock->sum.weight))
        table_add_note(table, note);
}

static void write_owner(struct json *json, const struct waits *waits, const struct wait_item *item)
{
    const struct wait_item *last = wait_owners_wait(waits, item);
    json_string(json, "state",
                item->key->flags & WAIT_OWNER_EXITED ? "exited"
                : last                               ? wait_kind_key(last->kind)
                : item->waker.leaf                   ? "running"
                                                     : NULL);
    json_string(json, "target", last ? waits_target(waits, last) : NULL);
}

static void write_holders(struct json *json, const struct waits *waits,
                          const struct wait_group *lock)
{
    CLEANUP(wait_groups_deinit) struct wait_groups holders = wait_groups_within(lock, by_holder);
    json_open(json, "holders", '[');
    array_each (holder, &holders.rows) {
        const struct thread *thread =
            waits_thread(waits, holder->heaviest->attributes->waker.thread);
        json_open_row(json, NULL);
        wait_json_seconds(json, "seconds", holder->sum.weight);
        json_string(json, "thread", thread->name);
        json_integer(json, "pid", thread->pid);
        json_integer(json, "tid", thread->tid);
        json_boolean(json, "holds_at_end", holder->heaviest->has_owner);
        if (holder->heaviest->has_owner)
            write_owner(json, waits, holder->heaviest);
        wait_json_place(json, waits, &holder->heaviest->waker);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_json(const struct report *report, const struct table *table,
                       const struct locks *locks)
{
    struct json json = wait_json_begin(report, locks->waited.rows.count);
    json_open(&json, "rows", '[');
    for (size_t index = 0; index < MIN(locks->waited.rows.count, report->limit); index++) {
        json_open(&json, NULL, '{');
        table_append_json_cells(table, index, &json);
        wait_json_stacks(&json, "waiters", &report->query->waits, &locks->waited.rows.items[index]);
        write_holders(&json, &report->query->waits,
                      holders_of(locks, &locks->waited.rows.items[index]));
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static void write_text(const struct report *report, const struct table *table, size_t count)
{
    if (!count) {
        buffer_append_text(report->text, "No thread waited for a lock.\n");
        uint64_t conditions = report->query->waits.by_kind[WAIT_CONDITION];
        if (conditions)
            buffer_format(report->text,
                          "Some locks, such as Python's, look like conditions. "
                          "For the %s spent on those, see --view waits.\n",
                          number_seconds(conditions).text);
        return;
    }
    buffer_format(report->text, "%s of waiting for %s lock%s\n\n",
                  number_seconds(report->query->waits.by_kind[WAIT_LOCK]).text,
                  number_count(count).text, count == 1 ? "" : "s");
    table_append_text(table, report->text);
    report_note_limit(report, report->limit, count, "locks");
}

static struct error *show(const struct report *report)
{
    const struct waits *waits = &report->query->waits;
    CLEANUP(locks_deinit) struct locks locks;
    locks_init(&locks, waits);
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    table.hides_empty = true;
    for (size_t index = 0; index < MIN(locks.waited.rows.count, report->limit); index++) {
        const struct wait_group *lock = &locks.waited.rows.items[index];
        add_lock(&table, waits, lock, holders_of(&locks, lock));
        if (report->format != TABLE_TEXT)
            continue;
        wait_note_callers(&table, waits, lock, "waited in ", true);
        note_holders(&table, waits, holders_of(&locks, lock));
    }
    if (report->format == TABLE_TEXT)
        write_text(report, &table, locks.waited.rows.count);
    else if (report->format == TABLE_CSV)
        table_append_csv(&table, report->text);
    else
        write_json(report, &table, &locks);
    return NULL;
}

const struct view view_locks = {
    .name = "locks",
    .help = "each lock's waiters and holders",
    .text_limit = 10,
    .needs = {.other_metrics = true, .require = require_waits, .waits = true, .skips_tree = true},
    .hides_system_code = wait_hides_system_code,
    .show = show,
};
