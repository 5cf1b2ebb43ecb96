/* What the writer is given, the reader gives back. */
#include "recording/layout.h"
#include "recording_fixture.h"

#define KERNEL_ADDRESS 0xffffffff81234567

static const struct frame known_stack[] = {
    {KERNEL_ADDRESS, 2, .guessed = false},
    {0x2345, 1, .guessed = true},
    {0x1010, 1, .guessed = false},
};

static void write_known(struct draft *draft)
{
    draft_begin_with_process(draft);
    struct recording_writer *writer = draft->writer;
    recording_writer_add_module(writer,
                                &(struct module){.kind = MODULE_KERNEL, .path = "[kernel]"});
    recording_writer_add_thread(writer, &(struct thread){812, 812, "", "shop"});
    uint32_t stack = recording_writer_add_stack(writer, known_stack, 3, NULL).node;
    struct location locations[] = {{"parse", "parse.h", 12, NULL}, {"serve", "shop.c", 340, NULL}};
    recording_writer_name_frame(writer, 2, &(struct frame_name){locations, 2, .start = 0x2300});
    struct frame_name hidden = {.cause = UNNAMED_KERNEL_HIDDEN, .start = KERNEL_ADDRESS};
    recording_writer_name_frame(writer, 3, &hidden);
    recording_writer_add_sample(writer, &(struct sample){5000999, PERIOD, 1, stack, 0, .end = 0});
    recording_writer_add_log(writer, 42, LOG_LEVEL_WARNING, "the kernel hides its addresses");
    draft_flush(draft, SECOND / 2, false);

    struct sample wait = {2000000, 0, 2, 0, SAMPLE_WAIT, .end = STACK_CUT_COPY_LIMIT};
    recording_writer_add_sample(writer, &wait);
    draft_flush(draft, SECOND, true);
}

static void assert_known_frames(const struct recording *recording)
{
    assert_int_equal(recording->frames.count, 4);
    const struct recorded_frame *frames = recording->frames.items;
    assert_int_equal(frames[1].name.count, 0);
    assert_int_equal(frames[1].name.cause, UNNAMED_PENDING);
    assert_int_equal(frames[1].name.start, 0x1010);
    assert_int_equal(frames[2].name.count, 2);
    assert_int_equal(frames[2].name.start, 0x2300);
    assert_location(&frames[2].name.locations[0], (struct location){"parse", "parse.h", 12, NULL});
    assert_location(&frames[2].name.locations[1], (struct location){"serve", "shop.c", 340, NULL});
    assert_int_equal(frames[3].name.cause, UNNAMED_KERNEL_HIDDEN);
    assert_int_equal(frames[3].name.start, KERNEL_ADDRESS);
    assert_int_equal(recording->stacks.count, 4);
    assert_stack(recording, 3, known_stack, 3);
}

static void assert_known_process(const struct recording *recording)
{
    assert_int_equal(recording->modules.count, 3);
    const struct module *modules = recording->modules.items;
    assert_string_equal(modules[1].path, "/usr/bin/shop");
    assert_int_equal(modules[1].build_id.size, 3);
    assert_memory_equal(modules[1].build_id.bytes, "\xab\x00\xef", 3);
    assert_int_equal(modules[2].kind, MODULE_KERNEL);
    assert_int_equal(modules[2].build_id.size, 0);

    assert_int_equal(recording->threads.count, 3);
    const struct thread *threads = recording->threads.items;
    assert_int_equal(threads[1].pid, 812);
    assert_int_equal(threads[1].tid, 815);
    assert_string_equal(threads[1].name, "worker");
    assert_int_equal(threads[2].tid, 812);
    assert_string_equal(threads[2].name, "");
    assert_string_equal(threads[2].process_name, "shop");
}

static void assert_known(const struct reading *reading)
{
    const struct recording *recording = &reading->recording;
    assert_null(recording->damage);
    assert_int_equal(recording->header.wall_time, 1700000000 * SECOND);
    assert_int_equal(recording->header.period, PERIOD);
    assert_string_equal(recording->header.host, "web-1");
    assert_string_equal(recording->header.system, "Linux 6.1.0 x86_64");
    assert_string_equal(recording->header.producer, "stackout 0.1.0");
    assert_string_equal(recording->header.target, "shop (pid 812)");
    assert_string_equal(recording->header.engine, "bpf");
    assert_string_equal(recording->header.analysis, "hotspots");
    assert_int_equal(recording->progress.duration, SECOND);
    assert_int_equal(recording->progress.lost_samples, 7);
    assert_known_process(recording);
    assert_known_frames(recording);

    assert_int_equal(recording->log.count, 1);
    assert_int_equal(recording->log.items[0].time, 42);
    assert_int_equal(recording->log.items[0].level, LOG_LEVEL_WARNING);
    assert_string_equal(recording->log.items[0].message, "the kernel hides its addresses");

    assert_int_equal(reading->samples.count, 2);
    assert_sample(&reading->samples.items[0], (struct sample){5000000, PERIOD, 1, 3, 0, .end = 0});
    assert_sample(&reading->samples.items[1],
                  (struct sample){2000000, 0, 2, 0, SAMPLE_WAIT, .end = STACK_CUT_COPY_LIMIT});
}

