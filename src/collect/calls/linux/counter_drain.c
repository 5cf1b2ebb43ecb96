#include "collect/calls/linux/counter_drain.h"

#include "collect/calls/linux/tail_calls.h"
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

static void deliver_calls(struct counter_drain *drain, const struct probed_process *process,
                          const struct call_counter_row *row, uint64_t entry, uint64_t count,
                          unsigned flags)
{
    const struct probe_set *probe_set = drain->placement->probe_set;
    const struct counted_function *function = &probe_set->functions.items[row->key.function];
    uint64_t return_address = row->key.return_address;
    const struct mapping *caller = address_space_find(&process->code, return_address - 1);
    uint64_t jumper =
        caller ? tail_calls_find(function, entry, caller, return_address, probe_set->images) : 0;
    /* Every frame but the first is read as a return address. */
    uint64_t frames[] = {entry, jumper ? jumper + 1 : return_address, return_address};
    char name[sizeof(row->value.thread_name) + 1] = {0};
    memcpy(name, row->value.thread_name, sizeof(row->value.thread_name));
    struct event event = {
        .kind = EVENT_CALL,
        .time = os_monotonic_time(),
        .pid = row->key.pid,
        .tid = row->key.tid,
        .thread_name = name,
        .stack = {.user_frames = frames, .user_frame_count = 1 + (caller != NULL) + (jumper != 0)},
        .call = {.count = count, .flags = flags | (jumper ? CALL_IS_TAIL : 0)},
    };
    drain->sink->on_event(drain->sink, &event);
}

static void deliver_row(struct counter_drain *drain, const struct call_counter_row *row,
                        uint64_t count, unsigned flags)
{
    if (!count)
        return;
    struct counted_function *function =
        &drain->placement->probe_set->functions.items[row->key.function];
    const struct probed_process *process = placement_find(drain->placement, row->key.pid);
    uint64_t entry = process ? address_in(process, function) : 0;
    if (entry)
        deliver_calls(drain, process, row, entry, count, flags);
    else
        function->flags |= CALL_LATE;
}

static uint64_t identity_of(const struct call_counter_key *key)
{
    return (uint64_t)key->program << 40 | (uint64_t)key->function << 24 | key->tid;
}

static void take_row(struct counter_drain *drain, const struct call_counter_row *row)
{
    const struct call_counter_key *key = &row->key;
    struct call_counter_value *seen =
        map_get_pointer(&drain->seen, key->return_address, identity_of(key));
    if (!seen) {
        seen = heap_allocate(1, sizeof(*seen));
        map_put_pointer(&drain->seen, key->return_address, identity_of(key), seen);
    }
    const struct call_counter_value *now = &row->value;
    struct call_growth growth = {now->calls - seen->calls, now->window_calls - seen->window_calls,
                                 now->window_cost - seen->window_cost};
    *seen = *now;
    extrapolation_add_calls(&drain->extrapolation, key->pid, key->tid, key->function, growth);
    deliver_row(drain, row, growth.calls, 0);
}

static void forget_row(struct counter_drain *drain, const struct call_counter_key *key)
{
    call_counter_forget(drain->placement->counter, key);
    free(map_get_pointer(&drain->seen, key->return_address, identity_of(key)));
    map_remove(&drain->seen, key->return_address, identity_of(key));
}

static void deliver_mark(struct counter_drain *drain, const struct probed_process *process,
                         uint64_t entry, uint64_t time, unsigned flags)
{
    struct event event = {
        .kind = EVENT_CALL,
        .time = MAX(time, process->known_since),
        .pid = process->pid,
        .tid = process->pid,
        .stack = {.user_frames = &entry, .user_frame_count = 1},
        .call = {.flags = flags},
    };
    drain->sink->on_event(drain->sink, &event);
}

/* A mark is a sample that carries only flags. It needs a process that has mapped the function, so
 * it may be deferred. */
