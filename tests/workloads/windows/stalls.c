/* A server whose threads wait in known ways. Each keeps the times of its own waits, in a file that
 * the test reads as it likes.
 *
 * Usage: stalls [service] BOOK [IDLE_THREADS] */
#include <stdlib.h>
#include <string.h>

#include "service.h"
#include "workload.h"

enum {
    MAX_ENTRIES = 1 << 16,
    /* Long beside the time that a thread waits for a CPU on a busy machine. */
    HOLD_MILLISECONDS = 120,
    NAP_MILLISECONDS = 60,
};

enum activity {
    WAITS_FOR_CACHE = 1,
    HOLDS_CACHE,
    NAPS,
    COMPUTES,
};

/* The book is a count and then these, in units of FILETIME. */
struct entry {
    ULONGLONG activity;
    ULONGLONG start;
    ULONGLONG end;
};

static struct book {
    volatile LONG count;
    struct entry entries[MAX_ENTRIES];
} * book;

CRITICAL_SECTION cache_lock;
static struct {
    char name[64];
    SRWLOCK lock;
} table;
static HANDLE cache_is_held, cache_was_used;
static int idle_count = 2;

static ULONGLONG now(void)
{
    ULARGE_INTEGER time;
    GetSystemTimePreciseAsFileTime((FILETIME *)&time);
    return time.QuadPart;
}

static void note(enum activity activity, ULONGLONG start)
{
    LONG index = InterlockedIncrement(&book->count) - 1;
    if (index < MAX_ENTRIES)
        book->entries[index] = (struct entry){activity, start, now()};
}

static FRAME void refresh_cache(void)
{
    EnterCriticalSection(&cache_lock);
    SetEvent(cache_is_held);
    ULONGLONG start = now();
    Sleep(HOLD_MILLISECONDS);
    note(HOLDS_CACHE, start);
    LeaveCriticalSection(&cache_lock);
}

static FRAME DWORD WINAPI refresher(void *unused)
{
    (void)unused;
    for (;;) {
        refresh_cache();
        WaitForSingleObject(cache_was_used, INFINITE);
    }
}

static FRAME void look_up(void)
{
    ULONGLONG start = now();
    EnterCriticalSection(&cache_lock);
    note(WAITS_FOR_CACHE, start);
    LeaveCriticalSection(&cache_lock);
}

static FRAME void nap(void)
{
    ULONGLONG start = now();
    Sleep(NAP_MILLISECONDS);
    note(NAPS, start);
}

static FRAME DWORD WINAPI reader(void *unused)
{
    (void)unused;
    for (;;) {
        WaitForSingleObject(cache_is_held, INFINITE);
        look_up();
        nap();
        SetEvent(cache_was_used);
    }
}

static FRAME DWORD WINAPI mixer(void *unused)
{
    (void)unused;
    for (;;) {
        ULONGLONG start = now();
        while (now() < start + 50000)
            workload_spin(20000);
        note(COMPUTES, start);
        Sleep(15);
    }
}

static FRAME DWORD WINAPI stuck(void *unused)
{
    (void)unused;
    AcquireSRWLockExclusive(&table.lock);
    return table.name[0];
}

static FRAME DWORD WINAPI stuck_on_local(void *unused)
{
    (void)unused;
    static SRWLOCK local_lock;
    AcquireSRWLockExclusive(&local_lock);
    AcquireSRWLockShared(&local_lock);
    return 0;
}

static FRAME DWORD WINAPI frozen(void *unused)
{
    (void)unused;
    return SuspendThread(GetCurrentThread());
}

static FRAME DWORD WINAPI idle(void *event)
{
    WaitForSingleObject(event, INFINITE);
    return 0;
}

static void start(LPTHREAD_START_ROUTINE function, const wchar_t *name, void *argument)
{
    HRESULT(WINAPI * describe)
    (HANDLE, const wchar_t *) =
        (void *)GetProcAddress(GetModuleHandleW(L"kernelbase.dll"), "SetThreadDescription");
    describe(
        CreateThread(NULL, 64 << 10, function, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL),
        name);
}

static void start_threads(void)
{
    InitializeCriticalSection(&cache_lock);
    AcquireSRWLockExclusive(&table.lock);
    cache_is_held = CreateEventW(NULL, FALSE, FALSE, NULL);
    cache_was_used = CreateEventW(NULL, FALSE, FALSE, NULL);
    HANDLE never = CreateEventW(NULL, TRUE, FALSE, NULL);
    start(stuck, L"stuck", NULL);
    start(frozen, L"frozen", NULL);
    start(stuck_on_local, L"stuck_on_local", NULL);
    for (int index = 0; index < idle_count; index++)
        start(idle, L"idle", never);
    start(refresher, L"refresher", NULL);
    start(reader, L"reader", NULL);
    start(mixer, L"mixer", NULL);
    while (book->count < 6)
        Sleep(10);
}

static void WINAPI run_service(DWORD count, wchar_t **arguments)
{
    (void)count;
    service_begin(arguments[0], start_threads);
    Sleep(INFINITE);
}

int main(int argc, char **argv)
{
    int first = argc > 1 && strcmp(argv[1], "service") == 0 ? 2 : 1;
    if (argc <= first)
        return 2;
    HANDLE file = CreateFileA(argv[first], GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ, NULL,
                              CREATE_ALWAYS, 0, NULL);
    book = MapViewOfFile(CreateFileMappingW(file, NULL, PAGE_READWRITE, 0, sizeof(*book), NULL),
                         FILE_MAP_WRITE, 0, 0, 0);
    if (!book)
        return 1;
    if (argc > first + 1)
        idle_count = (int)strtol(argv[first + 1], NULL, 10);
    if (first == 2)
        return !StartServiceCtrlDispatcherW((SERVICE_TABLE_ENTRYW[]){{L"", run_service}, {0}});
    start_threads();
    workload_ready();
    Sleep(INFINITE);
}
