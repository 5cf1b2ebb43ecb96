#include "analysis/exceptions/throw_stacks.h"

#include "analysis/waits/wait_rules.h"

enum {
    /* The innermost calls that are read of a stack. */
    MAX_CALLS = 1024,
    /* A runtime's libraries are often stripped. An unnamed function that a method calls is taken
     * for its helper that throws if at least this part of its time is in named throwing code. In
     * .NET 6 to 10 on Linux that is over a third. */
    HELPER_DIVISOR = 8,
};

struct throw_facts {
    const struct throw_rule *rule;
    /* Of an unnamed function, where a method calls it: */
    uint64_t time;
    uint64_t throwing_time;
    bool is_handler;
};

struct throw_call {
    uint32_t function;
    bool is_named;
    bool is_method;
};

/* Where on the path the throwing code begins. */
struct throw_start {
    const struct throw_rule *rule; /* NULL if the leaf is not in any */
    size_t position;
    uint32_t constructor;
};

typedef void stack_visitor(struct throw_stacks *stacks, uint64_t weight);

static const struct function *function_of(const struct throw_stacks *stacks, uint32_t number)
{
    return &stacks->profile->catalog.functions.items[number];
}

static bool is_users(const struct throw_stacks *stacks, uint32_t number)
{
    const struct function *function = function_of(stacks, number);
    return function->module->name && !function->module->system &&
           !wait_rule_is_library_code(function) && !stacks->functions[number].rule;
}

/* Outermost first. */
static void read_path(struct throw_stacks *stacks, uint32_t stack)
{
    const struct recording *recording = stacks->profile->recording;
    stacks->path.count = 0;
    for (; stack && stacks->path.count < MAX_CALLS; stack = recording->stacks.items[stack].parent) {
        uint32_t number = recording->stacks.items[stack].frame;
        const struct catalog_frame *frame = &stacks->profile->catalog.frames[number];
        const struct frame_name *name = &recording->frames.items[number].name;
        bool is_managed = stacks->profile->catalog.modules.items[frame->module].runtime ||
                          name->kind == CODE_PRECOMPILED;
        for (uint32_t index = 0; index < frame->count; index++)
            array_push(&stacks->path,
                       (struct throw_call){frame->functions[index], name->count, is_managed});
    }
    struct throw_call *calls = stacks->path.items;
    for (size_t low = 0, high = stacks->path.count; low + 1 < high; low++, high--) {
        struct throw_call inner = calls[low];
        calls[low] = calls[high - 1];
        calls[high - 1] = inner;
    }
}

/* Whether throwing code calls back into the program here. */
static bool enters_handler(const struct throw_stacks *stacks, const struct throw_call *call)
{
    const struct throw_call *caller = call - 1;
    const struct throw_rule *callers_rule = stacks->functions[caller->function].rule;
    if (!call->is_named || stacks->functions[call->function].rule)
        return false;
    if (call->is_method)
        return !caller->is_method;
    return (function_of(stacks, caller->function)->module->system ||
            (callers_rule && (callers_rule->flags & THROW_CALLS_HANDLER))) &&
           is_users(stacks, call->function);
}

static struct throw_start find_start(struct throw_stacks *stacks, bool notes_handlers)
{
    struct throw_start start = {0};
    bool runs_handlers = false;
    array_each (call, &stacks->path) {
        const struct throw_rule *rule = stacks->functions[call->function].rule;
        if (start.rule && runs_handlers && enters_handler(stacks, call)) {
            start = (struct throw_start){0};
            stacks->functions[call->function].is_handler |= notes_handlers && call->is_method;
        }
        if (!rule)
            continue;
        runs_handlers = (runs_handlers || !start.rule) && (rule->flags & THROW_RUNS_HANDLERS);
        if (!start.rule)
            start = (struct throw_start){rule, (size_t)(call - stacks->path.items), 0};
        if (!start.constructor && (rule->flags & THROW_NAMES_TYPE))
            start.constructor = call->function;
    }
    return start;
}

/* The facts of the unnamed function by which the last method before that position entered native
 * code, or NULL. */
static struct throw_facts *find_entry(struct throw_stacks *stacks, size_t position)
{
    const struct throw_call *calls = stacks->path.items;
    size_t entry = position;
    while (entry && !calls[entry - 1].is_method)
        entry--;
    if (!entry || entry == position || calls[entry].is_named ||
        !throw_rule_for_unnamed(function_of(stacks, calls[entry].function)->module))
        return NULL;
    return &stacks->functions[calls[entry].function];
}

/* The position of the first call of named throwing code that a method does not make itself, below
 * the last of the program's methods; or else the path's end. */
