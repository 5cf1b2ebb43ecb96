#include "analysis/bursts/activity.h"

#include <ctype.h>

#include "analysis/gc/gc_stacks.h"
#include "analysis/waits/work_rules.h"
#include "base/glob.h"

enum {
    /* The samples of a group, and the frames of each, in which to look for signs of a server. */
    MAX_SURVEYED_TICKS = 8192,
    MAX_SURVEYED_FRAMES = 32,
    MAX_ROOT_SEARCH = 8,
};

static const char awaits_clients[] =
    "accept accept4 __libc_accept *sys_accept *sys_accept4 epoll_wait epoll_pwait *sys_epoll_*wait "
    "WSAAccept GetQueuedCompletionStatus*";
/* Of the loader, Java, .NET, Python, Node.js and Ruby. */
static const char starts_up[] =
    "_dl_start _dl_init dlopen LdrLoadDll java.lang.ClassLoader.loadClass *.<clinit> *..cctor "
    "java.lang.invoke.MethodHandleNatives.link* ThePreStub* PreStubWorker _find_and_load "
    "Module._load Kernel#require";

unsigned activity_find_traits(const struct activity *activity, uint32_t number)
{
    const struct function *function = &activity->profile->catalog.functions.items[number];
    const struct catalog_module *module = function->module;
    unsigned traits = TRAIT_IS_KNOWN;
    if (module->name) {
        bool is_users = !module->system && module->kind != MODULE_UNSAMPLED &&
                        !wait_rule_is_library_code(function) && !wait_rule_is_wrapper(function);
        traits |=
            (is_users ? TRAIT_IS_USERS : 0) |
            (work_rule_roles(function) & WORK_HANDLES_REQUEST ? TRAIT_HANDLES_REQUEST : 0) |
            (glob_matches_any(awaits_clients, function->name, false) ? TRAIT_AWAITS_CLIENTS : 0) |
            (glob_matches_any(starts_up, function->name, false) ? TRAIT_STARTS_UP : 0) |
            (gc_stacks_roles_of(function) ? TRAIT_COLLECTS : 0);
    }
    activity->traits[number] = (uint8_t)traits;
    return traits;
}

static int compare_ticks(const void *left, const void *right)
{
    const struct logged_tick *one = left;
    const struct logged_tick *other = right;
    return COMPARE(one->time, other->time) ?: COMPARE(one->stack, other->stack);
}

static void sort_ticks(struct activity *activity, const struct tick_log *log, const uint32_t *tasks)
{
    size_t task_count = activity->profile->recording->threads.count;
    const bool *passes = activity->profile->selection.threads;
    size_t *firsts = activity->firsts = heap_allocate(task_count + 1, sizeof(*firsts));
    array_each (tick, &log->ticks)
        firsts[tasks[tick->thread]] += passes[log->threads.items[tick->thread].selected];
    for (size_t task = 1; task <= task_count; task++)
        firsts[task] += firsts[task - 1];
    activity->ticks = heap_allocate(firsts[task_count] + 1, sizeof(*activity->ticks));
    for (size_t index = log->ticks.count; index--;) {
        const struct logged_tick *tick = &log->ticks.items[index];
        if (passes[log->threads.items[tick->thread].selected])
            activity->ticks[--firsts[tasks[tick->thread]]] = *tick;
    }
    for (size_t task = 0; task < task_count; task++) {
        struct logged_tick *ticks = activity->ticks + firsts[task];
        size_t count = firsts[task + 1] - firsts[task];
        size_t in_order = 1;
        while (in_order < count && ticks[in_order - 1].time <= ticks[in_order].time)
            in_order++;
        if (in_order < count)
            qsort(ticks, count, sizeof(*ticks), compare_ticks);
    }
}

static const struct sample_row *spans_of(const struct activity *activity, uint32_t task,
                                         size_t *count)
{
    *count = 0;
    return activity->waits ? timeline_during(&activity->waits->timeline, task,
                                             (struct time_range){0, UINT64_MAX}, count)
                           : NULL;
}

/* A goroutine runs on any thread, so the function in which it starts says nothing of the thread. */
static uint32_t root_of_stack(const struct activity *activity, uint32_t stack, enum stack_end end)
{
    uint32_t root = end == STACK_WHOLE ? wait_stacks_read(activity->stacks, stack)->root : 0;
    const struct runtime_type *type =
        runtime_type_by_number(activity->profile->catalog.functions.items[root].module->runtime);
    return type && type->compiled ? 0 : root;
}

static uint32_t root_of(const struct activity *activity, uint32_t task)
{
    uint32_t root = 0;
    size_t first = activity->firsts[task];
    size_t count = activity->firsts[task + 1] - first;
    /* From the last, since a thread may have been sampled as it started. */
    for (size_t back = 1; !root && back <= MIN(count, MAX_ROOT_SEARCH); back++) {
        const struct logged_tick *tick = &activity->ticks[first + count - back];
        root = root_of_stack(activity, tick->stack, tick->end);
    }
    const struct sample_row *spans = spans_of(activity, task, &count);
    for (size_t back = 1; !root && back <= MIN(count, MAX_ROOT_SEARCH); back++) {
        const struct sample_group *key = activity->waits->items[spans[count - back].group].key;
        root = root_of_stack(activity, key->stack, key->end);
    }
    return root;
}

