/* The calls that control sessions, with the checks and the errors that Microsoft documents.
 * Linking this file keeps the real etw_calls out of the program. */
#include "clr.h"
#include "delivery.h"

enum {
    MAX_SYSTEM_LOGGERS = 8,
    MAX_SESSIONS = 64,
    PERFORMANCE_COUNTER = 1,
    NAME_BYTES = 1024 * sizeof(wchar_t),
};

static bool is_before(ULONG version)
{
    return fake_get("version") < version;
}

static ULONG check_room(const EVENT_TRACE_PROPERTIES *properties)
{
    if (properties->LoggerNameOffset < sizeof(*properties))
        return ERROR_INVALID_PARAMETER;
    ULONG last = MAX(properties->LoggerNameOffset, properties->LogFileNameOffset);
    return properties->Wnode.BufferSize < last + NAME_BYTES ? ERROR_BAD_LENGTH : ERROR_SUCCESS;
}

static ULONG check_plan(const wchar_t *name, const EVENT_TRACE_PROPERTIES *plan)
{
    bool is_private = plan->LogFileMode & EVENT_TRACE_SYSTEM_LOGGER_MODE;
    bool is_kernel_logger = wcscmp(name, KERNEL_LOGGER_NAMEW) == 0;
    /* The fake writes no file, and has one clock. */
    if (!(plan->Wnode.Flags & WNODE_FLAG_TRACED_GUID) || plan->LogFileNameOffset ||
        !(plan->LogFileMode & EVENT_TRACE_REAL_TIME_MODE) ||
        plan->Wnode.ClientContext != PERFORMANCE_COUNTER || (is_private && is_before(8)) ||
        (plan->EnableFlags && !is_private && !is_kernel_logger))
        return ERROR_INVALID_PARAMETER;
    if (plan->EnableFlags & EVENT_TRACE_FLAG_PROFILE && !fake_get("privilege_enabled"))
        return ERROR_PRIVILEGE_NOT_HELD;
    size_t system_loggers = 0;
    wchar_t other_name[MAX_PATH];
    for (size_t index = 0; fake_session_name(index, other_name); index++) {
        struct fake_session other;
        if (!fake_session_load(other_name, &other))
            continue;
        if (_wcsicmp(name, other_name) == 0 || IsEqualGUID(&other.guid, &plan->Wnode.Guid))
            return ERROR_ALREADY_EXISTS;
        system_loggers += !!(other.mode & EVENT_TRACE_SYSTEM_LOGGER_MODE);
    }
    return is_private && system_loggers >= MAX_SYSTEM_LOGGERS ? ERROR_NO_SYSTEM_RESOURCES : 0;
}

static ULONG WINAPI start(TRACEHANDLE *handle, const wchar_t *name, EVENT_TRACE_PROPERTIES *plan)
{
    ULONG status = fake_get("start_error") ?: check_room(plan) ?: check_plan(name, plan);
    if (status)
        return status;
    struct fake_session session = {plan->Wnode.Guid, plan->BufferSize, plan->LogFileMode,
                                   plan->EnableFlags, GetCurrentProcessId()};
    fake_session_save(name, &session);
    if (session.flags)
        fake_set("max_kilobytes", plan->MaximumBuffers * plan->BufferSize);
    *handle = session.owner;
    return ERROR_SUCCESS;
}

static ULONG describe(const wchar_t *name, EVENT_TRACE_PROPERTIES *properties)
{
    struct fake_session session;
    ULONG status = check_room(properties);
    if (status || !fake_session_load(name, &session))
        return status ? status : ERROR_WMI_INSTANCE_NOT_FOUND;
    properties->Wnode.Guid = session.guid;
    properties->BufferSize = session.buffer_kilobytes;
    properties->LogFileMode = session.mode;
    properties->EnableFlags = session.flags;
    properties->EventsLost = fake_get("lost_events");
    properties->RealTimeBuffersLost = fake_get("lost_buffers");
    memcpy((char *)properties + properties->LoggerNameOffset, name,
           (wcslen(name) + 1) * sizeof(*name));
    return ERROR_SUCCESS;
}

static ULONG WINAPI control(TRACEHANDLE handle, const wchar_t *name,
                            EVENT_TRACE_PROPERTIES *properties, ULONG action)
{
    (void)handle;
    ULONG status = name ? describe(name, properties) : ERROR_INVALID_PARAMETER;
    if (status || action != EVENT_TRACE_CONTROL_STOP)
        return status;
    if (!properties->EnableFlags)
        fake_clr_stop();
    status = fake_get("stop_error");
    if (!status || status == ERROR_MORE_DATA || status == ERROR_ACTIVE_CONNECTIONS)
        fake_session_remove(name);
    return status;
}

