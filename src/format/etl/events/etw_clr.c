#include "format/etl/events/etw_clr.h"

#include "format/clr/clr_event.h"

static uint64_t process_key(const struct etw_facts *facts, uint32_t pid)
{
    return map_get(&facts->pid_turns, pid, 0) << 32 | pid;
}

static struct module *find_assembly(struct etw_facts *facts, uint32_t pid, uint64_t id)
{
    struct module *module = map_get_pointer(&facts->assemblies, process_key(facts, pid), id);
    if (!module) {
        module = arena_allocate(&facts->storage, sizeof(*module));
        *module = (struct module)CLR_MODULE_INITIALIZER;
        map_put_pointer(&facts->assemblies, process_key(facts, pid), id, module);
    }
    return module;
}

static void note_module(struct etw_facts *facts, const struct clr_event *event, uint32_t pid)
{
    /* The id is an address, which a later module may get. */
    if (event->phase == CLR_BEGUN)
        map_remove(&facts->assemblies, process_key(facts, pid), event->module_id);
    if (*event->name)
        find_assembly(facts, pid, event->module_id)->path = etw_facts_keep(facts, event->name);
    if (event->phase == CLR_ENDED)
        map_remove(&facts->assemblies, process_key(facts, pid), event->module_id);
}

static void note_method(struct etw_facts *facts, const struct clr_event *event,
                        const struct etw_record *record)
{
    static const uint8_t phases[] = {
        [CLR_BEGUN] = ETW_BEGUN, [CLR_FOUND] = ETW_FOUND, [CLR_ENDED] = ETW_ENDED};
    struct etw_fact fact = {
        .ticks = record->timestamp,
        .start = event->start,
        .end = event->end,
        .module = find_assembly(facts, record->pid, event->module_id),
        .name = etw_facts_keep(facts, event->name),
        .pid = record->pid,
        .subject = ETW_FACT_METHOD,
        .phase = phases[event->phase],
    };
    array_push(&facts->list, fact);
}

bool etw_clr_read(struct etw_facts *facts, bool is_rundown, const struct etw_record *record)
{
    struct clr_event event;
    if (!clr_event_read(is_rundown, record->id, etw_payload(record), &facts->text, &event))
        return false;
    if (event.subject == CLR_MODULE)
        note_module(facts, &event, record->pid);
    else if (event.subject == CLR_METHOD && event.end > event.start)
        note_method(facts, &event, record);
    return true;
}
