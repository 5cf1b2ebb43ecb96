/* What the sampler holds on to: loans of the engine's rings, and threads' last walks. */
#include "unit.h"

#include "collect/sampler.h"
#include "process/target.h"
#include "track/linux/host.h"

/* One process, which has no code. So each of its stacks is empty. */
struct fixture {
    struct log log;
    struct linux_host host;
    struct target_request request;
    struct target target;
    struct symbol_search search;
    struct recording_output output;
    struct module_table modules;
    struct sampler sampler;
};

static uint64_t now(struct host *host)
{
    (void)host;
    return 0;
}

static bool has_finished(struct host *host, bool wait)
{
    (void)host;
    (void)wait;
    return true;
}

static uint32_t read_no_maps(struct linux_host *host, uint32_t pid, struct buffer *text)
{
    (void)host;
    (void)pid;
    (void)text;
    return 0;
}

static int set_up(void **state)
{
    struct fixture *self = *state = heap_allocate(1, sizeof(*self));
    self->log.write = log_ignore;
    self->host = (struct linux_host){{now, .finish_work = has_finished}, .read_maps = read_no_maps};
    self->target.request = &self->request;
    self->search.log = &self->log;
    self->modules.output = &self->output;
    recording_output_init(&self->output, &self->log, NULL);
    struct tracker_options options = {&self->host.host, &self->search, .target = &self->target};
    sampler_init(&self->sampler, tracker_create(&options), &self->modules, NULL,
                 (struct sampler_limits){100, 1 << 20}, MILLISECOND);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *self = *state;
    sampler_flush(&self->sampler);
    sampler_deinit(&self->sampler);
    tracker_destroy(self->sampler.tracker);
    module_table_deinit(&self->modules);
    recording_output_deinit(&self->output);
    free(self);
    return 0;
}

static void add_sample(struct sampler *sampler, uint32_t tid, uint64_t time,
                       struct stack_loan *loan)
{
    struct registers registers = {.known = REGISTERS_ALL, .word_size = 8};
    struct stack_copy copy = stack_copy_over(NULL, 0, 0);
    struct event event = {EVENT_CPU_SAMPLE,
                          .time = time,
                          .pid = 1,
                          .tid = tid,
                          .thread_name = "thread",
                          .stack = {.registers = &registers, .copy = &copy, .loan = loan}};
    sampler->sink.on_event(&sampler->sink, &event);
}

static void a_ring_that_can_lend_no_more_gets_a_loan_back(void **state)
{
    struct sampler *sampler = &((struct fixture *)*state)->sampler;
    static struct stack_loan loan;
    sampler_use_workers(sampler, 1);
    add_sample(sampler, 1, SECOND, &loan);
    assert_true(loan.is_held);
    add_sample(sampler, 2, SECOND, NULL);
    assert_false(loan.is_held);
}

static void idle_threads_are_forgotten_though_no_walk_is_kept(void **state)
{
    struct sampler *sampler = &((struct fixture *)*state)->sampler;
    for (uint32_t tid = 1; tid <= 100; tid++) {
        add_sample(sampler, tid, tid * SECOND, NULL);
        sampler_poll(sampler);
    }
    assert_in_range(sampler->thread_walks.by_tid.count, 1, 3);
}

static void a_table_full_of_ended_threads_takes_new_ones(void **state)
{
    struct sampler *sampler = &((struct fixture *)*state)->sampler;
    sampler->thread_walks.max_size = sizeof(struct thread_walk);
    add_sample(sampler, 1, SECOND, NULL);
    for (uint64_t time = 3 * SECOND; time <= 4 * SECOND; time += SECOND) {
        add_sample(sampler, 2, time, NULL);
        sampler_poll(sampler);
    }
    assert_non_null(map_get_pointer(&sampler->thread_walks.by_tid, 2, 0));
}

#define SAMPLER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLER_TEST(a_ring_that_can_lend_no_more_gets_a_loan_back),
        SAMPLER_TEST(idle_threads_are_forgotten_though_no_walk_is_kept),
        SAMPLER_TEST(a_table_full_of_ended_threads_takes_new_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
