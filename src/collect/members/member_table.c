#include "collect/members/member_table.h"

#include <errno.h>

static uint64_t identity_of(const struct member_table *table, uint32_t pid)
{
    return (table->identify ? table->identify(pid) : 0) + 1;
}

struct error *member_table_adopt_listed(struct member_table *table, const id_list *listed,
                                        bool may_fail)
{
    AUTO_ARRAY ARRAY(struct error *) refusals = {0};
    /* Ids are reused, so a refusal lasts only while its process is listed. */
    CLEANUP(map_deinit) struct map refused_before = table->refused;
    table->refused = (struct map){0};
    array_each (pid, listed) {
        uint64_t refused = map_get(&refused_before, *pid, 0) ?: map_get(&table->refused, *pid, 0);
        bool has_refused = refused && refused == identity_of(table, *pid);
        if (has_refused && !table->retries_refused) {
            map_put(&table->refused, *pid, 0, refused);
            continue;
        }
        struct error *error = table->adopt(table, *pid);
        bool is_refusal = error && error->code != ESRCH;
        if (is_refusal)
            map_put(&table->refused, *pid, 0, identity_of(table, *pid));
        /* Every machine has such processes, and the engine samples them all the same. */
        if (is_refusal && !has_refused && !target_is_system(table->setup.target))
            array_push(&refusals, error);
        else
            error_free(error);
    }
    table->retries_refused = false;
    bool fails = may_fail && refusals.count && !table->members.count;
    for (size_t index = fails; index < refusals.count; index++) {
        if (fails)
            error_free(refusals.items[index]);
        else
            log_failure(table->setup.log, refusals.items[index]);
    }
    return fails ? refusals.items[0] : NULL;
}

void member_table_emit(const struct member_table *table, const struct event *event)
{
    table->setup.next->on_event(table->setup.next, event);
}

void member_table_filter_sample(const struct member_table *table, const struct event *sample,
                                bool is_member)
{
    if (is_member) {
        member_table_emit(table, sample);
    } else if (sample->kind == EVENT_WAKEUP) {
        struct event outside = *sample;
        outside.stack = (struct event_stack){0};
        outside.wakeup.is_outside_target = true;
        member_table_emit(table, &outside);
    }
}

void member_table_deinit(struct member_table *table)
{
    map_deinit(&table->members);
    map_deinit(&table->refused);
}