static size_t find_named_below_native(const struct throw_stacks *stacks)
{
    size_t found = stacks->path.count;
    for (size_t position = 1; position < stacks->path.count; position++) {
        const struct throw_call *call = &stacks->path.items[position];
        bool is_throwing = stacks->functions[call->function].rule;
        if (is_throwing && found == stacks->path.count && !call[-1].is_method)
            found = position;
        else if (!is_throwing && call->is_method && call->is_named && !call[-1].is_method)
            found = stacks->path.count;
    }
    return found;
}

static void add_throwing_time(struct throw_stacks *stacks, uint64_t weight)
{
    size_t position = find_named_below_native(stacks);
    struct throw_facts *entry = position < stacks->path.count ? find_entry(stacks, position) : NULL;
    if (entry)
        entry->throwing_time += weight;
}

static void add_entry_time(struct throw_stacks *stacks, uint64_t weight)
{
    struct throw_facts *entry = find_entry(stacks, find_named_below_native(stacks));
    if (entry)
        entry->time += weight;
}

static size_t find_site(const struct throw_stacks *stacks, size_t start)
{
    for (size_t position = start; position-- > 0;) {
        if (is_users(stacks, stacks->path.items[position].function))
            return position;
    }
    return start ? start - 1 : start;
}

static void note_handlers(struct throw_stacks *stacks, uint64_t weight)
{
    (void)weight;
    struct throw_start start = find_start(stacks, true);
    if (start.rule && start.rule->step == THROW_CATCHES && start.position)
        stacks->functions[stacks->path.items[find_site(stacks, start.position)].function]
            .is_handler = true;
}

static void visit_marked(struct throw_stacks *stacks, stack_visitor *visit)
{
    array_each (group, &stacks->profile->table->metrics[METRIC_CPU].groups) {
        if (!stacks->is_marked[group->stack])
            continue;
        read_path(stacks, group->stack);
        visit(stacks, group->cost.weight);
    }
}

static void mark_nodes(struct throw_stacks *stacks)
{
    const struct recording *recording = stacks->profile->recording;
    for (size_t number = 1; number < recording->stacks.count; number++) {
        const struct stack_node *node = &recording->stacks.items[number];
        const struct catalog_frame *frame = &stacks->profile->catalog.frames[node->frame];
        bool is_marked = stacks->is_marked[node->parent];
        for (uint32_t index = 0; index < frame->count && !is_marked; index++) {
            const struct throw_facts *facts = &stacks->functions[frame->functions[index]];
            is_marked = facts->rule || facts->throwing_time;
        }
        stacks->is_marked[number] = is_marked;
    }
}

static void find_unnamed_helpers(struct throw_stacks *stacks)
{
    visit_marked(stacks, add_throwing_time);
    mark_nodes(stacks);
    visit_marked(stacks, add_entry_time);
    for (uint32_t number = 0; number < stacks->profile->catalog.functions.count; number++) {
        struct throw_facts *facts = &stacks->functions[number];
        if (facts->throwing_time && facts->throwing_time >= facts->time / HELPER_DIVISOR)
            facts->rule = throw_rule_for_unnamed(function_of(stacks, number)->module);
    }
}

void throw_stacks_init(struct throw_stacks *stacks, const struct profile *profile)
{
    size_t count = profile->catalog.functions.count;
    *stacks = (struct throw_stacks){profile,
                                    .functions = heap_allocate(count, sizeof(*stacks->functions))};
    bool has_any = false;
    for (uint32_t number = FUNCTION_LABEL_COUNT; number < count; number++) {
        stacks->functions[number].rule = throw_rule_for(function_of(stacks, number));
        has_any |= stacks->functions[number].rule != NULL;
    }
    if (!has_any)
        return;
    stacks->is_marked = heap_allocate(profile->recording->stacks.count, sizeof(bool));
    mark_nodes(stacks);
    find_unnamed_helpers(stacks);
    visit_marked(stacks, note_handlers);
}

void throw_stacks_deinit(struct throw_stacks *stacks)
{
    free(stacks->functions);
    free(stacks->is_marked);
    array_deinit(&stacks->path);
}

struct throw_stack throw_stacks_read(struct throw_stacks *stacks, uint32_t stack)
{
    if (!stacks->is_marked || !stacks->is_marked[stack])
        return (struct throw_stack){0};
    read_path(stacks, stack);
    struct throw_start start = find_start(stacks, false);
    if (!start.rule)
        return (struct throw_stack){0};
    struct throw_stack result = {FUNCTION_TRUNCATED, .constructor = start.constructor,
                                 .step = start.rule->step};
    if (!start.position)
        return result;
    const struct throw_call *calls = stacks->path.items;
    size_t site = find_site(stacks, start.position);
    result.site = calls[site].function;
    if (site + 1 < start.position && result.step == THROW_RAISES && calls[site + 1].is_named)
        result.call = calls[site + 1].function;
    for (size_t position = site + 1; !result.handler && position-- > 0;) {
        if (stacks->functions[calls[position].function].is_handler)
            result.handler = calls[position].function;
    }
    return result;
}
