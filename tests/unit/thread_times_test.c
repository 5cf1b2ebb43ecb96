#include "capture/perf/thread_times.h"

#include "os/os.h"
#include "unit.h"

/* A thread, and the sums of what is reported of it. */
struct bench {
    struct event_sink sink;
    struct thread_times thread;
    uint64_t now;
    uint64_t running;
    uint64_t waited[WAIT_KIND_COUNT];
    double count[WAIT_KIND_COUNT];
    unsigned flags;
};

static void add_up(struct event_sink *sink, const struct event *event)
{
    struct bench *bench = CONTAINER_OF(sink, struct bench, sink);
    if (event->kind == EVENT_RUNNING) {
        assert_true(event->running.weight && event->running.since <= event->time);
        bench->running += event->running.weight;
        return;
    }
    const struct wait_event *sample = &event->wait;
    assert_true(sample->weight && sample->since <= event->time);
    bench->waited[sample->details.kind] += sample->weight;
    bench->count[sample->details.kind] += (double)sample->weight / (double)sample->details.length;
    bench->flags |= sample->details.flags;
}

static void spend(struct bench *bench, enum thread_state state, uint64_t length)
{
    thread_times_enter(&bench->thread, state, bench->now, &bench->sink);
    bench->now += length;
}

static void observe(struct bench *bench, enum wait_kind kind, uint64_t time)
{
    bench->thread.observation = heap_allocate(1, sizeof(struct thread_observation));
    *bench->thread.observation = (struct thread_observation){.time = time, .wait = {.kind = kind}};
}

static void assert_near(double value, double expected)
{
    if (value < 0.9 * expected || value > 1.1 * expected)
        fail_msg("%g is not within 10%% of %g", value, expected);
}

UNIT_TEST(observed_waits_take_the_time_of_the_missed_ones)
{
    static const struct {
        enum wait_kind kind;
        uint64_t length;
    } loop[] = {{WAIT_DISK, 520 * MICROSECOND},
                {WAIT_NETWORK, 630 * MICROSECOND},
                {WAIT_LOCK, 1000 * MICROSECOND},
                {WAIT_OTHER, 5 * MICROSECOND}, /* too short to be seen */
                {WAIT_PIPE, 100 * MICROSECOND}};
    const uint64_t rounds = 100000;
    struct bench bench = {.sink = {add_up}};
    uint64_t seed = 1;
    for (uint64_t index = 0; index < rounds * COUNT_OF(loop); index++) {
        uint64_t length = loop[index % COUNT_OF(loop)].length;
        spend(&bench, THREAD_RUNNING, 30 * MICROSECOND);
        spend(&bench, THREAD_BLOCKED, length);
        uint64_t delay = unit_random(&seed) % (2 * MILLISECOND);
        if (delay < length)
            observe(&bench, WAIT_SLEEP, bench.now - length + delay + 10 * MICROSECOND);
        if (delay + 10 * MICROSECOND <= length)
            bench.thread.observation->wait.kind = loop[index % COUNT_OF(loop)].kind;
    }
    thread_times_close(&bench.thread, bench.now, &bench.sink);
    uint64_t total = bench.running;
    for (size_t index = 0; index < COUNT_OF(loop); index++) {
        total += bench.waited[loop[index].kind];
        assert_near((double)bench.waited[loop[index].kind], (double)(rounds * loop[index].length));
        assert_near(bench.count[loop[index].kind], (double)rounds);
    }
    assert_int_equal(bench.waited[WAIT_SLEEP], 0); /* of the polls that ended too late */
    assert_int_equal(bench.running, rounds * COUNT_OF(loop) * 30 * MICROSECOND);
    assert_int_equal(total, bench.now);
}

