#include "analysis/selection.h"

#include "analysis/candidates.h"
#include "os/os.h"

enum {
    HAS_MODULE = 1,
    HAS_FUNCTION = 2,
    HAS_BOTH = HAS_MODULE | HAS_FUNCTION,
};

/* Each is indexed like the table that it comes from; processes go by their threads' numbers. */
struct subjects {
    struct candidates of[FILTER_SUBJECT_COUNT];
    bool is_windows;
};

static void subjects_deinit(struct subjects *subjects)
{
    for (size_t subject = 0; subject < FILTER_SUBJECT_COUNT; subject++)
        free(subjects->of[subject].items);
}

static struct candidate *make_room(struct subjects *subjects, enum filter_subject subject,
                                   size_t count)
{
    subjects->of[subject] = (struct candidates){heap_allocate(count, sizeof(struct candidate)),
                                                count, subjects->is_windows};
    return subjects->of[subject].items;
}

typedef ARRAY(const struct metric *) metric_set;

/* What a group adds to the rank of a name that an error offers; 0 if it lies outside the time
 * ranges. */
static uint64_t presence_of(const struct sample_group *group)
{
    return group->cost.samples ?: group->cost.weight != 0;
}

/* For each stack node, the presence of the groups that pass through it. The caller frees it. */
static uint64_t *presence_by_node(const struct recording *recording, const metric_set *metrics)
{
    uint64_t *sums = heap_allocate(recording->stacks.count, sizeof(*sums));
    array_each (metric, metrics) {
        array_each (group, &(*metric)->groups)
            sums[group->stack] += presence_of(group);
    }
    for (size_t node = recording->stacks.count - 1; node > 0; node--)
        sums[recording->stacks.items[node].parent] += sums[node];
    return sums;
}

static void list_tasks(struct subjects *subjects, const struct recording *recording,
                       const metric_set *metrics)
{
    size_t count = recording->threads.count;
    struct candidate *processes = make_room(subjects, FILTER_PROCESS, count);
    struct candidate *threads = make_room(subjects, FILTER_THREAD, count);
    AUTO_FREE uint64_t *sums = heap_allocate(count, sizeof(*sums));
    array_each (metric, metrics) {
        array_each (group, &(*metric)->groups)
            sums[group->thread] += presence_of(group);
    }
    for (size_t number = 1; number < count; number++) {
        const struct thread *thread = &recording->threads.items[number];
        uint64_t samples = sums[number];
        processes[number] =
            (struct candidate){.name = thread->process_name, .id = thread->pid, .samples = samples};
        threads[number] = candidate_of_thread(thread);
        threads[number].samples = samples;
    }
}

static void list_code(struct subjects *subjects, const struct recording *recording,
                      const metric_set *metrics, const struct catalog *catalog)
{

    struct candidate *modules = make_room(subjects, FILTER_MODULE, catalog->modules.count);
    struct candidate *functions = make_room(subjects, FILTER_FUNCTION, catalog->functions.count);
    AUTO_FREE uint64_t *through = presence_by_node(recording, metrics);
    for (size_t node = 1; node < recording->stacks.count; node++) {
        const struct catalog_frame *frame = &catalog->frames[recording->stacks.items[node].frame];
        for (uint32_t index = 0; index < frame->count; index++) {
            uint32_t number = catalog_module_of(catalog, frame->functions[index]);
            modules[number].name = catalog->modules.items[number].name;
            modules[number].path = catalog->modules.items[number].path;
            modules[number].samples = MAX(modules[number].samples, through[node]);
            struct candidate *function = &functions[frame->functions[index]];
            function->name = catalog->functions.items[frame->functions[index]].name;
            function->samples = MAX(function->samples, through[node]);
        }
    }
}

/* For each stack node, what its path to the root holds. The caller frees it. */
static uint8_t *mark_stacks(const struct subjects *subjects, const struct recording *recording,
                            const struct catalog *catalog)
{
    uint8_t *marks = heap_allocate(recording->stacks.count, 1);
    /* Entry 0 is never named, so it is chosen only where all are. */
    marks[0] = (subjects->of[FILTER_MODULE].items[0].chosen ? HAS_MODULE : 0) |
               (subjects->of[FILTER_FUNCTION].items[0].chosen ? HAS_FUNCTION : 0);
    for (size_t node = 1; node < recording->stacks.count; node++) {
        const struct catalog_frame *frame = &catalog->frames[recording->stacks.items[node].frame];
        marks[node] = marks[recording->stacks.items[node].parent];
        for (uint32_t index = 0; index < frame->count && marks[node] != HAS_BOTH; index++) {
            uint32_t module = catalog_module_of(catalog, frame->functions[index]);
            if (subjects->of[FILTER_MODULE].items[module].chosen)
                marks[node] |= HAS_MODULE;
            if (subjects->of[FILTER_FUNCTION].items[frame->functions[index]].chosen)
                marks[node] |= HAS_FUNCTION;
        }
    }
    return marks;
}

