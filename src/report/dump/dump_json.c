#include <inttypes.h>

#include "report/dump/dump.h"
#include "report/findings/output.h"
#include "report/number.h"
#include "report/wait_tables.h"

static void write_ids(struct json *json, const struct thread *thread)
{
    json_integer(json, "pid", thread->pid);
    json_integer(json, "tid", thread->tid);
    json_string(json, "name", thread->name);
}

static void write_owner(struct json *json, const struct thread *owner)
{
    if (!owner) {
        json_literal(json, "owner", "null");
        return;
    }
    json_open(json, "owner", '{');
    write_ids(json, owner);
    json_close(json, '}');
}

static void write_wait(struct json *json, const struct dump *dump, const struct dump_thread *thread)
{
    const struct wait_item *item = thread->item;
    if (thread->state == DUMP_RUNNING) {
        json_literal(json, "waits_for", "null");
        return;
    }
    uint64_t address =
        item->lock ? dump->states->locks.items[item->lock].address : item->attributes->address;
    AUTO_FREE char *hex = address ? heap_format("0x%" PRIx64, address) : NULL;
    json_open_row(json, "waits_for");
    json_string(json, "kind", wait_kind_key(item->kind));
    json_string(json, "target", waits_target(dump->states, item));
    json_string(json, "address", hex);
    write_owner(json, thread->owner);
    json_boolean(json, "owner_exited", item->key->flags & WAIT_OWNER_EXITED);
    wait_json_seconds(json, "seconds", item->sum.weight);
    json_string(json, "idle_cause", thread->state == DUMP_IDLE ? idle_cause_key(item->idle) : NULL);
    json_string(json, "stuck_cause", stuck_cause_key(item->stuck));
    json_boolean(json, "uninterruptible", item->key->flags & WAIT_IS_UNINTERRUPTIBLE);
    json_boolean(json, "peer_waits", item->key->flags & WAIT_PEER_WAITS);
    json_close(json, '}');
}

static void write_stack(struct json *json, const struct dump *dump, const struct wait_item *item)
{
    AUTO_ARRAY dump_frames frames = dump_frames_of(dump, item);
    json_string(json, "cut", item->key->end == STACK_WHOLE ? NULL : stack_end_key(item->key->end));
    json_open(json, "stack", '[');
    array_each (frame, &frames) {
        const struct location *location = frame->location;
        json_open_row(json, NULL);
        json_string(json, "function", frame->function->name);
        json_string(json, "module", frame->function->module->name);
        json_string(json, "file", location && *location->file ? location->file : NULL);
        if (location && location->line)
            json_integer(json, "line", location->line);
        else
            json_literal(json, "line", "null");
        json_boolean(json, "inlined", frame->is_inlined);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_thread(struct json *json, const struct dump *dump,
                         const struct dump_thread *thread, size_t group)
{
    const struct wait_item *item = thread->item;
    json_open(json, NULL, '{');
    write_ids(json, thread->thread);
    json_string(json, "process", thread->thread->process_name);
    json_string(json, "state", dump_state_key(thread->state));
    json_integer(json, "group", group);
    write_wait(json, dump, thread);
    json_string(json, "function",
                item->key->stack ? waits_function(dump->states, item->place.function)->name : NULL);
    write_stack(json, dump, item);
    json_close(json, '}');
}

static void write_cycle(struct json *json, const struct dump *dump, const wait_list *cycle)
{
    json_open(json, NULL, '{');
    json_open(json, "threads", '[');
    array_each (member, cycle) {
        json_open_row(json, NULL);
        write_ids(json, waits_thread(dump->states, (*member)->key->thread));
        json_string(json, "function",
                    waits_function(dump->states, (*member)->place.function)->name);
        json_string(json, "lock", waits_target(dump->states, *member));
        write_owner(json, dump_owner_of(dump, *member));
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "locks", '[');
    array_each (member, cycle)
        json_string(json, NULL, waits_target(dump->states, *member));
    json_close(json, ']');
    json_close(json, '}');
}

void dump_write_json(const struct report *report)
{
    CLEANUP(dump_deinit) struct dump dump;
    dump_init(&dump, report->query);
    const struct recording *recording = &report->query->table.recording;
    struct json json = {.text = report->text};
    json_open(&json, NULL, '{');
    json_string(&json, "target", recording->header.target);
    json_string(&json, "time", number_iso_date(dump.wall_time).text);
    json_open(&json, "warnings", '[');
    array_each (entry, &recording->log) {
        if (entry->level != LOG_LEVEL_INFO)
            json_string(&json, NULL, entry->message);
    }
    json_close(&json, ']');
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, report->query);
    findings_append_json(&findings, false, &json);
    json_open(&json, "deadlocks", '[');
    array_each (cycle, &dump.cycles)
        write_cycle(&json, &dump, cycle);
    json_close(&json, ']');
    json_open(&json, "threads", '[');
    array_each (group, &dump.groups) {
        for (size_t index = 0; index < group->count; index++)
            write_thread(&json, &dump, &group->threads[index], (size_t)(group - dump.groups.items));
    }
    json_close(&json, ']');
    json_close(&json, '}');
}
