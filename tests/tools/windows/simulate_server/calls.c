#include "calls.h"

#include <string.h>

#include "capture/helper_dispatch.h"

#define CALL_TIME MICROSECOND
#define CLOCK_TICK (15625 * MICROSECOND)
#define FAILURE ((LONG)0xc0000001)

enum {
    FIRST_HANDLE = 1 << 24, /* lower ones are real */
    CYCLES_PER_NANOSECOND = 3,
    STACK_BYTES = 64 << 10,
    TIME_CRITICAL_PRIORITY = 15,
    HIGH_CLASS_PRIORITY = 13,
    MAX_ARGUMENTS = 16,
};

enum kind {
    KIND_EVENT,
    KIND_TIMER,
    KIND_THREAD,
    KIND_PROCESS,
    KIND_STATE_CHANGE,
};

struct object {
    enum kind kind;
    unsigned handles;
    bool is_set;
    bool is_manual;
    uint64_t due;
    struct sim_thread *thread;
    enum owner process;
    int suspensions;
};

struct handle {
    struct object *object; /* NULL once it is closed */
    enum owner owner;
    DWORD access;
};

struct waiter {
    struct sim_thread *thread;
    struct object *object;
};

struct start {
    unsigned(WINAPI *run)(void *);
    void *argument;
};

struct calls calls;
static ARRAY(struct handle) handles;
static ARRAY(size_t) free_handles;
static ARRAY(struct waiter) waiters;
static __typeof__(CloseHandle) *real_close;
static __typeof__(DuplicateHandle) *real_duplicate;
static __typeof__(GetProcAddress) *real_find;

/* Handles */

static HANDLE open_in(enum owner owner, struct object *object, DWORD access)
{
    if (!free_handles.count) {
        array_push(&free_handles, handles.count);
        array_push(&handles, (struct handle){0});
    }
    size_t index = free_handles.items[--free_handles.count];
    handles.items[index] = (struct handle){object, owner, access};
    object->handles++;
    return (HANDLE)(FIRST_HANDLE + 4 * index);
}

static HANDLE create(struct object object, DWORD access)
{
    scheduler_spend(CALL_TIME);
    struct object *copy = heap_allocate(1, sizeof(*copy));
    *copy = object;
    return open_in(scheduler.current->owner, copy, access);
}

static bool is_fake(HANDLE handle)
{
    return (intptr_t)handle >= FIRST_HANDLE;
}

/* A call with another process's handle, or without the right, is a fault of the engine. */
static struct handle *find_in(enum owner owner, HANDLE handle, DWORD access)
{
    struct handle *found =
        is_fake(handle) ? &handles.items[((size_t)handle - FIRST_HANDLE) / 4] : NULL;
    if (found && found->object && found->owner == owner && (found->access & access) == access)
        return found;
    fprintf(stderr, "handle %p is not valid with the access 0x%lx\n", handle, access);
    exit(3);
}

static struct object *use(HANDLE handle, DWORD access)
{
    scheduler_spend(CALL_TIME);
    return find_in(scheduler.current->owner, handle, access)->object;
}

static struct sim_thread *use_thread(HANDLE handle, DWORD access)
{
    if (handle != GetCurrentThread())
        return use(handle, access)->thread;
    scheduler_spend(CALL_TIME);
    return scheduler.current;
}

static enum owner use_process(HANDLE handle)
{
    return handle == GetCurrentProcess() ? scheduler.current->owner : use(handle, 0)->process;
}

static int suspend(struct sim_thread *thread)
{
    calls.suspensions++;
    calls.last_touch = scheduler.now;
    return scheduler_suspend(thread);
}

static int resume(struct sim_thread *thread)
{
    if (thread->suspensions)
        calls.longest_suspension =
            MAX(calls.longest_suspension, scheduler.now - thread->suspended_at);
    else
        calls.excess_resumptions++;
    return scheduler_resume(thread);
}

