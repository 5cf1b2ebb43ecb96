#include "runtime/php/plan.h"

#include "arch/php_registers.h"
#include "runtime/plan_builder.h"

enum variable {
    FRAME = 1, /* the next to be copied */
    FUNCTION,
    OPLINE,
    CALL_INFO,
    TYPE,
    STRING,
    CLASS,
    SCRIPT,
    GENERATOR,
    LAST_FUNCTION,
    LAST_CLASS,
    LAST_SCRIPT,
    SCRATCH,
};

struct writer {
    struct copy_plan *plan;
    const struct php_layout *layout;
    const struct opcache *opcache;
    bool skips_lasting_code;
};

static plan_label jump_if_in_opcache(const struct writer *writer, uint8_t address,
                                     plan_label target)
{
    const struct opcache *opcache = writer->opcache;
    struct copy_plan *plan = writer->plan;
    if (!opcache->start)
        return PLAN_LATER;
    plan_set(plan, SCRATCH, address, -(int64_t)opcache->start);
    return plan_jump_when(plan, PLAN_JUMP_IF_BELOW, SCRATCH, PLAN_ZERO,
                          (int64_t)(opcache->end - opcache->start), target);
}

static plan_label jump_if_equal(struct copy_plan *plan, uint8_t a, uint8_t b, int64_t addend)
{
    return plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, a, b, addend, PLAN_LATER);
}

/* From its header to its NUL, and no further. */
static void copy_string(const struct writer *writer, enum php_tag tag, uint8_t string)
{
    struct copy_plan *plan = writer->plan;
    const struct php_layout *layout = writer->layout;
    plan_label is_shared = jump_if_in_opcache(writer, string, PLAN_LATER);
    plan_load(plan, SCRATCH, string, layout->string_length, layout->word_size);
    plan_set(plan, SCRATCH, SCRATCH, layout->string_text + 1);
    plan_copy_up_to(plan, tag, string, 0, SCRATCH, PLAN_MAX_ITEM_SIZE);
    plan_land(plan, is_shared);
}

static void copy_op(const struct writer *writer)
{
    plan_label is_shared = jump_if_in_opcache(writer, OPLINE, PLAN_LATER);
    plan_copy(writer->plan, PHP_TAG_OP, OPLINE, 0, writer->layout->op_size);
    plan_land(writer->plan, is_shared);
}

static void copy_class(const struct writer *writer)
{
    struct copy_plan *plan = writer->plan;
    plan_label is_absent = plan_jump_if_zero(plan, CLASS, PLAN_LATER);
    plan_label is_repeated = jump_if_equal(plan, CLASS, LAST_CLASS, 0);
    plan_label is_shared = jump_if_in_opcache(writer, CLASS, PLAN_LATER);
    plan_set(plan, LAST_CLASS, CLASS, 0);
    plan_copy(plan, PHP_TAG_CLASS, CLASS, writer->layout->class_name, writer->layout->word_size);
    plan_take(plan, STRING, 0, writer->layout->word_size);
    copy_string(writer, PHP_TAG_CLASS_NAME, STRING);
    plan_land(plan, is_absent);
    plan_land(plan, is_repeated);
    plan_land(plan, is_shared);
}

/* The function has just been copied, and STRING is its name. One that C code has called may be a
 * temporary copy of a closure without its flag, as in Closure::call before PHP 8.2. */
static void jump_if_lasting(const struct writer *writer, plan_label target)
{
    struct copy_plan *plan = writer->plan;
    plan_label has_no_name = plan_jump_if_zero(plan, STRING, PLAN_LATER);
    plan_and(plan, CALL_INFO, CALL_INFO, PHP_CALL_TOP);
    plan_take(plan, SCRATCH, writer->layout->function_flags, sizeof(uint32_t));
    plan_and(plan, SCRATCH, SCRATCH, php_transient_flags(writer->layout));
    plan_add(plan, SCRATCH, CALL_INFO, 1);
    plan_jump_if_zero(plan, SCRATCH, target);
    plan_land(plan, has_no_name);
}

