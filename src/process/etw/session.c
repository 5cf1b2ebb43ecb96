#include "process/etw/session.h"

enum {
    CLOCK_PERFORMANCE_COUNTER = 1, /* WNODE_HEADER's ClientContext */
    USUAL_MAX_SESSIONS = 64,       /* before Windows 10, asking for more is an error */
};

static void properties_init(struct etw_properties *properties)
{
    *properties = (struct etw_properties){0};
    properties->base.Wnode.BufferSize = sizeof(*properties);
    properties->base.LoggerNameOffset = offsetof(struct etw_properties, name);
    properties->base.LogFileNameOffset = offsetof(struct etw_properties, file);
}

static ULONG buffer_count(uint64_t bytes)
{
    return (ULONG)(MIN(bytes, ETW_MAX_BUFFER_BYTES) / 1024 / ETW_BUFFER_KILOBYTES);
}

ULONG etw_session_start(const struct etw_calls *calls, const struct etw_session_plan *plan,
                        TRACEHANDLE *handle)
{
    struct etw_properties properties;
    properties_init(&properties);
    EVENT_TRACE_PROPERTIES *base = &properties.base;
    base->Wnode.Flags = WNODE_FLAG_TRACED_GUID;
    base->Wnode.Guid = plan->guid;
    base->Wnode.ClientContext = CLOCK_PERFORMANCE_COUNTER;
    base->LogFileMode = EVENT_TRACE_REAL_TIME_MODE | plan->mode;
    base->LogFileNameOffset = 0;
    base->EnableFlags = plan->kernel_flags;
    base->FlushTimer = 1;
    base->BufferSize = ETW_BUFFER_KILOBYTES;
    /* An interrupt cannot allocate a buffer, so the minimum must be enough for the samples. */
    base->MinimumBuffers = buffer_count(plan->buffer_bytes);
    base->MaximumBuffers = buffer_count(2 * plan->buffer_bytes);
    return calls->start(handle, plan->name, base);
}

ULONG etw_session_control(const struct etw_calls *calls, const wchar_t *name, ULONG action,
                          struct etw_properties *properties)
{
    properties_init(properties);
    return calls->control(0, name, &properties->base, action);
}

static ULONG find_sampler_among(const struct etw_calls *calls, ULONG *count, char **name)
{
    ULONG room = *count;
    AUTO_FREE struct etw_properties *all = heap_allocate(room, sizeof(*all));
    AUTO_FREE PEVENT_TRACE_PROPERTIES *bases = heap_allocate(room, sizeof(void *));
    for (ULONG index = 0; index < room; index++) {
        properties_init(&all[index]);
        bases[index] = &all[index].base;
    }
    ULONG status = calls->query_all(bases, room, count);
    for (ULONG index = 0; index < room && !*name; index++) {
        if (all[index].base.EnableFlags & EVENT_TRACE_FLAG_PROFILE)
            *name = api_narrow(all[index].name, -1);
    }
    return status;
}

char *etw_session_find_sampler(const struct etw_calls *calls)
{
    ULONG count = USUAL_MAX_SESSIONS;
    char *name = NULL;
    if (find_sampler_among(calls, &count, &name) == ERROR_MORE_DATA && !name)
        find_sampler_among(calls, &count, &name);
    return name;
}
