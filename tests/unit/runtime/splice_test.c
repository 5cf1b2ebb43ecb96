/* Where an interpreter's frames go. Stacks are written leaf first, a character for each frame. In a
 * native one, `*` is a call of the loop and `~` one in its cold part. The interpreter's frames are
 * digits, and a `|` follows each entry. */
#include "runtime/splice.h"

#include "../unit.h"

enum {
    LOOP = 0x1000,
    COLD_PART = 0x3000,
    MAX_FRAMES = 16,
};

static void list_parts(struct frame_walker *walker, uint64_t offset, function_parts *parts)
{
    (void)walker;
    array_push(parts, (struct function_part){COLD_PART, COLD_PART + 16});
    array_push(parts, (struct function_part){offset, offset + 16});
}

static struct frame_walker *find_code(struct code_map *code, uint64_t address, struct frame *frame)
{
    static struct frame_walker walker = {.list_parts = list_parts};
    (void)code;
    *frame = (struct frame){address, .module = 1};
    return &walker;
}

/* A stack that ends in `.` is cut, and so is a list of frames. `@` and a digit give an entry an
 * address in that native frame. */
static void expect(const char *native, const char *interpreted, const char *expected)
{
    struct frame frames[MAX_FRAMES] = {0};
    struct registers registers[MAX_FRAMES] = {0};
    size_t count = strcspn(native, ".");
    for (size_t index = 0; index < count; index++) {
        frames[index].offset = (uint64_t)native[index];
        registers[index].values[REGISTER_SP] = 100 * (index + 1);
        registers[index].values[REGISTER_IP] = 8 + (native[index] == '*'   ? LOOP
                                                    : native[index] == '~' ? COLD_PART
                                                                           : 0);
    }
    struct interpreted_frame listed[MAX_FRAMES] = {0};
    size_t listed_count = 0;
    for (const char *at = interpreted; *at && *at != '.'; at++) {
        if (*at == '@')
            listed[listed_count - 1].stack_address = 100 * (uint64_t)(*++at - '0') + 150;
        else if (*at == '|')
            listed[listed_count - 1].is_entry = true;
        else
            listed[listed_count++].token = (uint64_t)*at;
    }
    struct native_stack stack = {frames, registers, count, !native[count],
                                 .code = &(struct code_map){.find = find_code}};
    struct splice splice = {.is_dropped = (bool[MAX_FRAMES]){0},
                            .end = stack.is_whole ? STACK_WHOLE : STACK_CUT_OTHER};
    CLEANUP(interpreter_loop_deinit) struct interpreter_loop loop = {.address = LOOP};
    if (listed_count)
        splice_interpreted_frames(&splice, &stack, &loop, listed, listed_count,
                                  strchr(interpreted, '.'));
    else
        splice_note_missing_frames(&splice, &stack, &loop);
    struct frame result[MAX_FRAMES];
    char text[MAX_FRAMES + 2] = {0};
    count = splice_apply(&splice, &stack, result, MAX_FRAMES);
    for (size_t index = 0; index < count; index++)
        text[index] = (char)result[index].offset;
    text[count] = splice.end == STACK_WHOLE ? '\0' : '.';
    array_deinit(&splice.added);
    assert_string_equal(text, expected);
}

static void each_run_replaces_its_call_of_the_loop(void **state)
{
    (void)state;
    expect("a*bc~d", "12|3|", "a12bc3d");
    expect("abcde", "12|@13|@3", "a12c3e");
}

static void only_the_innermost_call_or_run_can_lack_the_other(void **state)
{
    (void)state;
    expect("*a*b", "12|", "*a12b");
    expect("a*b", "1|23|", "1a23b");
}

static void what_is_missing_or_in_doubt_cuts_the_stack(void **state)
{
    (void)state;
    expect("a*b*c", "1|2.", "a1b2.");
    expect("a*b", "1|2|3|4|", "a1.");
    expect("a*b*c", "", "a*.");
    expect("abc", "", "abc");
}

static void a_cut_stack_gets_the_remaining_frames_at_its_end(void **state)
{
    (void)state;
    expect("a*b.", "1|23|", "a1b23.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_run_replaces_its_call_of_the_loop),
        cmocka_unit_test(only_the_innermost_call_or_run_can_lack_the_other),
        cmocka_unit_test(what_is_missing_or_in_doubt_cuts_the_stack),
        cmocka_unit_test(a_cut_stack_gets_the_remaining_frames_at_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
