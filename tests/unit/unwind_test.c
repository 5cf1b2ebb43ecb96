/* The walk and its rules, over made-up code and stacks. */
#include "unit.h"

#include <dwarf.h>

#include "arch/frame_rules.h"
#include "arch/pe_rules.h"
#include "arch/sysv_rules.h"
#include "model/stack_copy.h"
#include "unwind/elf/expression.h"

enum {
    STACK = 0x7000,
    FRAME_POINTER = STACK + 3 * 8,
    /* Made-up code has a function at each multiple of 0x100 below this. */
    CODE_END = 0x800,
    LEAF = 0x110,
    MIDDLE = 0x210,
    ROOT = 0x310,
    NO_CALL = 0x410,
    FRAMED = 0x510,    /* its table finds its frame through BP */
    GENERATED = 0x610, /* it has no table */
    LARGE = 0x710,
};

struct fake_code {
    struct code_map map;
    struct frame_walker walker;
    struct rule rules[CODE_END / 0x100];
    struct rule without_table;
};

static enum step fake_step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct fake_code *code = CONTAINER_OF(walker, struct fake_code, walker);
    return rule_apply(walk->ignores_table ? &code->without_table
                                          : &code->rules[frame->offset / 0x100],
                      frame, walk);
}

static struct frame_walker *fake_find(struct code_map *map, uint64_t address, struct frame *frame)
{
    *frame = (struct frame){.offset = address, .module = 1};
    return address < CODE_END ? &CONTAINER_OF(map, struct fake_code, map)->walker : NULL;
}

static struct rule frame_of(int32_t size, uint8_t flags)
{
    struct rule rule = {.flags = flags, .cfa = rule_sum(REGISTER_SP, size)};
    rule_set(&rule, REGISTER_IP, rule_load(RULE_BASE_CFA, -8));
    return rule;
}

static struct fake_code fake_code(void)
{
    struct rule framed = rule_for_frame_pointer(8);
    framed.flags = 0;
    return (struct fake_code){
        .map = {.find = fake_find},
        .walker = {.step = fake_step},
        .rules = {[1] = frame_of(8, 0),
                  [2] = frame_of(16, 0),
                  [3] = rule_ending(STACK_WHOLE),
                  [4] = {.flags = RULE_NO_CALL},
                  [5] = framed,
                  [6] = rule_for_frame_pointer(8),
                  [7] = frame_of(40, 0)},
        .without_table = rule_ending(STACK_CUT_NO_UNWIND_INFO),
    };
}

static struct registers registers_at(uint64_t address)
{
    return (struct registers){
        {[REGISTER_SP] = STACK, [REGISTER_FP] = FRAME_POINTER, [REGISTER_IP] = address},
        REGISTERS_ALL,
        8};
}

struct outcome {
    struct unwound unwound;
    struct frame frames[8];
};

static struct outcome walk_words(struct fake_code *code, const uint64_t *words, size_t count,
                                 bool is_cut)
{
    struct stack_segment segment = {STACK, count * 8, (const uint8_t *)words};
    struct stack_copy copy = stack_copy_over(&segment, 1, is_cut ? STACK + count * 8 : 0);
    struct registers registers = registers_at(LEAF);
    struct outcome outcome;
    outcome.unwound = unwind_stack(&code->map, &registers, &copy.memory, outcome.frames, 8);
    return outcome;
}

#define WALK(code, is_cut, ...) \
    walk_words(code, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})), is_cut)

static void assert_outcome(struct outcome outcome, size_t count, enum stack_end end)
{
    assert_int_equal(outcome.unwound.count, count);
    assert_int_equal(outcome.unwound.end, end);
}

UNIT_TEST(callers_stand_inside_their_call)
{
    struct fake_code code = fake_code();
    struct outcome outcome = WALK(&code, false, MIDDLE, 0, ROOT);
    assert_outcome(outcome, 3, STACK_WHOLE);
    assert_int_equal(outcome.frames[0].offset, LEAF);
    assert_int_equal(outcome.frames[1].offset, MIDDLE - 1);
    assert_int_equal(outcome.frames[2].offset, ROOT - 1);
    assert_int_equal(outcome.unwound.depth, 24);
}

