#include "capture/etw/etw_source.h"
#include "capture/suspend/suspend_source.h"

const struct engine *source_engines(size_t *count)
{
    static const struct engine engines[] = {
        {"etw", etw_source_open, ETW_DEFAULT_RATE, .declines = etw_source_declines},
        {"suspend", suspend_source_open, .default_rate = SUSPEND_DEFAULT_RATE}};
    *count = COUNT_OF(engines);
    return engines;
}