static ULONG WINAPI query_all(EVENT_TRACE_PROPERTIES **all, ULONG room, ULONG *count)
{
    if (!room || (room > MAX_SESSIONS && is_before(10)))
        return ERROR_INVALID_PARAMETER;
    wchar_t name[MAX_PATH];
    for (*count = 0; fake_session_name(*count, name); ++*count) {
        if (*count < room)
            describe(name, all[*count]);
    }
    return *count > room ? ERROR_MORE_DATA : ERROR_SUCCESS;
}

static ULONG set_walks(const CLASSIC_EVENT_ID *events, ULONG size)
{
    if (size % sizeof(*events))
        return ERROR_BAD_LENGTH;
    for (size_t index = 0; index < size / sizeof(*events); index++) {
        AUTO_FREE char *setting = fake_walk_setting(&events[index].EventGuid, events[index].Type);
        fake_set(setting, true);
    }
    return ERROR_SUCCESS;
}

static ULONG check_interval(TRACEHANDLE handle, TRACE_INFO_CLASS kind,
                            const TRACE_PROFILE_INTERVAL *setting, ULONG size)
{
    if (kind != TraceSampledProfileIntervalInfo || is_before(8))
        return ERROR_NOT_SUPPORTED;
    if (size != sizeof(*setting))
        return ERROR_BAD_LENGTH;
    return handle || setting->Source ? ERROR_INVALID_PARAMETER : ERROR_SUCCESS;
}

static ULONG WINAPI set_information(TRACEHANDLE handle, TRACE_INFO_CLASS kind, void *data,
                                    ULONG size)
{
    if (kind == TraceStackTracingInfo && handle != GetCurrentProcessId())
        return ERROR_INVALID_PARAMETER;
    if (kind == TraceStackTracingInfo)
        return fake_get("walk_error") ?: set_walks(data, size);
    ULONG status = fake_get("interval_error") ?: check_interval(handle, kind, data, size);
    if (!status)
        fake_set("interval", ((TRACE_PROFILE_INTERVAL *)data)->Interval);
    return status;
}

static ULONG WINAPI query_information(TRACEHANDLE handle, TRACE_INFO_CLASS kind, void *data,
                                      ULONG size, ULONG *used)
{
    ULONG status = check_interval(handle, kind, data, size);
    if (!status)
        ((TRACE_PROFILE_INTERVAL *)data)->Interval = fake_get("interval");
    *used = sizeof(TRACE_PROFILE_INTERVAL);
    return status;
}

static LSTATUS WINAPI read_setting(HKEY key, const wchar_t *path, const wchar_t *name, DWORD flags,
                                   /* NOLINTNEXTLINE(readability-non-const-parameter) */
                                   DWORD *type, void *data, DWORD *size)
{
    (void)type;
    if (key != HKEY_LOCAL_MACHINE || !wcsstr(path, L"Session Manager\\Memory Management") ||
        flags != RRF_RT_REG_DWORD || *size != sizeof(DWORD))
        return ERROR_FILE_NOT_FOUND;
    AUTO_FREE char *setting = api_narrow(name, -1);
    *(DWORD *)data = fake_get(setting);
    return ERROR_SUCCESS;
}

static bool is_elevated(void)
{
    return !fake_get("not_elevated");
}

static bool enable_privilege(const wchar_t *name)
{
    if (!is_elevated() || fake_get("privilege_withheld") ||
        wcscmp(name, SE_SYSTEM_PROFILE_NAME) != 0)
        return false;
    fake_set("privilege_enabled", true);
    return true;
}

struct etw_calls etw_calls(void)
{
    return (struct etw_calls){
        .start = start,
        .control = control,
        .query_all = query_all,
        .enumerate = fake_clr_enumerate,
        .open = fake_open_trace,
        .process = fake_process_trace,
        .close = fake_close_trace,
        .set_information = is_before(7) ? NULL : set_information,
        .query_information = is_before(8) ? NULL : query_information,
        .enable = is_before(7) ? NULL : fake_clr_enable,
        .read_setting = read_setting,
        .enable_privilege = enable_privilege,
        .is_elevated = is_elevated,
        .cpu_count = fake_get("cpus") ?: api_cpu_count(),
    };
}
