#include "doctor/grading.h"

#include <string.h>

#include "doctor/known_work.h"
#include "doctor/trial_samples.h"

/* In percent. */
enum {
    TIME_TOLERANCE = 20,
    MIN_ON_CHAIN = 95,
    MIN_WHOLE = 98,
    MIN_RATE = 80,
    SHARE_TOLERANCE = 5,
};

struct grading {
    struct trial_samples trial;
    uint64_t work_time; /* of all threads */
    struct known_branch branches[KNOWN_BRANCHES];
    const struct frame_name *names[KNOWN_BRANCHES]; /* that each branch was given */
    uint64_t weights[KNOWN_BRANCHES];
    /* From the first sample on the chain to the last, which leaves the program's start out: */
    size_t count;
    size_t on_chain;
    size_t whole;
    uint64_t weight;
    enum stack_end cut; /* the cause of some stack that is not whole */
};

/* It goes by the distances between the return addresses, and so needs no symbols. */
static bool starts_chain(const struct recording *recording, uint32_t node,
                         const struct known_branch *branch)
{
    struct frame first = recording->frames.items[recording->stacks.items[node].frame].frame;
    for (size_t depth = 1; depth < KNOWN_DEPTH; depth++) {
        node = recording->stacks.items[node].parent;
        struct frame frame = recording->frames.items[recording->stacks.items[node].frame].frame;
        if (!node || frame.module != first.module ||
            frame.offset - first.offset != branch->returns[depth] - branch->returns[0])
            return false;
    }
    return true;
}

/* KNOWN_BRANCHES if the stack is on none. */
static size_t branch_of(struct grading *self, const struct sample *sample)
{
    const struct stack_node *nodes = self->trial.recording.stacks.items;
    for (uint32_t node = sample->stack; node; node = nodes[node].parent) {
        for (size_t index = 0; index < KNOWN_BRANCHES; index++) {
            if (!starts_chain(&self->trial.recording, node, &self->branches[index]))
                continue;
            self->names[index] = &self->trial.recording.frames.items[nodes[node].frame].name;
            return index;
        }
    }
    return KNOWN_BRANCHES;
}

static void count_samples(struct grading *self)
{
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
    array_each (sample, &self->trial.samples) {
        size_t branch = sample->kind == SAMPLE_CPU ? branch_of(self, sample) : KNOWN_BRANCHES;
        if (branch == KNOWN_BRANCHES)
            continue;
        self->on_chain++;
        self->weights[branch] += sample->weight;
        first = MIN(first, sample->time);
        last = MAX(last, sample->time);
    }
    /* A few stacks that are right by chance must not stand for the whole run. */
    bool spans_work = self->on_chain && last - first > KNOWN_WORK_TIME / 2;
    array_each (sample, &self->trial.samples) {
        if (sample->kind != SAMPLE_CPU ||
            (spans_work && (sample->time < first || sample->time > last)))
            continue;
        self->count++;
        self->weight += sample->weight;
        self->whole += sample->end == STACK_WHOLE;
        self->cut = sample->end == STACK_WHOLE ? self->cut : sample->end;
    }
}

static bool is_within(double value, double expected, double tolerance)
{
    return value >= expected - tolerance && value <= expected + tolerance;
}

/* The work goes by its CPU clock, which stands still while the hypervisor steals. An engine's timer
 * does not, and gives that time to whichever branch was running. */
static uint64_t stolen_time(const struct grading *self)
{
    const struct steal_throttle *taken = &self->trial.recording.progress.steal_throttle;
    return taken->knows_stolen ? taken->stolen : 0;
}

static void grade_stacks(const struct grading *self, struct checks *checks)
{
    double stolen = trial_percent(stolen_time(self), self->work_time);
    checks_add(checks,
               check_passes_if(is_within(trial_percent(self->weight, self->work_time),
                                         100 + stolen / 2, TIME_TOLERANCE + stolen / 2)),
               "time", "%.2f s of CPU time in %zu samples; expected %.2f s, within %d%%",
               (double)self->weight / SECOND, self->count, (double)self->work_time / SECOND,
               TIME_TOLERANCE);
    if (stolen >= SHARE_TOLERANCE)
        checks_add(checks, CHECK_NOTE, "time",
                   "the hypervisor stole %.2f s, which the time and the shares may be off by too",
                   (double)stolen_time(self) / SECOND);
    double on_chain = trial_percent(self->on_chain, self->count);
    checks_add(checks, check_passes_if(on_chain >= MIN_ON_CHAIN), "calls",
               "%.1f%% of the stacks have the known chain; expected %d%% or more", on_chain,
               MIN_ON_CHAIN);
    double whole = trial_percent(self->whole, self->count);
    checks_add(checks, check_passes_if(whole >= MIN_WHOLE), "stacks",
               "%.1f%% are whole; expected %d%% or more", whole, MIN_WHOLE);
    if (whole < MIN_WHOLE && self->cut)
        checks_add(checks, CHECK_NOTE, "stacks", "cut: %s", stack_end_text(self->cut));
}

static void grade_rate(const struct grading *self, struct checks *checks)
{
    double rate = trial_percent(self->count * self->trial.recording.header.period, self->work_time);
    checks_add(checks, check_passes_if(rate >= MIN_RATE), "rate",
               "%.0f%% of the samples that were asked for; expected %d%% or more", rate, MIN_RATE);
}

static void grade_shares(const struct grading *self, struct checks *checks)
{
    uint64_t total = self->weights[0] + self->weights[1] + self->weights[2];
    double shares[KNOWN_BRANCHES];
    double tolerance =
        SHARE_TOLERANCE + trial_percent(stolen_time(self), self->work_time + stolen_time(self));
    bool are_right = true;
    for (size_t index = 0; index < KNOWN_BRANCHES; index++) {
        shares[index] = trial_percent(self->weights[index], total);
        are_right &= is_within(shares[index], self->branches[index].percent, tolerance);
    }
    checks_add(checks, check_passes_if(are_right), "shares",
               "%.0f/%.0f/%.0f; expected %u/%u/%u, within %d points", shares[0], shares[1],
               shares[2], self->branches[0].percent, self->branches[1].percent,
               self->branches[2].percent, SHARE_TOLERANCE);
}

static void grade_names(const struct grading *self, struct checks *checks)
{
    for (size_t index = 0; index < KNOWN_BRANCHES; index++) {
        const struct frame_name *name = self->names[index];
        if (!name)
            return;
        /* This program may have been stripped. */
        if (!name->count) {
            checks_add(checks, CHECK_NOTE, "names", "not checked: %s",
                       unnamed_cause_text(name->cause));
            return;
        }
        const char *given = name->locations[name->count - 1].function;
        if (strcmp(given, self->branches[index].function) != 0) {
            checks_add(checks, CHECK_FAILED, "names", "%s was taken for %s",
                       self->branches[index].function, given);
            return;
        }
    }
    checks_add(checks, CHECK_PASSED, "names", "each branch has its function's name");
}

struct error *grading_run(const char *path, struct grading_plan plan, struct checks *checks)
{
    struct grading self = {.work_time = plan.threads * KNOWN_WORK_TIME};
    struct error *error = trial_samples_read(path, &self.trial);
    if (!error) {
        known_work_run(0, self.branches);
        count_samples(&self);
        grade_stacks(&self, checks);
        if (plan.checks_rate)
            grade_rate(&self, checks);
        grade_shares(&self, checks);
        grade_names(&self, checks);
    }
    trial_samples_deinit(&self.trial);
    return error;
}
