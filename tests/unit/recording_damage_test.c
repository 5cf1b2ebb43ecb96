/* The reader, on files that are cut, corrupt, foreign, hostile or from a later release. */
#include "recording/chunk.h"
#include "recording/layout.h"
#include "recording_fixture.h"

enum {
    FLUSHES = 4,
    SAMPLES_PER_FLUSH = 10,
};

/* A recording, and its size after the header and after each flush. */
struct flushed {
    struct draft draft;
    size_t ends[FLUSHES + 1];
};

static void write_flushed(struct flushed *flushed)
{
    struct draft *draft = &flushed->draft;
    draft_begin_with_process(draft);
    flushed->ends[0] = draft->size;
    uint64_t seed = 1;
    for (size_t flush = 1; flush <= FLUSHES; flush++) {
        for (size_t index = 0; index < SAMPLES_PER_FLUSH; index++) {
            struct frame frames[] = {{unit_random(&seed) % 20, 1, .guessed = false},
                                     {0x1000, 1, .guessed = false}};
            uint32_t stack = recording_writer_add_stack(draft->writer, frames, 2, NULL).node;
            struct sample sample = {unit_random(&seed) % SECOND, PERIOD, 1, stack, 0, .end = 0};
            recording_writer_add_sample(draft->writer, &sample);
        }
        draft_flush(draft, flush * SECOND, flush == FLUSHES);
        flushed->ends[flush] = draft->size;
    }
}

static void assert_damage(const struct reading *reading, const char *words)
{
    const char *damage = reading->recording.damage ? reading->recording.damage : "none";
    if (!strstr(damage, words))
        fail_msg("expected damage with \"%s\", got: %s", words, damage);
}

/* The first `size` bytes are damaged from `fault` on: every chunk before that must be read. */
static void assert_reads_up_to(const struct flushed *flushed, size_t size, size_t fault,
                               const struct reading *whole)
{
    CLEANUP(reading_deinit) struct reading reading;
    struct error *error = read_bytes(flushed->draft.bytes, size, &reading);
    if (fault < flushed->ends[0]) {
        assert_error(error, "cannot read");
        return;
    }
    assert_no_error(error);
    size_t intact = 0;
    while (flushed->ends[intact + 1] <= fault)
        intact++;
    AUTO_FREE char *place = heap_format("at byte %u", (unsigned)flushed->ends[intact]);
    assert_damage(&reading, place);
    assert_int_equal(reading.recording.progress.duration, intact * SECOND);
    assert_int_equal(reading.samples.count, intact * SAMPLES_PER_FLUSH);
    for (size_t index = 0; index < reading.samples.count; index++)
        assert_sample(&reading.samples.items[index], whole->samples.items[index]);
}

UNIT_TEST(every_prefix_and_every_changed_byte_give_the_chunks_before)
{
    struct flushed flushed;
    write_flushed(&flushed);
    struct draft *draft = &flushed.draft;
    CLEANUP(reading_deinit) struct reading whole;
    read_whole(draft->bytes, draft->size, &whole);
    uint64_t seed = 2;
    for (size_t at = 0; at < draft->size; at++) {
        assert_reads_up_to(&flushed, at, at, &whole);
        char original = draft->bytes[at];
        draft->bytes[at] = (char)(original ^ (1 + unit_random(&seed) % 255));
        assert_reads_up_to(&flushed, draft->size, at, &whole);
        draft->bytes[at] = original;
    }
    draft_deinit(draft);
}

/* A file with a header and nothing else, to append chunks to. */
static struct buffer forge(void)
{
    CLEANUP(draft_deinit) struct draft draft;
    draft_begin(&draft);
    struct buffer file = {0};
    buffer_append(&file, draft.bytes, draft.size);
    return file;
}

static void forge_chunk(struct buffer *file, uint32_t kind, const void *bytes, size_t size)
{
    CLEANUP(chunk_packer_deinit) struct chunk_packer packer = {0};
    struct buffer payload = {(uint8_t *)bytes, size, size};
    assert_true(chunk_pack(&packer, kind, &payload, 1, file));
}

/* As a later release might write it, with something unknown at each place that allows one. */
/* clang-format off */
static const uint8_t later_payload[] = {
    99, 3,                1, 2, 3,
    SECTION_STRINGS, 2,   'a', 0,
    SECTION_MODULES, 7,   77, 1, 41, 2, 0xff, 0xff, 0,
    SECTION_THREADS, 7,   5, 6, 1, 2, 40, 9, 0,
    SECTION_FRAMES, 10,   1, 0x20, 40, 9, 2, 1, 0,   1, 1, 0,
    SECTION_NAMES, 15,    1, 4, 1, 1, 0, 3, 41, 0, 0,   1, 0, 0, 2, 77, 0,
    SECTION_NODES, 4,     0, 1,   1, 1,
    SECTION_SAMPLES, 14,  10, 1, 3, 2, 77, 0,   5, 1, 4, 40, 9, 4, 77, 0,
    SECTION_LOG, 4,       8, 77, 1, 0,
    SECTION_PROGRESS, 6,  50, 40, 9, 2, 3, 0,
    SECTION_END, 3,       40, 9, 0,
};
/* clang-format on */

