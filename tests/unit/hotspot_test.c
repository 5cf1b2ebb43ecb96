/* The JVM is read after each sample. These stage what it can do in between. */
#include "allocated.h"
#include "arch/hotspot_frames.h"
#include "hotspot_fixture.h"

#define NO_NAME "replaced"

static const struct jvm_options usual = {25, LARGE_CODE_CACHE, false};
static const struct jvm_options without_counters = {25, LARGE_CODE_CACHE, true};

static void replace_class(void)
{
    unload_class();
    load_class("B");
}

/* Leaves class A cached, and its method `run` due to be read again. */
static void cache_class_but_not_method(void)
{
    assert_string_equal(read_interpreted(take_sample(), RUN), "A.run");
    count(UNLOADED);
    end_batch();
    assert_string_equal(read_interpreted(take_sample(), MIX), "A.mix");
}

UNIT_TEST(a_cached_class_is_not_joined_to_its_successors_method)
{
    start_jvm(usual);
    cache_class_but_not_method();
    uint64_t in_a = take_sample();
    end_batch();
    replace_class();
    uint64_t in_b = take_sample();
    const char *first = read_interpreted(in_a, RUN);
    assert_true(strcmp(first, "A.run") == 0 || strcmp(first, NO_NAME) == 0);
    assert_string_equal(read_interpreted(in_b, RUN), NO_NAME);
    assert_string_equal(read_interpreted(take_sample(), RUN), "B.run");
}

UNIT_TEST(a_class_replaced_during_the_read_gives_no_name)
{
    start_jvm(usual);
    rig.trigger = &jvm.pool;
    rig.action = replace_class;
    assert_string_equal(read_interpreted(take_sample(), RUN), NO_NAME);
    assert_string_equal(read_interpreted(take_sample(), RUN), "B.run");
}

static void unload_another_class(void)
{
    count(UNLOADED);
}

UNIT_TEST(a_method_seen_before_and_after_an_unloading_keeps_its_name)
{
    start_jvm(usual);
    cache_class_but_not_method();
    uint64_t time = take_sample();
    unload_another_class();
    rig.trigger = &jvm.methods[RUN];
    rig.action = unload_another_class;
    assert_string_equal(read_interpreted(time, RUN), "A.run");
    assert_null(rig.trigger);
}

static void stage_stale_frame(struct jvm_options options)
{
    start_jvm(options);
    unload_class();
    end_batch();
    read_stale_frame(take_sample(), RUN);
    load_class("B");
    assert_string_equal(read_interpreted(take_sample(), RUN), "B.run");
}

UNIT_TEST(a_stale_frame_does_not_keep_a_dead_method_alive)
{
    stage_stale_frame(usual);
}

UNIT_TEST(nor_does_it_without_performance_counters)
{
    stage_stale_frame(without_counters);
}

UNIT_TEST(a_dead_class_is_not_joined_to_a_method_loaded_since_the_poll)
{
    start_jvm(usual);
    unload_class();
    end_batch();
    read_stale_frame(take_sample(), MIX);
    uint64_t stale = take_sample();
    end_batch();
    load_class("B");
    uint64_t in_b = take_sample();
    read_stale_frame(stale, RUN);
    assert_string_equal(read_interpreted(in_b, RUN), "B.run");
}

/* The JVM counts the new version of a redefined class as loaded, and the old one not at all. */
UNIT_TEST(a_redefined_method_does_not_name_its_successors_code)
{
    start_jvm(usual);
    assert_string_equal(read_interpreted(take_sample(), RUN), "A.run");
    load_class("B");
    jvm.pool.cache = &jvm.pool_entries;
    compile(RUN);
    assert_string_equal(read_compiled(take_sample()), "B.run");
}

UNIT_TEST(without_performance_counters_any_collection_may_have_unloaded)
{
    start_jvm(without_counters);
    uint64_t in_a = take_sample();
    replace_class();
    assert_string_equal(read_interpreted(in_a, RUN), NO_NAME);
    assert_string_equal(read_interpreted(take_sample(), RUN), "B.run");
}

