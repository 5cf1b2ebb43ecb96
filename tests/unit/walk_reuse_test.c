/* A walk that takes the fast path and joins the last one must equal one that does neither. */
#include "unit.h"

#include "model/stack_copy.h"
#include "unwind/last_walk.h"
#include "unwind/plain_rule.h"
#include "unwind/rule_apply.h"
#include "unwind/rule_cache.h"

enum {
    STACK = 0x70000,
    WORDS = 512,
    MAX_FRAMES = 200,
    FUNCTION_SIZE = 0x100,
};

/* Made-up functions. Each is at its number times FUNCTION_SIZE. */
enum function {
    SMALL = 1,
    TWIN,        /* its frames look like those of SMALL */
    SAVING,      /* it saves registers on which no caller depends */
    FRAMED,      /* its frame is found through BP */
    BASED_ON_BX, /* and this one's through BX */
    REALIGNED,   /* its frame's address is in the frame, so its rule is not plain */
    UNKNOWN,     /* only `step` has its rule */
    ROOT,
    FUNCTION_COUNT,
};

struct fake_code {
    struct code_map map;
    struct frame_walker walker;
    struct rule rules[FUNCTION_COUNT];
};

static enum step fake_step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct fake_code *code = CONTAINER_OF(walker, struct fake_code, walker);
    return rule_apply(&code->rules[frame->offset / FUNCTION_SIZE], frame, walk);
}

static const struct rule *fake_known_rule(const struct frame_walker *walker, uint64_t offset,
                                          const struct walk *walk)
{
    (void)walk;
    const struct fake_code *code = CONTAINER_OF(walker, struct fake_code, walker);
    return offset / FUNCTION_SIZE == UNKNOWN ? NULL : &code->rules[offset / FUNCTION_SIZE];
}

static struct frame_walker *fake_find(struct code_map *map, uint64_t address, struct frame *frame)
{
    *frame = (struct frame){.offset = address, .module = 1};
    bool is_code = address >= FUNCTION_SIZE && address / FUNCTION_SIZE < FUNCTION_COUNT;
    return is_code ? &CONTAINER_OF(map, struct fake_code, map)->walker : NULL;
}

/* Every frame has four words: two of its own or saved registers, one more, and the return address.
 */
static struct fake_code fake_code(uint8_t word, bool knows_rules)
{
    struct fake_code code = {.map.find = fake_find, .walker.step = fake_step};
    code.walker.known_rule = knows_rules ? fake_known_rule : NULL;
    for (int function = SMALL; function < ROOT; function++) {
        struct rule *rule = &code.rules[function];
        rule->cfa = function == FRAMED        ? rule_sum(REGISTER_BP, 2 * word)
                    : function == BASED_ON_BX ? rule_sum(REGISTER_BX, word)
                    : function == REALIGNED   ? rule_load(REGISTER_SP, 0)
                                              : rule_sum(REGISTER_SP, 4 * word);
        rule_set(rule, REGISTER_IP, rule_load(RULE_BASE_CFA, -word));
        if (function == SAVING || function == FRAMED)
            rule_set(rule, REGISTER_BP, rule_load(RULE_BASE_CFA, -2 * word));
        if (function == SAVING || function == BASED_ON_BX)
            rule_set(rule, REGISTER_BX, rule_load(RULE_BASE_CFA, -3 * word));
        rule->plain_reach = plain_rule_reach(rule, word);
    }
    code.rules[ROOT] = rule_ending(STACK_WHOLE);
    return code;
}

struct fake_thread {
    uint8_t word;
    uint8_t bytes[WORDS * 8];
    struct registers registers;
    struct last_walk last;
    struct walk_log log;
    struct frame frames[MAX_FRAMES]; /* of the last walk, root first */
};

static void store(struct fake_thread *thread, uint64_t address, uint64_t value)
{
    memcpy(thread->bytes + (address - STACK), &value, thread->word);
}

static void start(struct fake_thread *thread, uint8_t word)
{
    thread->word = word;
    thread->registers = (struct registers){.known = REGISTERS_ALL, .word_size = word};
    thread->registers.values[REGISTER_SP] = STACK + (uint64_t)WORDS * word;
    thread->registers.values[REGISTER_IP] = ROOT * FUNCTION_SIZE + 1;
}