static void deliver_marks(struct counter_drain *drain, struct counted_function *function)
{
    unsigned new_flags = function->flags & ~function->recorded_flags;
    if (!new_flags || !function->since)
        return;
    map_each (slot, &drain->placement->processes) {
        uint64_t entry = address_in(slot->pointer, function);
        if (!entry)
            continue;
        if (new_flags & ~(unsigned)CALL_DROPPED)
            deliver_mark(drain, slot->pointer, entry,
                         new_flags & CALL_BEGINS ? function->since : os_monotonic_time(),
                         new_flags & ~(unsigned)CALL_DROPPED);
        for (size_t index = 0; index < COUNT_OF(function->plan.resumes); index++) {
            uint64_t resume = function->plan.resumes[index];
            if (resume && (new_flags & CALL_BEGINS))
                deliver_mark(drain, slot->pointer, entry + resume - function->address,
                             function->since, CALL_RESUMES);
        }
        if (new_flags & CALL_DROPPED)
            deliver_mark(drain, slot->pointer, entry, function->until, CALL_DROPPED);
        function->recorded_flags = function->flags;
        return;
    }
}

void counter_drain_run(struct counter_drain *drain, uint64_t limit, uint32_t replaced_pid)
{
    struct placement *placement = drain->placement;
    struct probe_set *probe_set = placement->probe_set;
    struct extrapolation *extrapolation = &drain->extrapolation;
    const call_counter_rows *rows = call_counter_read(placement->counter);
    AUTO_ARRAY ARRAY(const struct call_counter_row *) taken = {0};
    array_each (row, rows) {
        if (row->value.first_time >= limit || row->key.function >= probe_set->functions.count)
            continue;
        array_push(&taken, row);
        take_row(drain, row);
        if (!placement_find(placement, row->key.pid))
            extrapolation_end_thread(extrapolation, row->key.pid, row->key.tid);
    }
    map_each (entry, &drain->ended)
        extrapolation_end_thread(extrapolation, (uint32_t)entry->first, (uint32_t)entry->second);
    if (replaced_pid)
        extrapolation_end_process(extrapolation, replaced_pid);
    extrapolation_run_round(extrapolation, drain->is_last);
    array_each (slot, &taken) {
        const struct call_counter_key *key = &(*slot)->key;
        deliver_row(drain, *slot,
                    extrapolation_share(extrapolation, key->pid, key->tid, key->function,
                                        (*slot)->value.window_calls),
                    CALL_IS_EXTRAPOLATED);
        if (!placement_find(placement, key->pid) || key->pid == replaced_pid ||
            map_get(&drain->ended, key->pid, key->tid))
            forget_row(drain, key);
    }
    map_deinit(&drain->ended);
    for (uint32_t number = 0; number < probe_set->functions.count; number++) {
        struct counted_function *function = &probe_set->functions.items[number];
        function->flags |=
            call_counter_take_lost_hits(placement->counter, number) ? CALL_OVERFLOWED : 0;
        deliver_marks(drain, function);
    }
}

bool counter_drain_find_caller(struct counter_drain *drain, uint32_t function,
                               struct call_image **image, uint64_t *address)
{
    const struct call_counter_row *best = NULL;
    const call_counter_rows *rows = call_counter_read(drain->placement->counter);
    array_each (row, rows) {
        if (row->key.function == function && (!best || row->value.calls > best->value.calls))
            best = row;
    }
    const struct probed_process *process =
        best ? placement_find(drain->placement, best->key.pid) : NULL;
    const struct mapping *mapping =
        process ? address_space_find(&process->code, best->key.return_address - 1) : NULL;
    if (!mapping || !mapping->owner)
        return false;
    *image = mapping->owner;
    *address = best->key.return_address - 1 + mapping->bias;
    return true;
}

void counter_drain_deinit(struct counter_drain *drain)
{
    map_each (entry, &drain->seen)
        free(entry->pointer);
    map_deinit(&drain->seen);
    extrapolation_deinit(&drain->extrapolation);
    map_deinit(&drain->ended);
}
