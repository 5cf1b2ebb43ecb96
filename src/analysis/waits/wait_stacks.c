#include "analysis/waits/wait_stacks.h"

#include <string.h>

#include "analysis/system_code.h"
#include "analysis/waits/work_rules.h"
#include "base/glob.h"

struct function_facts {
    const struct wait_rule *rule;
    uint8_t roles; /* enum work_role */
    bool is_users;
    bool is_wrapper;
    bool is_root;
    bool is_known;
};

void wait_stacks_init(struct wait_stacks *stacks, const struct profile *profile)
{
    *stacks = (struct wait_stacks){
        .profile = profile,
        .nodes = heap_allocate(profile->recording->stacks.count, sizeof(*stacks->nodes)),
        .functions = heap_allocate(profile->catalog.functions.count, sizeof(*stacks->functions)),
    };
    stacks->nodes[0].is_read = true;
}

void wait_stacks_deinit(struct wait_stacks *stacks)
{
    free(stacks->nodes);
    free(stacks->functions);
    array_deinit(&stacks->pending);
}

static const struct function_facts *facts_of(struct wait_stacks *stacks, uint32_t number)
{
    struct function_facts *facts = &stacks->functions[number];
    if (!facts->is_known) {
        const struct function *function = &stacks->profile->catalog.functions.items[number];
        facts->rule = wait_rule_for(function);
        facts->is_users =
            !facts->rule && !function->module->system && !wait_rule_is_library_code(function);
        facts->is_wrapper = facts->is_users && wait_rule_is_wrapper(function);
        facts->is_root = wait_rule_is_stack_root(function);
        facts->roles = (uint8_t)work_rule_roles(function);
        facts->is_known = true;
    }
    return facts;
}

/* The outermost function may be no more than the script that starts an installed server. */
static void enter_users_code(struct wait_stacks *stacks, struct wait_stack *stack, uint32_t number,
                             uint32_t frame)
{
    const struct catalog_module *module = stacks->profile->catalog.functions.items[number].module;
    const struct runtime_type *type = runtime_type_by_number(module->runtime);
    bool is_script = module->origin && type && !type->has_no_scripts;
    uint8_t origin = type ? module->origin : stack->native_origin;
    origin = is_script && !stack->is_managed ? ORIGIN_INSTALLED_PACKAGE : origin;
    stack->native_origin = is_script ? ORIGIN_UNKNOWN : origin;
    if (origin >= stack->site_origin) {
        stack->site = number;
        stack->site_frame = frame;
        stack->site_origin = origin;
        stack->site_is_script = is_script;
    }
    stack->user = number;
    stack->called = 0;
    stack->user_depth += stack->user_depth < UINT16_MAX && !facts_of(stacks, number)->is_wrapper;
    stack->rule = NULL;
    stack->in_pool = false;
}

static void enter_library(struct wait_stacks *stacks, struct wait_stack *stack, uint32_t number)
{
    const struct function *functions = stacks->profile->catalog.functions.items;
    const struct wait_rule *rule = facts_of(stacks, number)->rule;
    const struct catalog_module *module = functions[number].module;
    if (!stack->called)
        stack->called = number;
    bool is_elsewhere = module != functions[stack->library_call].module;
    if (!stack->library_call || facts_of(stacks, stack->library_call)->is_root ||
        (!stack->rule && module->kind != MODULE_KERNEL && (rule || is_elsewhere)))
        stack->library_call = number;
    if (!rule || (rule->flags & RULE_NEEDS_METHODS && !stack->is_managed))
        return;
    stack->in_pool |= (rule->flags & RULE_POOL) != 0;
    bool only_marks_pool = stack->rule && stack->rule->flags & RULE_POOL && !stack->rule->kind;
    bool gives_way = stack->rule && stack->rule->flags & (RULE_PRIMITIVE | RULE_READ_WRITE);
    bool takes_lock = stack->rule && stack->rule->flags & RULE_MAY_LOCK && rule->kind == WAIT_LOCK;
    if (!stack->rule || only_marks_pool || takes_lock ||
        (rule->flags & RULE_INNER && (gives_way || !(rule->flags & RULE_PRIMITIVE))))
        stack->rule = rule;
}

