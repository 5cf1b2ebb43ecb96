/* The writer's budget, at a limit small enough to reach. */
#include "recording/amendment.h"
#include "recording/merged_tables.h"
#include "recording_fixture.h"

enum {
    BUDGET = 4 << 20,
    DEPTH = 100,
    BYTES_PER_CALL = 44,
    BYTES_PER_GROUP = 192,
};

struct maker {
    uint64_t seed;
    uint64_t offsets;
    struct frame frames[DEPTH];
};

static const struct frame *next_stack(struct maker *maker)
{
    for (size_t index = 0; index < DEPTH; index++)
        maker->frames[index] =
            (struct frame){unit_random(&maker->seed) % maker->offsets, 1, .guessed = false};
    return maker->frames;
}

static void begin(struct draft *draft)
{
    draft_begin_with_process(draft);
    recording_writer_set_budget(draft->writer, BUDGET);
}

static struct interned_stack add_sample(struct draft *draft, const struct frame *frames,
                                        uint32_t thread, struct frame_listener *listener)
{
    struct interned_stack stack =
        recording_writer_add_stack(draft->writer, frames, DEPTH, listener);
    struct sample sample = {0, PERIOD, thread, stack.node,
                            .end = stack.is_cut ? STACK_CUT_BUDGET : STACK_WHOLE};
    recording_writer_add_sample(draft->writer, &sample);
    return stack;
}

static size_t depth_of(const struct recording *recording, uint32_t node)
{
    size_t depth = 0;
    for (; node; node = recording->stacks.items[node].parent)
        depth++;
    return depth;
}

static size_t count_calls(const struct recording *recording)
{
    size_t calls = 0;
    array_each (node, &recording->stacks)
        calls += MAX(recording->frames.items[node->frame].name.count, 1);
    return calls;
}

/* Checks each sample against its true stack, and counts the samples by their depth. */
static void record_random(uint64_t offsets, size_t samples, size_t by_depth[static DEPTH + 1])
{
    CLEANUP(draft_deinit) struct draft draft;
    begin(&draft);
    struct maker maker = {.seed = 1, .offsets = offsets};
    for (size_t index = 0; index < samples; index++)
        add_sample(&draft, next_stack(&maker), 1, NULL);
    draft_flush(&draft, SECOND, true);

    CLEANUP(reading_deinit) struct reading reading;
    read_whole(draft.bytes, draft.size, &reading);
    assert_int_equal(reading.samples.count, samples);
    assert_true(count_calls(&reading.recording) * BYTES_PER_CALL <= BUDGET);
    maker.seed = 1;
    array_each (sample, &reading.samples) {
        size_t depth = depth_of(&reading.recording, sample->stack);
        assert_stack(&reading.recording, sample->stack, next_stack(&maker), depth);
        assert_int_equal(sample->end, depth == DEPTH ? STACK_WHOLE : STACK_CUT_BUDGET);
        by_depth[depth]++;
    }
}

UNIT_TEST(new_stacks_keep_fewer_of_their_innermost_frames_but_always_a_known_leaf)
{
    size_t by_depth[DEPTH + 1] = {0};
    record_random(100, 10000, by_depth);
    assert_true(by_depth[DEPTH] > 500 && by_depth[32] > 300 && by_depth[8] > 500);
    assert_int_equal(by_depth[DEPTH] + by_depth[32] + by_depth[8] + by_depth[1], 10000);
}

UNIT_TEST(samples_go_on_when_even_their_leaves_are_all_new)
{
    size_t by_depth[DEPTH + 1] = {0};
    record_random(UINT32_MAX, 5000, by_depth);
    assert_true(by_depth[1] > 500 && by_depth[0] > 500);
}

UNIT_TEST(a_stack_that_recurs_is_whole_from_its_second_sample)
{
    CLEANUP(draft_deinit) struct draft draft;
    begin(&draft);
    struct maker maker = {.seed = 1, .offsets = 100};
    while (!add_sample(&draft, next_stack(&maker), 1, NULL).is_cut)
        continue;
    struct maker hot = maker;
    struct interned_stack second = add_sample(&draft, hot.frames, 1, NULL);
    assert_false(second.is_cut);
    for (size_t index = 0; index < 5000; index++)
        add_sample(&draft, next_stack(&maker), 1, NULL);
    assert_int_equal(add_sample(&draft, hot.frames, 1, NULL).node, second.node);
}

