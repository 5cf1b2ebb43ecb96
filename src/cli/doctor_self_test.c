#include "cli/doctor_self_test.h"

#include "base/text.h"
#include "collect/doctor/self_test.h"
#include "os/os.h"

static void print_test(const char *engine, const struct self_test *test)
{
    static const char *const outcomes[SELF_TEST_OUTCOME_COUNT] = {
        [SELF_TEST_PASSED] = "passed",
        [SELF_TEST_FAILED] = "FAILED",
        [SELF_TEST_UNAVAILABLE] = "unavailable",
    };
    static const char *const verdicts[] = {
        [FINDING_GOOD] = "ok", [FINDING_BAD] = "wrong", [FINDING_NOTE] = ""};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_format(&text, "%s: %s\n", engine, outcomes[test->outcome]);
    array_each (finding, &test->findings.list) {
        buffer_format(&text, "  %-5s  %-7s  ", verdicts[finding->verdict], finding->subject);
        text_append_visible(&text, finding->text);
        buffer_append_byte(&text, '\n');
    }
    /* Where the engine did not start, the headline says no more than that. */
    size_t first = test->outcome == SELF_TEST_UNAVAILABLE && test->error->lines.count > 1;
    for (size_t index = first; test->error && index < test->error->lines.count; index++) {
        buffer_append_text(&text, "  ");
        text_append_visible(&text, test->error->lines.items[index]);
        buffer_append_byte(&text, '\n');
    }
    os_write_text(stdout, (const char *)text.bytes, text.size);
    fflush(stdout);
}

struct error *doctor_self_test(const struct engine *only)
{
    size_t count = 1;
    const struct engine *engines = only ? only : source_engines(&count);
    const char *first[SELF_TEST_OUTCOME_COUNT] = {0}; /* the best engine with each outcome */
    for (size_t index = 0; index < count; index++) {
        CLEANUP(self_test_deinit) struct self_test test;
        TRY(self_test_run(&engines[index], &test));
        print_test(engines[index].name, &test);
        if (test.outcome != SELF_TEST_PASSED || only || !engines[index].risk)
            first[test.outcome] = first[test.outcome] ?: engines[index].name;
    }
    const char *passed = first[SELF_TEST_PASSED];
    if (first[SELF_TEST_FAILED]) {
        struct error *error = error_new("the %s engine failed its test", first[SELF_TEST_FAILED]);
        return passed ? error_add(error, "record with --engine %s", passed) : error;
    }
    return passed ? NULL : doctor_no_engine(only);
}

struct error *doctor_no_engine(const struct engine *only)
{
    return only ? error_new("the %s engine does not work here", only->name)
                : error_new("no safe engine works here");
}
