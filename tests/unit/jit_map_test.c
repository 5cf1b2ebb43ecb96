/* Which name an address gets, when records come late, out of order, or for reused memory. */
#include "runtime/jit_map.h"

#include "allocated.h"
#include "os/os.h"

#define AT(milliseconds) (100 * SECOND + (milliseconds)*MILLISECOND)

static int set_up(void **state)
{
    struct jit_map *names = *state = heap_allocate(1, sizeof(*names));
    names->symbols = jit_symbols_create();
    return 0;
}

static int tear_down(void **state)
{
    struct jit_map *names = *state;
    jit_map_deinit(names);
    jit_symbols_destroy(names->symbols);
    free(names);
    return 0;
}

static struct jit_record code(const char *name, uint64_t time)
{
    return (struct jit_record){0x1000, 0x1900, time, time, name, .module = NULL};
}

static const char *name_of(struct jit_map *names, uint64_t token)
{
    struct frame_name name;
    jit_symbols_look_up(names->symbols, token, &name);
    return name.count ? name.locations->function : unnamed_cause_key(name.cause);
}

static uint64_t token_at(struct jit_map *names, uint64_t time)
{
    return jit_map_token(names, 0x18ff, 0x1000, time);
}

static void a_name_may_come_after_its_samples(void **state)
{
    struct jit_map *names = *state;
    uint64_t token = token_at(names, AT(1));
    uint64_t beyond = jit_map_token(names, 0x1900, 0x1900, AT(1));
    assert_int_equal(token_at(names, AT(900)), token);
    assert_string_equal(name_of(names, token), "pending");
    jit_map_add(names, code("parse", 0));
    jit_map_resolve(names, true);
    assert_string_equal(name_of(names, token), "parse");
    assert_string_equal(name_of(names, beyond), "jit");
}

static void samples_on_both_sides_of_a_reuse_share_no_name(void **state)
{
    struct jit_map *names = *state;
    uint64_t token = token_at(names, AT(10));
    token_at(names, AT(30));
    jit_map_add(names, code("old", AT(0)));
    jit_map_add(names, code("new", AT(20)));
    jit_map_resolve(names, true);
    assert_string_equal(name_of(names, token), "jit");
}

static void the_order_of_arrival_does_not_matter(void **state)
{
    struct jit_map *names = *state;
    jit_map_add(names, code("third", AT(200)));
    jit_map_add(names, code("first", AT(0)));
    jit_map_add(names, code("second", AT(100)));
    jit_map_remove(names, code("first", AT(90)));
    jit_map_remove(names, code("third", AT(290)));
    uint64_t tokens[] = {token_at(names, AT(50)), token_at(names, AT(150)),
                         token_at(names, AT(250)), token_at(names, AT(350))};
    jit_map_resolve(names, true);
    const char *const expected[] = {"first", "second", "third", "jit"};
    for (size_t index = 0; index < COUNT_OF(tokens); index++)
        assert_string_equal(name_of(names, tokens[index]), expected[index]);
}

static void an_address_may_be_reused_without_end(void **state)
{
    struct jit_map *names = *state;
    for (uint64_t round = 0; round < 3000; round++)
        jit_map_add(names, code(round % 2 ? "odd" : "even", AT(round)));
    uint64_t token = token_at(names, AT(3000));
    jit_map_resolve(names, true);
    assert_string_equal(name_of(names, token), "odd");
}

static void endless_overlaps_of_huge_code_are_refused(void **state)
{
    struct jit_map *names = *state;
    for (uint64_t round = 0; round < 3000; round++) {
        struct jit_record huge = code(round % 2 ? "odd" : "even", AT(round));
        huge.end = 3 << 20;
        jit_map_add(names, huge);
    }
    assert_true(names->has_overflowed);
    uint64_t token = token_at(names, AT(3000));
    jit_map_resolve(names, true);
    assert_string_equal(name_of(names, token), "jit");
}

