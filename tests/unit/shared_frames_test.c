/* A frame that functions share is named by its caller, in whole recordings and in excerpts. */
#include "recording/shared_frames.h"

#include "recording/excerpt.h"
#include "recording_fixture.h"
#include "symbol/shared_name.h"

/* The frames' offsets, and their numbers too. */
enum {
    DIRECT = 1, /* calls `outer_b` */
    OUTER,      /* shared by `outer_a`, which calls `inner_a`, and `outer_b` */
    INNER,
    INDIRECT,
    TAIL_CALLER, /* calls a function that jumps to OUTER */
};

static void name_frames(struct recording_writer *writer)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct frame_name name = shared_name_bare("caller", 0, &arena);
    recording_writer_name_frame(writer, INDIRECT, &name);
    name.callee = "outer_b";
    recording_writer_name_frame(writer, DIRECT, &name);
    name.callee = "jumper";
    recording_writer_name_frame(writer, TAIL_CALLER, &name);

    struct frame_name outer[] = {shared_name_bare("outer_a", 0, &arena),
                                 shared_name_bare("outer_b", 0, &arena)};
    outer[0].callee = "inner_a";
    outer[1].callee = "inner_b";
    shared_name_set(&name, outer, 2, 2, &arena);
    recording_writer_name_frame(writer, OUTER, &name);

    struct location lines[] = {{"inlined", "b.h", 3, NULL}, {"inner_b", "b.c", 40, NULL}};
    struct frame_name inner[] = {shared_name_bare("inner_a", 0, &arena), {lines, 2, .start = 0}};
    shared_name_set(&name, inner, 2, 7, &arena);
    recording_writer_name_frame(writer, INNER, &name);
}

/* One sample below each of the three callers. */
static void write_samples(struct draft *draft)
{
    draft_begin_with_process(draft);
    const uint64_t callers[] = {DIRECT, INDIRECT, TAIL_CALLER};
    for (size_t index = 0; index < COUNT_OF(callers); index++) {
        struct frame frames[] = {{INNER, 1, .guessed = false},
                                 {OUTER, 1, .guessed = false},
                                 {callers[index], 1, .guessed = false}};
        uint32_t stack = recording_writer_add_stack(draft->writer, frames, 3, NULL).node;
        recording_writer_add_sample(draft->writer, &(struct sample){0, PERIOD, 1, stack, .end = 0});
    }
    name_frames(draft->writer);
    draft_flush(draft, SECOND, true);
}

static void assert_names(const struct recording *recording, size_t sample, uint32_t inner_frame,
                         uint32_t outer_frame)
{
    const struct frame_name *inner = &recording->frames.items[inner_frame].name;
    assert_string_equal(frame_name_function(&recording->frames.items[outer_frame].name),
                        sample ? "[shared] outer_a or outer_b" : "outer_b");
    assert_string_equal(frame_name_function(inner),
                        sample ? "[shared] inner_a or inner_b or 5 more" : "inner_b");
    assert_int_equal(inner->count, sample ? 1 : 2);
    if (!sample)
        assert_location(inner->locations, (struct location){"inlined", "b.h", 3, NULL});
}

UNIT_TEST(a_choice_passes_down_a_chain_of_shared_frames)
{
    CLEANUP(draft_deinit) struct draft draft;
    write_samples(&draft);
    CLEANUP(reading_deinit) struct reading reading;
    read_whole(draft.bytes, draft.size, &reading);
    shared_frames_resolve(&reading.recording);
    const struct stack_node *nodes = reading.recording.stacks.items;
    assert_int_equal(reading.samples.count, 3);
    for (size_t index = 0; index < reading.samples.count; index++) {
        struct stack_node leaf = nodes[reading.samples.items[index].stack];
        assert_names(&reading.recording, index, leaf.frame, nodes[leaf.parent].frame);
    }
}

UNIT_TEST(an_excerpt_makes_the_same_choices)
{
    CLEANUP(draft_deinit) struct draft draft;
    write_samples(&draft);
    AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
    assert_int_equal(write(fd, draft.bytes, draft.size), draft.size);
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", fd);
    struct excerpt_reader *reader;
    assert_no_error(excerpt_reader_open(path, &reader));
    const excerpt_stacks *stacks;
    assert_no_error(
        excerpt_read(reader, 0, &(uint64_t){SECOND}, (struct excerpt_limits){10, 100}, &stacks));
    assert_int_equal(stacks->count, 3);
    for (size_t index = 0; index < stacks->count; index++) {
        const uint32_t *frames = stacks->items[index].frames.items;
        assert_names(excerpt_reader_recording(reader), index, frames[0], frames[1]);
    }
    excerpt_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_choice_passes_down_a_chain_of_shared_frames),
        cmocka_unit_test(an_excerpt_makes_the_same_choices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
