#include "export/page/states.h"

#include "report/dump/dump.h"

static void add_thread(struct page_table *table, struct page_names *names, const struct dump *dump,
                       const struct dump_thread *thread)
{
    const struct wait_item *item = thread->item;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    dump_append_state(&text, dump, thread);
    PAGE_ADD(table, page_thread(names, item->key->thread),
             page_stack(names, item->key->stack, item->key->end),
             page_function(names, item->place.function), page_string(names, buffer_string(&text)),
             item->kind, thread->state == DUMP_RUNNING, thread->state == DUMP_IDLE,
             item->sum.weight,
             thread->owner ? page_thread(names, item->attributes->waker.thread) : 0);
}

void page_states_write(struct page_names *names, const struct query *query, struct buffer *tables)
{
    struct page_table table = {
        .name = "states",
        {"thread", "node", "site", "text", "kind", "running", "idle", "length", "owner"}};
    if (query->states.items) {
        CLEANUP(dump_deinit) struct dump dump;
        dump_init(&dump, query);
        array_each (group, &dump.groups) {
            for (size_t index = 0; index < group->count; index++)
                add_thread(&table, names, &dump, &group->threads[index]);
        }
    }
    page_table_finish(&table, tables);
}
