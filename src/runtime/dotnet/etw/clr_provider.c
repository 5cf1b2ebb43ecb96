#include "runtime/dotnet/etw/clr_provider.h"

#include <wchar.h>

#include "base/cursor.h"

/* EVENT_FILTER_TYPE_* in the Windows SDK's evntprov.h, and values from its evntrace.h. */
#define FILTER_TYPE_PID 0x80000004
#define FILTER_TYPE_EXECUTABLE_NAME 0x80000008

enum {
    PARAMETERS_VERSION_2 = 2,
    INSTANCE_IS_NOT_REGISTERED = 2, /* TRACE_PROVIDER_FLAG_PRE_ENABLE */
    USUAL_LIST_BYTES = 4096,
    MAX_LIST_TRIES = 4,
};

static GUID guid_of(enum etw_provider provider)
{
    GUID guid;
    memcpy(&guid, etw_provider_guid(provider).bytes, sizeof(guid));
    return guid;
}

static struct clr_filter filter_of(ULONG type, const void *bytes, size_t size)
{
    struct clr_filter filter = {type, (ULONG)size, {0}};
    memcpy(filter.bytes, bytes, size);
    return filter;
}

struct clr_filter clr_filter_by_pids(const id_list *pids)
{
    return pids->count <= CLR_FILTER_MAX_PIDS
               ? filter_of(FILTER_TYPE_PID, pids->items, pids->count * sizeof(*pids->items))
               : (struct clr_filter){0};
}

struct clr_filter clr_filter_by_names(const clr_program_names *names)
{
    CLEANUP(buffer_deinit) struct buffer list = {0};
    array_each (name, names) {
        if (!**name || strchr(*name, ';'))
            return (struct clr_filter){0};
        buffer_format(&list, "%s%s", list.size ? ";" : "", *name);
    }
    AUTO_FREE wchar_t *wide = api_widen(buffer_string(&list));
    size_t size = (wcslen(wide) + 1) * sizeof(*wide);
    return size < CLR_FILTER_MAX_BYTES ? filter_of(FILTER_TYPE_EXECUTABLE_NAME, wide, size)
                                       : (struct clr_filter){0};
}

bool clr_filter_takes_later_processes(const struct clr_filter *filter)
{
    return filter->type != FILTER_TYPE_PID;
}

ULONG clr_provider_enable(struct clr_providers *providers, enum etw_provider provider,
                          ULONGLONG keywords, const struct clr_filter *filter, uint64_t timeout)
{
    GUID guid = guid_of(provider);
    EVENT_FILTER_DESCRIPTOR descriptor = {(ULONGLONG)filter->bytes, filter->size, filter->type};
    ENABLE_TRACE_PARAMETERS parameters = {.Version = PARAMETERS_VERSION_2,
                                          .EnableFilterDesc = filter->type ? &descriptor : NULL,
                                          .FilterDescCount = filter->type != 0};
    for (;; providers->lacks_filters = true) {
        /* Up to version 4.7 the Framework publishes its tables only at this level. */
        ULONG status = providers->calls->enable(
            providers->session, &guid, EVENT_CONTROL_CODE_ENABLE_PROVIDER, TRACE_LEVEL_VERBOSE,
            keywords, 0, api_milliseconds(timeout), providers->lacks_filters ? NULL : &parameters);
        if (status != ERROR_INVALID_PARAMETER || providers->lacks_filters)
            return status == ERROR_TIMEOUT ? ERROR_SUCCESS : status;
    }
}

void clr_provider_disable(struct clr_providers *providers, enum etw_provider provider)
{
    GUID guid = guid_of(provider);
    providers->calls->enable(providers->session, &guid, EVENT_CONTROL_CODE_DISABLE_PROVIDER, 0, 0,
                             0, 0, NULL);
}

/* A TRACE_GUID_INFO, and then a chain of TRACE_PROVIDER_INSTANCE_INFO. */
static void read_instances(struct cursor rest, struct map *pids)
{
    uint32_t count = cursor_u32(&rest);
    cursor_u32(&rest);
    for (uint32_t next = 1; count && next; count--) {
        struct cursor instance = rest;
        next = cursor_u32(&instance);
        cursor_u32(&instance);
        uint32_t pid = cursor_u32(&instance);
        if (!(cursor_u32(&instance) & INSTANCE_IS_NOT_REGISTERED) && !instance.failed)
            map_put(pids, pid, 0, true);
        cursor_bytes(&rest, next);
    }
}

bool clr_provider_list_processes(const struct etw_calls *calls, struct map *pids)
{
    GUID guid = guid_of(ETW_CLR);
    ULONG status = ERROR_INSUFFICIENT_BUFFER;
    ULONG size = USUAL_LIST_BYTES;
    for (int tries = 0;
         !calls->is_wine && status == ERROR_INSUFFICIENT_BUFFER && tries < MAX_LIST_TRIES;
         tries++) {
        ULONG room = size;
        AUTO_FREE void *reply = heap_allocate(1, room);
        status = calls->enumerate(TraceGuidQueryInfo, &guid, sizeof(guid), reply, room, &size);
        if (!status)
            read_instances(cursor_over(reply, MIN(size, room)), pids);
    }
    return !status || status == ERROR_WMI_GUID_NOT_FOUND;
}