UNIT_TEST(what_a_later_release_adds_is_skipped)
{
    CLEANUP(buffer_deinit) struct buffer file = forge();
    forge_chunk(&file, 99, "\xff\xff", 2);
    forge_chunk(&file, CHUNK_DATA, later_payload, sizeof(later_payload));
    forge_chunk(&file, 100, "", 0);
    CLEANUP(reading_deinit) struct reading reading;
    read_whole(file.bytes, file.size, &reading);

    const struct recording *recording = &reading.recording;
    assert_int_equal(recording->modules.items[1].kind, MODULE_NATIVE);
    assert_string_equal(recording->modules.items[1].path, "a");
    assert_int_equal(recording->threads.items[1].tid, 6);
    assert_stack(recording, 2,
                 (struct frame[]){{0x21, 1, .guessed = false}, {0x20, 1, .guessed = true}}, 2);
    assert_location(recording->frames.items[1].name.locations, (struct location){"a", "", 3, NULL});
    assert_int_equal(recording->frames.items[1].name.start, 0x1c);
    assert_int_equal(recording->frames.items[2].name.cause, UNNAMED_NO_SYMBOL);
    assert_int_equal(recording->log.items[0].level, LOG_LEVEL_INFO);
    assert_int_equal(recording->progress.lost_samples, 3);
    /* The sample of an unknown kind is dropped, and the next still counts from its time. */
    assert_int_equal(reading.samples.count, 1);
    assert_sample(reading.samples.items,
                  (struct sample){15000, PERIOD, 1, 2, SAMPLE_CPU, .end = STACK_CUT_OTHER});
}

static void assert_indexes_valid(const struct reading *reading)
{
    const struct recording *recording = &reading->recording;
    for (size_t number = 1; number < recording->modules.count; number++)
        assert_in_range(recording->modules.items[number].kind, 0, MODULE_KIND_COUNT - 1);
    for (size_t number = 1; number < recording->frames.count; number++) {
        const struct recorded_frame *frame = &recording->frames.items[number];
        assert_in_range(frame->frame.module, 1, recording->modules.count - 1);
        assert_in_range(frame->name.cause, 0, UNNAMED_CAUSE_COUNT - 1);
        for (size_t index = 0; index < frame->name.count; index++)
            assert_in_range(strlen(frame->name.locations[index].function), 0, 2);
    }
    for (size_t number = 1; number < recording->stacks.count; number++) {
        assert_in_range(recording->stacks.items[number].parent, 0, number - 1);
        assert_in_range(recording->stacks.items[number].frame, 1, recording->frames.count - 1);
    }
    array_each (sample, &reading->samples) {
        assert_in_range(sample->thread, 1, recording->threads.count - 1);
        assert_in_range(sample->stack, 0, recording->stacks.count - 1);
        assert_in_range(sample->kind, 0, SAMPLE_KIND_COUNT - 1);
        assert_in_range(sample->end, 0, STACK_END_COUNT - 1);
    }
}

UNIT_TEST(wrong_records_under_a_right_checksum_give_only_valid_indexes)
{
    static const uint8_t values[] = {0, 1, 2, 3, 4, 5, 9, 0x40, 0x7f, 0x80, 0xff};
    CLEANUP(buffer_deinit) struct buffer file = forge();
    size_t header_size = file.size;
    uint64_t seed = 3;
    for (int round = 0; round < 2000; round++) {
        uint8_t payload[sizeof(later_payload)];
        memcpy(payload, later_payload, sizeof(payload));
        for (int change = 0; change <= round % 3; change++) {
            size_t at = unit_random(&seed) % sizeof(payload);
            payload[at] = values[unit_random(&seed) % sizeof(values)];
        }
        file.size = header_size;
        forge_chunk(&file, CHUNK_DATA, payload, sizeof(payload));
        CLEANUP(reading_deinit) struct reading reading;
        assert_no_error(read_bytes(file.bytes, file.size, &reading));
        assert_indexes_valid(&reading);
    }
}

static void assert_file_damage(const struct buffer *file, const char *words)
{
    CLEANUP(reading_deinit) struct reading reading;
    assert_no_error(read_bytes(file->bytes, file->size, &reading));
    assert_damage(&reading, words);
}