static void release(struct handle *handle)
{
    struct object *object = handle->object;
    handle->object = NULL;
    array_push(&free_handles, (size_t)(handle - handles.items));
    for (object->handles--; !object->handles && object->suspensions; object->suspensions--)
        resume(object->thread);
}

static BOOL WINAPI fake_CloseHandle(HANDLE handle)
{
    if (!is_fake(handle))
        return real_close(handle);
    use(handle, 0);
    release(find_in(scheduler.current->owner, handle, 0));
    return TRUE;
}

static BOOL WINAPI fake_DuplicateHandle(HANDLE from, HANDLE handle, HANDLE to, HANDLE *copy,
                                        DWORD access, BOOL inherits, DWORD options)
{
    HANDLE self = GetCurrentProcess();
    if (handle == GetCurrentThread()) {
        *copy = create((struct object){KIND_THREAD, .thread = scheduler.current}, ~0U);
        return TRUE;
    }
    if (!is_fake(handle))
        return real_duplicate(self, handle, self, copy, access, inherits, options);
    enum owner source = use_process(from);
    enum owner target = to ? use_process(to) : source;
    struct handle found = *find_in(source, handle, 0);
    if (to)
        *copy =
            open_in(target, found.object, options & DUPLICATE_SAME_ACCESS ? found.access : access);
    if (options & DUPLICATE_CLOSE_SOURCE)
        release(find_in(source, handle, 0));
    return TRUE;
}

/* Waits and time */

static void signal_waiters(const struct object *object)
{
    array_each (waiter, &waiters)
        if (!object || waiter->object == object)
            scheduler_wake(waiter->thread, 0);
}

bool calls_has_ended(enum owner owner)
{
    array_each (thread, &scheduler.threads)
        if ((*thread)->owner == owner && (*thread)->state != STATE_ENDED)
            return false;
    return true;
}

static bool take(struct object *object)
{
    if (object->kind == KIND_THREAD)
        return object->thread->state == STATE_ENDED;
    if (object->kind == KIND_PROCESS)
        return calls_has_ended(object->process);
    if (!object->is_set && (object->kind != KIND_TIMER || object->due > scheduler.now))
        return false;
    object->is_set &= object->is_manual;
    object->due = NEVER;
    return true;
}

static uint64_t round_up(uint64_t time, uint64_t step)
{
    return (time + step - 1) / step * step;
}

static DWORD WINAPI fake_WaitForMultipleObjects(DWORD count, const HANDLE *awaited, BOOL all,
                                                DWORD milliseconds)
{
    (void)all;
    scheduler_spend(CALL_TIME);
    struct sim_thread *self = scheduler.current;
    uint64_t timeout = milliseconds == INFINITE ? NEVER : scheduler.now;
    if (milliseconds && milliseconds != INFINITE)
        timeout = round_up(timeout + milliseconds * MILLISECOND, CLOCK_TICK);
    for (;;) {
        for (DWORD index = 0; index < count; index++)
            if (take(find_in(self->owner, awaited[index], SYNCHRONIZE)->object))
                return WAIT_OBJECT_0 + index;
        if (scheduler.now >= timeout)
            return WAIT_TIMEOUT;
        uint64_t until = timeout;
        for (DWORD index = 0; index < count; index++) {
            struct object *object = find_in(self->owner, awaited[index], 0)->object;
            until = object->kind == KIND_TIMER ? MIN(until, object->due) : until;
            array_push(&waiters, (struct waiter){self, object});
        }
        scheduler_block(until);
        size_t kept = 0;
        array_each (waiter, &waiters)
            if (waiter->thread != self)
                waiters.items[kept++] = *waiter;
        waiters.count = kept;
    }
}

static DWORD WINAPI fake_WaitForSingleObject(HANDLE handle, DWORD milliseconds)
{
    return fake_WaitForMultipleObjects(1, &handle, FALSE, milliseconds);
}

