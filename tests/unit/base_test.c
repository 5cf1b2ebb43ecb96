/* The containers, the byte cursor and errors. */
#include <errno.h>

#include <stdio.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/utf8.h"
#include "unit.h"

static uint64_t read_clock(uint64_t *clock)
{
    return *clock += 2;
}

UNIT_TEST(min_and_max_read_a_clock_once)
{
    uint64_t clock = 0;
    assert_int_equal(MIN(3, read_clock(&clock)), 2);
    assert_int_equal(MIN(read_clock(&clock), 5), 4);
    assert_int_equal(MAX(5, read_clock(&clock)), 6);
    assert_int_equal(MAX(MIN(read_clock(&clock), 9), 7), 8);
    assert_int_equal(clock, 8);
}

UNIT_TEST(a_map_agrees_with_a_plain_table)
{
    enum {
        SIDE = 14
    }; /* just enough keys to keep the map nearly as full as it gets */
    uint64_t model[SIDE][SIDE] = {0};
    CLEANUP(map_deinit) struct map map = {0};
    uint64_t seed = 1;
    for (uint64_t step = 1; step <= 5000; step++) {
        uint64_t first = unit_random(&seed) % SIDE;
        uint64_t second = unit_random(&seed) % SIDE;
        model[first][second] = unit_random(&seed) % 5 ? step : 0;
        if (model[first][second])
            map_put(&map, first, second, step);
        else
            map_remove(&map, first, second);

        size_t count = 0;
        for (unsigned key = 0; key < SIDE * SIDE; key++) {
            assert_int_equal(map_get(&map, key / SIDE, key % SIDE), model[key / SIDE][key % SIDE]);
            count += model[key / SIDE][key % SIDE] != 0;
        }
        assert_int_equal(map.count, count);
        map_each (entry, &map)
            count -= entry->value == model[entry->first][entry->second];
        assert_int_equal(count, 0);
    }
}

UNIT_TEST(a_cursor_reads_little_endian_and_stays_failed_past_its_end)
{
    struct cursor cursor = cursor_over("\x01\x02\x03\x04\x05\x06\x07\x08\x09", 9);
    assert_int_equal(cursor_u8(&cursor), 0x01);
    assert_int_equal(cursor_u16(&cursor), 0x0302);
    assert_int_equal(cursor_u32(&cursor), 0x07060504);
    assert_false(cursor.failed);
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_null(cursor_bytes(&cursor, 0));
    assert_true(cursor.failed);
}

UNIT_TEST(slices_and_strings_stay_inside_their_bytes)
{
    struct cursor cursor = cursor_over("ab\0cd\0", 6);
    struct cursor slice = cursor_slice(&cursor, 5);
    assert_string_equal(cursor_string(&slice), "ab");
    assert_string_equal(cursor_string(&slice), "");
    assert_true(slice.failed);
    assert_false(cursor.failed);
    assert_true(cursor_slice(&cursor, UINT64_MAX).failed);
    assert_true(cursor.failed);
}

UNIT_TEST(leb128_has_the_standard_bytes)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    buffer_append_uleb128(&buffer, 127);
    buffer_append_uleb128(&buffer, 300);
    buffer_append_sleb128(&buffer, -64);
    buffer_append_sleb128(&buffer, 64);
    buffer_append_sleb128(&buffer, -129);
    assert_int_equal(buffer.size, 8);
    assert_memory_equal(buffer.bytes, "\x7f\xac\x02\x40\xc0\x00\xff\x7e", 8);
}

UNIT_TEST(leb128_returns_around_every_power_of_two)
{
    for (unsigned step = 0; step < 64 * 3; step++) {
        uint64_t value = (1ULL << step / 3) + step % 3 - 1;
        CLEANUP(buffer_deinit) struct buffer buffer = {0};
        buffer_append_uleb128(&buffer, value);
        buffer_append_sleb128(&buffer, (int64_t)value);
        buffer_append_sleb128(&buffer, (int64_t)-value);
        struct cursor cursor = cursor_over(buffer.bytes, buffer.size);
        assert_int_equal(cursor_uleb128(&cursor), value);
        assert_int_equal(cursor_sleb128(&cursor), value);
        assert_int_equal(cursor_sleb128(&cursor), -value);
        assert_int_equal(cursor.left, 0);
        assert_false(cursor.failed);
    }
}

UNIT_TEST(leb128_that_is_cut_or_endless_fails)
{
    uint8_t bytes[12];
    memset(bytes, 0xff, sizeof(bytes));
    bytes[11] = 0;
    for (size_t size = 0; size <= sizeof(bytes); size++) {
        struct cursor cursor = cursor_over(bytes, size);
        assert_int_equal(cursor_uleb128(&cursor), 0);
        assert_true(cursor.failed);
    }
}

