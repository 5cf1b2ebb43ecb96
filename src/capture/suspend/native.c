#include "capture/suspend/native.h"

enum {
    /* Values of THREADINFOCLASS in phnt's ntpsapi.h, and of KTHREAD_STATE in its ntkeapi.h. */
    QUERY_BASICS = 0,
    QUERY_GROUP = 30,
    QUERY_LAST_CALL = 21,
    QUERY_SUSPEND_COUNT = 35,
    QUERY_SCHEDULING = 40,
    STATE_INITIALIZED = 0, /* Wine knows no other */
    STATE_RUNNING = 2,
    STATE_WAITING = 5,
};

struct native native_find(void)
{
    return (struct native){
        .suspend = api_find(L"ntdll.dll", "NtSuspendThread"),
        .resume = api_find(L"ntdll.dll", "NtResumeThread"),
        .create_state_change = api_find(L"ntdll.dll", "NtCreateThreadStateChange"),
        .change_state = api_find(L"ntdll.dll", "NtChangeThreadState"),
        .next_thread = api_find(L"ntdll.dll", "NtGetNextThread"),
        .query = api_find(L"ntdll.dll", "NtQueryInformationThread"),
        .describe = api_find(L"kernelbase.dll", "GetThreadDescription"),
        .error_of = api_find(L"ntdll.dll", "RtlNtStatusToDosError"),
        .is_wine = api_wine_version() != NULL,
    };
}

enum native_state native_thread_state(const struct native *native, HANDLE thread, unsigned *reason)
{
    /* SYSTEM_THREAD_INFORMATION */
    struct {
        uint64_t times[3];
        uint32_t wait_time;
        uint64_t start_address, pid, tid;
        uint32_t priority, base_priority, switches, state, wait_reason;
    } facts;
    if (native->query(thread, QUERY_SCHEDULING, &facts, sizeof(facts), NULL) < 0 ||
        facts.state == STATE_INITIALIZED)
        return NATIVE_UNSURE;
    *reason = facts.wait_reason;
    if (facts.state == STATE_WAITING)
        return NATIVE_WAITING;
    return facts.state == STATE_RUNNING ? NATIVE_RUNNING : NATIVE_READY;
}

/* THREAD_LAST_SYSCALL_INFORMATION, in the short form that every version takes */
struct last_call {
    uint64_t argument;
    uint16_t number;
};

/* Windows refuses unless the thread is blocked in that call. */
static bool read_last_call(const struct native *native, HANDLE thread, struct last_call *call)
{
    return !native->is_wine &&
           native->query(thread, QUERY_LAST_CALL, call, sizeof(*call), NULL) >= 0;
}

uint64_t native_call_argument(const struct native *native, HANDLE thread, int number)
{
    struct last_call call;
    return number >= 0 && read_last_call(native, thread, &call) && call.number == number
               ? call.argument
               : 0;
}

bool native_is_blocked(const struct native *native, HANDLE thread)
{
    return read_last_call(native, thread, &(struct last_call){0});
}

bool native_is_blocked_on(const struct native *native, HANDLE thread, HANDLE argument)
{
    struct last_call call;
    return read_last_call(native, thread, &call) && call.argument == (uintptr_t)argument;
}

uint64_t native_thread_cycles(HANDLE thread)
{
    ULONG64 cycles;
    return QueryThreadCycleTime(thread, &cycles) ? cycles : 0;
}

HANDLE native_take_handle(HANDLE process, HANDLE handle)
{
    HANDLE copy = NULL;
    DuplicateHandle(process, handle, GetCurrentProcess(), &copy, 0, FALSE, DUPLICATE_SAME_ACCESS);
    return copy;
}

DWORD_PTR native_own_cpus(void)
{
    DWORD_PTR cpus = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &cpus, &(DWORD_PTR){0});
    return cpus;
}

int native_suspend_count(const struct native *native, HANDLE thread)
{
    int count;
    return native->query(thread, QUERY_SUSPEND_COUNT, &count, sizeof(count), NULL) < 0 ? -1 : count;
}

/* THREAD_BASIC_INFORMATION */
struct thread_basics {
    uint32_t exit_status;
    uint64_t teb, pid, tid, affinity;
    uint32_t priority, base_priority;
};

/* Zeros if they cannot be read. */
static struct thread_basics query_basics(const struct native *native, HANDLE thread)
{
    struct thread_basics basics = {0};
    native->query(thread, QUERY_BASICS, &basics, sizeof(basics), NULL);
    return basics;
}

uint64_t native_thread_teb(const struct native *native, HANDLE thread)
{
    return query_basics(native, thread).teb;
}

/* Before Server 2008 R2 there is only group 0. */
static unsigned group_of(const struct native *native, HANDLE thread)
{
    GROUP_AFFINITY affinity = {0};
    native->query(thread, QUERY_GROUP, &affinity, sizeof(affinity), NULL);
    return affinity.Group;
}

DWORD_PTR native_thread_cpus(const struct native *native, HANDLE thread)
{
    return group_of(native, thread) == group_of(native, GetCurrentThread())
               ? query_basics(native, thread).affinity
               : 0;
}

char *native_thread_name(const struct native *native, HANDLE thread)
{
    wchar_t *wide;
    if (!native->describe || FAILED(native->describe(thread, &wide)))
        return NULL;
    char *name = wide[0] ? api_narrow(wide, -1) : NULL;
    LocalFree(wide);
    return name;
}

struct native_times native_thread_times(HANDLE thread)
{
    FILETIME times[4];
    return GetThreadTimes(thread, times, times + 1, times + 2, times + 3)
               ? (struct native_times){native_time(times[0]), native_time(times[3])}
               : (struct native_times){0};
}

uint64_t native_time_since_exit(HANDLE thread)
{
    FILETIME times[4];
    FILETIME now;
    if (WaitForSingleObject(thread, 0) != WAIT_OBJECT_0 ||
        !GetThreadTimes(thread, times, times + 1, times + 2, times + 3))
        return 0;
    GetSystemTimeAsFileTime(&now);
    return (uint64_t)MAX((int64_t)(native_time(now) - native_time(times[1])), 1);
}