static void WINAPI fake_Sleep(DWORD milliseconds)
{
    fake_WaitForMultipleObjects(0, NULL, FALSE, milliseconds);
}

static HANDLE WINAPI fake_CreateEventW(void *security, BOOL is_manual, BOOL is_set, void *name)
{
    (void)security;
    (void)name;
    return create((struct object){KIND_EVENT, .is_set = is_set, .is_manual = is_manual}, ~0U);
}

static BOOL WINAPI fake_SetEvent(HANDLE handle)
{
    struct object *event = use(handle, EVENT_MODIFY_STATE);
    event->is_set = true;
    signal_waiters(event);
    return TRUE;
}

static HANDLE WINAPI fake_CreateWaitableTimerExW(void *security, void *name, DWORD flags,
                                                 DWORD access)
{
    (void)security;
    (void)name;
    return flags && calls.year < 2019 ? NULL
                                      : create((struct object){KIND_TIMER, .due = NEVER}, access);
}

static BOOL WINAPI fake_SetWaitableTimer(HANDLE handle, const LARGE_INTEGER *delay)
{
    struct object *timer = use(handle, TIMER_MODIFY_STATE);
    timer->due = round_up(scheduler.now + (uint64_t)-delay->QuadPart * 100,
                          calls.year < 2019 ? MILLISECOND : MILLISECOND / 2);
    return TRUE;
}

static void WINAPI fake_AcquireSRWLockExclusive(SRWLOCK *lock)
{
    while (lock->Ptr)
        scheduler_block(scheduler.now + 100 * MICROSECOND);
    lock->Ptr = lock;
}

static void WINAPI fake_ReleaseSRWLockExclusive(SRWLOCK *lock)
{
    lock->Ptr = NULL;
}

static BOOL WINAPI fake_QueryPerformanceCounter(LARGE_INTEGER *ticks)
{
    scheduler_spend(CALL_TIME / 10);
    ticks->QuadPart = (int64_t)(scheduler.now / 100);
    return TRUE;
}

static BOOL WINAPI fake_QueryPerformanceFrequency(LARGE_INTEGER *frequency)
{
    frequency->QuadPart = SECOND / 100;
    return TRUE;
}

static FILETIME file_time(uint64_t time)
{
    uint64_t units = time / CLOCK_TICK * CLOCK_TICK / 100;
    return (FILETIME){(DWORD)units, (DWORD)(units >> 32)};
}

/* SystemProcessorPerformanceInformation is the only class that is asked for. */
static LONG WINAPI fake_NtQuerySystemInformation(int kind, FILETIME (*cpus)[6], ULONG size)
{
    scheduler_spend(CALL_TIME * scheduler.cpu_count);
    if (kind != 8 || size % sizeof(*cpus) || size < scheduler.cpu_count * sizeof(*cpus))
        return FAILURE;
    for (unsigned cpu = 0; cpu < scheduler.cpu_count; cpu++)
        cpus[cpu][0] = file_time(scheduler.idle[cpu]);
    return 0;
}

/* Processes and their threads */

static void WINAPI run_fiber(void *argument)
{
    struct start *start = argument;
    start->run(start->argument);
    scheduler_stop(scheduler.current, STATE_ENDED);
    signal_waiters(NULL);
    scheduler_spend(0);
}

struct sim_thread *calls_start_thread(enum owner owner, unsigned(WINAPI *run)(void *),
                                      void *argument)
{
    struct start *start = heap_allocate(1, sizeof(*start));
    *start = (struct start){run, argument};
    /* Each process raises the priority of its threads as it starts. */
    struct sim_thread *thread = scheduler_add(owner, HIGH_CLASS_PRIORITY);
    thread->fiber = CreateFiberEx(0, 1 << 20, 0, run_fiber, start);
    scheduler_wake(thread, 0);
    return thread;
}

