/* The sample table: its group_by, and that a metric's declaration is all that views, exports, diff
 * and the page need. */
#include <zlib.h>

#include "export/formats.h"
#include "export/page.h"
#include "export/page/recording.h"
#include "recording_fixture.h"
#include "report/diff/diff_text.h"
#include "report/views.h"

UNIT_TEST(groups_equal_a_direct_count)
{
    enum {
        THREADS = 7,
        STACKS = 300,
        ENDS = 3,
    };
    AUTO_FREE uint64_t(*expected)[STACKS][ENDS] = heap_allocate(THREADS, sizeof(*expected));
    AUTO_ARRAY sample_groups groups = {0};
    CLEANUP(group_by_deinit) struct group_by index = {0};
    uint64_t seed = 1;
    size_t distinct = 0;
    for (int round = 0; round < 20000; round++) {
        struct sample_group sample = {.cost = {1, 1 + unit_random(&seed) % 9}};
        sample.thread = unit_random(&seed) % THREADS;
        sample.stack = unit_random(&seed) % STACKS;
        sample.end = unit_random(&seed) % ENDS;
        /* Few distinct hashes, so that only the comparison of keys tells groups apart. */
        uint32_t hash = group_by_hash(&sample) & 0xff800000;
        group_by_prefetch_group(&index, &groups, hash);
        uint32_t position = group_by_add(&index, &groups, &sample, hash);
        uint64_t *sum = &expected[sample.thread][sample.stack][sample.end];
        if (!*sum)
            assert_int_equal(position, distinct++);
        *sum += sample.cost.weight;
        assert_int_equal(groups.items[position].cost.weight, *sum);
    }
    assert_int_equal(groups.count, distinct);
}

static bool read_written(const struct recording *recording, const struct sample *sample,
                         struct sample_group *group)
{
    (void)recording;
    group->cost.weight = sample->wait.bytes;
    return sample->wait.flags & WAIT_WRITES;
}

/* A recording in which `save` writes 3 blocks of 4,096 bytes, and the metrics with one more: those
 * bytes. */
struct fixture {
    int fd;
    char *path;
    ARRAY(struct metric_declaration) declarations;
    struct log log;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = heap_allocate(1, sizeof(*fixture));
    array_each (declared, &metric_declarations)
        array_push(&fixture->declarations, *declared);
    array_push(&fixture->declarations,
               (struct metric_declaration){"written", "bytes written", "what reached a disk",
                                           UNIT_BYTES, SAMPLE_DISK_REQUEST, METRIC_IS_SAMPLED,
                                           read_written});

    CLEANUP(draft_deinit) struct draft draft;
    draft_begin_with_process(&draft);
    uint32_t stack =
        recording_writer_add_stack(draft.writer, &(struct frame){0x1000, .module = 1}, 1, NULL)
            .node;
    struct location save = {"save", "save.c", .line = 7};
    /* Only shared code has a row in every view. */
    struct frame_name name = {&save, 1, .start = 0x1000}, sharer = name;
    name.shared = &(struct shared_code){&sharer, 1, 2};
    recording_writer_name_frame(draft.writer, 1, &name);
    for (unsigned index = 0; index < 4; index++) {
        struct sample sample = {index * SECOND, MILLISECOND, 1, stack, .kind = SAMPLE_DISK_REQUEST};
        sample.wait = (struct wait){WAIT_DISK, index ? WAIT_WRITES : 0, MILLISECOND, .bytes = 4096};
        recording_writer_add_sample(draft.writer, &sample);
    }
    draft_flush(&draft, 5 * SECOND, true);
    fixture->fd = memfd_create("recording", MFD_CLOEXEC);
    assert_int_equal(write(fixture->fd, draft.bytes, draft.size), draft.size);
    fixture->path = heap_format("/proc/self/fd/%d", fixture->fd);
    fixture->log.write = log_ignore;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    close(fixture->fd);
    free(fixture->path);
    array_deinit(&fixture->declarations);
    free(fixture);
    return 0;
}

static struct query query_of(struct fixture *fixture, const char *metric)
{
    return (struct query){
        fixture->path, .metric = metric,
        .declarations = {fixture->declarations.items, fixture->declarations.count},
        .log = &fixture->log};
}

static void assert_holds(struct buffer *text, const char *words)
{
    if (!memmem(text->bytes, text->size, words, strlen(words)))
        fail_msg("expected %s in: %s", words, buffer_string(text));
}

/* Takes gzip or zlib. */
static void inflate_in_place(struct buffer *bytes)
{
    struct buffer plain = {0};
    z_stream stream = {bytes->bytes, (uInt)bytes->size, .avail_out = 1 << 20};
    stream.next_out = buffer_extend(&plain, stream.avail_out);
    assert_int_equal(inflateInit2(&stream, MAX_WBITS + 32), Z_OK);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    plain.size = stream.total_out;
    inflateEnd(&stream);
    buffer_deinit(bytes);
    *bytes = plain;
}

