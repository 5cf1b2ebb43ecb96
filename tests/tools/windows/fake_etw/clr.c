/* It follows Microsoft's pages on EnableTraceEx2 and EVENT_FILTER_DESCRIPTOR, and EtwCallback in
 * the runtime's vm/eventtrace.cpp. */
#include "clr.h"

#include <pthread.h>

#include "base/cursor.h"
#include "base/glob.h"
#include "os/folder.h"
#include "os/os.h"
#include "process/windows/remote.h"

#define RUNDOWN_TIME (100 * MILLISECOND)
#define BY_PID 0x80000004
#define BY_NAME 0x80000008

enum {
    KEYWORD_GC = 0x1,
    KEYWORD_JIT = 0x10,
    KEYWORD_RUNDOWN = 0x100,
    MAX_PIDS = 8,
    MAX_FILTER_BYTES = 1024,
    STACK_HEADER_BYTES = 16,
};

struct runtime {
    uint32_t pid;
    ULONG version;
    bool is_enabled[2];   /* the main provider, and that of the rundown */
    uint64_t rundown_due; /* or 0 */
};

struct request {
    ULONGLONG keywords; /* 0 while the provider is disabled */
    UCHAR level;
    ULONG filter_type;
    struct buffer filter;
};

/* NOLINTNEXTLINE(*-non-const-global-variables): the calls that it stands in for take no context. */
static struct {
    pthread_mutex_t lock;
    ARRAY(struct runtime) runtimes;
    struct request requests[2];
} machine;

static ULONG get(const char *setting, uint32_t pid)
{
    AUTO_FREE char *name = heap_format("%s_%u", setting, pid);
    return fake_get(name);
}

static void set(const char *setting, uint32_t pid, ULONG value)
{
    AUTO_FREE char *name = heap_format("%s_%u", setting, pid);
    fake_set(name, value);
}

static bool has_name(uint32_t pid, const wchar_t *names)
{
    CLEANUP(remote_close) struct remote remote;
    error_free(remote_open(pid, &remote));
    AUTO_FREE char *program = remote.handle ? remote_program(&remote) : NULL;
    AUTO_FREE char *narrow = api_narrow(names, -1);
    AUTO_FREE char *list = heap_format(";%s;", narrow);
    AUTO_FREE char *pattern = heap_format("*;%s;*", program ? api_file_name(program) : "");
    return glob_matches(pattern, list, true);
}

static bool takes(const struct request *request, uint32_t pid)
{
    if (request->filter_type == BY_NAME)
        return has_name(pid, (const wchar_t *)request->filter.bytes);
    bool is_listed = !request->filter_type;
    for (size_t at = 0; at < request->filter.size; at += sizeof(pid))
        is_listed |= memcmp(request->filter.bytes + at, &pid, sizeof(pid)) == 0;
    return is_listed;
}

static void call_back(struct runtime *runtime, bool is_rundown, bool is_starting)
{
    const struct request *request = &machine.requests[is_rundown];
    runtime->is_enabled[is_rundown] = request->keywords && request->level == TRACE_LEVEL_VERBOSE &&
                                      !(is_starting && request->filter_type == BY_PID) &&
                                      takes(request, runtime->pid);
    if (!runtime->is_enabled[is_rundown])
        return;
    if (!is_rundown && request->keywords & KEYWORD_JIT && runtime->version > 2)
        set("published", runtime->pid, true);
    if (!is_rundown && request->keywords & KEYWORD_GC)
        set("collections", runtime->pid, true);
    if (is_starting || !(request->keywords & KEYWORD_RUNDOWN) ||
        is_rundown == (runtime->version == 2))
        return;
    ULONG ignored = get("starting", runtime->pid);
    if (ignored) {
        set("starting", runtime->pid, ignored - 1);
        return;
    }
    set("rundowns", runtime->pid, get("rundowns", runtime->pid) + 1);
    runtime->rundown_due = os_monotonic_time() + RUNDOWN_TIME;
}

static struct runtime *find(uint32_t pid)
{
    array_each (runtime, &machine.runtimes) {
        if (runtime->pid == pid)
            return runtime;
    }
    return NULL;
}

/* Takes the lock, and lets the runtimes start that the test has added. */
static void enter(void)
{
    pthread_mutex_lock(&machine.lock);
    AUTO_FREE char *folder = fake_path(".");
    CLEANUP(folder_names_deinit) folder_names names = folder_list(folder);
    array_each (name, &names) {
        if (!glob_matches("runtime_*", *name, false))
            continue;
        uint32_t pid = strtoul(*name + strlen("runtime_"), NULL, 10);
        if (find(pid) || !get("runtime", pid))
            continue;
        array_push(&machine.runtimes, (struct runtime){pid, .version = get("runtime", pid)});
        call_back(find(pid), false, true);
        call_back(find(pid), true, true);
    }
}

static void leave(void)
{
    pthread_mutex_unlock(&machine.lock);
}