UNIT_TEST(each_cut_has_its_own_cause)
{
    struct fake_code code = fake_code();
    assert_outcome(WALK(&code, true, MIDDLE, 0), 2, STACK_CUT_COPY_LIMIT);
    assert_outcome(WALK(&code, false, MIDDLE, 0), 2, STACK_CUT_UNREADABLE);
    assert_outcome(WALK(&code, false, MIDDLE, 0, 0xdead0), 2, STACK_CUT_BAD_UNWIND_INFO);
    assert_outcome(WALK(&code, false, LEAF, LEAF, LEAF, LEAF, LEAF, LEAF, LEAF, LEAF, ROOT), 8,
                   STACK_CUT_FRAME_LIMIT);
}

UNIT_TEST(an_address_that_follows_no_call_is_no_frame)
{
    struct fake_code code = fake_code();
    assert_outcome(WALK(&code, false, MIDDLE, 0, NO_CALL, ROOT), 2, STACK_CUT_BAD_UNWIND_INFO);
}

UNIT_TEST(a_zero_ends_a_fiber_but_not_a_leaf_that_has_callers_above)
{
    struct fake_code code = fake_code();
    assert_outcome(WALK(&code, false, MIDDLE, 0, 0), 2, STACK_WHOLE);
    assert_outcome(WALK(&code, false, 0, 0), 1, STACK_WHOLE);
    assert_outcome(WALK(&code, false, 0, 0, ROOT), 1, STACK_CUT_NO_UNWIND_INFO);
    assert_outcome(WALK(&code, true, 0, 0), 1, STACK_CUT_NO_UNWIND_INFO);
}

UNIT_TEST(a_constant_ends_a_fiber_only_if_no_caller_can_lie_above)
{
    struct fake_code code = fake_code();
    assert_outcome(WALK(&code, false, MIDDLE, 0, UINT64_MAX, NO_CALL), 2, STACK_WHOLE);
    assert_outcome(WALK(&code, false, MIDDLE, 0, UINT64_MAX, ROOT), 2, STACK_CUT_BAD_UNWIND_INFO);
    assert_outcome(WALK(&code, true, MIDDLE, 0, UINT64_MAX, 0), 2, STACK_CUT_BAD_UNWIND_INFO);
}

UNIT_TEST(a_guess_never_finds_the_base_of_a_fiber)
{
    struct fake_code code = fake_code();
    code.rules[4].flags |= RULE_AT_DEAD_END;
    assert_outcome(WALK(&code, false, MIDDLE, 0, NO_CALL), 2, STACK_WHOLE);
    code.rules[2].flags |= RULE_GUESSED;
    assert_outcome(WALK(&code, false, MIDDLE, 0, NO_CALL), 2, STACK_CUT_NO_UNWIND_INFO);
}

UNIT_TEST(a_wrong_table_at_the_leaf_gives_way_to_a_marked_guess)
{
    struct fake_code code = fake_code();
    code.without_table = frame_of(16, RULE_GUESSED);
    struct outcome outcome = WALK(&code, false, 0xdead0, MIDDLE, 0, ROOT);
    assert_outcome(outcome, 3, STACK_WHOLE);
    assert_true(outcome.frames[1].guessed);
    assert_false(outcome.frames[0].guessed || outcome.frames[2].guessed);
    assert_outcome(WALK(&code, false, 0xdead0, NO_CALL), 1, STACK_CUT_NO_UNWIND_INFO);
}

UNIT_TEST(a_rule_that_does_not_climb_cannot_loop)
{
    struct fake_code code = fake_code();
    code.rules[2] = frame_of(0, 0);
    assert_outcome(WALK(&code, false, MIDDLE), 2, STACK_CUT_BAD_UNWIND_INFO);
}

/* The leaf has no table. BP points at the fourth word, so the fifth is taken for its caller. */
static struct fake_code generated_leaf(void)
{
    struct fake_code code = fake_code();
    code.rules[1] = rule_for_frame_pointer(8);
    return code;
}