/* Long after attaching, code is freed and replaced, and no class is unloaded. */
static void stage_flushed_code(struct jvm_options options)
{
    start_jvm(options);
    rig.now += 10 * SECOND;
    compile(RUN);
    uint64_t in_run = take_sample();
    if (options.version >= 20)
        collect(FULL_PAUSES);
    compile(MIX);
    assert_string_equal(read_compiled(in_run), NO_NAME);
    assert_string_equal(read_compiled(take_sample()), "A.mix");
}

UNIT_TEST(code_that_a_collection_frees_in_a_small_cache_gets_no_other_name)
{
    stage_flushed_code((struct jvm_options){25, SMALL_CODE_CACHE, false});
}

UNIT_TEST(nor_does_it_in_a_large_cache)
{
    stage_flushed_code(usual);
}

UNIT_TEST(nor_does_it_when_only_collections_are_counted)
{
    stage_flushed_code(without_counters);
}

UNIT_TEST(nor_does_code_that_the_sweeper_frees_in_a_small_cache)
{
    stage_flushed_code((struct jvm_options){17, SMALL_CODE_CACHE, false});
}

UNIT_TEST(code_is_not_cached_while_it_is_being_built)
{
    start_jvm(usual);
    compile(RUN);
    uint64_t in_run = take_sample();
    collect(FULL_PAUSES);
    /* The new header is written in part: the old method is still in it. */
    jvm.compiled.blob.compile_id++;
    jvm.compiled.blob.state = -1;
    assert_string_equal(read_compiled(in_run), NO_NAME);
    jvm.compiled.blob.method = &jvm.methods[MIX];
    jvm.compiled.blob.state = 0;
    count(COMPILES);
    assert_string_equal(read_compiled(take_sample()), "A.mix");
}

static uint64_t cache_code_and_method(uint64_t duration)
{
    start_jvm(usual);
    unload_class();
    end_batch();
    compile(RUN);
    rig.now += duration;
    assert_string_equal(read_compiled(take_sample()), "A.run");
    return take_sample();
}

UNIT_TEST(a_jvm_that_exits_amid_unloading_leaves_its_last_samples_unnamed)
{
    cache_code_and_method(0);
    replace_class();
    compile(RUN);
    uint64_t in_b = take_sample();
    rig.has_exited = true;
    assert_string_equal(read_interpreted(in_b, RUN), NO_NAME);
    assert_string_equal(read_compiled(in_b), NO_NAME);
}

UNIT_TEST(a_jvm_that_exits_long_after_unloading_keeps_its_names)
{
    uint64_t time = cache_code_and_method(10 * SECOND);
    rig.has_exited = true;
    assert_string_equal(read_interpreted(time, RUN), "A.run");
    assert_string_equal(read_compiled(time), "A.run");
}

UNIT_TEST(loading_compiling_and_young_collections_cost_no_name)
{
    start_jvm((struct jvm_options){25, SMALL_CODE_CACHE, false});
    compile(RUN);
    uint64_t time = take_sample();
    count(LOADED);
    count(COMPILES);
    collect(YOUNG_PAUSES);
    assert_string_equal(read_compiled(time), "A.run");
    assert_string_equal(read_interpreted(time, MIX), "A.mix");
}

UNIT_TEST(a_batch_from_a_steady_jvm_costs_one_poll)
{
    cache_code_and_method(10 * SECOND);
    end_batch();
    uint64_t first = take_sample();
    size_t before = rig.read_count;
    assert_string_equal(read_compiled(first), "A.run");
    size_t poll = rig.read_count - before;
    end_batch();
    uint64_t times[20];
    for (size_t index = 0; index < COUNT_OF(times); index++)
        times[index] = take_sample();
    before = rig.read_count;
    for (size_t index = 0; index < COUNT_OF(times); index++) {
        assert_string_equal(read_compiled(times[index]), "A.run");
        assert_string_equal(read_interpreted(times[index], RUN), "A.run");
    }
    assert_int_equal(rig.read_count - before, poll);
}

UNIT_TEST(loading_classes_makes_no_interpreted_method_be_read_again)
{
    start_jvm(usual);
    assert_string_equal(read_interpreted(take_sample(), RUN), "A.run");
    count(LOADED);
    uint64_t time = take_sample();
    end_batch();
    size_t before = rig.read_count;
    assert_string_equal(read_interpreted(time, RUN), "A.run");
    assert_int_equal(rig.read_count, before);
}