UNIT_TEST(a_new_metric_is_in_every_generic_view)
{
    static const char *const expected[][2] = {
        [TABLE_TEXT] = {"3 samples, 12,288 bytes written\n", "100.0%"},
        [TABLE_CSV] = {"bytes,", "100.0,12288,3,"},
        [TABLE_JSON] = {"\"written_bytes\": 12288", "bytes\": 12288, "},
    };
    size_t shown = 0;
    for (size_t index = 0; index < view_count; index++) {
        for (enum table_format format = 0;
             views[index]->takes_metric && format < COUNT_OF(expected); format++) {
            CLEANUP(query_deinit) struct query query = query_of(*state, "Written");
            CLEANUP(buffer_deinit) struct buffer text = {0};
            struct report report = {.query = &query, .format = format, .limit = 9, .text = &text};
            assert_no_error(views_run(views[index], report, false));
            assert_holds(&text, expected[format][0]);
            assert_holds(&text, expected[format][1]);
            assert_null(strstr(buffer_string(&text), "seconds"));
        }
        shown += views[index]->takes_metric;
    }
    assert_true(shown >= 6);
}

UNIT_TEST(a_new_metric_is_in_every_export)
{
    static const char *const expected[][3] = {
        {"folded", "worker;save 12288\n", "worker"},
        {"pprof", "\x32\x07written",
         "\x32\x05"
         "bytes"}, /* entries of its string table */
        {"firefox", "\"weightType\": \"bytes\"", "\"value\": \"bytes written\""},
        {"chrome", "\"name\": \"written\", \"ph\": \"C\"", "\"args\": {\"bytes\": 4096}"},
        {"callgrind", "event: Written: bytes written\n", "totals: 12288 3\n"},
    };
    assert_int_equal(export_format_count, COUNT_OF(expected));
    for (size_t index = 0; index < export_format_count; index++) {
        const struct export_format *format = export_formats[index];
        CLEANUP(query_deinit) struct query query = query_of(*state, "written");
        struct export_stream stream = {0};
        assert_string_equal(format->name, expected[index][0]);
        assert_no_error(export_run(format, &query, &stream));
        if (format->is_binary)
            inflate_in_place(&stream.bytes);
        assert_holds(&stream.bytes, expected[index][1]);
        assert_holds(&stream.bytes, expected[index][2]);
        buffer_deinit(&stream.bytes);
    }
}

UNIT_TEST(a_new_metric_is_compared_under_a_time_filter)
{
    struct fixture *fixture = *state;
    CLEANUP(query_deinit) struct query before = query_of(fixture, "written");
    CLEANUP(query_deinit) struct query after = query_of(fixture, "written");
    filter_add_time(&before.filter, (struct time_range){0, 2 * SECOND});
    CLEANUP(comparison_deinit)
    struct comparison comparison = {{&before, &after}, .log = &fixture->log};
    assert_no_error(comparison_run(&comparison, DIFF_BY_TOTAL));

    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct diff_report report = {&comparison, .lists_all = true, .limit = 9};
    diff_text_append(&report, &text);
    assert_holds(&text, "1 sample, 4,096 bytes written");
    struct json json = {.text = &text};
    json_open(&json, NULL, '{');
    diff_report_append_json(&report, &json);
    assert_holds(&text, "\"metric\": \"written\"");
    assert_holds(&text, "\"before_bytes\": 4096");
    assert_holds(&text, "\"after_bytes\": 12288");
}

static struct buffer unpack_page(struct buffer *page)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const char *next = strstr(buffer_string(page), page_before_data) + strlen(page_before_data);
    struct buffer data = {0};
    for (uint32_t bits = 0, count = 0; *next && strchr(digits, *next); next++) {
        bits = (bits & 0xff) << 6 | (uint32_t)(strchr(digits, *next) - digits);
        if ((count += 6) >= 8)
            buffer_append_byte(&data, (uint8_t)(bits >> (count -= 8)));
    }
    inflate_in_place(&data);
    return data;
}

UNIT_TEST(a_new_metric_is_in_the_page)
{
    CLEANUP(query_deinit) struct query query = query_of(*state, NULL);
    CLEANUP(buffer_deinit) struct buffer page = {0};
    assert_no_error(page_of_recording(&query, &(page_folders){0}, &page));
    CLEANUP(buffer_deinit) struct buffer data = unpack_page(&page);
    assert_holds(&data, "\"key\": \"written\"");
    assert_holds(&data, "\"noun\": \"bytes written\", \"unit\": \"bytes\", \"rows\": \"counts\"");
    static const char column[] = "counts.weight\0\3\x80\x20\x80\x20\x80\x20"; /* 3 times 4,096 */
    assert_non_null(memmem(data.bytes, data.size, column, sizeof(column) - 1));
}

UNIT_TEST(a_new_metric_is_suggested)
{
    CLEANUP(query_deinit) struct query query = query_of(*state, "writen");
    assert_error(query_run(&query), "did you mean written?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_equal_a_direct_count),
        cmocka_unit_test(a_new_metric_is_in_every_generic_view),
        cmocka_unit_test(a_new_metric_is_in_every_export),
        cmocka_unit_test(a_new_metric_is_compared_under_a_time_filter),
        cmocka_unit_test(a_new_metric_is_in_the_page),
        cmocka_unit_test(a_new_metric_is_suggested),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