UNIT_TEST(a_frame_pointer_leads_to_a_marked_guess)
{
    struct fake_code code = generated_leaf();
    struct outcome outcome = WALK(&code, false, 0, 0xdead0, NO_CALL, 0, ROOT);
    assert_outcome(outcome, 2, STACK_WHOLE);
    assert_true(outcome.frames[1].guessed);
}

UNIT_TEST(an_ancestors_frame_pointer_cuts_the_stack)
{
    struct fake_code code = generated_leaf();
    /* It is the caller's, or that of the caller's caller. */
    assert_outcome(WALK(&code, false, 0, FRAMED, 0, 0, ROOT), 1, STACK_CUT_NO_UNWIND_INFO);
    assert_outcome(WALK(&code, false, MIDDLE, 0, FRAMED, 0, ROOT), 1, STACK_CUT_NO_UNWIND_INFO);
    /* It points at old words inside the caller's frame. */
    assert_outcome(WALK(&code, false, 0, LARGE, 0, 0, ROOT, 0, ROOT), 1, STACK_CUT_NO_UNWIND_INFO);
    /* A compiled function stands between two generated ones. */
    assert_outcome(WALK(&code, false, 0, 0, MIDDLE, STACK + 40, GENERATED, 0, ROOT), 1,
                   STACK_CUT_NO_UNWIND_INFO);
}

UNIT_TEST(stale_return_addresses_do_not_cut_the_stack)
{
    struct fake_code code = generated_leaf();
    /* Their tables lead nowhere, below the caller or above it. */
    assert_outcome(WALK(&code, false, MIDDLE, 0, 0xdead0, 0, ROOT), 2, STACK_WHOLE);
    assert_outcome(WALK(&code, false, 0, LARGE, 0, 0, ROOT, 0, 0xdead0), 2, STACK_WHOLE);
    /* A JIT's runtime keeps frame pointers, and has run here before. */
    assert_outcome(WALK(&code, false, 0, FRAMED, 0, STACK + 40, GENERATED, 0, ROOT), 3,
                   STACK_WHOLE);
}

UNIT_TEST(the_expression_of_a_plt_stub_depends_on_the_instruction)
{
    static const Dwarf_Op stub[] = {
        {.atom = DW_OP_breg7, .number = 8},
        {.atom = DW_OP_breg16},
        {.atom = DW_OP_lit15},
        {.atom = DW_OP_and},
        {.atom = DW_OP_lit11},
        {.atom = DW_OP_ge},
        {.atom = DW_OP_lit3},
        {.atom = DW_OP_shl},
        {.atom = DW_OP_plus},
    };
    struct intern_table programs = {0};
    struct fake_code code = fake_code();
    code.rules[1].cfa = expression_compile(stub, COUNT_OF(stub), false, 8, &programs);
    assert_outcome(WALK(&code, false, ROOT, MIDDLE), 2, STACK_WHOLE);
    const struct rule_program *program = code.rules[1].cfa.program;
    struct walk after_push = {.registers = registers_at(LEAF + 11)};
    uint64_t cfa = 0;
    assert_true(program->run(program, &after_push, 0, &cfa));
    assert_int_equal(cfa, STACK + 16);
    intern_deinit(&programs);
}

UNIT_TEST(random_expressions_end_within_the_limits)
{
    uint64_t seed = 2;
    size_t stepped = 0;
    struct intern_table programs = {0};
    for (int round = 0; round < 20000; round++) {
        Dwarf_Op operations[40];
        size_t count = unit_random(&seed) % (round % 2 ? COUNT_OF(operations) : 4);
        for (size_t index = 0; index < count; index++)
            operations[index] = (Dwarf_Op){.atom = (uint8_t)(unit_random(&seed) % 0xa0),
                                           .number = unit_random(&seed) % 32};
        struct fake_code code = fake_code();
        code.rules[1].cfa = expression_compile(operations, count, round % 3 == 0, 8, &programs);
        struct outcome outcome = WALK(&code, false, ROOT, ROOT, ROOT, ROOT);
        assert_in_range(outcome.unwound.count, 1, 2);
        stepped += outcome.unwound.count == 2;
    }
    assert_true(stepped > 0);
    intern_deinit(&programs);
}