void calls_end_process(enum owner owner)
{
    array_each (thread, &scheduler.threads) {
        (*thread)->is_terminating |= (*thread)->owner == owner;
        if ((*thread)->owner == owner && !(*thread)->requested)
            scheduler_stop(*thread, STATE_ENDED);
    }
    bool has_ended = calls_has_ended(owner);
    array_each (handle, &handles)
        if (has_ended && handle->object && handle->owner == owner)
            release(handle);
    signal_waiters(NULL);
}

static uintptr_t fake__beginthreadex(void *security, unsigned stack, unsigned(WINAPI *run)(void *),
                                     void *argument)
{
    (void)security;
    (void)stack;
    scheduler_spend(100 * CALL_TIME);
    struct sim_thread *thread = calls_start_thread(scheduler.current->owner, run, argument);
    return (uintptr_t)create((struct object){KIND_THREAD, .thread = thread}, ~0U);
}

static unsigned WINAPI run_helper(void *line)
{
    char *arguments[MAX_ARGUMENTS] = {strtok(line, " ")};
    int count = 0;
    while (arguments[count] && count < MAX_ARGUMENTS - 1)
        arguments[++count] = strtok(NULL, " ");
    helper_dispatch(count, arguments, &(int){0});
    calls_end_process(OWNER_WATCHDOG);
    return 0;
}

static BOOL WINAPI fake_CreateProcessW(void *program, wchar_t *line, void *process_security,
                                       void *thread_security, BOOL inherits, DWORD flags,
                                       void *environment, void *folder, void *startup,
                                       PROCESS_INFORMATION *started)
{
    (void)program, (void)process_security, (void)thread_security, (void)inherits;
    (void)flags, (void)environment, (void)folder, (void)startup;
    struct sim_thread *thread =
        calls_start_thread(OWNER_WATCHDOG, run_helper, api_narrow(line, -1));
    started->hProcess = create((struct object){KIND_PROCESS, .process = OWNER_WATCHDOG}, ~0U);
    started->hThread = create((struct object){KIND_THREAD, .thread = thread}, ~0U);
    started->dwProcessId = pid_of(OWNER_WATCHDOG);
    started->dwThreadId = thread->tid;
    return TRUE;
}

static HANDLE WINAPI fake_OpenProcess(DWORD access, BOOL inherits, DWORD pid)
{
    (void)inherits;
    return create((struct object){KIND_PROCESS, .process = (pid - pid_of(0)) / 4}, access);
}

static HANDLE WINAPI fake_OpenThread(DWORD access, BOOL inherits, DWORD tid)
{
    (void)inherits;
    return create((struct object){KIND_THREAD, .thread = scheduler.threads.items[tid / 4 - 1]},
                  access);
}

static BOOL WINAPI fake_TerminateProcess(HANDLE process)
{
    calls_end_process(use_process(process));
    return TRUE;
}

static DWORD WINAPI fake_GetProcessId(HANDLE process)
{
    return pid_of(use_process(process));
}

static DWORD WINAPI fake_GetCurrentProcessId(void)
{
    return pid_of(scheduler.current->owner);
}

static DWORD WINAPI fake_GetThreadId(HANDLE thread)
{
    return use_thread(thread, 0)->tid;
}

static DWORD WINAPI fake_GetCurrentThreadId(void)
{
    return scheduler.current->tid;
}

static DWORD WINAPI fake_GetCurrentProcessorNumber(void)
{
    return scheduler.current->cpu;
}

static BOOL WINAPI fake_GetProcessAffinityMask(HANDLE process, DWORD_PTR *own, DWORD_PTR *all)
{
    (void)process;
    *own = *all = UINT64_MAX >> (MAX_CPUS - scheduler.cpu_count);
    return TRUE;
}

