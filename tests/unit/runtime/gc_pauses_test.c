#include "../unit.h"
#include "collector_fixture.h"

#define WALL_CLOCK_LEAD (1700000000 * SECOND)

enum {
    YOUNG,
    FULL
};

struct fixture {
    struct collector_fixture made;
    struct jvm_pauses jvm;
    struct go_pauses go;
    uint64_t start;
};

static int create(void **state)
{
    *state = heap_allocate(1, sizeof(struct fixture));
    return 0;
}

static int destroy(void **state)
{
    free(*state);
    return 0;
}

static struct fixture *attach(void **state, const char *flag, size_t collectors)
{
    struct fixture *self = *state;
    collector_fixture_init(&self->made, flag, collectors);
    self->start = self->made.now;
    jvm_pauses_init(&self->jvm, &self->made.host, &self->made.vm);
    return self;
}

/* All times here are milliseconds since the attach. */
static uint64_t at(const struct fixture *self, uint64_t time)
{
    return self->start + time * MILLISECOND;
}

static void begin(struct fixture *self, size_t collector, uint64_t time)
{
    ++*counter_of(&self->made, 4 * collector + BEGUN);
    *counter_of(&self->made, 4 * collector + ENTRY) = at(self, time) - JVM_START;
}

static void end(struct fixture *self, size_t collector, uint64_t time)
{
    uint64_t exit = *counter_of(&self->made, 4 * collector + EXIT) = at(self, time) - JVM_START;
    *counter_of(&self->made, 4 * collector + TOTAL) +=
        exit - *counter_of(&self->made, 4 * collector + ENTRY);
}

static void collect(struct fixture *self, size_t collector, uint64_t from, uint64_t to)
{
    begin(self, collector, from);
    end(self, collector, to);
}

static void stop_the_world(struct fixture *self, uint64_t length)
{
    ++*counter_of(&self->made, SAFEPOINTS);
    *counter_of(&self->made, SAFEPOINT_TIME) += length * MILLISECOND;
}

static void poll_at(struct fixture *self, uint64_t time)
{
    self->made.now = at(self, time);
    jvm_pauses_poll(&self->jvm);
}

static void expect(const struct fixture *self, size_t number, uint64_t from, uint64_t to,
                   uint64_t length, uint32_t count, unsigned flags)
{
    const struct kept_pause *pause = &self->made.pauses[number];
    assert_true(number < self->made.count);
    assert_int_equal(pause->gc.since, at(self, from));
    assert_int_equal(pause->end, at(self, to));
    assert_int_equal(pause->gc.weight, length * MILLISECOND);
    assert_int_equal(pause->gc.count ?: 1, count);
    assert_int_equal(pause->gc.flags, flags);
}

static void one_pause_of_each_collector_is_exact(void **state)
{
    struct fixture *self = attach(state, "UseParallelGC", 2);
    collect(self, YOUNG, 10, 14);
    collect(self, FULL, 14, 40);
    poll_at(self, 50);
    poll_at(self, 100);
    assert_int_equal(self->made.count, 3);
    assert_string_equal(self->made.pauses[0].label, "Parallel");
    expect(self, 1, 10, 14, 4, 1, 0);
    expect(self, 2, 14, 40, 26, 1, 0);
    assert_string_equal(self->made.pauses[1].label, "young");
    assert_string_equal(self->made.pauses[2].label, "full (Allocation Failure)");
}

static void earlier_pauses_of_one_poll_are_a_sum(void **state)
{
    struct fixture *self = attach(state, "UseSerialGC", 2);
    collect(self, YOUNG, 5, 7);
    collect(self, YOUNG, 15, 18);
    collect(self, YOUNG, 30, 34);
    poll_at(self, 50);
    expect(self, 1, 0, 30, 5, 2, GC_IS_SUM);
    expect(self, 2, 30, 34, 4, 1, 0);
    assert_true(self->jvm.urgent_until > self->made.now);
}

static void an_agent_polls_no_faster_for_frequent_pauses(void **state)
{
    struct fixture *self = attach(state, "UseSerialGC", 2);
    self->made.host.is_frugal = true;
    collect(self, YOUNG, 5, 7);
    collect(self, YOUNG, 30, 34);
    poll_at(self, 50);
    assert_int_equal(self->made.count, 3);
    assert_int_equal(self->jvm.urgent_until, 0);
}

static void a_pause_in_progress_hides_no_other(void **state)
{
    struct fixture *self = attach(state, "UseG1GC", 3);
    collect(self, YOUNG, 5, 7);
    begin(self, YOUNG, 45);
    poll_at(self, 50);
    poll_at(self, 100);
    end(self, YOUNG, 110);
    collect(self, YOUNG, 120, 123);
    begin(self, FULL, 140);
    poll_at(self, 150);
    self->made.now = at(self, 400);
    jvm_pauses_finish(&self->jvm);
    assert_int_equal(self->made.count, 5);
    expect(self, 1, 5, 7, 2, 1, 0);
    expect(self, 2, 45, 110, 65, 1, 0);
    expect(self, 3, 120, 123, 3, 1, 0);
    expect(self, 4, 140, 400, 260, 1, GC_IS_UNFINISHED);
}