/* As the function's prologue would. `data` is what it keeps in the registers that it is free to. */
static void call(struct fake_thread *thread, enum function function, uint64_t data)
{
    uint64_t *values = thread->registers.values;
    uint64_t word = thread->word, cfa = values[REGISTER_SP];
    store(thread, cfa - word, values[REGISTER_IP]);
    store(thread, cfa - 2 * word, values[REGISTER_BP]);
    store(thread, cfa - 3 * word, values[REGISTER_BX]);
    store(thread, cfa - 4 * word, cfa);
    values[REGISTER_SP] = cfa - 4 * word;
    values[REGISTER_IP] = (uint64_t)function * FUNCTION_SIZE + 1;
    if (function == SAVING || function == FRAMED)
        values[REGISTER_BP] = function == FRAMED ? cfa - 2 * word : data;
    if (function == SAVING || function == BASED_ON_BX)
        values[REGISTER_BX] = function == BASED_ON_BX ? cfa - word : data;
}

/* The copy has two segments that meet at word `split`. Returns how many frames were joined. */
static size_t compare_walks(struct fake_thread *thread, size_t split, size_t capacity)
{
    size_t first = split * thread->word;
    struct stack_segment segments[] = {
        {STACK, first, thread->bytes},
        {STACK + first, (size_t)WORDS * thread->word - first, thread->bytes + first}};
    struct stack_copy copy = stack_copy_over(segments, COUNT_OF(segments), 0);
    struct fake_code slow = fake_code(thread->word, false), fast = fake_code(thread->word, true);
    struct frame expected[MAX_FRAMES], inner[MAX_FRAMES];
    struct unwound whole =
        unwind_stack(&slow.map, &thread->registers, &copy.memory, expected, capacity);
    struct unwound walked = unwind_stack_again(&fast.map, &thread->registers, &copy.memory, inner,
                                               capacity, &thread->last, &thread->log);
    assert_int_equal(walked.count + walked.joined, whole.count);
    assert_int_equal(walked.end, whole.end);
    assert_int_equal(walked.depth, whole.depth);
    for (size_t index = 0; index < walked.count; index++)
        thread->frames[whole.count - 1 - index] = inner[index];
    for (size_t index = 0; index < whole.count; index++)
        assert_int_equal(thread->frames[whole.count - 1 - index].offset, expected[index].offset);
    return walked.joined;
}

static void end(struct fake_thread *thread)
{
    last_walk_deinit(&thread->last);
    walk_log_deinit(&thread->log);
}

static size_t walk_chain(struct fake_thread *thread, enum function fifth, enum function rest,
                         uint64_t data)
{
    start(thread, 8);
    for (int depth = 1; depth <= 40; depth++)
        call(thread, depth == 5 ? fifth : depth > 1 ? rest : SAVING, depth > 1 ? data : 0);
    return compare_walks(thread, 0, MAX_FRAMES);
}

UNIT_TEST(an_equal_return_address_does_not_hide_another_caller)
{
    struct fake_thread thread = {0};
    assert_int_equal(walk_chain(&thread, SMALL, SMALL, 0), 0);
    assert_int_equal(walk_chain(&thread, SMALL, SMALL, 0), 40);
    assert_int_equal(walk_chain(&thread, TWIN, SMALL, 0), 5);
    end(&thread);
}

UNIT_TEST(saved_registers_that_no_step_needs_may_change)
{
    struct fake_thread thread = {0};
    walk_chain(&thread, SAVING, SAVING, 1);
    assert_int_equal(walk_chain(&thread, SAVING, SAVING, 2), 40);
    end(&thread);
}

UNIT_TEST(a_frame_that_only_its_walker_can_leave_is_walked_each_time)
{
    struct fake_thread thread = {0};
    for (int round = 0; round < 2; round++) {
        start(&thread, 8);
        for (int depth = 1; depth <= 40; depth++)
            call(&thread, depth == 20 ? UNKNOWN : SMALL, 0);
        assert_int_equal(compare_walks(&thread, 0, MAX_FRAMES), round ? 20 : 0);
    }
    end(&thread);
}

UNIT_TEST(a_read_only_walk_leaves_an_unknown_rule_to_the_owner)
{
    struct fake_thread thread = {0};
    start(&thread, 8);
    call(&thread, UNKNOWN, 0);
    call(&thread, SMALL, 0);
    struct stack_segment segment = {STACK, sizeof(thread.bytes), thread.bytes};
    struct stack_copy copy = stack_copy_over(&segment, 1, 0);
    struct fake_code code = fake_code(8, true);
    code.map.is_read_only = true;
    code.walker.step = NULL;
    unwind_stack(&code.map, &thread.registers, &copy.memory, thread.frames, MAX_FRAMES);
    assert_true(code.map.needs_owner);
}

