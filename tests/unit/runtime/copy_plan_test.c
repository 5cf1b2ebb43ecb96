/* Copy plans, as the engines that stop a thread follow them. The BPF programs take the same steps.
 */
#include "../unit.h"
#include "model/copied_items.h"
#include "model/stack_copy.h"
#include "runtime/plan_builder.h"
#include "runtime/plan_runner.h"

enum {
    BASE = 0x10000,
    WORDS = 1024,
    NODE = 1,
    OTHER,
    TAG = 1,
};

struct target {
    uint64_t words[WORDS];
    struct plan_runner runner;
    struct cursor all;
};

static void target_deinit(struct target *target)
{
    plan_runner_deinit(&target->runner);
}

static struct copied_items run_as(struct target *target, const struct copy_plan *part, uint32_t tid)
{
    struct stack_segment segment = {BASE, sizeof(target->words), (const uint8_t *)target->words};
    struct stack_copy memory = stack_copy_over(&segment, 1, 0);
    struct copy_plan plan = {0};
    assert_true(plan_append_part(&plan, part));
    target->all =
        plan_runner_run(&target->runner, &plan,
                        &(struct plan_subject){&memory.memory, .thread_pointer = BASE, .tid = tid});
    return copied_items_of_part(target->all, plan_id(part));
}

static uint64_t next_word(struct copied_items *items)
{
    struct copied_item item = copied_items_take(items, TAG);
    assert_int_equal(item.bytes.left, sizeof(uint64_t));
    return cursor_u64(&item.bytes);
}

/* Each node is one word, which points to the next. */
static struct copy_plan list_plan(void)
{
    struct copy_plan plan = {0};
    plan_thread_pointer(&plan, NODE);
    plan_label loop = plan_jump_if_zero(&plan, NODE, PLAN_LATER);
    plan_copy(&plan, TAG, NODE, 0, 8);
    plan_take(&plan, NODE, 0, 8);
    plan_jump(&plan, loop);
    return plan;
}

static void a_list_longer_than_a_chunk_is_copied_in_order(void **state)
{
    (void)state;
    CLEANUP(target_deinit) struct target target = {0};
    for (size_t index = 0; index + 1 < WORDS; index++)
        target.words[index] = BASE + 8 * (index + 1);
    struct copy_plan plan = list_plan();
    struct copied_items items = run_as(&target, &plan, 1);
    assert_true(items.is_present && !items.is_cut);
    for (size_t index = 0; index < WORDS; index++)
        assert_int_equal(next_word(&items), target.words[index]);
    assert_int_equal(items.rest.left, 0);
}

static void a_list_that_loops_is_cut(void **state)
{
    (void)state;
    CLEANUP(target_deinit) struct target target = {.words = {BASE}};
    struct copy_plan plan = list_plan();
    assert_true(run_as(&target, &plan, 1).is_cut);
}

static void reads_that_keep_failing_cut_the_run(void **state)
{
    (void)state;
    CLEANUP(target_deinit) struct target target = {0};
    struct copy_plan plan = {0};
    plan_copy(&plan, TAG, PLAN_ZERO, BASE - 4, 8);
    plan_jump(&plan, 0);
    struct copied_items items = run_as(&target, &plan, 1);
    size_t count = 0;
    for (struct copied_item item; copied_items_next(&items, &item); count++)
        assert_int_equal(item.bytes.left, 0);
    assert_true(items.is_cut);
    assert_int_equal(count, PLAN_MAX_FAILED_READS);
}

static void fields_are_taken_at_any_offset_and_never_past_the_item(void **state)
{
    (void)state;
    CLEANUP(target_deinit) struct target target = {.words = {0x0807060504030201, 0x0c0b0a09}};
    for (size_t offset = 0; offset < 14; offset++) {
        for (size_t size = 1; size <= 8; size++) {
            struct copy_plan plan = {0};
            plan_copy(&plan, TAG + 1, PLAN_ZERO, BASE, 11);
            plan_take(&plan, NODE, (int64_t)offset, size);
            plan_keep(&plan, TAG, NODE);
            struct copied_items items = run_as(&target, &plan, 1);
            struct copied_item copied = copied_items_take(&items, TAG + 1);
            assert_int_equal(next_word(&items), copied_item_field(&copied, offset, size));
        }
    }
}

static void a_trimmed_item_keeps_only_its_start(void **state)
{
    (void)state;
    CLEANUP(target_deinit) struct target target = {.words = {8, 2, 3}};
    struct copy_plan plan = {0};
    for (int64_t addend = 0; addend <= 100; addend += 100) {
        plan_copy(&plan, TAG, PLAN_ZERO, BASE, 24);
        plan_take(&plan, NODE, 0, 8);
        plan_trim(&plan, NODE, addend);
    }
    struct copied_items items = run_as(&target, &plan, 1);
    assert_int_equal(next_word(&items), 8);
    assert_int_equal(copied_items_take(&items, TAG).bytes.left, 24);
}

static void each_thread_recalls_its_own_word(void **state)
{
    (void)state;
    CLEANUP(target_deinit) struct target target = {0};
    struct copy_plan plan = {0};
    plan_recall(&plan, NODE, BASE);
    plan_keep(&plan, TAG, NODE);
    plan_set(&plan, NODE, NODE, 1);
    plan_remember(&plan, NODE, BASE);
    static const uint32_t runs[][2] = {{1, 0}, {1, 1}, {2, 0}, {1, 2}};
    for (size_t index = 0; index < COUNT_OF(runs); index++) {
        struct copied_items items = run_as(&target, &plan, runs[index][0]);
        assert_int_equal(next_word(&items), runs[index][1]);
    }
}

static void each_runtime_gets_only_its_own_part(void **state)
{
    (void)state;
    CLEANUP(target_deinit) struct target target = {0};
    struct copy_plan first = list_plan();
    struct copy_plan second = {0};
    plan_set(&second, OTHER, NODE, 5);
    plan_keep(&second, TAG, OTHER);
    struct copy_plan both = {0};
    assert_true(plan_append_part(&both, &first) && plan_append_part(&both, &second));
    run_as(&target, &both, 1);
    struct copied_items items = copied_items_of_part(target.all, plan_id(&first));
    assert_int_equal(next_word(&items), 0);
    assert_int_equal(items.rest.left, 0);
    items = copied_items_of_part(target.all, plan_id(&second));
    assert_int_equal(next_word(&items), 5);
    assert_false(copied_items_of_part(target.all, 1).is_present);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_longer_than_a_chunk_is_copied_in_order),
        cmocka_unit_test(a_list_that_loops_is_cut),
        cmocka_unit_test(reads_that_keep_failing_cut_the_run),
        cmocka_unit_test(fields_are_taken_at_any_offset_and_never_past_the_item),
        cmocka_unit_test(a_trimmed_item_keeps_only_its_start),
        cmocka_unit_test(each_thread_recalls_its_own_word),
        cmocka_unit_test(each_runtime_gets_only_its_own_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