/* Reads a sound chunk, followed by one whose only section repeats a record. */
static void assert_flood_refused(enum section_kind kind, const char *record, size_t size,
                                 size_t count, const char *words)
{
    CLEANUP(buffer_deinit) struct buffer payload = {0};
    buffer_append_uleb128(&payload, kind);
    buffer_append_uleb128(&payload, size * count);
    for (size_t index = 0; index < count; index++)
        buffer_append(&payload, record, size);
    CLEANUP(buffer_deinit) struct buffer file = forge();
    forge_chunk(&file, CHUNK_DATA, later_payload, sizeof(later_payload));
    forge_chunk(&file, CHUNK_DATA, payload.bytes, payload.size);
    assert_file_damage(&file, words);
}

UNIT_TEST(tables_and_stacks_past_their_limits_are_refused)
{
    assert_flood_refused(SECTION_NODES, "\x01\x02", 2, RECORDING_MAX_DEPTH, "2,097,152 frames");
    assert_flood_refused(SECTION_MODULES, "\0\0\0", 3, RECORDING_MAX_TABLE_COST / COST_MODULE,
                         "384 MiB");
}

UNIT_TEST(a_chunk_that_claims_too_much_is_refused_unread)
{
    CLEANUP(buffer_deinit) struct buffer file = forge();
    size_t header_size = file.size;
    uint32_t bomb[] = {CHUNK_DATA, 0, 1000, 0};
    bomb[3] = (uint32_t)crc32(0, (uint8_t *)bomb, 12);
    buffer_append(&file, bomb, sizeof(bomb));
    assert_file_damage(&file, "past the limits");

    file.size = header_size;
    buffer_append(&file, (uint32_t[]){CHUNK_DATA, UINT32_MAX, 1, 0}, sizeof(bomb));
    assert_file_damage(&file, "past the limits");
}

UNIT_TEST(bytes_after_the_end_are_reported)
{
    CLEANUP(buffer_deinit) struct buffer file = forge();
    forge_chunk(&file, CHUNK_DATA, later_payload, sizeof(later_payload));
    buffer_append_text(&file, "\n");
    assert_file_damage(&file, "follows its end");
}

static void assert_bytes_refused(const void *bytes, size_t size, const char *words)
{
    CLEANUP(reading_deinit) struct reading reading;
    struct error *error = read_bytes(bytes, size, &reading);
    assert_int_equal(error ? error->lines.count : 0, 3); /* the headline, cause and remedy */
    assert_error(error, words);
}

static void assert_path_refused(const char *path, const char *words)
{
    CLEANUP(reading_deinit) struct reading reading;
    assert_error(read_path(path, &reading), words);
}

#define assert_text_refused(text, words) assert_bytes_refused(text, sizeof(text) - 1, words)

UNIT_TEST(what_is_no_recording_is_refused_with_the_cause)
{
    assert_path_refused(TEST_DATA "/missing.stackout", "No such file");
    assert_path_refused(TEST_DATA, "Is a directory");
    assert_text_refused("", "is empty");
    assert_text_refused("main;parse 12\n", "not a stackout recording");
    assert_text_refused("PERFILE2\x68\0\0\0\0\0\0\0", "perf.data");
    assert_text_refused("\x1f\x8b\x08\0", "unpack it");
    assert_text_refused("\x89STK", "cut short");
    assert_text_refused(RECORDING_MAGIC "\0\x02\0\0\0", "in format 2");

    assert_text_refused("\x89STKOUT\n\x1a\n\0\x01\0\0\0", "as text");
    assert_text_refused("\x89STKOUT\r\r\n\x1a\r\n\0\x01\0\0\0", "as text");
    assert_text_refused("\x09STKOUT\r\n\x1a\n\0\x01\0\0\0", "as text");
    assert_text_refused("\xef\xbf\xbdSTKOUT\r\n\x1a\n\0\x01\0\0\0", "as text");
    assert_text_refused("\xff\xfe\x30\x20S\0T\0K\0O\0U\0T\0\r\0\n\0", "as text");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_prefix_and_every_changed_byte_give_the_chunks_before),
        cmocka_unit_test(what_a_later_release_adds_is_skipped),
        cmocka_unit_test(wrong_records_under_a_right_checksum_give_only_valid_indexes),
        cmocka_unit_test(tables_and_stacks_past_their_limits_are_refused),
        cmocka_unit_test(a_chunk_that_claims_too_much_is_refused_unread),
        cmocka_unit_test(bytes_after_the_end_are_reported),
        cmocka_unit_test(what_is_no_recording_is_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