/* As the search for frames that a frame pointer has skipped may, on a stack that is made for it. */
static enum step step_after_many_reads(struct frame_walker *walker, struct frame *frame,
                                       struct walk *walk)
{
    uint64_t value;
    for (int read = 0; read < 100000; read++)
        walk_read_word(walk, STACK, &value);
    return fake_step(walker, frame, walk);
}

UNIT_TEST(a_walk_that_reads_millions_of_words_does_not_log_them_all)
{
    struct fake_thread thread = {0};
    start(&thread, 8);
    for (int depth = 1; depth <= 20; depth++)
        call(&thread, SMALL, 0);
    struct stack_segment segment = {STACK, sizeof(thread.bytes), thread.bytes};
    struct stack_copy copy = stack_copy_over(&segment, 1, 0);
    struct fake_code code = fake_code(8, false);
    code.walker = (struct frame_walker){step_after_many_reads, .is_repeatable = true};
    struct unwound walked =
        unwind_stack_again(&code.map, &thread.registers, &copy.memory, thread.frames, MAX_FRAMES,
                           &thread.last, &thread.log);
    assert_int_equal(walked.count, 21);
    assert_in_range(thread.log.words.capacity, 0, 1 << 19);
    end(&thread);
}

static void damage(struct fake_thread *thread, uint64_t *seed)
{
    uint64_t pointer = thread->registers.values[REGISTER_SP];
    uint64_t words = (STACK + (uint64_t)WORDS * thread->word - pointer) / thread->word;
    uint64_t values[] = {0, unit_random(seed) % FUNCTION_COUNT * FUNCTION_SIZE + 1,
                         pointer + unit_random(seed) % words * thread->word};
    uint64_t value = values[unit_random(seed) % COUNT_OF(values)];
    if (unit_random(seed) % 4)
        store(thread, pointer + unit_random(seed) % words * thread->word, value);
    else
        thread->registers.values[unit_random(seed) % 2 ? REGISTER_BP : REGISTER_BX] = value;
}

UNIT_TEST(random_stacks_give_the_frames_of_a_whole_walk)
{
    uint64_t seed = 18;
    size_t joins = 0;
    for (uint8_t word = 4; word <= 8; word += 4) {
        struct fake_thread thread = {0};
        enum function path[100];
        size_t depth = 0;
        for (int round = 0; round < 10000; round++) {
            depth -= MIN(depth, unit_random(&seed) % (round % 8 ? 4 : COUNT_OF(path)));
            for (size_t wanted = 1 + unit_random(&seed) % COUNT_OF(path); depth < wanted; depth++)
                path[depth] = SMALL + unit_random(&seed) % (depth % 32 == 31 ? UNKNOWN : REALIGNED);
            start(&thread, word);
            for (size_t index = 0; index < depth; index++)
                call(&thread, path[index], round % 2 ? unit_random(&seed) % 2 : 0);
            if (unit_random(&seed) % 2)
                damage(&thread, &seed);
            size_t capacity = round % 16 ? MAX_FRAMES : 1 + unit_random(&seed) % COUNT_OF(path);
            joins += compare_walks(&thread, unit_random(&seed) % WORDS, capacity) > 0;
        }
        end(&thread);
    }
    assert_in_range(joins, 10000, 20000);
}

UNIT_TEST(a_rule_cache_keeps_every_rule_as_it_grows)
{
    struct rule_cache cache = {.count = 0};
    struct rule rules[3];
    for (uint64_t offset = 0; offset < 1000; offset++) {
        assert_null(rule_cache_get(&cache, offset << 20));
        rule_cache_add(&cache, offset << 20, &rules[offset % COUNT_OF(rules)]);
    }
    for (uint64_t offset = 0; offset < 1000; offset++)
        assert_ptr_equal(rule_cache_get(&cache, offset << 20), &rules[offset % COUNT_OF(rules)]);
    rule_cache_deinit(&cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_equal_return_address_does_not_hide_another_caller),
        cmocka_unit_test(saved_registers_that_no_step_needs_may_change),
        cmocka_unit_test(a_frame_that_only_its_walker_can_leave_is_walked_each_time),
        cmocka_unit_test(a_read_only_walk_leaves_an_unknown_rule_to_the_owner),
        cmocka_unit_test(a_walk_that_reads_millions_of_words_does_not_log_them_all),
        cmocka_unit_test(random_stacks_give_the_frames_of_a_whole_walk),
        cmocka_unit_test(a_rule_cache_keeps_every_rule_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
