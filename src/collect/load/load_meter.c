#include "collect/load/load_meter.h"

enum {
    /* A thread's CPUs count as allowed if it waited this part as long as the one that waited most.
     */
    WAITER_FRACTION = 4,
    MAX_AFFINITIES = 256, /* read in each of the two passes over the threads */
};

static uint64_t growth(uint64_t now, uint64_t before)
{
    return now - MIN(now, before);
}

static unsigned count_shared(const struct processor_set *one, const struct processor_set *other)
{
    unsigned count = 0;
    for (size_t word = 0; word < COUNT_OF(one->words); word++)
        count += (unsigned)__builtin_popcountll(one->words[word] & other->words[word]);
    return count;
}

static uint64_t weight_of(const struct thread_usage *thread, bool has_any_waited)
{
    if (thread->tid == CPU_USAGE_EXITED)
        return 0;
    return has_any_waited ? thread->run_delay : thread->cpu_time + 1;
}

/* The CPUs of the threads that waited most, or if none did, of those that ran most. False if they
 * are all of the machine's, or are not known. */
static bool find_allowed(const struct cpu_usage *usage, size_t machine_count,
                         struct processor_set *allowed)
{
    bool has_any_waited = false;
    array_each (thread, &usage->threads)
        has_any_waited |= thread->run_delay != 0;
    uint64_t most = 0;
    array_each (thread, &usage->threads)
        most = MAX(most, weight_of(thread, has_any_waited));
    size_t count = 0;
    array_each (thread, &usage->threads) {
        struct processor_set own;
        if (weight_of(thread, has_any_waited) <= most / WAITER_FRACTION ||
            count++ >= MAX_AFFINITIES || !processors_allowed(thread->pid, thread->tid, &own))
            continue;
        for (size_t word = 0; word < COUNT_OF(own.words); word++)
            allowed->words[word] |= own.words[word];
        if (count_shared(allowed, allowed) >= machine_count)
            return false;
    }
    return count_shared(allowed, allowed);
}

/* A thread that may also run elsewhere is taken to spread evenly over its CPUs. */
static uint64_t time_within(const struct thread_usage *thread, const struct processor_set *allowed)
{
    struct processor_set own;
    if (thread->tid == CPU_USAGE_EXITED || !processors_allowed(thread->pid, thread->tid, &own))
        return thread->cpu_time;
    return thread->cpu_time / MAX(count_shared(&own, &own), 1U) * count_shared(&own, allowed);
}

static void add_threads(struct cpu_load *load, const struct cpu_usage *usage,
                        const struct processor_set *allowed)
{
    size_t count = 0;
    array_each (thread, &usage->threads) {
        load->amounts[LOAD_RUN_DELAY] += thread->run_delay;
        load->amounts[LOAD_TIMESLICES] += thread->timeslices;
        load->amounts[LOAD_TARGET] += allowed && thread->cpu_time && count++ < MAX_AFFINITIES
                                          ? time_within(thread, allowed)
                                          : thread->cpu_time;
    }
}

/* Adds nothing if a CPU has come or gone. */
static void add_processors(struct cpu_load *load, const processor_list *now,
                           const processor_list *before, const struct processor_set *allowed)
{
    for (size_t index = 0; index < now->count; index++) {
        if (now->count != before->count || now->items[index].number != before->items[index].number)
            return;
    }
    for (size_t index = 0; index < now->count; index++) {
        const struct processor_times *times = &now->items[index], *last = &before->items[index];
        uint64_t busy = growth(load->length, growth(times->idle, last->idle));
        load->amounts[LOAD_MACHINE_CAPACITY] += load->length;
        load->amounts[LOAD_MACHINE_BUSY] += busy;
        if (allowed && !processor_set_has(allowed, times->number))
            continue;
        load->amounts[LOAD_CAPACITY] += load->length;
        load->amounts[LOAD_BUSY] += busy;
    }
}

static void add_taken(struct cpu_load *load, struct load_meter *meter,
                      const struct steal_throttle *taken)
{
    uint64_t *amounts = load->amounts;
    amounts[LOAD_QUOTA] = (uint64_t)MIN(taken->quota_cpus * (double)load->length, 0x1p62);
    amounts[LOAD_THROTTLED] = growth(taken->throttled, meter->throttled);
    /* Each CPU is taken to lose the machine's share. */
    uint64_t wanted = growth(taken->wanted, meter->wanted);
    uint64_t stolen = MIN(growth(taken->stolen, meter->stolen), wanted);
    amounts[LOAD_STOLEN] = (uint64_t)((__uint128_t)amounts[LOAD_BUSY] * stolen / MAX(wanted, 1));
    meter->wanted = taken->wanted;
    meter->throttled = taken->throttled;
    meter->stolen = taken->stolen;
}

void load_meter_read(struct load_meter *meter, const struct cpu_usage_meter *usage,
                     const struct steal_throttle *taken, bool is_wanted)
{
    struct cpu_load load = {.time = usage->last.time - usage->last.elapsed,
                            .length = usage->last.elapsed};
    struct processor_set set = {0};
    AUTO_ARRAY processor_list before = meter->processors;
    meter->processors = (processor_list){0};
    processors_read(&meter->processors);
    const struct processor_set *allowed =
        find_allowed(&usage->last, meter->processors.count, &set) ? &set : NULL;
    add_processors(&load, &meter->processors, &before, allowed);
    add_threads(&load, &usage->last, allowed);
    add_taken(&load, meter, taken);

    bool has_waited = cpu_load_is_notable(&load, load.amounts[LOAD_RUN_DELAY]);
    bool names_others = is_wanted && (has_waited || meter->names_always);
    if (meter->is_frugal && !has_waited)
        neighbour_finder_forget(&meter->neighbours);
    else
        neighbour_finder_read(&meter->neighbours, usage, allowed, names_others ? &load : NULL);
    if (is_wanted)
        array_push(&meter->pending, load);
}

void load_meter_write(struct load_meter *meter, struct recording_output *output)
{
    array_each (load, &meter->pending) {
        load->time = recording_output_time(output, load->time);
        if (!recording_output_takes_samples(output))
            break;
        recording_writer_add_load(recording_output_lock(output), load);
        recording_output_unlock(output);
    }
    meter->pending.count = 0;
    intern_deinit(&meter->neighbours.names);
}

void load_meter_deinit(struct load_meter *meter)
{
    array_deinit(&meter->processors);
    array_deinit(&meter->pending);
    neighbour_finder_deinit(&meter->neighbours);
}
