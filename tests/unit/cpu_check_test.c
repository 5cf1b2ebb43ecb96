#include "collect/cpu_check.h"
#include "os/os.h"
#include "unit.h"

enum {
    PID = 7,
    THREADS = 100,
};

/* Threads 1 to THREADS of one process, read once a second. */
struct fixture {
    struct event_sink sink;
    struct cpu_check check;
    struct steal_throttle steal;
    uint64_t time;
    uint64_t max_pending;
    bool may_count_stolen;
    uint32_t living;
    uint64_t used[THREADS + 1]; /* since the last reading */
    uint64_t counted;
    uint64_t recorded;
    uint64_t unsampled[THREADS + 1];
    uint64_t first_unsampled;
};

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct fixture *self = CONTAINER_OF(sink, struct fixture, sink);
    if (event->kind == EVENT_CPU_CLOCK) {
        self->counted += event->cpu_clock.counted;
        return;
    }
    assert_int_equal(event->kind, EVENT_UNSAMPLED);
    assert_true(event->unsampled.since <= self->time);
    self->unsampled[event->tid] += event->unsampled.weight;
    self->first_unsampled = self->first_unsampled ?: event->unsampled.since;
}

static void read_clocks(struct fixture *self, bool is_wanted)
{
    struct cpu_usage usage = {.time = self->time += SECOND};
    for (uint32_t tid = CPU_USAGE_EXITED; tid <= self->living; tid++)
        array_push(&usage.threads, (struct thread_usage){PID, tid, .cpu_time = self->used[tid]});
    memset(self->used, 0, sizeof(self->used));
    cpu_check_add_reading(&self->check, &usage, is_wanted);
    array_deinit(&usage.threads);
}

static struct fixture fixture_start(void)
{
    struct fixture self = {{on_event}, .living = THREADS};
    read_clocks(&self, false);
    return self;
}

static void sample(struct fixture *self, uint32_t tid, uint64_t milliseconds)
{
    struct event event = {.time = self->time + 1, PID, tid};
    while (milliseconds--)
        self->recorded += cpu_check_add_sample(&self->check, &event, MILLISECOND);
}

static void run(struct fixture *self, uint32_t tid, uint64_t milliseconds, uint64_t samples)
{
    self->used[tid] += milliseconds * MILLISECOND;
    sample(self, tid, samples);
}

static void report(struct fixture *self, bool is_last)
{
    struct cpu_check_terms terms = {
        MILLISECOND, &self->steal, self->max_pending, self->may_count_stolen, is_last, is_last};
    cpu_check_report(&self->check, &terms, &self->sink);
}

static void end_second(struct fixture *self, bool is_last)
{
    read_clocks(self, true);
    report(self, is_last);
}

/* In milliseconds. It frees the fixture. */
static uint64_t finish(struct fixture *self)
{
    uint64_t total = 0;
    for (size_t tid = 0; tid <= THREADS; tid++)
        total += self->unsampled[tid];
    cpu_check_deinit(&self->check);
    return (total + MILLISECOND / 2) / MILLISECOND;
}

UNIT_TEST(chance_adds_no_row)
{
    struct fixture self = fixture_start();
    for (uint64_t second = 0; second < 100; second++) {
        run(&self, 1, 900, second % 2 ? 990 : 810);
        end_second(&self, second == 99);
    }
    assert_int_equal(self.counted, 90 * SECOND);
    assert_int_equal(finish(&self), 0);
}

UNIT_TEST(a_sudden_loss_keeps_its_thread_and_its_time)
{
    struct fixture self = fixture_start();
    for (uint64_t second = 1; second <= 100; second++) {
        run(&self, 1, 1000, 1000);
        run(&self, 2, 1000, second == 60 ? 700 : 1000);
        end_second(&self, second == 100);
    }
    assert_int_equal(self.unsampled[2], 300 * MILLISECOND);
    assert_in_range(self.first_unsampled, 60 * SECOND, 61 * SECOND);
    assert_int_equal(finish(&self), 300);
}

