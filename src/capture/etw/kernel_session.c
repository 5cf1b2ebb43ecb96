#include "capture/etw/kernel_session.h"

#include "os/os.h"

#define MEMORY_SETTINGS "SYSTEM\\CurrentControlSet\\Control\\Session Manager\\Memory Management"

enum {
    SAMPLE_BYTES = 512, /* with a stack of some fifty frames */
    BUFFERED_SECONDS = 2,
    MIN_BYTES_PER_CPU = 256 << 10,
    RUNDOWN_BYTES = 8 << 20, /* every process, thread and image, all at once */
};

/* The SampledProfile event of the PerfInfo class, in Microsoft's reference of the NT Kernel
 * Logger. */
static const CLASSIC_EVENT_ID sampled_profile = {
    .EventGuid = {0xce1dbfb4, 0x137e, 0x4da6, {0x87, 0xb0, 0x3f, 0x59, 0xaa, 0x10, 0x2c, 0xbc}},
    .Type = 46,
};

static struct error *advise_on_access(const struct etw_calls *calls, struct error *error)
{
    return error_add(error,
                     calls->is_elevated()
                         ? "a policy withholds it even from administrators: check the user "
                           "right \"Profile system performance\" in secpol.msc"
                         : "run stackout from a prompt opened with \"Run as administrator\"");
}

static struct error *check_system(const struct etw_calls *calls)
{
    /* Its stubs would also claim that every session exists. */
    if (calls->is_wine)
        return error_new("Wine has no ETW: its calls report success and deliver no sample");
    if (!calls->set_information)
        return error_add(error_new("this Windows cannot walk the stacks of samples"),
                         "that needs Windows 7, Server 2008 R2 or later");
    if (!calls->enable_privilege(L"SeSystemProfilePrivilege"))
        return advise_on_access(calls, error_new("kernel sampling needs SeSystemProfilePrivilege"));
    if (etw_calls_are_modern(calls))
        return NULL;
    DWORD stays_in_memory = 0;
    DWORD size = sizeof(stays_in_memory);
    calls->read_setting(HKEY_LOCAL_MACHINE, L"" MEMORY_SETTINGS, L"DisablePagingExecutive",
                        RRF_RT_REG_DWORD, NULL, &stays_in_memory, &size);
    if (stays_in_memory)
        return NULL;
    return error_add(
        error_new("before Windows 8, stacks need a kernel that is never paged out"),
        "run this, and restart Windows: reg add \"HKLM\\%s\" /v DisablePagingExecutive "
        "/t REG_DWORD /d 1 /f",
        MEMORY_SETTINGS);
}

static struct error *explain_start(const struct etw_kernel_session *self, ULONG status)
{
    struct error *error = api_error(status, "starting the trace session \"%ls\"", self->claim.name);
    switch (status) {
    case ERROR_ACCESS_DENIED:
    case ERROR_PRIVILEGE_NOT_HELD:
        return advise_on_access(self->calls, error);
    case ERROR_ALREADY_EXISTS:
        if (self->claim.slot)
            return error_add(error,
                             "an earlier one is still there; stop it with: logman stop %ls -ets",
                             self->claim.name);
        return error_add(error,
                         "this Windows has one kernel session, and another tool is using it: "
                         "close that tool, such as Process Explorer, PerfView or xperf");
    case ERROR_NO_SYSTEM_RESOURCES:
        return error_add(error,
                         "Windows has room for 8 kernel sessions and usually 64 in all: list "
                         "them with \"logman query -ets\", and stop one");
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return error_add(error, "the kernel has no memory for the buffers: lower -F");
    case ERROR_DISK_FULL:
        return error_add(error, "Windows wants 200 MB free on the system drive: make room there");
    case ERROR_BUSY:
    case ERROR_WMI_INSTANCE_NOT_FOUND:
        return error_add(error, ETW_TIMER_REMEDY);
    default:
        return error_add(error, "Windows refuses a kernel session here, as it does in a container: "
                                "record from the host, or with --engine suspend");
    }
}