UNIT_TEST(interning_numbers_each_distinct_run_once)
{
    CLEANUP(intern_deinit) struct intern_table table = {0};
    assert_int_equal(intern_string(&table, NULL), 0);
    assert_int_equal(intern_string(&table, ""), 0);
    assert_int_equal(intern_bytes(&table, "a\0", 1), 1);
    assert_int_equal(intern_bytes(&table, "a\0", 2), 2);
    const char *first = intern_get(&table, 1);
    for (unsigned step = 0; step < 4000; step++) {
        AUTO_FREE char *text = heap_format("a long name, number %u", step % 2000);
        assert_int_equal(intern_string(&table, text), 3 + step % 2000);
        assert_string_equal(intern_get(&table, 3 + step % 2000), text);
    }
    assert_ptr_equal(intern_get(&table, 1), first);
    assert_string_equal(intern_get(&table, 0), "");
}

UNIT_TEST(an_arena_gives_zeroed_aligned_room_that_never_overlaps)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct buffer pieces[200];
    uint64_t seed = 1;
    for (size_t index = 0; index < COUNT_OF(pieces); index++) {
        size_t size = index == 100 ? 300000 : unit_random(&seed) % 300;
        pieces[index] = (struct buffer){arena_allocate(&arena, size), size, size};
        assert_int_equal((uintptr_t)pieces[index].bytes % 8, 0);
        for (size_t at = 0; at < size; at++)
            pieces[index].bytes[at] += index + 1;
    }
    for (size_t index = 0; index < COUNT_OF(pieces); index++) {
        for (size_t at = 0; at < pieces[index].size; at++)
            assert_int_equal(pieces[index].bytes[at], index + 1);
    }
    assert_string_equal(arena_copy(&arena, "eight ch+", 8), "eight ch");
}

UNIT_TEST(an_array_can_be_pushed_its_own_item)
{
    AUTO_ARRAY ARRAY(size_t) array = {0};
    array_push(&array, 7);
    while (array.count < 100)
        array_push(&array, array.items[0]);
    size_t sum = 0;
    array_each (item, &array)
        sum += *item;
    assert_int_equal(sum, 700);
}

UNIT_TEST(an_error_keeps_its_lines_in_order_and_its_code)
{
    struct error *error = error_system(EACCES, "opening %s", "its memory");
    error = error_add(error_wrap(error, "cannot attach to %d", 812), "use sudo");
    assert_int_equal(error->code, EACCES);
    assert_false(error->usage);
    assert_error(error,
                 "cannot attach to 812; opening its memory failed: Permission denied; use sudo");

    error = error_wrap(error_usage("no such flag"), "wrong usage");
    assert_true(error->usage);
    error_free(error);
    assert_error(error_system(0, "reading"), "reading failed: the system gave no reason");
}

static const char *cut_to(size_t limit, const char *text)
{
    static char copy[32];
    snprintf(copy, sizeof(copy), "%s", text);
    utf8_cut(copy, limit);
    utf8_from_modified(copy);
    return copy;
}

#define MODIFIED_ROCKET "\xed\xa0\xbd\xed\xba\x80"

UNIT_TEST(modified_utf8_becomes_utf8)
{
    assert_string_equal(cut_to(31, "ä東🚀" MODIFIED_ROCKET "\xc0\x80"), "ä東🚀🚀\\0");
    assert_string_equal(cut_to(31, "\xed\xba\x80-\xed\xa0\xbd"), "\ufffd-\ufffd");
}

UNIT_TEST(a_cut_leaves_whole_characters)
{
    for (size_t limit = 1; limit <= 8; limit++) {
        assert_string_equal(cut_to(limit, "a🚀"), limit < 5 ? "a" : "a🚀");
        assert_string_equal(cut_to(limit, "a" MODIFIED_ROCKET), limit < 7 ? "a" : "a🚀");
        assert_string_equal(cut_to(limit, "東ä"), limit < 3 ? "" : limit < 5 ? "東" : "東ä");
    }
    /* A text that was not cut keeps every byte. */
    assert_string_equal(cut_to(15, "caf\xe9"), "caf\xe9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(min_and_max_read_a_clock_once),
        cmocka_unit_test(a_map_agrees_with_a_plain_table),
        cmocka_unit_test(a_cursor_reads_little_endian_and_stays_failed_past_its_end),
        cmocka_unit_test(slices_and_strings_stay_inside_their_bytes),
        cmocka_unit_test(leb128_has_the_standard_bytes),
        cmocka_unit_test(leb128_returns_around_every_power_of_two),
        cmocka_unit_test(leb128_that_is_cut_or_endless_fails),
        cmocka_unit_test(interning_numbers_each_distinct_run_once),
        cmocka_unit_test(an_arena_gives_zeroed_aligned_room_that_never_overlaps),
        cmocka_unit_test(an_array_can_be_pushed_its_own_item),
        cmocka_unit_test(an_error_keeps_its_lines_in_order_and_its_code),
        cmocka_unit_test(modified_utf8_becomes_utf8),
        cmocka_unit_test(a_cut_leaves_whole_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