UNIT_TEST(small_losses_add_up_over_threads_and_time)
{
    struct fixture self = fixture_start();
    for (uint64_t second = 1; second <= 25; second++) {
        for (uint32_t tid = 1; tid <= THREADS; tid++)
            run(&self, tid, 10, tid % 2 ? 9 : 10);
        end_second(&self, second == 25);
    }
    assert_int_equal(self.unsampled[2], 0);
    assert_int_equal(finish(&self), 25 * THREADS / 2);
}

UNIT_TEST(what_the_engine_makes_up_later_is_not_counted_twice)
{
    struct fixture self = fixture_start();
    self.max_pending = 2 * MILLISECOND;
    for (uint64_t second = 0; second < 2; second++) {
        for (uint32_t tid = 1; tid <= THREADS; tid++)
            run(&self, tid, 1, 2 * second);
        end_second(&self, false);
    }
    assert_int_equal(finish(&self), 0);
}

UNIT_TEST(samples_after_a_reading_wait_for_the_next)
{
    struct fixture self = fixture_start();
    run(&self, 1, 1000, 1000);
    read_clocks(&self, true);
    run(&self, 1, 1000, 1000);
    report(&self, false);
    end_second(&self, true);
    assert_int_equal(finish(&self), 0);
}

UNIT_TEST(a_thread_that_exits_leaves_its_samples_to_its_process)
{
    struct fixture self = fixture_start();
    sample(&self, THREADS, 400);
    self.living--;
    run(&self, CPU_USAGE_EXITED, 900, 0);
    end_second(&self, true);
    assert_int_equal(self.unsampled[CPU_USAGE_EXITED], 500 * MILLISECOND);
    assert_int_equal(finish(&self), 500);
}

UNIT_TEST(a_pause_counts_for_nothing)
{
    struct fixture self = fixture_start();
    run(&self, 1, 1000, 1000);
    end_second(&self, false);
    run(&self, 1, 1000, 0);
    read_clocks(&self, false);
    run(&self, 1, 1000, 1000);
    end_second(&self, true);
    assert_int_equal(self.counted, 2 * SECOND);
    assert_int_equal(finish(&self), 0);
}

/* A busy thread, of whose every second the hypervisor steals some. Gives the milliseconds that were
 * recorded for the tenth, with all the unsampled ones. */
static uint64_t last_second_with(uint64_t stolen, uint64_t counted, uint64_t samples)
{
    struct fixture self = fixture_start();
    self.may_count_stolen = stolen + counted > 1000;
    for (uint64_t second = 1; second <= 10; second++) {
        self.recorded = 0;
        self.steal.stolen += stolen * MILLISECOND;
        self.steal.wanted += SECOND;
        run(&self, 1, counted, samples);
        end_second(&self, second == 10);
    }
    return (self.recorded + MILLISECOND / 2) / MILLISECOND + finish(&self);
}

UNIT_TEST(stolen_time_is_not_cpu_time)
{
    assert_int_equal(last_second_with(200, 800, 1000), 800);
    assert_int_equal(last_second_with(200, 800, 900), 800);
    assert_int_equal(last_second_with(200, 800, 800), 800);
    /* The kernel counts it as the thread's. */
    assert_int_equal(last_second_with(200, 1000, 800), 800);
    /* It does not, so the shortfall is real: 100 ms in each of ten seconds. */
    assert_int_equal(last_second_with(200, 800, 700), 700 + 1000);
    /* An excess with another cause stays in view. */
    assert_int_equal(last_second_with(0, 800, 1000), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chance_adds_no_row),
        cmocka_unit_test(a_sudden_loss_keeps_its_thread_and_its_time),
        cmocka_unit_test(small_losses_add_up_over_threads_and_time),
        cmocka_unit_test(what_the_engine_makes_up_later_is_not_counted_twice),
        cmocka_unit_test(samples_after_a_reading_wait_for_the_next),
        cmocka_unit_test(a_thread_that_exits_leaves_its_samples_to_its_process),
        cmocka_unit_test(a_pause_counts_for_nothing),
        cmocka_unit_test(stolen_time_is_not_cpu_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
