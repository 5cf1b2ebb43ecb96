#include "format/etl/events/etw_clr.h"

#include "format/clr/clr_event.h"

static uint64_t process_key(const struct etw_metadata *metadata, uint32_t pid)
{
    return map_get(&metadata->pid_generations, pid, 0) << 32 | pid;
}

static struct module *find_assembly(struct etw_metadata *metadata, uint32_t pid, uint64_t id)
{
    struct module *module = map_get_pointer(&metadata->assemblies, process_key(metadata, pid), id);
    if (!module) {
        module = arena_allocate(&metadata->storage, sizeof(*module));
        *module = (struct module)CLR_MODULE_INITIALIZER;
        map_put_pointer(&metadata->assemblies, process_key(metadata, pid), id, module);
    }
    return module;
}

static void add_module(struct etw_metadata *metadata, const struct clr_event *event, uint32_t pid)
{
    /* The id is an address, which a later module may get. */
    if (event->phase == CLR_BEGUN)
        map_remove(&metadata->assemblies, process_key(metadata, pid), event->module_id);
    if (*event->name)
        find_assembly(metadata, pid, event->module_id)->path =
            etw_metadata_intern(metadata, event->name);
    if (event->phase == CLR_ENDED)
        map_remove(&metadata->assemblies, process_key(metadata, pid), event->module_id);
}

static void add_method(struct etw_metadata *metadata, const struct clr_event *event,
                       const struct etw_record *record)
{
    static const uint8_t phases[] = {
        [CLR_BEGUN] = ETW_BEGUN, [CLR_FOUND] = ETW_FOUND, [CLR_ENDED] = ETW_ENDED};
    struct etw_metadata_entry entry = {
        .ticks = record->timestamp,
        .start = event->start,
        .end = event->end,
        .module = find_assembly(metadata, record->pid, event->module_id),
        .name = etw_metadata_intern(metadata, event->name),
        .pid = record->pid,
        .subject = ETW_SUBJECT_METHOD,
        .phase = phases[event->phase],
    };
    array_push(&metadata->list, entry);
}

static void add_report(struct etw_metadata *metadata, const struct etw_record *record)
{
    metadata->first_clr_ticks = metadata->first_clr_ticks ?: record->timestamp;
    metadata->last_clr_ticks = record->timestamp;
    struct clr_report report = clr_reports_read(
        &metadata->clr, (struct clr_record){record->pid, record->tid, record->id, record->timestamp,
                                            etw_payload(record)});
    if (!report.kind)
        return;
    struct etw_metadata_entry entry = {
        .ticks = record->timestamp,
        .start = report.since,
        .name = report.label ? etw_metadata_intern(metadata, report.label) : NULL,
        .pid = record->pid,
        .tid = record->tid,
        .subject = ETW_SUBJECT_REPORT,
        .report = report.kind,
    };
    array_push(&metadata->list, entry);
    metadata->report_count += report.kind != CLR_REPORT_COLLECTOR;
}

bool etw_clr_read(struct etw_metadata *metadata, bool is_rundown, const struct etw_record *record)
{
    if (!is_rundown)
        add_report(metadata, record);
    struct clr_event event;
    if (!clr_event_read(is_rundown, record->id, etw_payload(record), &metadata->text, &event))
        return false;
    if (event.subject == CLR_MODULE)
        add_module(metadata, &event, record->pid);
    else if (event.subject == CLR_METHOD && event.end > event.start)
        add_method(metadata, &event, record);
    return true;
}
