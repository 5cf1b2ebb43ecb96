#include "cli/options/options.h"
#include "os/os.h"
#include "unit.h"

#define REFUSED UINT64_MAX

static uint64_t outcome(struct error *error, const uint64_t *value)
{
    if (!error)
        return *value;
    assert_true(error->usage);
    error_free(error);
    return REFUSED;
}

static uint64_t seconds(const char *text)
{
    uint64_t value = 0;
    return outcome(option_seconds(&(struct option_use){.value = text}, &value), &value);
}

static uint64_t bytes(const char *text)
{
    uint64_t value = 0;
    return outcome(option_bytes(&(struct option_use){.value = text}, 16, 1 << 30, &value), &value);
}

static uint64_t hertz(const char *text)
{
    uint64_t value = 0;
    return outcome(option_frequency(&(struct option_use){.value = text}, 20000, &value), &value);
}

UNIT_TEST(times_are_exact)
{
    assert_int_equal(seconds("0.1"), 100 * MILLISECOND);
    assert_int_equal(seconds(".5"), 500 * MILLISECOND);
    assert_int_equal(seconds("1.000000001"), SECOND + 1);
    assert_int_equal(seconds("010s"), 10 * SECOND);
    assert_int_equal(seconds("250 ms"), 250 * MILLISECOND);
    assert_int_equal(seconds("1.5m"), 90 * SECOND);
    assert_int_equal(seconds("2h"), 7200 * SECOND);
    const char *wrong[] = {".", "s", "1e3", "0x10", "+1", "1.2.3", "18446744074"};
    for (size_t index = 0; index < COUNT_OF(wrong); index++)
        assert_int_equal(seconds(wrong[index]), REFUSED);
}

UNIT_TEST(times_are_taken_as_people_type_them)
{
    static const struct {
        const char *text;
        uint64_t seconds;
    } times[] = {
        {"1m30s", 90},        {"1h 30m", 5400},  {"1H30M", 5400},
        {"2M30S", 150},       {"1w", 604800},    {"7 days", 604800},
        {" 2 Hours\r", 7200}, {"an hour", 3600}, {"3mo", 7776000},
        {"1 year", 31536000}, {"1.5 mins", 90},  {"1 day, 2 hours and 5 seconds", 93605},
    };
    for (size_t index = 0; index < COUNT_OF(times); index++)
        assert_int_equal(seconds(times[index].text), times[index].seconds * SECOND);
    const char *wrong[] = {"3M",   "1y3M",  "1h30",         "30s1m",
                           "1m1m", "1 30s", "1,5h",         "1h,",
                           "a",    "a 5s",  "2 fortnights", "99y99999999999999999999d"};
    for (size_t index = 0; index < COUNT_OF(wrong); index++)
        assert_int_equal(seconds(wrong[index]), REFUSED);
}

UNIT_TEST(rates_and_percentages_take_their_units)
{
    assert_int_equal(hertz("99"), 99);
    assert_int_equal(hertz("99Hz"), 99);
    assert_int_equal(hertz("99 hz"), 99);
    assert_int_equal(hertz("2.5kHz"), 2500);
    const char *wrong[] = {"0", "99.5", "10ms", "21kHz", "1k5Hz"};
    for (size_t index = 0; index < COUNT_OF(wrong); index++)
        assert_int_equal(hertz(wrong[index]), REFUSED);
    double percent = 0;
    assert_no_error(option_percent(&(struct option_use){.value = "2.5 %"}, &percent));
    assert_true(percent == 2.5);
    uint64_t whole = 0;
    assert_no_error(option_whole_percent(&(struct option_use){.value = "80%"}, &whole));
    assert_int_equal(whole, 80);
}

UNIT_TEST(sizes_count_in_1024s)
{
    assert_int_equal(bytes("16"), 16);
    assert_int_equal(bytes("512k"), 512 << 10);
    assert_int_equal(bytes("1.5MiB"), 3 << 19);
    assert_int_equal(bytes("1G"), 1 << 30);
    assert_int_equal(bytes("2 megabytes"), 2 << 20);
    assert_int_equal(bytes("256Mi"), 256 << 20);
    const char *wrong[] = {"15", "1025M", "100.5", "1T", "-1K", "17179869185G"};
    for (size_t index = 0; index < COUNT_OF(wrong); index++)
        assert_int_equal(bytes(wrong[index]), REFUSED);
}

UNIT_TEST(short_flags_cluster_and_dashes_end_the_flags)
{
    static const struct option_definition options[] = {
        {1, 'f', "force", NULL, "", false},
        {2, 'p', "pid", "PID", "", true},
    };
    struct command_syntax syntax = {.options = options, .option_count = COUNT_OF(options)};
    char *argv[] = {"record", "-fp1", "word", "-p=2", "--pid", "3", "--", "ls", "--help", NULL};
    struct command_line line;
    assert_no_error(options_parse(&syntax, COUNT_OF(argv) - 1, argv, &line));
    assert_int_equal(line.options.count, 4);
    assert_string_equal(line.options.items[0].flag, "-f");
    assert_string_equal(line.options.items[1].value, "1");
    assert_string_equal(line.options.items[2].value, "2");
    assert_string_equal(line.options.items[3].flag, "--pid");
    assert_int_equal(line.operands.count, 1);
    assert_ptr_equal(line.after_dashes, &argv[7]);
    command_line_deinit(&line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_exact),
        cmocka_unit_test(times_are_taken_as_people_type_them),
        cmocka_unit_test(rates_and_percentages_take_their_units),
        cmocka_unit_test(sizes_count_in_1024s),
        cmocka_unit_test(short_flags_cluster_and_dashes_end_the_flags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
