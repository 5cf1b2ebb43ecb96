/* What the bpf engine gives for a thread that woke just as the recording ended. */
#include "../unit.h"
#include "capture/bpf/wait_join.h"
#include "collect/event_sample.h"

struct last_blocked {
    struct event_sink sink;
    struct event event;
    size_t count;
};

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct last_blocked *self = CONTAINER_OF(sink, struct last_blocked, sink);
    if (event->kind != EVENT_WAIT || !(event->wait.details.flags & WAIT_UNFINISHED) ||
        wait_is_for_cpu(event->wait.details.kind))
        return;
    self->event = *event;
    self->count++;
}

/* Its call is unknown, since it ran before it was listed. */
static struct last_blocked end_with(struct record_times times)
{
    struct last_blocked found = {.sink = {on_event}};
    CLEANUP(wait_join_deinit) struct wait_join join = {.negligible = 100};
    struct record_wait wait = {
        .prefix.time = 5000, 7, 7, .times = times, .call = -1, .switches = 3};
    wait_join_add_wait(&join, &wait, true, &found.sink);
    assert_int_equal(found.count, 1);
    assert_int_equal(found.event.wait.progress, 3);
    return found;
}

UNIT_TEST(a_wait_that_has_timed_out_may_go_on)
{
    struct last_blocked found =
        end_with((struct record_times){1000, 4000, 3000, 1000, 3000, 1000, .was_woken = true});
    assert_int_equal(found.event.wait.weight, 3000);
    assert_false(event_is_possible_retry(&found.event));
}

UNIT_TEST(a_thread_that_is_awake_may_be_retrying)
{
    const struct record_times states[] = {
        {.since = 5000},
        {4000, 4000, .ready = 1000, .ready_weight = 1000},
        {4990, 5000, 10, .blocked_weight = 10},
    };
    for (size_t index = 0; index < COUNT_OF(states); index++) {
        struct last_blocked found = end_with(states[index]);
        assert_true(event_is_possible_retry(&found.event));
        assert_false(event_is_true_sample(&found.event));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_that_has_timed_out_may_go_on),
        cmocka_unit_test(a_thread_that_is_awake_may_be_retrying),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