static DWORD_PTR WINAPI fake_SetThreadAffinityMask(HANDLE handle, DWORD_PTR affinity)
{
    struct sim_thread *thread = use_thread(handle, THREAD_SET_INFORMATION);
    unsigned cpu = scheduler.current->cpu;
    uint64_t before = thread->affinity;
    scheduler_set_affinity(thread, affinity);
    bool has_moved = scheduler.running[cpu] != scheduler.current;
    scheduler_spend((has_moved ? 10 : 1) * CALL_TIME);
    return before;
}

static BOOL WINAPI fake_SetThreadPriority(HANDLE handle, int priority)
{
    struct sim_thread *thread = use_thread(handle, THREAD_SET_INFORMATION);
    if (priority == THREAD_PRIORITY_TIME_CRITICAL)
        thread->priority = thread->base_priority = TIME_CRITICAL_PRIORITY;
    return TRUE;
}

static BOOL WINAPI fake_QueryThreadCycleTime(HANDLE thread, ULONG64 *cycles)
{
    *cycles = use_thread(thread, THREAD_QUERY_INFORMATION)->used * CYCLES_PER_NANOSECOND;
    return TRUE;
}

static BOOL WINAPI fake_GetThreadTimes(HANDLE handle, FILETIME *birth, FILETIME *end,
                                       FILETIME *kernel, FILETIME *user)
{
    const struct sim_thread *thread = use_thread(handle, THREAD_QUERY_INFORMATION);
    *birth = *end = (FILETIME){thread->tid, 0};
    *kernel = file_time(thread->kernel_used);
    *user = file_time(thread->progress);
    return TRUE;
}

static BOOL WINAPI fake_GetThreadContext(HANDLE handle, CONTEXT *context)
{
    struct sim_thread *thread = use_thread(handle, THREAD_GET_CONTEXT);
    calls.last_touch = scheduler.now;
    scheduler.current->requested = handle;
    scheduler_request(thread, context);
    scheduler.current->requested = NULL;
    if (scheduler.current->is_terminating) {
        calls_end_process(scheduler.current->owner);
        scheduler_spend(0);
    }
    return TRUE;
}

static DWORD WINAPI fake_ResumeThread(HANDLE thread)
{
    return resume(use_thread(thread, THREAD_SUSPEND_RESUME));
}

/* The stubs of system calls, in the form that they had before Windows 10. */
static const char wait_stub[] = "\x4c\x8b\xd1\xb8\x04\0\0\0\x0f\x05";
static const char driver_stub[] = "\x4c\x8b\xd1\xb8\x07\0\0\0\x0f\x05";

/* Each word of a stack holds its thread's progress, as its registers do. */
static BOOL WINAPI fake_ReadProcessMemory(HANDLE process, uint64_t address, char *into, size_t size)
{
    use(process, PROCESS_VM_READ);
    scheduler_spend(2 * CALL_TIME + size / 4);
    memset(into, 0, size);
    size_t stub_size = sizeof(wait_stub) - 1;
    if (address + size == address_of(PLACE_SLEEP))
        memcpy(into + size - stub_size, wait_stub, stub_size);
    if (address + size == address_of(PLACE_DRIVER))
        memcpy(into + size - stub_size, driver_stub, stub_size);
    if (!(address >> 24))
        return TRUE;
    const struct sim_thread *thread = scheduler.threads.items[(address >> 24) / 4 - 1];
    for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t))
        memcpy(into + offset, &thread->progress, sizeof(uint64_t));
    NT_TIB64 block = {.StackBase = stack_base_of(thread),
                      .StackLimit = stack_base_of(thread) - STACK_BYTES};
    if (address == (uint64_t)thread->tid << 24)
        memcpy(into, &block, MIN(size, sizeof(block)));
    return TRUE;
}

static BOOL WINAPI fake_IsWow64Process(HANDLE process, BOOL *is_wow64)
{
    (void)process;
    *is_wow64 = FALSE;
    return TRUE;
}