/* For a function outside opcache. It goes on at `next`. */
static void copy_code(const struct writer *writer, plan_label next)
{
    struct copy_plan *plan = writer->plan;
    const struct php_layout *layout = writer->layout;
    plan_take(plan, OPLINE, layout->frame_opline, layout->word_size);
    if (writer->skips_lasting_code)
        plan_take(plan, CALL_INFO, layout->frame_call_info, sizeof(uint32_t));
    plan_label is_repeated = jump_if_equal(plan, FUNCTION, LAST_FUNCTION, 0);
    plan_copy(plan, PHP_TAG_FUNCTION, FUNCTION, 0, php_function_size(layout));
    plan_take(plan, STRING, layout->function_name, layout->word_size);
    if (writer->skips_lasting_code)
        jump_if_lasting(writer, next);
    plan_set(plan, LAST_FUNCTION, FUNCTION, 0);
    plan_take(plan, TYPE, 0, 1);
    plan_take(plan, CLASS, layout->function_scope, layout->word_size);
    plan_take(plan, SCRIPT, layout->function_file, layout->word_size);
    copy_string(writer, PHP_TAG_NAME, STRING);
    copy_class(writer);
    plan_land(plan, is_repeated);
    plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, TYPE, PLAN_ZERO, PHP_INTERNAL_FUNCTION, next);
    plan_label has_same_script = jump_if_equal(plan, SCRIPT, LAST_SCRIPT, 0);
    plan_set(plan, LAST_SCRIPT, SCRIPT, 0);
    copy_string(writer, PHP_TAG_FILE, SCRIPT);
    plan_land(plan, has_same_script);
    copy_op(writer);
    plan_jump(plan, next);
}

/* As zend_generator_check_placeholder_frame does, in Zend/zend_generators.c. The generator without
 * a parent is the one that runs, and has been copied. */
static void copy_delegators(const struct writer *writer, plan_label next)
{
    struct copy_plan *plan = writer->plan;
    const struct php_layout *layout = writer->layout;
    plan_take(plan, GENERATOR, layout->frame_this, layout->word_size);
    plan_label loop = plan_here(plan);
    plan_load(plan, SCRATCH, GENERATOR, layout->generator_frame, layout->word_size);
    plan_load(plan, GENERATOR, GENERATOR, layout->generator_parent, layout->word_size);
    plan_jump_if_zero(plan, GENERATOR, next);
    plan_copy(plan, PHP_TAG_DELEGATOR, SCRATCH, 0, php_frame_size(layout));
    plan_take(plan, FUNCTION, layout->frame_function, layout->word_size);
    jump_if_in_opcache(writer, FUNCTION, loop);
    copy_code(writer, loop);
}

/* The interpreter saves the innermost frame's opline only before what may call or throw. */
static void copy_opline_register(const struct writer *writer)
{
    struct copy_plan *plan = writer->plan;
    struct php_registers registers = php_registers_for(writer->layout->word_size);
    plan_register(plan, SCRATCH, registers.frame);
    plan_label is_other =
        plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, SCRATCH, FRAME, 0, PLAN_LATER);
    plan_register(plan, OPLINE, registers.opline);
    plan_keep(plan, PHP_TAG_OPLINE, OPLINE);
    copy_op(writer);
    plan_land(plan, is_other);
}

void php_plan_write(struct copy_plan *plan, const struct php_engine *engine,
                    const struct opcache *opcache)
{
    const struct php_layout *layout = engine->layout;
    const struct writer writer = {plan, layout, opcache,
                                  php_plan_skips_lasting_code(engine, opcache)};
    *plan = (struct copy_plan){0};
    if (engine->is_thread_safe)
        thread_local_load(plan, FRAME, &engine->thread_cache);
    plan_load(plan, FRAME, engine->is_thread_safe ? FRAME : PLAN_ZERO,
              (int64_t)(engine->globals + layout->current_frame), layout->word_size);
    plan_jump_if_zero(plan, FRAME, PLAN_LATER);
    if (opcache->start)
        plan_copy(plan, PHP_TAG_STAMP, PLAN_ZERO, (int64_t)opcache->stamp_address,
                  opcache->stamp_size);
    plan_keep(plan, PHP_TAG_TOP, FRAME);
    copy_opline_register(&writer);

    /* The null pointer at the list's end gives an empty item, and so no function. */
    plan_label loop = plan_here(plan);
    plan_copy(plan, PHP_TAG_FRAME, FRAME, 0, php_frame_size(layout));
    plan_take(plan, FRAME, layout->frame_previous, layout->word_size);
    plan_take(plan, FUNCTION, layout->frame_function, layout->word_size);
    jump_if_in_opcache(&writer, FUNCTION, loop);
    plan_label has_no_function = plan_jump_if_zero(plan, FUNCTION, PLAN_LATER);
    copy_code(&writer, loop);

    plan_land(plan, has_no_function);
    plan_take(plan, SCRATCH, layout->frame_call_info, 1);
    plan_label is_dummy =
        plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, SCRATCH, PLAN_ZERO, PHP_IS_OBJECT, PLAN_LATER);
    copy_delegators(&writer, loop);
    plan_land(plan, is_dummy);
    plan_jump_unless_zero(plan, FRAME, loop);
}
