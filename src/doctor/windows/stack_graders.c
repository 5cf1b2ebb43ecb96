#include "doctor/windows/graders.h"

#include "os/os.h"

#define NGEN_IMAGES "*.ni.dll"

/* In percent. These programs are not ours, and do other things too. */
enum {
    MIN_EXPECTED = 80,
    MIN_IN_DRIVER = 10,
    /* Windows cuts a stack that is passing through WoW64: a fifth, in a trace of Windows 7. */
    MIN_IN_X86 = 60,
};

struct stack_count {
    uint64_t all;
    uint64_t found;
    uint64_t whole;
    enum stack_end cut;                 /* the cause of some stack that is not whole */
    const struct recorded_frame *frame; /* the first that was found */
};

/* Counts the CPU samples that pass through `within`, and those among them with a `wanted` frame. */
static struct stack_count count_stacks(const struct trial_samples *trial,
                                       struct frame_pattern within, struct frame_pattern wanted)
{
    struct stack_count count = {0};
    bool takes_all = !within.module && !within.function;
    array_each (sample, &trial->samples) {
        if (sample->kind != SAMPLE_CPU ||
            (!takes_all && !trial_samples_find(trial, sample->stack, within)))
            continue;
        const struct recorded_frame *frame = trial_samples_find(trial, sample->stack, wanted);
        count.all++;
        count.found += frame != NULL;
        count.frame = count.frame ?: frame;
        count.whole += sample->end == STACK_WHOLE;
        count.cut = sample->end == STACK_WHOLE ? count.cut : sample->end;
    }
    return count;
}

static void grade_share(struct stack_count count, unsigned min, const char *subject,
                        const char *what, struct checks *checks)
{
    double share = trial_percent(count.found, count.all);
    checks_add(checks, check_passes_if(share >= min), subject,
               "%.1f%% of %llu stacks %s; expected %u%% or more", share,
               (unsigned long long)count.all, what, min);
}

static void grade_wholeness(struct stack_count count, unsigned min, struct checks *checks)
{
    count.found = count.whole;
    grade_share(count, min, "stacks", "are whole", checks);
    if (count.cut)
        checks_add(checks, CHECK_NOTE, "stacks", "cut: %s", stack_end_text(count.cut));
}

static const struct frame_pattern any = {0};

void grade_x86(const struct trial_samples *trial, const struct workload *workload,
               struct checks *checks)
{
    (void)workload;
    struct stack_count count =
        count_stacks(trial, any, (struct frame_pattern){.module = "cmd.exe"});
    grade_share(count, MIN_IN_X86, "calls", "pass through cmd.exe", checks);
    grade_wholeness(count, MIN_IN_X86, checks);
}

static struct stack_count count_either(const struct trial_samples *trial, struct frame_pattern one,
                                       struct frame_pattern other)
{
    struct stack_count first = count_stacks(trial, any, one);
    struct stack_count second = count_stacks(trial, any, other);
    return first.found >= second.found ? first : second;
}

/* ngen.exe takes seconds for each image, so there may be time for the outermost one alone. */
static void grade_precompiled(const struct trial_samples *trial, struct checks *checks)
{
    struct frame_pattern scan = {.function = "*RegexRunner?Scan*"};
    grade_share(count_either(trial, (struct frame_pattern){.module = "System.ni.dll"}, scan),
                MIN_EXPECTED, "calls", "lead from it into System.dll", checks);
    if (count_stacks(trial, any, scan).found &&
        !count_stacks(trial, any, (struct frame_pattern){.module = NGEN_IMAGES}).found) {
        checks_add(checks, CHECK_NOTE, "NGen",
                   "not checked: nothing is precompiled here, as for a while after an update");
        return;
    }
    scan.module = NGEN_IMAGES;
    struct frame_pattern start = {NGEN_IMAGES, "*ThreadHelper?ThreadStart*"};
    grade_share(count_either(trial, scan, start), MIN_EXPECTED, "NGen",
                "name RegexRunner.Scan or ThreadHelper.ThreadStart", checks);
}

/* A compiled expression is a dynamic method such as Go1, which RegexRunner.Scan calls. */
void grade_framework(const struct trial_samples *trial, const struct workload *workload,
                     struct checks *checks)
{
    (void)workload;
    struct stack_count jit = count_stacks(trial, any, (struct frame_pattern){.function = "Go*"});
    grade_share(jit, MIN_EXPECTED, "JIT", "name the compiled expression", checks);
    grade_precompiled(trial, checks);
    grade_wholeness(jit, MIN_EXPECTED, checks);
}

void grade_driver(const struct trial_samples *trial, const struct workload *workload,
                  struct checks *checks)
{
    (void)workload;
    struct frame_pattern driver = {.module = "*.sys"};
    struct stack_count count = count_stacks(trial, any, driver);
    grade_share(count, MIN_IN_DRIVER, "kernel", "pass through a driver", checks);
    if (!count.frame)
        return;
    checks_add(checks, CHECK_NOTE, "kernel", "such as %s",
               module_name(&trial->recording.modules.items[count.frame->frame.module]));
    AUTO_FREE char *program = os_program_path();
    count = count_stacks(trial, driver, (struct frame_pattern){.module = api_file_name(program)});
    grade_share(count, MIN_EXPECTED, "calls", "in a driver lead back to the program", checks);
    grade_wholeness(count, MIN_EXPECTED, checks);
}