static BOOL WINAPI fake_QueryFullProcessImageNameW(HANDLE process, DWORD flags, wchar_t *path,
                                                   DWORD *length)
{
    (void)process;
    (void)flags;
    *length = wcslen(wcscpy(path, L"java.exe"));
    return TRUE;
}

/* ntdll.dll */

static LONG WINAPI fake_NtQueryInformationProcess(HANDLE process, int kind, void *into, ULONG size)
{
    (void)process;
    (void)kind;
    memset(into, 0, size);
    return 0;
}

static LONG WINAPI fake_NtSuspendThread(HANDLE thread, ULONG *count)
{
    *count = suspend(use_thread(thread, THREAD_SUSPEND_RESUME));
    return 0;
}

static LONG WINAPI fake_NtResumeThread(HANDLE thread, ULONG *count)
{
    *count = fake_ResumeThread(thread);
    return 0;
}

static LONG WINAPI fake_NtCreateThreadStateChange(HANDLE *change, DWORD access, void *attributes,
                                                  HANDLE thread)
{
    (void)attributes;
    struct sim_thread *subject = use_thread(thread, THREAD_SET_INFORMATION);
    *change = create((struct object){KIND_STATE_CHANGE, .thread = subject}, access);
    return 0;
}

static LONG WINAPI fake_NtChangeThreadState(HANDLE handle, HANDLE thread, int resumes)
{
    struct sim_thread *subject = use_thread(thread, THREAD_SUSPEND_RESUME);
    struct object *change = use(handle, 1);
    if (change->thread != subject || (resumes && !change->suspensions))
        return FAILURE;
    change->suspensions += resumes ? -1 : 1;
    (resumes ? resume : suspend)(subject);
    return 0;
}

static LONG WINAPI fake_NtGetNextThread(HANDLE process, HANDLE after, DWORD access,
                                        ULONG attributes, ULONG flags, HANDLE *next)
{
    (void)attributes;
    (void)flags;
    enum owner owner = use_process(process);
    for (size_t index = after ? use_thread(after, 0)->tid / 4 : 0; index < scheduler.threads.count;
         index++) {
        if (scheduler.threads.items[index]->owner == owner) {
            *next = fake_OpenThread(access, FALSE, scheduler.threads.items[index]->tid);
            return 0;
        }
    }
    return FAILURE;
}

static LONG WINAPI fake_NtQueryInformationThread(HANDLE handle, int kind, char *into, ULONG size)
{
    const struct sim_thread *thread =
        use_thread(handle, kind == 21 ? THREAD_GET_CONTEXT : THREAD_QUERY_INFORMATION);
    memset(into, 0, size);
    uint64_t affinity = (calls.group ? UINT64_MAX : thread->affinity) &
                        UINT64_MAX >> (MAX_CPUS - scheduler.cpu_count);
    if (kind == 0) /* ThreadBasicInformation */
        memcpy(into + 8, (uint64_t[]){(uint64_t)thread->tid << 24, 0, thread->tid, affinity},
               4 * sizeof(uint64_t));
    else if (kind == 21 && thread->state == STATE_WAITING) /* ThreadLastSystemCall */
        memcpy(into, (const void *)&thread->requested, sizeof(HANDLE));
    else if (kind == 30 && calls.year > 2008) /* ThreadGroupInformation */
        ((GROUP_AFFINITY *)into)->Group = thread->owner == OWNER_TARGET ? calls.group : 0;
    else if (kind == 35 && calls.year > 2012) /* ThreadSuspendCount */
        memcpy(into, &thread->suspensions, sizeof(int));
    else if (kind == 40 && calls.year >= 2016) /* ThreadSystemThreadInformation */
        memcpy(into + 68, &thread->state, sizeof(int));
    else
        return FAILURE;
    return 0;
}

/* Installing them */

struct fake {
    const char *name;
    const void *function;
    unsigned year;
};

/* clang-format off */
#define FAKE(name, ...) {#name, fake_##name, __VA_ARGS__}
/* clang-format on */

