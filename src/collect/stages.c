#include "capture/counters/counters.h"
#include "collect/calls/calls.h"
#include "collect/stage.h"

const struct stage_type *stage_type_of(enum analysis analysis)
{
    static const struct stage_type none = {0};
    static const struct stage_type counters_type = {.open_engine = counters_open};
    static const struct stage_type *const types[ANALYSIS_COUNT] = {
        [ANALYSIS_CALLS] = &calls_type,
        [ANALYSIS_HARDWARE] = &counters_type,
    };
    return types[analysis] ?: &none;
}