/* Returns how many of 50,000 samples are whole. All keep their leaf. */
static size_t record_in_many_threads(const char *analysis)
{
    CLEANUP(draft_deinit) struct draft draft;
    draft_begin_as(&draft, analysis);
    recording_writer_set_budget(draft.writer, BUDGET);
    size_t whole = 0;
    for (uint32_t thread = 1; thread <= 500; thread++) {
        struct maker maker = {.seed = 1, .offsets = 100};
        for (size_t index = 0; index < 100; index++) {
            struct interned_stack stack = add_sample(&draft, next_stack(&maker), thread, NULL);
            assert_int_not_equal(stack.node, 0);
            whole += !stack.is_cut;
        }
    }
    return whole;
}

UNIT_TEST(known_stacks_in_ever_new_threads_count_only_where_reports_tell_those_apart)
{
    assert_int_equal(record_in_many_threads("hotspots"), 50000);
    size_t fitting = (BUDGET - 100 * DEPTH * BYTES_PER_CALL) / BYTES_PER_GROUP;
    assert_in_range(record_in_many_threads("waits"), fitting * 9 / 10, fitting * 11 / 10);
}

static const struct location inlined[] = {
    {"d", "", 0, NULL}, {"c", "", 0, NULL}, {"b", "", 0, NULL}, {"holder", "", 0, NULL}};
static const struct frame_name inlined_name = {inlined, COUNT_OF(inlined), .start = 0};

struct symbolizer {
    struct frame_listener listener;
    struct recording_writer *writer;
};

static void name_at_once(struct frame_listener *listener, uint32_t number,
                         __attribute__((unused)) const struct frame *frame)
{
    recording_writer_name_frame(CONTAINER_OF(listener, struct symbolizer, listener)->writer, number,
                                &inlined_name);
}

/* Returns how many frames have their inlined calls. */
static size_t record_inlined(bool names_late)
{
    CLEANUP(draft_deinit) struct draft draft;
    begin(&draft);
    struct symbolizer symbolizer = {{name_at_once}, draft.writer};
    struct maker maker = {.seed = 1, .offsets = 100};
    for (size_t index = 0; index < 600; index++)
        add_sample(&draft, next_stack(&maker), 1, names_late ? NULL : &symbolizer.listener);
    for (uint32_t number = 1; names_late && number <= maker.offsets; number++)
        recording_writer_name_frame(draft.writer, number, &inlined_name);
    draft_flush(&draft, SECOND, true);

    CLEANUP(reading_deinit) struct reading reading;
    read_whole(draft.bytes, draft.size, &reading);
    assert_true(count_calls(&reading.recording) * BYTES_PER_CALL <= BUDGET);
    assert_int_equal(reading.recording.log.count, names_late);
    size_t count = 0;
    for (uint32_t number = 1; number <= maker.offsets; number++) {
        const struct frame_name *name = &reading.recording.frames.items[number].name;
        assert_string_equal(name->locations[name->count - 1].function, "holder");
        count += name->count == COUNT_OF(inlined);
    }
    return count;
}

UNIT_TEST(inlined_calls_count_towards_the_budget)
{
    assert_int_equal(record_inlined(false), 100);
}

UNIT_TEST(late_names_keep_the_inlined_calls_that_fit_and_warn_of_the_rest)
{
    assert_in_range(record_inlined(true), 5, 30);
}

UNIT_TEST(a_stack_extends_the_node_of_its_outer_frames)
{
    CLEANUP(draft_deinit) struct draft draft;
    begin(&draft);
    struct frame frames[] = {
        {1, 1, .guessed = false}, {2, 1, .guessed = false}, {3, 1, .guessed = false}};
    uint32_t nodes[3];
    struct interned_stack first =
        recording_writer_extend_stack(draft.writer, 0, 0, frames, 3, nodes, NULL);
    assert_int_equal(first.node, nodes[0]);
    assert_int_equal(recording_writer_add_stack(draft.writer, frames + 1, 2, NULL).node, nodes[1]);
    frames[0].offset = 4;
    struct interned_stack second =
        recording_writer_extend_stack(draft.writer, nodes[1], 2, frames, 1, NULL, NULL);
    assert_int_equal(recording_writer_add_stack(draft.writer, frames, 3, NULL).node, second.node);
    assert_int_not_equal(second.node, first.node);
}