UNIT_TEST(unloaded_classes_and_replaced_code_cost_no_memory)
{
    start_jvm(usual);
    size_t before = allocated_bytes();
    for (unsigned round = 1; round <= 20000; round++) {
        AUTO_FREE char *name = heap_format("%u", round);
        unload_class();
        load_class(name);
        compile(RUN);
        end_batch();
        assert_int_equal(strtoul(read_compiled(take_sample()), NULL, 10), round);
        if (round % 100 == 0)
            jit_symbols_begin_generation(rig.host.names);
        jit_symbols_free_generations(rig.host.names, 1);
    }
    assert_in_range(allocated_bytes(), 0, before + (3 << 19));
}

UNIT_TEST(cached_code_has_its_name_in_the_next_recording)
{
    start_jvm(usual);
    compile(RUN);
    for (int file = 0; file < 2; file++) {
        assert_string_equal(read_compiled(take_sample()), "A.run");
        assert_string_equal(read_interpreted(take_sample(), MIX), "A.mix");
        jit_symbols_begin_generation(rig.host.names);
        jit_symbols_free_generations(rig.host.names, 0);
    }
}

#define JVM_TEST(name) cmocka_unit_test_teardown(name, stop_jvm)

UNIT_TEST(an_adapter_that_patches_its_caller_is_left_by_the_saved_stack_pointer)
{
    start_jvm(usual);
    const uint8_t call_and_trap[] = {0xe8, 0, 0, 0, 0, 0xcc};
    memcpy(jvm.stub.code, call_and_trap, sizeof(call_and_trap));
    jvm.stack[9] = address_of(jvm.call_stub_return);
    struct walk walk = {.registers = {.known = REGISTERS_ALL, .word_size = 8},
                        .memory = &(struct target_memory){.read = read_copy}};
    uint64_t *values = walk.registers.values;
    values[REGISTER_IP] = address_of(jvm.stub.code) + 5;
    values[REGISTER_SP] = address_of(jvm.stack);
    values[REGISTER_FP] = address_of(&jvm.stack[16]);
    values[hotspot_conventions(8)->sender_sp] = address_of(&jvm.stack[9]);
    rig.runtime->enter(rig.runtime, take_sample());
    assert_int_equal(rig.runtime->walker.step(&rig.runtime->walker, &(struct frame){0}, &walk),
                     STEP_TO_CALLER);
    assert_int_equal(values[REGISTER_IP], jvm.stack[9]);
    assert_int_equal(values[REGISTER_SP], address_of(&jvm.stack[10]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JVM_TEST(a_cached_class_is_not_joined_to_its_successors_method),
        JVM_TEST(a_class_replaced_during_the_read_gives_no_name),
        JVM_TEST(a_method_seen_before_and_after_an_unloading_keeps_its_name),
        JVM_TEST(a_stale_frame_does_not_keep_a_dead_method_alive),
        JVM_TEST(nor_does_it_without_performance_counters),
        JVM_TEST(a_dead_class_is_not_joined_to_a_method_loaded_since_the_poll),
        JVM_TEST(a_redefined_method_does_not_name_its_successors_code),
        JVM_TEST(without_performance_counters_any_collection_may_have_unloaded),
        JVM_TEST(code_that_a_collection_frees_in_a_small_cache_gets_no_other_name),
        JVM_TEST(nor_does_it_in_a_large_cache),
        JVM_TEST(nor_does_it_when_only_collections_are_counted),
        JVM_TEST(nor_does_code_that_the_sweeper_frees_in_a_small_cache),
        JVM_TEST(code_is_not_cached_while_it_is_being_built),
        JVM_TEST(a_jvm_that_exits_amid_unloading_leaves_its_last_samples_unnamed),
        JVM_TEST(a_jvm_that_exits_long_after_unloading_keeps_its_names),
        JVM_TEST(loading_compiling_and_young_collections_cost_no_name),
        JVM_TEST(a_batch_from_a_steady_jvm_costs_one_poll),
        JVM_TEST(loading_classes_makes_no_interpreted_method_be_read_again),
        JVM_TEST(unloaded_classes_and_replaced_code_cost_no_memory),
        JVM_TEST(cached_code_has_its_name_in_the_next_recording),
        JVM_TEST(an_adapter_that_patches_its_caller_is_left_by_the_saved_stack_pointer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
