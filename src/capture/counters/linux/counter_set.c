#include "capture/counters/linux/counter_set.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "model/counter.h"

static bool may_see_kernel(void)
{
    struct perf_event_attr attributes = perf_event_blank();
    attributes.exclude_kernel = 0;
    int fd = perf_event_open(&attributes, 0, -1);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static bool has_hardware(struct counter_context *context)
{
    struct counter_code code;
    counter_names_encode(COUNTER_CYCLES, &code);
    CLEANUP(counter_deinit) struct counter cycles;
    return counter_init(&cycles, context, &code) == 0;
}

static bool wants_hardware(const struct counter_plan *plan)
{
    bool wants = plan->lacks_top_down;
    array_each (code, &plan->codes)
        wants |= counter_plan_is_hardware(code);
    return wants;
}

static void add_counters(counter_set *set, struct counter_context *context,
                         const struct counter_plan *plan, bool skips_hardware)
{
    struct log *log = context->options->log;
    CLEANUP(buffer_deinit) struct buffer forbidden = {0};
    array_each (code, &plan->codes) {
        if (skips_hardware && counter_plan_is_hardware(code))
            continue;
        struct counter counter;
        int refusal = counter_init(&counter, context, code);
        array_push(set, counter);
        if (refusal == EACCES || refusal == EPERM)
            buffer_format(&forbidden, "%s%s", forbidden.size ? ", " : "", code->name);
        else if (refusal)
            log_warning(log, "%s is not counted, since the kernel cannot sample it here: %s",
                        code->name, strerror(refusal));
    }
    if (forbidden.size)
        log_warning(log, "not counted, since kernel.perf_event_paranoid forbids it: %s; use sudo",
                    buffer_string(&forbidden));
}

void counter_set_init(counter_set *set, struct counter_context *context)
{
    const struct source_options *options = context->options;
    context->sees_kernel = may_see_kernel();
    CLEANUP(counter_plan_deinit) struct counter_plan plan = {0};
    counter_plan_add(&plan, &context->machine, options->events, options->event_count);
    bool lacks_hardware = wants_hardware(&plan) && !has_hardware(context);
    if (lacks_hardware) {
        log_warning(options->log, "this machine offers no hardware counters, as is usual in a VM; "
                                  "going on with the timer and software events");
        counter_plan_add_software(&plan);
    } else if (plan.lacks_top_down) {
        log_format(options->log, options->event_count ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                   "stackout knows no top-down split for this processor");
    }
    add_counters(set, context, &plan, lacks_hardware);
}

void counter_set_deinit(counter_set *set)
{
    array_each (counter, set)
        counter_deinit(counter);
    array_deinit(set);
}