static bool is_valid(const ENABLE_TRACE_PARAMETERS *parameters)
{
    if (fake_get("version") < 9 || parameters->Version != 2 || parameters->FilterDescCount > 1)
        return false;
    const EVENT_FILTER_DESCRIPTOR *filter = parameters->EnableFilterDesc;
    return !parameters->FilterDescCount ||
           (filter->Size && filter->Type == BY_PID && filter->Size <= MAX_PIDS * sizeof(ULONG)) ||
           (filter->Size && filter->Type == BY_NAME && filter->Size <= MAX_FILTER_BYTES);
}

ULONG WINAPI fake_clr_enable(TRACEHANDLE handle, const GUID *provider, ULONG action, UCHAR level,
                             ULONGLONG any, ULONGLONG all, ULONG timeout,
                             ENABLE_TRACE_PARAMETERS *parameters)
{
    if (handle != GetCurrentProcessId() || action > EVENT_CONTROL_CODE_ENABLE_PROVIDER || all ||
        (parameters && !is_valid(parameters)))
        return ERROR_INVALID_PARAMETER;
    if (fake_get("enable_error"))
        return fake_get("enable_error");
    bool is_rundown = memcmp(provider, etw_provider_guid(ETW_CLR).bytes, sizeof(*provider)) != 0;
    enter();
    struct request *request = &machine.requests[is_rundown];
    buffer_deinit(&request->filter);
    *request = (struct request){action ? any : 0, .level = level};
    if (parameters && parameters->FilterDescCount) {
        const EVENT_FILTER_DESCRIPTOR *filter = parameters->EnableFilterDesc;
        request->filter_type = filter->Type;
        buffer_append(&request->filter, (const void *)filter->Ptr, filter->Size);
    }
    array_each (runtime, &machine.runtimes)
        call_back(runtime, is_rundown, false);
    fake_set("awaited_enables", fake_get("awaited_enables") + (timeout > 0));
    leave();
    return ERROR_SUCCESS;
}

ULONG WINAPI fake_clr_enumerate(TRACE_QUERY_INFO_CLASS kind, void *guid, ULONG guid_size,
                                void *reply, ULONG room, ULONG *used)
{
    if (kind != TraceGuidQueryInfo || guid_size != sizeof(GUID) ||
        memcmp(guid, etw_provider_guid(ETW_CLR).bytes, sizeof(GUID)) != 0)
        return ERROR_INVALID_PARAMETER;
    CLEANUP(buffer_deinit) struct buffer list = {0};
    enter();
    ULONG count = (ULONG)machine.runtimes.count;
    buffer_append(&list, &(TRACE_GUID_INFO){count, 0}, sizeof(TRACE_GUID_INFO));
    for (ULONG index = 0; index < count; index++) {
        struct {
            TRACE_PROVIDER_INSTANCE_INFO instance;
            TRACE_ENABLE_INFO session;
        } entry = {.instance = {index + 1 < count ? sizeof(entry) : 0, 1,
                                machine.runtimes.items[index].pid, 0}};
        buffer_append(&list, &entry, sizeof(entry));
    }
    leave();
    *used = (ULONG)list.size;
    if (!count || room < list.size)
        return count ? ERROR_INSUFFICIENT_BUFFER : ERROR_WMI_GUID_NOT_FOUND;
    memcpy(reply, list.bytes, list.size);
    return ERROR_SUCCESS;
}

void fake_clr_stop(void)
{
    enter();
    machine.requests[false].keywords = machine.requests[true].keywords = 0;
    leave();
}

bool fake_clr_is_enabled(enum etw_provider provider, uint32_t pid)
{
    enter();
    const struct runtime *runtime = find(pid);
    bool is_enabled = runtime && runtime->is_enabled[provider == ETW_CLR_RUNDOWN];
    leave();
    return is_enabled;
}

char *fake_clr_next_rundown(void)
{
    char *name = NULL;
    pthread_mutex_lock(&machine.lock);
    array_each (runtime, &machine.runtimes) {
        if (!name && runtime->rundown_due && os_monotonic_time() >= runtime->rundown_due) {
            runtime->rundown_due = 0;
            name = heap_format("rundown_%u.etl", runtime->pid);
        }
    }
    leave();
    return name;
}

void fake_clr_cut_stack(struct etw_record *stack)
{
    struct cursor rest = cursor_over(stack->payload, stack->size);
    cursor_u64(&rest);
    uint32_t pid = cursor_u32(&rest);
    cursor_u32(&rest);
    ULONG version = get("runtime", pid);
    if (!version)
        return;
    enter();
    leave();
    CLEANUP(remote_close) struct remote remote;
    error_free(remote_open(pid, &remote));
    if (remote.word_size != 8 ||
        (fake_get("version") >= 8 && (version >= 10 || get("published", pid))))
        return;
    for (size_t size = STACK_HEADER_BYTES + sizeof(uint64_t); rest.left; size += sizeof(uint64_t)) {
        MEMORY_BASIC_INFORMATION region;
        if (VirtualQueryEx(remote.handle, (void *)cursor_u64(&rest), &region, sizeof(region)) &&
            region.Type == MEM_PRIVATE && region.Protect == PAGE_EXECUTE_READWRITE) {
            stack->size = size;
            return;
        }
    }
}