/* Under the name that it had when it last did anything. */
static const struct thread *thread_of(const struct activity *activity, uint32_t task)
{
    size_t count;
    const struct sample_row *spans = spans_of(activity, task, &count);
    size_t end = activity->firsts[task + 1];
    uint32_t number = end > activity->firsts[task]
                          ? activity->ticks[end - 1].thread
                          : activity->waits->items[spans[count - 1].group].key->thread;
    return &activity->profile->recording->threads.items[number];
}

static uint32_t number_group(const struct activity *activity, uint32_t task,
                             struct intern_table *keys, struct buffer *key)
{
    const struct thread *thread = thread_of(activity, task);
    key->size = 0;
    buffer_format(key, "%u/%s/", (unsigned)root_of(activity, task), thread->process_name);
    for (const char *next = thread->name; *next; next++) {
        if (!isdigit((unsigned char)*next))
            buffer_append_byte(key, (uint8_t)*next);
    }
    return intern_bytes(keys, key->bytes, key->size);
}

static void form_groups(struct activity *activity)
{
    size_t task_count = activity->profile->recording->threads.count;
    AUTO_FREE uint32_t *numbers = heap_allocate(task_count, sizeof(*numbers));
    CLEANUP(intern_deinit) struct intern_table keys = {0};
    CLEANUP(buffer_deinit) struct buffer key = {0};
    for (uint32_t task = 1; task < task_count; task++) {
        size_t span_count;
        spans_of(activity, task, &span_count);
        if (activity->firsts[task] == activity->firsts[task + 1] &&
            !(span_count && activity->profile->selection.threads[task]))
            continue;
        numbers[task] = number_group(activity, task, &keys, &key);
        if (numbers[task] > activity->groups.count)
            array_push(&activity->groups, (struct thread_group){0});
        activity->groups.items[numbers[task] - 1].count++;
    }
    uint32_t *next = activity->members = heap_allocate(task_count, sizeof(*next));
    array_each (group, &activity->groups) {
        group->tasks = next;
        next += group->count;
        group->count = 0;
    }
    for (uint32_t task = 1; task < task_count; task++) {
        struct thread_group *group =
            numbers[task] ? &activity->groups.items[numbers[task] - 1] : NULL;
        if (group)
            activity->members[(size_t)(group->tasks - activity->members) + group->count++] = task;
    }
}

static unsigned traits_near_leaf(const struct activity *activity, uint32_t node)
{
    const struct stack_node *nodes = activity->profile->recording->stacks.items;
    unsigned traits = 0;
    for (size_t steps = 0; node && steps < MAX_SURVEYED_FRAMES;
         steps++, node = nodes[node].parent) {
        const struct catalog_frame *frame = &activity->profile->catalog.frames[nodes[node].frame];
        for (uint32_t index = 0; index < frame->count; index++)
            traits |= activity_traits(activity, frame->functions[index]);
    }
    return traits;
}

static void survey_waits(const struct activity *activity, struct thread_group *group, uint32_t task)
{
    size_t count;
    const struct sample_row *spans = spans_of(activity, task, &count);
    for (size_t index = 0; index < count; index++) {
        const struct wait_item *item = &activity->waits->items[spans[index].group];
        if (wait_is_for_cpu(item->kind))
            continue;
        group->blocks += (double)spans[index].value / (double)spans[index].duration;
        group->serves |= item->idle == IDLE_LISTEN;
        group->has_idle_loop |= item->idle && item->idle != IDLE_CHILD;
    }
}

static void survey(const struct activity *activity, struct thread_group *group)
{
    const struct thread *thread = thread_of(activity, group->tasks[0]);
    const char *role = thread_role(thread);
    group->is_background = wait_rule_is_internal_thread(thread->name) || !thread->pid ||
                           (role && !glob_matches_any("backend worker", role, false));
    size_t tick_count = 0;
    for (size_t index = 0; index < group->count; index++)
        tick_count +=
            activity->firsts[group->tasks[index] + 1] - activity->firsts[group->tasks[index]];
    size_t stride = tick_count / MAX_SURVEYED_TICKS + 1;
    unsigned traits = 0;
    for (size_t index = 0; index < group->count; index++) {
        uint32_t task = group->tasks[index];
        survey_waits(activity, group, task);
        for (size_t at = activity->firsts[task]; at < activity->firsts[task + 1]; at += stride)
            traits |= traits_near_leaf(activity, activity->ticks[at].stack);
    }
    group->serves |= (traits & (TRAIT_AWAITS_CLIENTS | TRAIT_HANDLES_REQUEST)) != 0;
    group->has_idle_loop |= (traits & TRAIT_AWAITS_CLIENTS) != 0;
}

void activity_init(struct activity *activity, struct wait_stacks *stacks,
                   const struct filter *filter, const struct tick_log *log,
                   const struct waits *waits, const struct gc_log *gc)
{
    const struct profile *profile = stacks->profile;
    *activity = (struct activity){
        profile,
        filter,
        sample_table_has_waits(profile->table) && waits->items ? waits : NULL,
        gc,
        stacks,
        .traits = heap_allocate(profile->catalog.functions.count, sizeof(*activity->traits)),
        .gaps_are_exact = strcmp(profile->recording->header.engine, "bpf") == 0,
    };
    AUTO_FREE uint32_t *tasks = waits_number_tasks(profile->recording);
    sort_ticks(activity, log, tasks);
    form_groups(activity);
    array_each (group, &activity->groups)
        survey(activity, group);
}

void activity_deinit(struct activity *activity)
{
    free(activity->ticks);
    free(activity->firsts);
    free(activity->traits);
    free(activity->members);
    array_deinit(&activity->groups);
}
