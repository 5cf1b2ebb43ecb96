/* Runs the suspend engine and its watchdog on a simulated server, and prints as JSON what they
 * found and what they did to it. The same arguments always give the same result.
 *
 * Usage: simulate_server NAME=NUMBER...
 *
 * - cpus, seed, seconds: the machine and the length of the recording
 * - year: of Windows Server
 * - boosts: 1 if threads that wake get a higher priority
 * - busy, bursts, stuck, idle: how many threads of the target have each behaviour
 * - confined: to how many of the CPUs the affinity of the target's threads restricts them
 * - group: the processor group that those threads are said to be in
 * - others: the busy threads of other programs
 * - realtime: 1 if one of those has CPU 0 to itself
 * - rate: in Hz; with 0 the engine takes no sample
 * - waits: 1 for the analysis of waits
 * - lag: the seconds for which the main thread is busy past the deadline
 * - kill, freeze: 1 to do that while a thread is suspended: to both processes, or the sampler */
#include <stdio.h>
#include <string.h>

#include "arch/registers.h"
#include "calls.h"
#include "capture/suspend/suspend_source.h"

#define START SECOND
#define FAULT_AT (START + SECOND / 2)
#define FREEZE (600 * MILLISECOND)
#define MAX_EXIT (20 * SECOND)

enum {
    REALTIME_PRIORITY = 24,
    NO_STACK = PLACE_COUNT,
};

struct run {
    struct event_sink sink;
    char **arguments;
    uint64_t deadline;
    uint64_t samples;
    uint64_t torn; /* whose stack is not that of their registers */
    uint64_t last_sample;
    uint64_t longest_gap;
    uint64_t cpu_in[PLACE_COUNT + 1];
    uint64_t wait_in[PLACE_COUNT + 1];
};

static unsigned setting(const struct run *run, const char *name, unsigned otherwise)
{
    size_t length = strlen(name);
    for (char **argument = run->arguments; *argument; argument++)
        if (strncmp(*argument, name, length) == 0 && (*argument)[length] == '=')
            return strtoul(*argument + length + 1, NULL, 10);
    return otherwise;
}

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct run *run = CONTAINER_OF(sink, struct run, sink);
    const struct event_stack *stack = &event->stack;
    if (event->kind != EVENT_CPU_SAMPLE && event->kind != EVENT_WAIT)
        return;
    const uint64_t *values = stack->registers ? stack->registers->values : NULL;
    size_t place = values ? values[REGISTER_IP] / address_of(0) - 1 : NO_STACK;
    if (event->kind == EVENT_WAIT)
        run->wait_in[place] += event->wait.weight;
    else
        run->cpu_in[place] += event->cpu.weight;
    uint64_t word;
    run->torn += values && (stack->copy->memory.read(&stack->copy->memory, values[REGISTER_SP],
                                                     &word, sizeof(word)) != MEMORY_OK ||
                            word != values[REGISTER_AX]);
    if (event->kind == EVENT_WAIT || !values)
        return;
    run->samples++;
    run->longest_gap = MAX(run->longest_gap, event->time - (run->last_sample ?: event->time));
    run->last_sample = event->time;
}

static void check(struct error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", error_flatten(error));
    exit(1);
}

static unsigned WINAPI record(void *argument)
{
    struct run *run = argument;
    struct target target = {.request = &(struct target_request){.kind = TARGET_PIDS}};
    struct source_options options = {
        .target = &target,
        .period = SECOND / setting(run, "rate", SUSPEND_DEFAULT_RATE),
        .may_slow_down = !setting(run, "rate", 0),
        .max_stack = 1 << 20,
        .log = &(struct log){log_ignore},
        .analysis = setting(run, "waits", 0) ? ANALYSIS_WAITS : ANALYSIS_HOTSPOTS,
    };
    struct event_source *source;
    check(suspend_source_open(&options, &source));
    check(source->add_process(source, pid_of(OWNER_TARGET)));
    scheduler_block(START);
    source->deadline = run->deadline;
    check(source->start(source));
    while (scheduler.now < run->deadline)
        source->poll(source, 50 * MILLISECOND, &run->sink);
    os_sleep(setting(run, "lag", 0) * SECOND);
    source->stop(source);
    source->poll(source, 0, &run->sink);
    check(source->failure);
    source->destroy(source);
    calls_end_process(OWNER_SAMPLER);
    return 0;
}

static void add_threads(enum owner owner, enum behaviour behaviour, unsigned count)
{
    while (count--) {
        struct sim_thread *thread = scheduler_add(owner, NORMAL_PRIORITY);
        thread->behaviour = behaviour;
        scheduler_wake(thread, 0);
    }
}

static void run_until(uint64_t time)
{
    while (scheduler.now < time)
        scheduler_step();
}

