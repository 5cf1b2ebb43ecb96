#include "doctor/windows/builtin_workloads.h"

#include <string.h>

#include "capture/crash_cleanup.h"
#include "capture/etw/kernel_session.h"
#include "capture/suspend/suspend_file.h"
#include "doctor/known_work.h"
#include "doctor/scenarios.h"
#include "doctor/windows/workload.h"

enum {
    THREADS_PER_CPU = 2,
    HOLD_MILLISECONDS = 60,
    REST_MILLISECONDS = 5, /* one tick of 15.6 ms; a sleep of nearly that long may take two */
    WRITE_PAUSE_MILLISECONDS = 15,
    WRITE_BYTES = 64 << 10,
};

static struct error *query_file(void)
{
    AUTO_FREE char *path = api_system_path("ntdll.dll");
    AUTO_FREE wchar_t *wide = api_path(path);
    workload_announce(NULL);
    WIN32_FILE_ATTRIBUTE_DATA attributes;
    while (GetFileAttributesExW(wide, GetFileExInfoStandard, &attributes))
        continue;
    return api_error(GetLastError(), "asking for the attributes of %s", path);
}

static DWORD WINAPI take_lock(void *lock, DWORD hold)
{
    for (;;) {
        EnterCriticalSection(lock);
        if (hold)
            Sleep(hold);
        LeaveCriticalSection(lock);
        Sleep(REST_MILLISECONDS);
    }
    return 0;
}

static DWORD WINAPI hold_lock(void *lock)
{
    return take_lock(lock, HOLD_MILLISECONDS);
}

static DWORD WINAPI await_lock(void *lock)
{
    return take_lock(lock, 0);
}

static uint32_t start_thread(LPTHREAD_START_ROUTINE run, void *argument)
{
    DWORD tid = 0;
    AUTO_HANDLE HANDLE thread = CreateThread(NULL, 0, run, argument, 0, &tid);
    return thread ? tid : 0;
}

char *builtin_file_name(uint32_t pid)
{
    return heap_format("stackout-trial-%u.tmp", pid);
}

static struct error *wait_in_turns(void)
{
    AUTO_FREE char *name = builtin_file_name(GetCurrentProcessId());
    AUTO_FREE char *path = os_temporary_path(name);
    AUTO_FREE wchar_t *wide = api_path(path);
    AUTO_HANDLE HANDLE file = CreateFileW(
        wide, GENERIC_WRITE, 0, NULL, CREATE_NEW,
        FILE_FLAG_NO_BUFFERING | FILE_FLAG_WRITE_THROUGH | FILE_FLAG_DELETE_ON_CLOSE, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return api_error(GetLastError(), "creating %s", path);
    /* Both last until the process ends. Unbuffered writes need whole pages. */
    void *block = VirtualAlloc(NULL, WRITE_BYTES, MEM_COMMIT, PAGE_READONLY);
    CRITICAL_SECTION *lock = heap_allocate(1, sizeof(*lock));
    InitializeCriticalSection(lock);
    workload_announce((uint64_t[]){
        [VALUE_WAITER] = start_thread(await_lock, lock),
        [VALUE_HOLDER] = start_thread(hold_lock, lock),
        [VALUE_WRITER] = GetCurrentThreadId(),
        [VALUE_LOCK] = (uintptr_t)lock,
    });
    while (WriteFile(file, block, WRITE_BYTES, &(DWORD){0}, &(OVERLAPPED){0}))
        Sleep(WRITE_PAUSE_MILLISECONDS);
    return api_error(GetLastError(), "writing %s", path);
}

static DWORD_PTR crowded_cpus(void)
{
    DWORD_PTR cpus = native_own_cpus();
    while ((unsigned)__builtin_popcountll(cpus) > MAX_CROWDED_CPUS)
        cpus &= cpus - 1;
    return cpus;
}

unsigned builtin_crowd_size(void)
{
    return THREADS_PER_CPU * (unsigned)MAX(__builtin_popcountll(crowded_cpus()), 1);
}

static DWORD WINAPI run_known_work(void *unused)
{
    (void)unused;
    struct known_branch branches[KNOWN_BRANCHES];
    known_work_run(KNOWN_WORK_TIME, branches);
    return 0;
}

static struct error *crowd(void)
{
    HANDLE threads[THREADS_PER_CPU * MAX_CROWDED_CPUS];
    unsigned count = builtin_crowd_size();
    SetProcessAffinityMask(GetCurrentProcess(), crowded_cpus());
    for (unsigned index = 0; index < count; index++)
        threads[index] = CreateThread(NULL, 0, run_known_work, NULL, 0, NULL);
    return WaitForMultipleObjects(count, threads, TRUE, INFINITE) == WAIT_FAILED
               ? api_error(GetLastError(), "running the threads")
               : NULL;
}

static struct error *hold_session(void)
{
    struct log log = {log_ignore};
    struct etw_calls calls = etw_calls();
    struct crash_cleanup *cleanup = crash_cleanup_start(&log);
    struct etw_kernel_session session;
    struct error *error = etw_kernel_session_start(
        &session, &calls, &(struct etw_kernel_request){.period = MILLISECOND}, &log);
    if (!error) {
        workload_announce((uint64_t[WORKLOAD_VALUES]){session.claim.slot});
        Sleep(INFINITE);
    }
    error_free(etw_kernel_session_stop(&session, &(struct etw_properties){0}));
    crash_cleanup_stop(cleanup);
    return error;
}

static struct error *hold_thread(uint32_t tid)
{
    struct log log = {log_ignore};
    struct native native = native_find();
    CLEANUP(suspend_file_destroy) struct suspend_file file = {0};
    TRY(suspend_file_create(&file, &log));
    struct crash_cleanup *cleanup = crash_cleanup_start(&log);
    AUTO_HANDLE HANDLE thread = OpenThread(
        THREAD_SUSPEND_RESUME | THREAD_QUERY_INFORMATION | THREAD_SET_INFORMATION, FALSE, tid);
    if (thread && suspension_begin(&file.record->suspend, &native, thread, tid)) {
        workload_announce((uint64_t[WORKLOAD_VALUES]){file.record->suspend.state_change != NULL});
        Sleep(INFINITE);
    }
    crash_cleanup_stop(cleanup);
    return error_new("cannot suspend thread %u", tid);
}

struct error *scenarios_run_work(const char *name, const char *argument)
{
    if (argument && strcmp(name, WORK_HOLD) == 0)
        return hold_thread(strtoul(argument, NULL, 10));
    static const struct {
        const char *name;
        struct error *(*run)(void);
    } workloads[] = {
        {WORK_DRIVER, query_file},
        {WORK_WAITS, wait_in_turns},
        {WORK_CROWD, crowd},
        {WORK_SESSION, hold_session},
    };
    for (size_t index = 0; index < COUNT_OF(workloads); index++) {
        if (strcmp(name, workloads[index].name) == 0)
            return workloads[index].run();
    }
    return error_usage("unexpected argument '%s'", name);
}
