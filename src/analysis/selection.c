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

static void list_tasks(struct subjects *subjects, const struct tally *tally,
                       const tally_entries *entries)
{
    size_t count = tally->recording.threads.count;
    struct candidate *processes = make_room(subjects, FILTER_PROCESS, count);
    struct candidate *threads = make_room(subjects, FILTER_THREAD, count);
    array_each (entry, entries) {
        const struct thread *thread = &tally->recording.threads.items[entry->thread];
        uint64_t samples = threads[entry->thread].samples + MAX(entry->cost.samples, 1);
        processes[entry->thread] =
            (struct candidate){.name = thread->process_name, .id = thread->pid, .samples = samples};
        threads[entry->thread] =
            (struct candidate){.name = thread->name, .id = thread->tid, .samples = samples};
    }
}

static void list_code(struct subjects *subjects, const struct tally *tally,
                      const tally_entries *entries, const struct catalog *catalog)
{
    const struct recording *recording = &tally->recording;
    struct candidate *modules = make_room(subjects, FILTER_MODULE, catalog->modules.count);
    struct candidate *functions = make_room(subjects, FILTER_FUNCTION, catalog->functions.count);
    AUTO_FREE uint64_t *through = tally_samples_through(recording, entries);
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

static struct error *nothing_in_time(const struct tally *tally)
{
    if (tally->first_time > tally->last_time)
        return error_new("the recording holds no samples");
    struct error *error = error_add(
        error_new("no sample lies in that time range"), "the samples run from %.3f to %.3f seconds",
        (double)tally->first_time / SECOND, (double)tally->last_time / SECOND);
    if (!tally->recording.paused)
        return error;
    return error_add(error, "with the pauses, which -time-filter counts, from %.3f to %.3f",
                     seconds_with_pauses(&tally->recording, tally->first_time),
                     seconds_with_pauses(&tally->recording, tally->last_time));
}

/* All but the CPU samples that the metric asks for. */
static tally_entries list_others(const struct tally *tally, enum metric metric)
{
    tally_entries entries = {0};
    array_each (entry, &tally->waits.entries) {
        if (entry->sum.samples && (metric == METRIC_ANY || !entry->key.is_request))
            array_push(&entries, tally_entry_of_wait(&entry->key, &entry->sum));
    }
    for (size_t index = 0; metric == METRIC_ANY && index < tally->events.events.count; index++) {
        array_each (entry, &tally->events.events.items[index].entries)
            array_push(&entries, tally_entry_of_event(entry));
    }
    array_each (entry, &tally->calls.entries) {
        if (metric == METRIC_ANY)
            array_push(&entries, (struct tally_entry){{1, 0}, entry->thread, entry->stack, 0});
    }
    for (uint32_t thread = 0; metric == METRIC_ANY && thread < tally->waits.running.count;
         thread++) {
        struct cost cost = {1, tally->waits.running.items[thread]};
        if (cost.weight)
            array_push(&entries, (struct tally_entry){.cost = cost, .thread = thread});
    }
    return entries;
}

static struct error *choose(struct selection *selection, const struct tally *tally,
                            const tally_entries *entries, const struct catalog *catalog,
                            const struct filter *filter, struct log *log)
{
    const struct recording *recording = &tally->recording;
    CLEANUP(subjects_deinit)
    struct subjects subjects = {.is_windows = recording_is_from_windows(recording)};
    list_tasks(&subjects, tally, entries);
    list_code(&subjects, tally, entries, catalog);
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

struct error *selection_init(struct selection *selection, const struct tally *tally,
                             const struct catalog *catalog, const struct filter *filter,
                             enum metric metric, struct log *log)
{
    *selection = (struct selection){0};
    AUTO_ARRAY tally_entries listed =
        metric == METRIC_CPU ? (tally_entries){0} : list_others(tally, metric);
    size_t first_wanted = metric == METRIC_ANY ? listed.count : 0;
    for (size_t index = 0; metric == METRIC_ANY && index < tally->entries.count; index++)
        array_push(&listed, tally->entries.items[index]);
    const tally_entries *entries = metric == METRIC_CPU ? &tally->entries : &listed;
    if (!entries->count)
        return nothing_in_time(tally);
    TRY(choose(selection, tally, entries, catalog, filter, log));
    bool any_passes = false;
    for (size_t index = 0; index < entries->count; index++) {
        const struct tally_entry *entry = &entries->items[index];
        if (!selection_keeps(selection, entry->thread, entry->stack))
            continue;
        any_passes = true;
        if (index >= first_wanted)
            array_push(&selection->entries, *entry);
    }
    if (any_passes)
        return NULL;
    return error_add(error_new("no sample passes all the filters together"),
                     "each of them matches some samples, so leave one out");
}

void selection_deinit(struct selection *selection)
{
    array_deinit(&selection->entries);
    free(selection->threads);
    free(selection->stacks);
    free(selection->modules);
    free(selection->functions);
}