static struct code_span code_of(const void *bytes, size_t size)
{
    return code_span_over(bytes, size, 0x1000, 8);
}

UNIT_TEST(inference_does_not_stray_past_a_call_that_never_returns)
{
    static const char bytes[] = "\x53\x48\x83\xec\x20" /* push %rbx; sub $32, %rsp */
                                "\xff\xd0"             /* call *%rax */
                                "\xff\xd3"             /* call *%rbx, which never returns */
                                "\x55\x5d\xc3";        /* another function: push, pop, ret */
    struct code_span code = code_of(bytes, sizeof(bytes) - 1);
    struct rule rule;
    assert_true(sysv_infer_rule(&code, 0x1007, false, &rule));
    assert_int_equal(rule.flags, RULE_GUESSED);
    assert_int_equal(rule.cfa.base, REGISTER_SP);
    assert_int_equal(rule.cfa.offset, 48);
    assert_true(sysv_infer_rule(&code, 0x100a, true, &rule));
    assert_int_equal(rule.cfa.offset, 16);
}

UNIT_TEST(inference_finds_a_return_address_that_is_moved_before_the_return)
{
    static const char bytes[] = "\xff\xd3\xc9\x59" /* call *%rbx; leave; pop %rcx */
                                "\x49\x8d\x67\x08" /* lea 8(%r15), %rsp */
                                "\x51\xc3";        /* push %rcx; ret */
    struct code_span code = code_of(bytes, sizeof(bytes) - 1);
    struct rule rule;
    assert_true(sysv_infer_rule(&code, 0x1002, false, &rule));
    assert_int_equal(rule.cfa.base, REGISTER_FP);
    assert_int_equal(rule.cfa.offset, 16);
}

UNIT_TEST(inference_starts_afresh_after_a_call_that_traps)
{
    static const char bytes[] = "\x53\xe8\x03\0\0\0" /* push %rbx; call the hlt */
                                "\x90\xff\xe2"       /* padding; another function: jmp *%rdx */
                                "\xf4";              /* hlt */
    struct code_span code = code_of(bytes, sizeof(bytes) - 1);
    struct rule rule;
    assert_true(sysv_infer_rule(&code, 0x1007, true, &rule));
    assert_int_equal(rule.cfa.offset, 8);
}

UNIT_TEST(inference_gives_up_at_an_instruction_that_it_does_not_know)
{
    static const char bytes[] = "\x62\xf4\x64\x18\xff\xf5" /* APX's push2 %rbp, %rbx */
                                "\xd5\x58\x89\xc3"         /* mov %r16, %r19, which ends as a ret */
                                "\x90"                     /* nop */
                                "\x62\xf4\x54\x18\x8f\xc3" /* pop2 %rbx, %rbp */
                                "\xc3";
    struct code_span code = code_of(bytes, sizeof(bytes) - 1);
    struct rule rule;
    assert_false(sysv_infer_rule(&code, 0x1006, true, &rule));
    assert_false(sysv_infer_rule(&code, 0x100a, true, &rule));
    /* The same push, and then a jump to itself. */
    code = code_of("\x62\xf4\x64\x18\xff\xf5\xeb\xfe", 8);
    assert_false(sysv_infer_rule(&code, 0x1006, true, &rule));
}

UNIT_TEST(inference_takes_only_whole_words_of_the_stack)
{
    static const char *const functions[] = {
        "\x90\x90\x66\x58\xc3",     /* pop %ax; ret */
        "\x64\x48\x8b\x20\xc3",     /* mov %fs:(%rax), %rsp; ret */
        "\x67\x48\x8d\x60\x08\xc3", /* lea 8(%eax), %rsp; ret */
    };
    for (size_t index = 0; index < COUNT_OF(functions); index++) {
        size_t size = strlen(functions[index]);
        struct code_span code = code_of(functions[index], size);
        struct rule rule;
        /* What is left is the rule of a function's first instruction. */
        assert_true(sysv_infer_rule(&code, 0x1000, true, &rule));
        assert_true(rule_value_is_sum(rule.cfa, REGISTER_SP));
        assert_int_equal(rule.cfa.offset, 8);
    }
}