static double seconds_with_pauses(const struct recording *recording, uint64_t time)
{
    double nanoseconds = (double)time;
    array_each (pause, &recording->pauses)
        nanoseconds += pause->time <= time ? (double)pause->length : 0;
    return nanoseconds / SECOND;
}

static struct error *nothing_in_time(const struct sample_table *table)
{
    if (table->first_time > table->last_time)
        return error_new("the recording holds no samples");
    struct error *error = error_add(
        error_new("no sample lies in that time range"), "the samples run from %.3f to %.3f seconds",
        (double)table->first_time / SECOND, (double)table->last_time / SECOND);
    if (!table->recording.paused)
        return error;
    return error_add(error, "with the pauses, which -time-filter counts, from %.3f to %.3f",
                     seconds_with_pauses(&table->recording, table->first_time),
                     seconds_with_pauses(&table->recording, table->last_time));
}

/* Those in the scope that have samples in the time ranges. The caller frees the array. */
static metric_set list_metrics(const struct sample_table *table, enum selection_scope scope)
{
    metric_set metrics = {0};
    for (const struct metric *metric = table->metrics;
         metric < table->metrics + table->metric_count; metric++) {
        bool is_in_scope =
            metric->is_weighed ||
            (scope != SELECT_WEIGHED_METRIC && !metric_has(metric, METRIC_IS_AUXILIARY)) ||
            (scope == SELECT_WITH_REPORTS && metric_has(metric, METRIC_HAS_LABEL));
        size_t position = 0;
        while (position < metric->groups.count && cost_is_zero(metric->groups.items[position].cost))
            position++;
        if (is_in_scope && position < metric->groups.count)
            array_push(&metrics, metric);
    }
    return metrics;
}

static struct error *choose(struct selection *selection, const struct recording *recording,
                            const metric_set *metrics, const struct catalog *catalog,
                            const struct filter *filter, struct log *log)
{

    CLEANUP(subjects_deinit)
    struct subjects subjects = {.is_windows = recording_is_from_windows(recording)};
    list_tasks(&subjects, recording, metrics);
    list_code(&subjects, recording, metrics, catalog);
    for (enum filter_subject subject = 0; subject < FILTER_SUBJECT_COUNT; subject++)
        TRY(candidates_choose(&subjects.of[subject], filter, subject, log));

    selection->functions = heap_allocate(catalog->functions.count, sizeof(bool));
    for (size_t number = 0; number < catalog->functions.count; number++)
        selection->functions[number] = subjects.of[FILTER_FUNCTION].items[number].chosen;
    if (filter->patterns[FILTER_MODULE].count)
        selection->modules = heap_allocate(catalog->modules.count, sizeof(bool));
    for (size_t number = 0; selection->modules && number < catalog->modules.count; number++)
        selection->modules[number] = subjects.of[FILTER_MODULE].items[number].chosen;
    selection->threads = heap_allocate(recording->threads.count, sizeof(bool));
    for (size_t number = 0; number < recording->threads.count; number++)
        selection->threads[number] = subjects.of[FILTER_PROCESS].items[number].chosen &&
                                     subjects.of[FILTER_THREAD].items[number].chosen;
    AUTO_FREE uint8_t *marks = mark_stacks(&subjects, recording, catalog);
    selection->stacks = heap_allocate(recording->stacks.count, sizeof(bool));
    for (size_t node = 0; node < recording->stacks.count; node++)
        selection->stacks[node] = marks[node] == HAS_BOTH;
    return NULL;
}

struct error *selection_init(struct selection *selection, const struct sample_table *table,
                             const struct catalog *catalog, const struct filter *filter,
                             enum selection_scope scope, struct log *log)
{
    *selection = (struct selection){0};
    AUTO_ARRAY metric_set metrics = list_metrics(table, scope);
    if (!metrics.count)
        return nothing_in_time(table);
    TRY(choose(selection, &table->recording, &metrics, catalog, filter, log));
    bool any_passes = false;
    array_each (metric, &metrics) {
        array_each (group, &(*metric)->groups) {
            if (cost_is_zero(group->cost) ||
                !selection_keeps(selection, group->thread, group->stack))
                continue;
            any_passes = true;
            if ((*metric)->is_weighed)
                array_push(&selection->groups, *group);
        }
    }
    if (any_passes)
        return NULL;
    return error_add(error_new("no sample passes all the filters together"),
                     "each of them matches some samples, so leave one out");
}

void selection_deinit(struct selection *selection)
{
    array_deinit(&selection->groups);
    free(selection->threads);
    free(selection->stacks);
    free(selection->modules);
    free(selection->functions);
}