static int count_suspensions(void)
{
    int count = 0;
    array_each (thread, &scheduler.threads)
        count += (*thread)->suspensions;
    return count;
}

static void inject_fault(bool kills)
{
    run_until(FAULT_AT);
    while (!count_suspensions())
        scheduler_step();
    struct sim_thread *sampler = scheduler.current;
    if (kills) {
        calls_end_process(OWNER_WATCHDOG);
        calls_end_process(OWNER_SAMPLER);
        return;
    }
    scheduler_stop(sampler, STATE_ENDED);
    run_until(scheduler.now + FREEZE);
    sampler->state = STATE_WAITING;
    scheduler_wake(sampler, 0);
}

static void print_times(const char *name, const uint64_t *times, size_t count)
{
    static const char *const places[] = {"parse",     "query",  "render", "burst_start",
                                         "burst_end", "driver", "sleep",  "no_stack"};
    printf("\"%s\": {", name);
    for (size_t place = 0; place < count; place++)
        printf("%s\"%s\": %f", place ? ", " : "", places[place], (double)times[place] / SECOND);
    printf("}, ");
}

static void print_result(const struct run *run)
{
    array_each (thread, &scheduler.ready)
        scheduler.longest_ready =
            MAX(scheduler.longest_ready, scheduler.now - (*thread)->state_since);
    printf("{");
    print_times("truth", scheduler.time_in, PLACE_COUNT);
    print_times("cpu", run->cpu_in, PLACE_COUNT + 1);
    print_times("waits", run->wait_in, PLACE_COUNT + 1);
    printf("\"samples\": %u, \"torn\": %u, \"suspensions\": %u, \"excess_resumptions\": %u, "
           "\"left_suspended\": %d, \"has_exited\": %d, ",
           (unsigned)run->samples, (unsigned)run->torn, (unsigned)calls.suspensions,
           (unsigned)calls.excess_resumptions, count_suspensions(), calls_has_ended(OWNER_SAMPLER));
    double deadline = (double)run->deadline;
    printf("\"longest_suspension\": %f, \"longest_gap\": %f, \"longest_ready\": %f, "
           "\"last_touch\": %f, \"last_sample\": %f, \"exit\": %f}\n",
           (double)calls.longest_suspension / SECOND, (double)run->longest_gap / SECOND,
           (double)scheduler.longest_ready / SECOND, ((double)calls.last_touch - deadline) / SECOND,
           ((double)run->last_sample - deadline) / SECOND,
           ((double)scheduler.now - deadline) / SECOND);
}

int main(int count, char **arguments)
{
    struct run run = {{on_event}, .arguments = arguments + (count > 0)};
    run.deadline = START + setting(&run, "seconds", 10) * SECOND;
    scheduler = (struct scheduler){
        .seed = (uint64_t)setting(&run, "seed", 1) << 32,
        .cpu_count = MAX(MIN(setting(&run, "cpus", 4), (unsigned)MAX_CPUS), 1U),
        .target_cpus = UINT64_MAX >> (MAX_CPUS - setting(&run, "confined", MAX_CPUS)),
        .boosts = setting(&run, "boosts", 1),
        .fiber = ConvertThreadToFiber(NULL),
    };
    calls.group = setting(&run, "group", 0);
    calls.year = setting(&run, "year", 2019);
    calls_install();
    add_threads(OWNER_TARGET, BEHAVIOUR_IDLE, setting(&run, "idle", 0));
    add_threads(OWNER_TARGET, BEHAVIOUR_STUCK, setting(&run, "stuck", 0));
    add_threads(OWNER_TARGET, BEHAVIOUR_BUSY, setting(&run, "busy", 0));
    add_threads(OWNER_TARGET, BEHAVIOUR_BURSTS, setting(&run, "bursts", 0));
    add_threads(OWNER_OTHERS, BEHAVIOUR_BUSY, setting(&run, "others", 0));
    if (setting(&run, "realtime", 0)) {
        struct sim_thread *thread = scheduler_add(OWNER_OTHERS, REALTIME_PRIORITY);
        thread->affinity = 1;
        scheduler_wake(thread, 0);
    }
    if (setting(&run, "rate", 1))
        calls_start_thread(OWNER_SAMPLER, record, &run);
    run_until(START);
    scheduler.counts_until = run.deadline;
    if (setting(&run, "kill", 0) || setting(&run, "freeze", 0))
        inject_fault(setting(&run, "kill", 0));
    run_until(run.deadline);
    while (scheduler.now < run.deadline + MAX_EXIT && !calls_has_ended(OWNER_SAMPLER))
        run_until(scheduler.now + MILLISECOND);
    print_result(&run);
    return 0;
}
