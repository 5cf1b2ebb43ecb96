/* Decides when the suspend engine suits a target better. ETW gives addresses and no stack bytes, so
 * our own unwinders cannot recover the frames that Windows misses. */
#include "capture/etw/etw_source.h"
#include "process/etw/calls.h"
#include "runtime/runtime_type.h"

static const char *system_walk_limit(struct live_process *process)
{
    runtime_each (type) {
        const char *reason = type->system_walk_limit ? type->system_walk_limit(process) : NULL;
        if (reason)
            return reason;
    }
    return NULL;
}

const char *etw_source_declines(const struct target *target)
{
    struct etw_calls calls = etw_calls();
    AUTO_ARRAY id_list pids = {0};
    if (!target_is_system(target))
        target_list(target, &pids);
    if (target->request->kind == TARGET_APP_POOL && !pids.count && !etw_calls_are_modern(&calls))
        return "before Windows 8 it cannot walk 64-bit .NET, which the pool's next worker may run";
    const char *reason = NULL;
    for (size_t index = 0; !reason && index < pids.count; index++) {
        struct live_process *process = NULL;
        error_free(live_open(pids.items[index], &process));
        reason = process ? system_walk_limit(process) : NULL;
        live_close(process);
    }
    return reason;
}