static void without_the_start_of_its_clock_a_pause_is_only_bounded(void **state)
{
    struct fixture *self = attach(state, "UseG1GC", 3);
    self->made.words[WORD_START_TIME] = 0;
    collect(self, YOUNG, 10, 14);
    poll_at(self, 50);
    expect(self, 1, 0, 50, 4, 1, GC_IS_SUM);
}

static void only_the_safepoints_of_a_concurrent_collector_count(void **state)
{
    struct fixture *self = attach(state, "UseZGC", 3);
    stop_the_world(self, 9);
    poll_at(self, 50);
    for (uint64_t time = 60; time < 80; time += 10) {
        stop_the_world(self, 2);
        collect(self, 2, time, time + 1);
    }
    poll_at(self, 100);
    assert_int_equal(self->made.count, 2);
    assert_int_equal(self->made.pauses[0].gc.flags, GC_IS_MARK | GC_IS_CONCURRENT);
    expect(self, 1, 50, 100, 4, 2, GC_IS_SUM);
}

static void the_g1_of_jdk_8_shows_its_remark_by_its_cleanup(void **state)
{
    struct fixture *self = attach(state, "UseG1GC", 2);
    stop_the_world(self, 9); /* long before the cleanup, and so no part of the cycle */
    for (uint64_t time = 50; time <= 500; time += 50)
        poll_at(self, time);
    stop_the_world(self, 30);
    poll_at(self, 550);
    stop_the_world(self, 2);
    self->made.words[WORD_COLLECTIONS]++;
    poll_at(self, 600);
    assert_int_equal(self->made.count, 2);
    expect(self, 1, 250, 600, 32, 2, GC_IS_SUM);
}

static void without_counters_the_mark_says_so(void **state)
{
    struct fixture *self = *state;
    collector_fixture_init(&self->made, "UseG1GC", 3);
    self->made.words[WORD_COUNTERS] = 0;
    jvm_pauses_init(&self->jvm, &self->made.host, &self->made.vm);
    jvm_pauses_finish(&self->jvm);
    assert_int_equal(self->made.count, 1);
    assert_int_equal(self->made.pauses[0].gc.flags, GC_IS_MARK | GC_IS_UNREADABLE);
}

static void end_cycle(struct fixture *self, uint64_t time, uint64_t length)
{
    uint64_t *words = self->made.words;
    uint64_t slot = words[WORD_GO_CYCLES]++ % GO_PAUSE_RING_SIZE;
    words[WORD_GO_CLOCK] = at(self, time);
    words[WORD_MEMSTATS] = at(self, time) + WALL_CLOCK_LEAD;
    words[WORD_MEMSTATS + 1] += length * MILLISECOND;
    words[WORD_MEMSTATS + 2 + slot] = length * MILLISECOND;
    words[WORD_MEMSTATS + 2 + GO_PAUSE_RING_SIZE + slot] = words[WORD_MEMSTATS];
}

static void cycles_that_have_left_the_ring_are_a_sum(void **state)
{
    struct fixture *self = attach(state, "", 0);
    end_cycle(self, 0, 7);
    collector_fixture_attach_go(&self->made, &self->go);
    for (uint64_t cycle = 1; cycle <= 300; cycle++)
        end_cycle(self, 3 * cycle, 1);
    self->made.now = at(self, 900);
    go_pauses_poll(&self->go);
    go_pauses_poll(&self->go);
    assert_int_equal(self->made.count, 2 + GO_PAUSE_RING_SIZE);
    expect(self, 1, 134, 135, 1, 1, GC_IS_CYCLE);
    expect(self, GO_PAUSE_RING_SIZE, 899, 900, 1, 1, GC_IS_CYCLE);
    expect(self, GO_PAUSE_RING_SIZE + 1, 0, 135, 44, 44, GC_IS_CYCLE | GC_IS_SUM);
}

static void on_windows_the_cycles_just_before_the_attach_count(void **state)
{
    struct fixture *self = attach(state, "", 0);
    end_cycle(self, 10, 1);
    end_cycle(self, 2500, 2);
    end_cycle(self, 2900, 3);
    self->made.interrupt_time = at(self, 3000) / 100;
    self->start += 7 * SECOND; /* by which our clock is ahead */
    self->start -= self->start % 100;
    self->made.now = at(self, 3000);
    collector_fixture_attach_go(&self->made, &self->go);
    self->made.now = at(self, 3050);
    go_pauses_poll(&self->go);
    assert_int_equal(self->made.count, 3);
    assert_in_range(self->made.pauses[1].end, at(self, 2500), at(self, 2500) + 100);
    assert_int_equal(self->made.pauses[2].gc.weight, 3 * MILLISECOND);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, create, destroy)
    const struct CMUnitTest tests[] = {
        TEST(one_pause_of_each_collector_is_exact),
        TEST(earlier_pauses_of_one_poll_are_a_sum),
        TEST(an_agent_polls_no_faster_for_frequent_pauses),
        TEST(a_pause_in_progress_hides_no_other),
        TEST(without_the_start_of_its_clock_a_pause_is_only_bounded),
        TEST(only_the_safepoints_of_a_concurrent_collector_count),
        TEST(the_g1_of_jdk_8_shows_its_remark_by_its_cleanup),
        TEST(without_counters_the_mark_says_so),
        TEST(cycles_that_have_left_the_ring_are_a_sum),
        TEST(on_windows_the_cycles_just_before_the_attach_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