UNIT_TEST(a_thread_that_never_switches_is_what_the_poll_found)
{
    struct bench bench = {.sink = {add_up}};
    observe(&bench, WAIT_CONDITION, 5);
    thread_times_close(&bench.thread, SECOND, &bench.sink);
    assert_int_equal(bench.waited[WAIT_CONDITION], SECOND);
    assert_int_equal(bench.flags, WAIT_BEGAN_EARLIER | WAIT_UNFINISHED);
    observe(&bench, WAIT_OTHER, 0);
    bench.thread.observation->was_runnable = true;
    thread_times_close(&bench.thread, 3 * SECOND, &bench.sink);
    assert_int_equal(bench.running, 2 * SECOND);
}

UNIT_TEST(time_between_two_switches_out_is_not_counted)
{
    struct bench bench = {.sink = {add_up}};
    spend(&bench, THREAD_BLOCKED, SECOND);
    spend(&bench, THREAD_PREEMPTED, MILLISECOND);
    spend(&bench, THREAD_RUNNING, 0);
    thread_times_close(&bench.thread, bench.now, &bench.sink);
    assert_int_equal(bench.waited[WAIT_OTHER] + bench.running, 0);
    assert_int_equal(bench.waited[WAIT_PREEMPTED], MILLISECOND);
}

/* Each round is a timeslice, for which the scheduler charges `charged`, and a wait. */
static void run_rounds(struct bench *bench, uint64_t timeslice, uint64_t charged, uint64_t rounds)
{
    uint64_t runtime = 7 * SECOND;
    for (uint64_t round = 0; round <= rounds; round++, runtime += charged) {
        if (round)
            spend(bench, THREAD_RUNNING, timeslice);
        spend(bench, THREAD_BLOCKED, 10 * MILLISECOND);
        if (round % 4 == 0)
            thread_times_add_runtime(&bench->thread, runtime, bench->now - MILLISECOND);
    }
    thread_times_close(&bench->thread, bench->now, &bench->sink);
}

UNIT_TEST(what_the_scheduler_charges_before_a_switch_is_running_time)
{
    struct bench bench = {.sink = {add_up}};
    run_rounds(&bench, 30 * MICROSECOND, 80 * MICROSECOND, 100);
    assert_int_equal(bench.running, 8 * MILLISECOND);
    assert_int_equal(bench.running + bench.waited[WAIT_OTHER], bench.now);
}

UNIT_TEST(stolen_time_is_a_wait_for_a_cpu)
{
    struct bench bench = {.sink = {add_up}};
    run_rounds(&bench, 20 * MILLISECOND, 15 * MILLISECOND, 100);
    assert_int_equal(bench.running, 1500 * MILLISECOND);
    assert_int_equal(bench.waited[WAIT_PREEMPTED], 500 * MILLISECOND);
    assert_int_equal(bench.waited[WAIT_OTHER], 1010 * MILLISECOND);
}

UNIT_TEST(a_reading_during_the_last_timeslice_does_not_keep_it_from_being_corrected)
{
    struct bench bench = {.sink = {add_up}, .thread.state = THREAD_NEW};
    spend(&bench, THREAD_RUNNING, 40 * MILLISECOND);
    thread_times_add_runtime(&bench.thread, 28 * MILLISECOND, 30 * MILLISECOND);
    spend(&bench, THREAD_BLOCKED, SECOND);
    thread_times_add_runtime(&bench.thread, 33 * MILLISECOND, SECOND);
    thread_times_close(&bench.thread, bench.now, &bench.sink);
    assert_int_equal(bench.running, 33 * MILLISECOND);
    assert_int_equal(bench.waited[WAIT_PREEMPTED], 7 * MILLISECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(observed_waits_take_the_time_of_the_missed_ones),
        cmocka_unit_test(a_thread_that_never_switches_is_what_the_poll_found),
        cmocka_unit_test(time_between_two_switches_out_is_not_counted),
        cmocka_unit_test(what_the_scheduler_charges_before_a_switch_is_running_time),
        cmocka_unit_test(stolen_time_is_a_wait_for_a_cpu),
        cmocka_unit_test(a_reading_during_the_last_timeslice_does_not_keep_it_from_being_corrected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