UNIT_TEST(a_call_of_the_next_instruction_may_end_a_function)
{
    static const char bytes[] = "\x83\xec\x0c" /* sub $12, %esp */
                                "\xe8\0\0\0\0" /* call the next function, which never returns */
                                "\xeb\xfe";    /* jmp to itself */
    struct code_span code = code_span_over(bytes, sizeof(bytes) - 1, 0x1000, 4);
    uint64_t callee;
    assert_true(code_follows_call(&code.code, 0x1008, &callee));
    assert_int_equal(callee, 0x1008);
}

UNIT_TEST(arguments_that_a_callee_may_have_dropped_are_not_popped)
{
    static const char bytes[] = "\x55\xff\x75\x08" /* push ebp; push [ebp+8] */
                                "\xff\xd0"         /* call eax, which drops its argument */
                                "\x5d\x8b\xe5"     /* pop ebp; mov esp, ebp */
                                "\x5d\xc3";        /* pop ebp; ret */
    struct code_span code = code_span_over(bytes, sizeof(bytes) - 1, 0x1000, 4);
    CLEANUP(pe_rules_deinit) struct pe_rules rules = {.code = &code.code};
    struct pe_plan plan = pe_rules_plan_32(&rules, 0x1000, true, true);
    assert_true(rule_value_is_sum(plan.rule.cfa, REGISTER_FP));
    assert_int_equal(plan.rule.cfa.offset, 8);
}

UNIT_TEST(whatever_is_inferred_from_random_bytes_is_marked)
{
    uint64_t seed = 3;
    size_t found = 0;
    for (int round = 0; round < 500; round++) {
        uint8_t bytes[256];
        for (size_t index = 0; index < sizeof(bytes); index++)
            bytes[index] = (uint8_t)unit_random(&seed);
        struct code_span code = code_of(bytes, sizeof(bytes));
        struct rule rule;
        if (sysv_infer_rule(&code, 0x1000 + unit_random(&seed) % 257, round % 2, &rule)) {
            assert_true(rule.flags & (RULE_GUESSED | RULE_ENDS));
            found++;
        }
    }
    assert_true(found > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_stand_inside_their_call),
        cmocka_unit_test(each_cut_has_its_own_cause),
        cmocka_unit_test(an_address_that_follows_no_call_is_no_frame),
        cmocka_unit_test(a_zero_ends_a_fiber_but_not_a_leaf_that_has_callers_above),
        cmocka_unit_test(a_constant_ends_a_fiber_only_if_no_caller_can_lie_above),
        cmocka_unit_test(a_guess_never_finds_the_base_of_a_fiber),
        cmocka_unit_test(a_wrong_table_at_the_leaf_gives_way_to_a_marked_guess),
        cmocka_unit_test(a_rule_that_does_not_climb_cannot_loop),
        cmocka_unit_test(a_frame_pointer_leads_to_a_marked_guess),
        cmocka_unit_test(an_ancestors_frame_pointer_cuts_the_stack),
        cmocka_unit_test(stale_return_addresses_do_not_cut_the_stack),
        cmocka_unit_test(the_expression_of_a_plt_stub_depends_on_the_instruction),
        cmocka_unit_test(random_expressions_end_within_the_limits),
        cmocka_unit_test(inference_does_not_stray_past_a_call_that_never_returns),
        cmocka_unit_test(inference_finds_a_return_address_that_is_moved_before_the_return),
        cmocka_unit_test(inference_starts_afresh_after_a_call_that_traps),
        cmocka_unit_test(inference_gives_up_at_an_instruction_that_it_does_not_know),
        cmocka_unit_test(inference_takes_only_whole_words_of_the_stack),
        cmocka_unit_test(a_call_of_the_next_instruction_may_end_a_function),
        cmocka_unit_test(arguments_that_a_callee_may_have_dropped_are_not_popped),
        cmocka_unit_test(whatever_is_inferred_from_random_bytes_is_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
