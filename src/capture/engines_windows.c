#include "capture/etw/etw_source.h"
#include "capture/etw/stack_rundown.h"
#include "capture/suspend/suspend_source.h"
#include "capture/suspend/watchdog.h"

const struct engine *source_engines(size_t *count)
{
    static const struct engine engines[] = {
        {"etw", etw_source_open, ETW_DEFAULT_RATE, .declines = etw_source_declines,
         .helper = {STACK_RUNDOWN_FLAG, 1, true, etw_stack_rundown_main}},
        {"suspend", suspend_source_open, SUSPEND_DEFAULT_RATE,
         .helper = {WATCHDOG_FLAG, 3, .main = watchdog_main}},
    };
    *count = COUNT_OF(engines);
    return engines;
}