UNIT_TEST(every_field_returns_through_a_pipe)
{
    CLEANUP(draft_deinit) struct draft draft;
    write_known(&draft);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], draft.bytes, draft.size), draft.size);
    close(ends[1]);
    CLEANUP(reading_deinit) struct reading reading;
    assert_no_error(read_descriptor(ends[0], &reading));
    close(ends[0]);
    assert_known(&reading);
    assert_int_equal(reading.recording.size, draft.size);
}

/* The file stands for those that users hold, so it is never written again. */
UNIT_TEST(a_stored_recording_of_format_1_opens)
{
    CLEANUP(reading_deinit) struct reading reading;
    assert_no_error(read_path(TEST_DATA "/format-1/one-sample.stackout", &reading));
    assert_known(&reading);
}

struct symbolizer {
    struct frame_listener listener;
    struct recording_writer *writer;
    uint32_t calls;
};

static void name_after_offset(struct frame_listener *listener, uint32_t number,
                              const struct frame *frame)
{
    struct symbolizer *symbolizer = CONTAINER_OF(listener, struct symbolizer, listener);
    assert_int_equal(number, ++symbolizer->calls);
    AUTO_FREE char *function = heap_format("f%u", (unsigned)frame->offset);
    struct location location = {function, "shop.c", (uint32_t)frame->offset, NULL};
    struct frame_name name = {&location, 1, .start = frame->offset & ~0xfULL};
    recording_writer_name_frame(symbolizer->writer, number, &name);
}

static void assert_named_after_offset(const struct recorded_frame *frame)
{
    AUTO_FREE char *function = heap_format("f%u", (unsigned)frame->frame.offset);
    assert_int_equal(frame->name.count, 1);
    assert_location(frame->name.locations,
                    (struct location){function, "shop.c", (uint32_t)frame->frame.offset, NULL});
    assert_int_equal(frame->name.start, frame->frame.offset & ~0xfULL);
}

static size_t random_stack(uint64_t *seed, uint64_t offsets, struct frame frames[static 8])
{
    size_t count = unit_random(seed) % 9;
    for (size_t index = 0; index < count; index++)
        frames[index] =
            (struct frame){unit_random(seed) % offsets, 1, .guessed = unit_random(seed) % 9 == 0};
    return count;
}

/* Returns how many frames the writer numbered. */
static uint32_t round_trip_random_stacks(uint64_t offsets, size_t samples)
{
    CLEANUP(draft_deinit) struct draft draft;
    draft_begin_with_process(&draft);
    struct symbolizer symbolizer = {{name_after_offset}, draft.writer, 0};
    struct frame frames[8];
    uint64_t seed = offsets;
    for (size_t index = 0; index < samples; index++) {
        size_t count = random_stack(&seed, offsets, frames);
        uint32_t stack =
            recording_writer_add_stack(draft.writer, frames, count, &symbolizer.listener).node;
        struct sample sample = {unit_random(&seed) * MICROSECOND, index, 1, stack, 0, .end = 0};
        recording_writer_add_sample(draft.writer, &sample);
    }
    draft_flush(&draft, SECOND, true);

    CLEANUP(reading_deinit) struct reading reading;
    read_whole(draft.bytes, draft.size, &reading);
    assert_int_equal(reading.samples.count, samples);
    seed = offsets;
    for (size_t index = 0; index < samples; index++) {
        const struct sample *sample = &reading.samples.items[index];
        size_t count = random_stack(&seed, offsets, frames);
        assert_stack(&reading.recording, sample->stack, frames, count);
        assert_int_equal(sample->time, unit_random(&seed) * MICROSECOND);
        assert_int_equal(sample->weight, index);
    }
    for (size_t number = 1; number <= symbolizer.calls; number++)
        assert_named_after_offset(&reading.recording.frames.items[number]);
    return symbolizer.calls;
}

UNIT_TEST(stacks_that_share_frames_return_and_each_frame_is_told_once)
{
    assert_int_equal(round_trip_random_stacks(2, 5000), 4);
}

UNIT_TEST(stacks_and_names_survive_the_forgetting_of_tables)
{
    /* More numbers than there are distinct frames show that some were evicted. */
    assert_true(round_trip_random_stacks(100000, 120000) > 2 * 100000);
}

UNIT_TEST(a_known_stack_keeps_its_number)
{
    CLEANUP(draft_deinit) struct draft draft;
    draft_begin_with_process(&draft);
    struct frame other = {9, 1, .guessed = false};
    uint32_t stack = recording_writer_add_stack(draft.writer, known_stack + 1, 2, NULL).node;
    assert_int_not_equal(recording_writer_add_stack(draft.writer, &other, 1, NULL).node, stack);
    draft_flush(&draft, SECOND, false);
    assert_int_equal(recording_writer_add_stack(draft.writer, known_stack + 1, 2, NULL).node,
                     stack);
}