static const void *WINAPI fake_GetProcAddress(HMODULE library, const char *name)
{
    static const struct fake exports[] = {
        FAKE(NtSuspendThread, 0),          FAKE(NtResumeThread, 0),
        FAKE(NtGetNextThread, 0),          FAKE(NtQueryInformationProcess, 0),
        FAKE(NtQueryInformationThread, 0), FAKE(NtCreateThreadStateChange, 2022),
        FAKE(NtChangeThreadState, 2022),   {"NtWaitForSingleObject", wait_stub, 0},
        FAKE(NtQuerySystemInformation, 0),
    };
    for (const struct fake *fake = exports; fake < exports + COUNT_OF(exports); fake++)
        if (strcmp(name, fake->name) == 0)
            return calls.year >= fake->year ? fake->function : NULL;
    return strncmp(name, "Rtl", 3) == 0 ? real_find(library, name) : NULL;
}

static void replace(const char *name, const void **entry)
{
    static const struct fake imports[] = {
        FAKE(AcquireSRWLockExclusive, 0),
        FAKE(CloseHandle, 0),
        FAKE(CreateEventW, 0),
        FAKE(CreateProcessW, 0),
        FAKE(CreateWaitableTimerExW, 0),
        FAKE(DuplicateHandle, 0),
        FAKE(GetCurrentProcessId, 0),
        FAKE(GetCurrentProcessorNumber, 0),
        FAKE(GetCurrentThreadId, 0),
        FAKE(GetProcAddress, 0),
        FAKE(GetProcessAffinityMask, 0),
        FAKE(GetProcessId, 0),
        FAKE(GetThreadContext, 0),
        FAKE(GetThreadId, 0),
        FAKE(GetThreadTimes, 0),
        FAKE(IsWow64Process, 0),
        FAKE(OpenProcess, 0),
        FAKE(OpenThread, 0),
        FAKE(QueryFullProcessImageNameW, 0),
        FAKE(QueryPerformanceCounter, 0),
        FAKE(QueryPerformanceFrequency, 0),
        FAKE(QueryThreadCycleTime, 0),
        FAKE(ReadProcessMemory, 0),
        FAKE(ReleaseSRWLockExclusive, 0),
        FAKE(ResumeThread, 0),
        FAKE(SetEvent, 0),
        FAKE(SetThreadAffinityMask, 0),
        FAKE(SetThreadPriority, 0),
        FAKE(SetWaitableTimer, 0),
        FAKE(Sleep, 0),
        FAKE(TerminateProcess, 0),
        FAKE(WaitForMultipleObjects, 0),
        FAKE(WaitForSingleObject, 0),
        FAKE(_beginthreadex, 0),
    };
    for (const struct fake *fake = imports; fake < imports + COUNT_OF(imports); fake++) {
        if (strcmp(name, fake->name) == 0) {
            VirtualProtect((void *)entry, sizeof(*entry), PAGE_READWRITE, &(DWORD){0});
            *entry = fake->function;
        }
    }
}

void calls_install(void)
{
    real_close = api_find(L"kernel32.dll", "CloseHandle");
    real_duplicate = api_find(L"kernel32.dll", "DuplicateHandle");
    real_find = api_find(L"kernel32.dll", "GetProcAddress");
    char *image = (char *)GetModuleHandleW(NULL);
    const IMAGE_NT_HEADERS *headers = (void *)(image + ((IMAGE_DOS_HEADER *)image)->e_lfanew);
    DWORD table =
        headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    for (const IMAGE_IMPORT_DESCRIPTOR *library = (void *)(image + table); library->Name;
         library++) {
        const uint64_t *names = (void *)(image + library->OriginalFirstThunk);
        const void **entries = (const void **)(image + library->FirstThunk);
        for (size_t index = 0; names[index]; index++)
            replace(image + names[index] + sizeof(WORD), entries + index);
    }
}
