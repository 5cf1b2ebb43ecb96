#include "collect/calls/elf/harvest.h"

#include "collect/calls/elf/tail_calls.h"
#include "os/os.h"

/* 0 if it is not mapped. */
static uint64_t address_in(const struct probed_process *process,
                           const struct counted_function *function)
{
    array_each (mapping, &process->code.mappings) {
        uint64_t address = function->address - mapping->bias;
        if (mapping->owner == function->image && address >= mapping->start &&
            address < mapping->end)
            return address;
    }
    return 0;
}

static void deliver_calls(struct harvest *harvest, const struct probed_process *process,
                          const struct counter_row *row, uint64_t entry, uint64_t count,
                          unsigned flags)
{
    const struct roster *roster = harvest->placement->roster;
    const struct counted_function *function = &roster->functions.items[row->key.function];
    uint64_t return_address = row->key.return_address;
    const struct mapping *caller = address_space_find(&process->code, return_address - 1);
    uint64_t jumper =
        caller ? tail_calls_find(function, entry, caller, return_address, roster->images) : 0;
    /* Every frame but the first is read as a return address. */
    uint64_t frames[] = {entry, jumper ? jumper + 1 : return_address, return_address};
    char name[sizeof(row->value.thread_name) + 1] = {0};
    memcpy(name, row->value.thread_name, sizeof(row->value.thread_name));
    struct event event = {
        .kind = EVENT_SAMPLE,
        .time = os_monotonic_time(),
        .pid = row->key.pid,
        .tid = row->key.tid,
        .sample = {.user_frames = frames,
                   .user_frame_count = 1 + (caller != NULL) + (jumper != 0),
                   .weight = count,
                   .thread_name = name,
                   .kind = SAMPLE_CALL,
                   .flags = flags | (jumper ? CALL_IS_TAIL : 0)},
    };
    harvest->sink->on_event(harvest->sink, &event);
}

static void deliver_row(struct harvest *harvest, const struct counter_row *row, uint64_t count,
                        unsigned flags)
{
    if (!count)
        return;
    struct counted_function *function =
        &harvest->placement->roster->functions.items[row->key.function];
    const struct probed_process *process = placement_find(harvest->placement, row->key.pid);
    uint64_t entry = process ? address_in(process, function) : 0;
    if (entry)
        deliver_calls(harvest, process, row, entry, count, flags);
    else
        function->flags |= CALL_LATE;
}

static uint64_t identity_of(const struct counter_key *key)
{
    return (uint64_t)key->program << 40 | (uint64_t)key->function << 24 | key->tid;
}

static void take_row(struct harvest *harvest, const struct counter_row *row)
{
    const struct counter_key *key = &row->key;
    struct counter_value *seen =
        map_get_pointer(&harvest->seen, key->return_address, identity_of(key));
    if (!seen) {
        seen = heap_allocate(1, sizeof(*seen));
        map_put_pointer(&harvest->seen, key->return_address, identity_of(key), seen);
    }
    const struct counter_value *now = &row->value;
    struct call_growth growth = {now->calls - seen->calls, now->window_calls - seen->window_calls,
                                 now->window_cost - seen->window_cost};
    *seen = *now;
    extrapolation_add_calls(&harvest->extrapolation, key->pid, key->tid, key->function, growth);
    deliver_row(harvest, row, growth.calls, 0);
}

static void forget_row(struct harvest *harvest, const struct counter_key *key)
{
    counter_forget(harvest->placement->counter, key);
    free(map_get_pointer(&harvest->seen, key->return_address, identity_of(key)));
    map_remove(&harvest->seen, key->return_address, identity_of(key));
}

static void deliver_mark(struct harvest *harvest, const struct probed_process *process,
                         uint64_t entry, uint64_t time, unsigned flags)
{
    struct event event = {
        .kind = EVENT_SAMPLE,
        .time = GREATER(time, process->known_since),
        .pid = process->pid,
        .tid = process->pid,
        .sample = {.user_frames = &entry,
                   .user_frame_count = 1,
                   .kind = SAMPLE_CALL,
                   .flags = flags},
    };
    harvest->sink->on_event(harvest->sink, &event);
}