static struct frame *distinct_frames(size_t count)
{
    struct frame *frames = heap_allocate(count, sizeof(*frames));
    for (size_t index = 0; index < count; index++)
        frames[index] = (struct frame){0x1000 + count - index, 1, .guessed = false};
    return frames;
}

UNIT_TEST(a_later_chunk_renames_even_a_forgotten_frame)
{
    enum {
        COUNT = 200000
    };
    CLEANUP(draft_deinit) struct draft draft;
    draft_begin_with_process(&draft);
    AUTO_FREE struct frame *frames = distinct_frames(COUNT);
    struct symbolizer symbolizer = {{name_after_offset}, draft.writer, 0};
    recording_writer_add_stack(draft.writer, frames, COUNT, &symbolizer.listener);
    draft_flush(&draft, SECOND, false);
    struct location location = {"Shop.Checkout", "", 0, "Shop.dll"};
    struct frame_name name = {&location, 1, .start = 0x800, .kind = CODE_PRECOMPILED};
    recording_writer_name_frame(draft.writer, 1, &name);
    recording_writer_name_frame(draft.writer, COUNT, &name);
    draft_flush(&draft, SECOND, true);

    CLEANUP(reading_deinit) struct reading reading;
    read_whole(draft.bytes, draft.size, &reading);
    const struct recorded_frame *found = reading.recording.frames.items;
    for (size_t number = 1; number <= COUNT; number += COUNT - 1) {
        assert_location(found[number].name.locations, location);
        assert_int_equal(found[number].name.start, 0x800);
        assert_int_equal(found[number].name.kind, CODE_PRECOMPILED);
    }
    assert_named_after_offset(&found[2]);
}

/* Its nodes would also compress past the reader's limit on expansion. */
UNIT_TEST(the_deepest_stack_returns_and_a_deeper_one_fails_the_flush)
{
    CLEANUP(draft_deinit) struct draft draft;
    draft_begin_with_process(&draft);
    AUTO_FREE struct frame *frames = heap_allocate(RECORDING_MAX_DEPTH + 1, sizeof(*frames));
    for (size_t index = 0; index <= RECORDING_MAX_DEPTH; index++)
        frames[index].module = 1;
    uint32_t stack =
        recording_writer_add_stack(draft.writer, frames, RECORDING_MAX_DEPTH, NULL).node;
    draft_flush(&draft, SECOND, true);
    CLEANUP(reading_deinit) struct reading reading;
    read_whole(draft.bytes, draft.size, &reading);
    assert_stack(&reading.recording, stack, frames, RECORDING_MAX_DEPTH);

    recording_writer_add_stack(draft.writer, frames, RECORDING_MAX_DEPTH + 1, NULL);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    assert_error(recording_writer_flush(draft.writer, &(struct run_progress){0}, true, &bytes),
                 "deeper");
}

UNIT_TEST(long_strings_are_cut_between_characters_and_split_over_chunks)
{
    enum {
        COUNT = RECORDING_MAX_CHUNK_SIZE / RECORDING_MAX_STRING_SIZE + 8
    };
    CLEANUP(draft_deinit) struct draft draft;
    draft_begin(&draft);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_append_text(&text, "00000");
    while (text.size < RECORDING_MAX_STRING_SIZE + 100)
        buffer_append_text(&text, "\xe2\x82\xac");
    for (size_t index = 0; index < COUNT; index++) {
        text.bytes[0] = (uint8_t)('0' + index % 64);
        text.bytes[1] = (uint8_t)('0' + index / 64);
        recording_writer_add_log(draft.writer, 0, LOG_LEVEL_INFO, buffer_string(&text));
    }
    draft_flush(&draft, SECOND, true);

    CLEANUP(reading_deinit) struct reading reading;
    read_whole(draft.bytes, draft.size, &reading);
    assert_int_equal(reading.recording.log.count, COUNT);
    text.size = RECORDING_MAX_STRING_SIZE - 2;
    assert_string_equal(reading.recording.log.items[COUNT - 1].message, buffer_string(&text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_returns_through_a_pipe),
        cmocka_unit_test(a_stored_recording_of_format_1_opens),
        cmocka_unit_test(stacks_that_share_frames_return_and_each_frame_is_told_once),
        cmocka_unit_test(stacks_and_names_survive_the_forgetting_of_tables),
        cmocka_unit_test(a_known_stack_keeps_its_number),
        cmocka_unit_test(a_later_chunk_renames_even_a_forgotten_frame),
        cmocka_unit_test(the_deepest_stack_returns_and_a_deeper_one_fails_the_flush),
        cmocka_unit_test(long_strings_are_cut_between_characters_and_split_over_chunks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