static void replaced_code_costs_no_memory(void **state)
{
    struct jit_map *names = *state;
    size_t before = allocated_bytes();
    for (uint64_t round = 0; round < 30000; round++) {
        AUTO_FREE char *name = heap_format("job%u", (unsigned)round);
        struct jit_record job = code(name, AT(round));
        jit_map_advance(names, AT(round));
        jit_map_add(names, job);
        /* As the .NET Framework does, this one is freed and its address is never used again. */
        job.start = (round + 1) << 16;
        job.end = job.start + 0x40;
        jit_map_add(names, job);
        jit_map_remove(names, job);
        if (jit_map_needs_sweep(names))
            jit_map_sweep(names, NULL);
    }
    assert_in_range(allocated_bytes(), 0, before + (1 << 20));
    uint64_t token = token_at(names, AT(30000));
    jit_map_resolve(names, true);
    assert_string_equal(name_of(names, token), "job29999");
}

static void a_pending_sample_keeps_the_name_of_its_time(void **state)
{
    struct jit_map *names = *state;
    uint64_t token = token_at(names, AT(10));
    jit_map_advance(names, AT(9000));
    jit_map_add(names, code("old", AT(0)));
    jit_map_add(names, code("new", AT(20)));
    jit_map_sweep(names, NULL);
    jit_map_resolve(names, true);
    assert_string_equal(name_of(names, token), "old");
}

static void samples_of_dropped_code_do_not_get_its_successors_name(void **state)
{
    struct jit_map *names = *state;
    jit_map_add(names, code("old", AT(0)));
    jit_map_remove(names, code("old", AT(20)));
    jit_map_advance(names, AT(9000));
    jit_map_sweep(names, NULL);
    jit_map_add(names, code("new", AT(30)));
    uint64_t token = token_at(names, AT(10));
    jit_map_resolve(names, true);
    assert_string_equal(name_of(names, token), "jit");
}

static void code_may_be_briefly_not_executable(void **state)
{
    struct jit_map *names = *state;
    CLEANUP(address_space_deinit) struct address_space executable = {0};
    address_space_add(&executable, (struct mapping){0x1000, .end = 0x2000});
    jit_map_add(names, code("parse", 0));
    for (int round = 0; round < 4; round++)
        jit_map_sweep(names, round % 2 ? &(struct address_space){0} : &executable);
    assert_string_equal(name_of(names, token_at(names, AT(0))), "parse");
    jit_map_sweep(names, &(struct address_space){0});
    assert_int_equal(names->range_count, 0);
}

static void the_names_of_a_closed_recording_are_freed(void **state)
{
    struct jit_map *names = *state;
    jit_map_add(names, code("parse", 0));
    size_t before = allocated_bytes();
    for (uint64_t file = 0; file < 50; file++) {
        uint64_t token = token_at(names, AT(file));
        /* These never get a name. */
        for (uint64_t address = 0; address < 1000; address++)
            jit_map_token(names, (file + 1) << 16 | address, 0, AT(file));
        jit_symbols_begin_generation(names->symbols);
        jit_symbols_free_generations(names->symbols, 1);
        assert_string_equal(name_of(names, token), "parse");
        names->next_resolving = 0;
        jit_map_resolve(names, false);
    }
    assert_in_range(allocated_bytes(), 0, before + (1 << 19));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_name_may_come_after_its_samples, set_up, tear_down),
        cmocka_unit_test_setup_teardown(samples_on_both_sides_of_a_reuse_share_no_name, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(an_address_may_be_reused_without_end, set_up, tear_down),
        cmocka_unit_test_setup_teardown(endless_overlaps_of_huge_code_are_refused, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_order_of_arrival_does_not_matter, set_up, tear_down),
        cmocka_unit_test_setup_teardown(replaced_code_costs_no_memory, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_pending_sample_keeps_the_name_of_its_time, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(samples_of_dropped_code_do_not_get_its_successors_name,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(code_may_be_briefly_not_executable, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_names_of_a_closed_recording_are_freed, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
