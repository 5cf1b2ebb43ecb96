#include "report/summary/cut_causes.h"

#include <stdio.h>
#include <string.h>

#include "model/stack_limits.h"
#include "report/number.h"

#define WRITE(cause, ...) snprintf((cause)->text, sizeof((cause)->text), __VA_ARGS__)

static void explain_frame_limit(const struct stack_limits *limits, struct cut_cause *cause)
{
    if (limits->max_frames >= STACK_FRAME_CEILING)
        WRITE(cause, "more than %s frames, and stackout can keep no more",
              number_count(limits->max_frames).text);
    else if (limits->max_frames)
        WRITE(cause, "more than %s frames; record with --max-frames %d",
              number_count(limits->max_frames).text, STACK_FRAME_CEILING);
}

static void explain_copy_limit(const struct recording *recording, struct cut_cause *cause)
{
    const struct stack_limits *limits = &recording->progress.limits;
    bool is_perf = strcmp(recording->header.engine, "perf") == 0;
    /* Counted events come through perf's buffers with any engine. */
    bool is_kernel_limit =
        limits->cut_copy == STACK_PERF_CEILING && (is_perf || limits->max_stack > limits->cut_copy);
    /* Only the part in use is copied, so a generous value costs little. */
    uint64_t enough = limits->max_stack < STACK_USUAL_SIZE ? STACK_USUAL_SIZE : STACK_COPY_CEILING;
    if (is_kernel_limit)
        WRITE(cause, "deeper than the %s that the kernel copies for %s",
              number_size(limits->cut_copy).text,
              is_perf ? "the perf engine, whatever --max-stack is; --engine bpf copies more"
                      : "a counted event, whatever --max-stack is");
    else if (!limits->cut_copy)
        WRITE(cause, "%s; see --max-stack", stack_end_text(STACK_CUT_COPY_LIMIT));
    else if (limits->cut_copy < stack_first_copy_size(limits->max_stack))
        WRITE(cause, "deeper than the %s that earlier stacks called for; later copies were larger",
              number_size(limits->cut_copy).text);
    else if (limits->max_stack >= STACK_COPY_CEILING)
        WRITE(cause, "deeper than --max-stack %s allows, and stackout can copy no more",
              number_size(limits->max_stack).text);
    else
        WRITE(cause, "deeper than --max-stack %s allows; record with --max-stack %s",
              number_size(limits->max_stack).text,
              number_size(is_perf ? STACK_PERF_CEILING : enough).text);
}

struct cut_cause cut_cause_of(const struct recording *recording, enum stack_end end)
{
    struct cut_cause cause;
    WRITE(&cause, "%s", stack_end_text(end));
    if (end == STACK_CUT_FRAME_LIMIT)
        explain_frame_limit(&recording->progress.limits, &cause);
    else if (end == STACK_CUT_COPY_LIMIT)
        explain_copy_limit(recording, &cause);
    else if (end == STACK_CUT_UNREADABLE && strcmp(recording->header.engine, "perf") == 0)
        WRITE(&cause, "%s; the perf engine stops at an untouched page, and --engine bpf does not",
              stack_end_text(end));
    return cause;
}