UNIT_TEST(a_merge_cuts_the_stacks_that_do_not_fit_and_keeps_every_sample)
{
    CLEANUP(recording_deinit) struct recording merged;
    recording_init(&merged);
    CLEANUP(merged_tables_deinit) struct merged_tables tables = {&merged, .budget.limit = BUDGET};
    size_t by_depth[DEPTH + 1] = {0};
    for (uint64_t seed = 1; seed <= 10; seed++) {
        CLEANUP(draft_deinit) struct draft draft;
        begin(&draft);
        struct maker maker = {.seed = seed, .offsets = 100};
        for (size_t index = 0; index < 400; index++)
            assert_false(add_sample(&draft, next_stack(&maker), 1, NULL).is_cut);
        draft_flush(&draft, SECOND, true);
        CLEANUP(reading_deinit) struct reading part;
        read_whole(draft.bytes, draft.size, &part);
        merged_tables_enter(&tables, &part.recording);
        maker.seed = seed;
        array_each (sample, &part.samples) {
            assert_true(merged_tables_translate(&tables, sample));
            size_t depth = depth_of(&merged, sample->stack);
            assert_stack(&merged, sample->stack, next_stack(&maker), depth);
            assert_int_equal(sample->end, depth == DEPTH ? STACK_WHOLE : STACK_CUT_BUDGET);
            by_depth[depth]++;
        }
    }
    assert_true(count_calls(&merged) * BYTES_PER_CALL <= BUDGET);
    assert_true(by_depth[DEPTH] > 500 && by_depth[32] > 300 && by_depth[8] > 500);
    assert_int_equal(by_depth[0], 0);
}

/* At the usual limit, which the inlined calls of one deep recursion can pass. */
UNIT_TEST(names_that_are_added_to_a_finished_file_stay_within_its_budget)
{
    enum {
        RECURSION = 200000
    };
    CLEANUP(draft_deinit) struct draft draft;
    draft_begin_with_process(&draft);
    AUTO_FREE struct frame *frames = heap_allocate(RECURSION, sizeof(*frames));
    for (size_t index = 0; index < RECURSION; index++)
        frames[index] = (struct frame){index == 0, 1, .guessed = false};
    recording_writer_add_stack(draft.writer, frames, RECURSION, NULL);
    draft_flush(&draft, SECOND, true);
    AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
    assert_int_equal(write(fd, draft.bytes, draft.size), draft.size);
    CLEANUP(reading_deinit) struct reading before;
    assert_no_error(read_descriptor(fd, &before));

    struct location locations[FRAME_MAX_LOCATIONS];
    for (size_t index = 0; index < COUNT_OF(locations); index++)
        locations[index] = inlined[0];
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", fd);
    CLEANUP(amendment_deinit)
    struct amendment amendment = {.path = path, .recording = &before.recording};
    for (uint32_t number = 1; number <= 2; number++) {
        before.recording.frames.items[number].name =
            (struct frame_name){locations, COUNT_OF(locations), .start = 0};
        array_push(&amendment.frames, number);
    }
    rewind(draft.file);
    assert_no_error(amendment_write(&amendment, draft.file));
    fflush(draft.file);
    CLEANUP(reading_deinit) struct reading after;
    read_whole(draft.bytes, draft.size, &after);
    assert_int_equal(after.recording.frames.items[1].name.count, 1);
    assert_int_equal(after.recording.frames.items[2].name.count, FRAME_MAX_LOCATIONS);
    assert_int_equal(after.recording.log.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_stacks_keep_fewer_of_their_innermost_frames_but_always_a_known_leaf),
        cmocka_unit_test(samples_go_on_when_even_their_leaves_are_all_new),
        cmocka_unit_test(a_stack_that_recurs_is_whole_from_its_second_sample),
        cmocka_unit_test(
            known_stacks_in_ever_new_threads_count_only_where_reports_tell_those_apart),
        cmocka_unit_test(inlined_calls_count_towards_the_budget),
        cmocka_unit_test(late_names_keep_the_inlined_calls_that_fit_and_warn_of_the_rest),
        cmocka_unit_test(a_stack_extends_the_node_of_its_outer_frames),
        cmocka_unit_test(a_merge_cuts_the_stacks_that_do_not_fit_and_keeps_every_sample),
        cmocka_unit_test(names_that_are_added_to_a_finished_file_stay_within_its_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
