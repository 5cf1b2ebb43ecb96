#include "doctor/target.h"

#include "analysis/quality.h"
#include "doctor/trial.h"
#include "os/os.h"
#include "report/number.h"
#include "report/query.h"
#include "runtime/runtime_type.h"

enum {
    MIN_WHOLE_PERCENT = 95,
    MIN_NAMED_PERCENT = 95,
};

/* The position of the heaviest, from `first` on. */
static size_t heaviest(const struct cost *costs, size_t first, size_t end)
{
    size_t best = first;
    for (size_t index = first; index < end; index++)
        best = costs[index].weight > costs[best].weight ? index : best;
    return best;
}

static void check_stacks(struct checks *checks, const struct quality *quality)
{
    uint64_t all = quality->stacks.weight;
    uint64_t whole = quality->stacks_by_end[STACK_WHOLE].weight;
    if (whole * 100 >= all * MIN_WHOLE_PERCENT) {
        checks_add(checks, CHECK_PASSED, "stacks", "%s are whole", number_share(whole, all).text);
        return;
    }
    size_t cause = heaviest(quality->stacks_by_end, STACK_WHOLE + 1, STACK_END_COUNT);
    checks_add(checks, CHECK_FAILED, "stacks", "only %s are whole; of the others, most: %s",
               number_share(whole, all).text, stack_end_text((enum stack_end)cause));
}

/* Reports leave out an interpreter's own C functions, so those need no names. */
static void check_names(struct checks *checks, const struct quality *quality)
{
    uint64_t all = quality->frames.weight;
    const struct catalog_module *module = NULL;
    array_each (unnamed, &quality->unnamed_modules) {
        all -= unnamed->module->interpreter ? unnamed->frames.weight : 0;
        module = module || unnamed->module->interpreter ? module : unnamed->module;
    }
    struct number named = number_share(quality->named_frames.weight, all);
    if (quality->named_frames.weight * 100 >= all * MIN_NAMED_PERCENT) {
        checks_add(checks, CHECK_PASSED, "symbols", "%s of the frames have names%s", named.text,
                   all < quality->frames.weight ? ", apart from the interpreter's own" : "");
        return;
    }
    checks_add(checks, CHECK_FAILED, "symbols",
               "only %s of the frames have names; most of the others are in %s", named.text,
               module ? module->name : "no known code");
    size_t cause = heaviest(quality->unnamed_by_cause, 0, UNNAMED_CAUSE_COUNT);
    checks_add_remedy(checks, module && module->advice
                                  ? symbol_advice_text(module->advice)
                                  : unnamed_cause_text((enum unnamed_cause)cause));
}

static void check_runtime(struct checks *checks, const struct recording *recording)
{
    array_each (module, &recording->modules) {
        const struct runtime_type *type = runtime_type_by_number(module->runtime);
        if (type) {
            checks_add(checks, CHECK_PASSED, "runtime", "%s's frames are walked", type->title);
            return;
        }
    }
    CLEANUP(buffer_deinit) struct buffer titles = {0};
    for (uint32_t number = 1, last = runtime_last_number(); number <= last; number++) {
        if (number > 1)
            buffer_append_text(&titles, number == last ? " or " : ", ");
        buffer_append_text(&titles, runtime_type_by_number(number)->title);
    }
    checks_add(checks, CHECK_NOTE, "runtime", "no frames of %s were seen", buffer_string(&titles));
}

static struct error *check_recording(const struct trial *trial, enum analysis analysis,
                                     struct checks *checks)
{
    bool is_idle = analysis == ANALYSIS_WAITS;
    CLEANUP(query_deinit)
    struct query query = {trial->path, .metric = is_idle ? "wait" : NULL, .needs.skips_tree = true,
                          .filter.hides_interpreters = true, .log = &(struct log){log_ignore}};
    TRY(query_run(&query));
    const struct recording *recording = &query.table.recording;
    checks_add(checks, CHECK_PASSED, "target", "the %s engine took %s samples of %s%s",
               recording->header.engine, number_count(query.profile.total.samples).text,
               trial->description, is_idle ? ", which is idle, in its waits" : "");
    CLEANUP(quality_deinit) struct quality quality;
    quality_init(&quality, &query.profile, &query.profile.selection.groups);
    check_stacks(checks, &quality);
    check_names(checks, &quality);
    check_runtime(checks, recording);
    if (recording->progress.steal_throttle.has_quota)
        checks_add(checks, CHECK_NOTE, "quota", "%s",
                   recording->progress.steal_throttle.quota_note);
    return NULL;
}

struct error *doctor_check_target(const struct target_request *request,
                                  struct collect_options options, struct checks *checks,
                                  bool *is_recorded)
{
    options.duration = SECOND;
    CLEANUP(trial_deinit) struct trial busy;
    CLEANUP(trial_deinit) struct trial idle = {0};
    TRY(trial_run(request, options, &busy));
    /* Even an idle thread has a stack. */
    if (busy.error && busy.has_started && !busy.was_interrupted) {
        options.analysis = ANALYSIS_WAITS;
        TRY(trial_run(request, options, &idle));
    }
    if (busy.was_interrupted || idle.was_interrupted)
        return error_new("the test was interrupted");
    const struct trial *trial = idle.path && !idle.error ? &idle : &busy;
    *is_recorded = !trial->error;
    if (trial->error)
        checks_add_error(checks, "target", trial->error, 0);
    else
        TRY(check_recording(trial, options.analysis, checks));
    array_each (warning, &trial->warnings.list)
        checks_add(checks, CHECK_NOTE, warning->subject, "%s", warning->text);
    return NULL;
}