static void note_roles(struct wait_stack *stack, uint32_t number,
                       const struct function_facts *facts)
{
    bool is_first_of_users = !stack->root && facts->is_users && !facts->is_wrapper;
    if (is_first_of_users || (facts->roles & WORK_RUNS_POOL && !stack->roles.in_known_pool))
        stack->root = number;
    if (facts->roles & WORK_HANDLES_REQUEST)
        stack->handler = number;
    stack->roles.in_known_pool |= (facts->roles & WORK_RUNS_POOL) != 0;
    stack->roles.in_task |= (facts->roles & WORK_RUNS_TASK) != 0;
    stack->roles.awaits |= (facts->roles & WORK_AWAITS) != 0;
    stack->roles.serves_connection |= facts->roles & WORK_SERVES_CONNECTION &&
                                      !stack->roles.in_task && !stack->roles.in_named_pool;
    stack->roles.in_named_pool |= (facts->roles & WORK_IS_OF_POOL) != 0;
}

static const struct module *recorded_module(const struct wait_stacks *stacks, uint32_t frame)
{
    const struct recording *recording = stacks->profile->recording;
    return &recording->modules.items[recording->frames.items[frame].frame.module];
}

static void enter_frame(struct wait_stacks *stacks, struct wait_stack *stack, uint32_t number)
{
    const struct catalog *catalog = &stacks->profile->catalog;
    const struct catalog_frame *frame = &catalog->frames[number];
    const struct frame_name *name = &stacks->profile->recording->frames.items[number].name;
    const struct catalog_module *module = &catalog->modules.items[frame->module];
    for (uint32_t index = frame->count; index-- > 0;) {
        uint32_t function = frame->functions[index];
        note_roles(stack, function, facts_of(stacks, function));
        if (!facts_of(stacks, function)->is_users)
            enter_library(stacks, stack, function);
        else if (!stack->rule || !(stack->rule->flags & RULE_STICKS))
            enter_users_code(stacks, stack, function, number);
    }
    if (module->runtime && name->kind != CODE_STUB) {
        stack->is_managed = true;
        stack->below_method = name->kind != CODE_NATIVE_METHOD;
        stack->enters_stripped_runtime = false;
    } else if (!module->runtime && stack->below_method) {
        /* Only the first native frame counts: it is what the method called. */
        stack->enters_stripped_runtime =
            !name->count && system_code_has_monitors(recorded_module(stacks, number));
        stack->below_method = false;
    }
}

const struct wait_stack *wait_stacks_read(struct wait_stacks *stacks, uint32_t stack)
{
    const struct stack_node *nodes = stacks->profile->recording->stacks.items;
    for (uint32_t node = stack; !stacks->nodes[node].is_read; node = nodes[node].parent)
        array_push(&stacks->pending, node);
    while (stacks->pending.count) {
        uint32_t node = stacks->pending.items[--stacks->pending.count];
        stacks->nodes[node] = stacks->nodes[nodes[node].parent];
        enter_frame(stacks, &stacks->nodes[node], nodes[node].frame);
    }
    return &stacks->nodes[stack];
}

bool wait_stacks_takes_work(const struct wait_stacks *stacks, const struct wait_stack *stack)
{
    const struct function *functions = stacks->profile->catalog.functions.items;
    return wait_rule_takes_work(&functions[stack->user]) ||
           wait_rule_takes_work(&functions[stack->called]);
}

uint32_t wait_stacks_site(struct wait_stacks *stacks, uint32_t stack, enum stack_end end)
{
    const struct wait_stack *read = wait_stacks_read(stacks, stack);
    const struct function *call = &stacks->profile->catalog.functions.items[read->library_call];
    if (read->site)
        return read->site;
    if (!stack)
        return FUNCTION_NO_FRAMES;
    bool lacks_user_half = end != STACK_WHOLE && call->module->kind == MODULE_KERNEL;
    return lacks_user_half ? FUNCTION_TRUNCATED : read->library_call;
}

const char *wait_stacks_call_name(struct wait_stacks *stacks, uint32_t stack)
{
    const struct wait_stack *read = wait_stacks_read(stacks, stack);
    if (read->rule && read->rule->noun && read->rule->kind != WAIT_LOCK)
        return read->rule->noun;
    const struct function *functions = stacks->profile->catalog.functions.items;
    return read->library_call ? functions[read->library_call].name : NULL;
}

const struct location *wait_stacks_line(struct wait_stacks *stacks, uint32_t stack)
{
    const struct wait_stack *read = wait_stacks_read(stacks, stack);
    const struct frame_name *name =
        &stacks->profile->recording->frames.items[read->site_frame].name;
    for (uint32_t index = 0; read->site_is_script && index < name->count; index++) {
        if (stacks->profile->catalog.frames[read->site_frame].functions[index] == read->site)
            return name->locations[index].line ? &name->locations[index] : NULL;
    }
    return NULL;
}