static uint64_t buffer_bytes(uint64_t cpus, uint32_t interval, uint64_t other_bytes)
{
    uint64_t rate = SECOND / ETW_INTERVAL_UNIT / (interval ? interval : ETW_USUAL_INTERVAL);
    uint64_t per_cpu =
        MAX((rate * SAMPLE_BYTES + other_bytes) * BUFFERED_SECONDS, MIN_BYTES_PER_CPU);
    return RUNDOWN_BYTES + cpus * per_cpu;
}

static void set_interval(struct etw_kernel_session *self, uint64_t period, struct log *log)
{
    uint32_t present = etw_interval_get(self->calls);
    uint32_t wanted = etw_interval_for(period);
    self->change = (struct etw_interval_change){present, present};
    self->rate_limit = present ? "that is the nearest rate that Windows offers"
                               : "this Windows does not let us set the rate";
    if (!present || etw_interval_is_near(present, wanted))
        return;
    AUTO_FREE char *other = etw_session_find_sampler(self->calls);
    if (other) {
        log_info(log, "the trace session \"%s\" is sampling too", other);
        self->rate_limit = "the machine has one rate, and another trace session is sampling at it";
    } else if (etw_interval_set(self->calls, wanted)) {
        self->rate_limit = "Windows refused to change the rate";
    } else {
        self->change.after = wanted;
    }
}

/* Each call replaces the whole list. */
static struct error *walk_stacks(const struct etw_calls *calls, TRACEHANDLE handle,
                                 const struct etw_kernel_request *request)
{
    AUTO_ARRAY ARRAY(CLASSIC_EVENT_ID) walked = {0};
    array_push(&walked, sampled_profile);
    for (size_t index = 0; index < request->walked_count; index++)
        array_push(&walked, request->walked[index]);
    ULONG status = calls->set_information(handle, TraceStackTracingInfo, walked.items,
                                          (ULONG)(walked.count * sizeof(*walked.items)));
    return status ? error_add(api_error(status, "turning stack walks on"),
                              "record with --engine suspend, which walks stacks itself")
                  : NULL;
}

struct error *etw_kernel_session_start(struct etw_kernel_session *self,
                                       const struct etw_calls *calls,
                                       const struct etw_kernel_request *request, struct log *log)
{
    *self = (struct etw_kernel_session){.calls = calls};
    TRY(check_system(calls));
    TRY(etw_claim_take(calls, log, ETW_SESSION_KERNEL, &self->claim));
    set_interval(self, request->period, log);
    bool is_modern = etw_calls_are_modern(calls);
    struct etw_session_plan plan = {
        .name = self->claim.name,
        .guid = etw_claim_guid(&self->claim, self->change),
        .mode = is_modern ? EVENT_TRACE_SYSTEM_LOGGER_MODE : 0,
        .kernel_flags =
            ETW_KERNEL_FLAGS | request->flags | (is_modern ? EVENT_TRACE_FLAG_NO_SYSCONFIG : 0),
        .buffer_bytes = buffer_bytes(calls->cpu_count, self->change.after, request->bytes_per_cpu),
    };
    TRACEHANDLE handle = 0;
    ULONG status = etw_session_start(calls, &plan, &handle);
    if (status)
        return explain_start(self, status);
    self->is_running = true;
    return walk_stacks(calls, handle, request);
}

struct error *etw_kernel_session_stop(struct etw_kernel_session *self, struct etw_properties *last)
{
    struct error *error = NULL;
    ULONG status = ERROR_WMI_INSTANCE_NOT_FOUND;
    /* This comes first: once the session is gone, nothing records the change. */
    etw_interval_restore(self->calls, self->change);
    self->change.after = self->change.before;
    if (self->is_running)
        status = etw_claim_query(self->calls, &self->claim, last);
    if (status != ERROR_WMI_INSTANCE_NOT_FOUND)
        status = etw_session_control(self->calls, self->claim.name, EVENT_TRACE_CONTROL_STOP, last);
    if (status)
        *last = (struct etw_properties){0};
    if (status && status != ERROR_WMI_INSTANCE_NOT_FOUND && status != ERROR_MORE_DATA &&
        status != ERROR_ACTIVE_CONNECTIONS)
        error = error_add(api_error(status, "stopping the trace session"),
                          "stop it with: logman stop \"%ls\" -ets", self->claim.name);
    self->is_running = false;
    etw_claim_release(&self->claim);
    return error;
}