/* A mark needs a process that has the function, so it may have to wait for one. */
static void deliver_marks(struct harvest *harvest, struct counted_function *function)
{
    unsigned news = function->flags & ~function->recorded_flags;
    if (!news || !function->since)
        return;
    map_each (slot, &harvest->placement->processes) {
        uint64_t entry = address_in(slot->pointer, function);
        if (!entry)
            continue;
        if (news & ~(unsigned)CALL_DROPPED)
            deliver_mark(harvest, slot->pointer, entry,
                         news & CALL_BEGINS ? function->since : os_monotonic_time(),
                         news & ~(unsigned)CALL_DROPPED);
        for (size_t index = 0; index < COUNT_OF(function->plan.resumes); index++) {
            uint64_t resume = function->plan.resumes[index];
            if (resume && (news & CALL_BEGINS))
                deliver_mark(harvest, slot->pointer, entry + resume - function->address,
                             function->since, CALL_RESUMES);
        }
        if (news & CALL_DROPPED)
            deliver_mark(harvest, slot->pointer, entry, function->until, CALL_DROPPED);
        function->recorded_flags = function->flags;
        return;
    }
}

void harvest_collect(struct harvest *harvest, uint64_t limit, uint32_t replaced_pid)
{
    struct placement *placement = harvest->placement;
    struct roster *roster = placement->roster;
    struct extrapolation *extrapolation = &harvest->extrapolation;
    const counter_rows *rows = counter_read(placement->counter);
    AUTO_ARRAY ARRAY(const struct counter_row *) taken = {0};
    array_each (row, rows) {
        if (row->value.first_time >= limit || row->key.function >= roster->functions.count)
            continue;
        array_push(&taken, row);
        take_row(harvest, row);
        if (!placement_find(placement, row->key.pid))
            extrapolation_end_thread(extrapolation, row->key.pid, row->key.tid);
    }
    map_each (entry, &harvest->ended)
        extrapolation_end_thread(extrapolation, (uint32_t)entry->first, (uint32_t)entry->second);
    if (replaced_pid)
        extrapolation_end_process(extrapolation, replaced_pid);
    extrapolation_run_round(extrapolation, harvest->is_last);
    array_each (slot, &taken) {
        const struct counter_key *key = &(*slot)->key;
        deliver_row(harvest, *slot,
                    extrapolation_share(extrapolation, key->pid, key->tid, key->function,
                                        (*slot)->value.window_calls),
                    CALL_IS_EXTRAPOLATED);
        if (!placement_find(placement, key->pid) || key->pid == replaced_pid ||
            map_get(&harvest->ended, key->pid, key->tid))
            forget_row(harvest, key);
    }
    map_deinit(&harvest->ended);
    for (uint32_t number = 0; number < roster->functions.count; number++) {
        struct counted_function *function = &roster->functions.items[number];
        function->flags |= counter_take_lost_hits(placement->counter, number) ? CALL_OVERFLOWED : 0;
        deliver_marks(harvest, function);
    }
}

bool harvest_find_caller(struct harvest *harvest, uint32_t function, struct call_image **image,
                         uint64_t *address)
{
    const struct counter_row *best = NULL;
    const counter_rows *rows = counter_read(harvest->placement->counter);
    array_each (row, rows) {
        if (row->key.function == function && (!best || row->value.calls > best->value.calls))
            best = row;
    }
    const struct probed_process *process =
        best ? placement_find(harvest->placement, best->key.pid) : NULL;
    const struct mapping *mapping =
        process ? address_space_find(&process->code, best->key.return_address - 1) : NULL;
    if (!mapping || !mapping->owner)
        return false;
    *image = mapping->owner;
    *address = best->key.return_address - 1 + mapping->bias;
    return true;
}

void harvest_deinit(struct harvest *harvest)
{
    map_each (entry, &harvest->seen)
        free(entry->pointer);
    map_deinit(&harvest->seen);
    extrapolation_deinit(&harvest->extrapolation);
    map_deinit(&harvest->ended);
}
