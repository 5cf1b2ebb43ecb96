#include "runtime/dotnet/finalizer.h"

#include <string.h>

#include "process/windows/live.h"

enum {
    MAX_THREADS = 1024, /* to search; only the GC's threads start before the finalizer */
};

struct finalizer {
    HANDLE thread;
};

typedef LONG NTAPI next_thread_call(HANDLE process, HANDLE thread, ACCESS_MASK access,
                                    ULONG attributes, ULONG flags, HANDLE *next);
typedef HRESULT WINAPI describe_call(HANDLE thread, wchar_t **description);

static bool is_finalizer(describe_call *describe, HANDLE thread)
{
    wchar_t *name;
    if (FAILED(describe(thread, &name)))
        return false;
    AUTO_FREE char *text = api_narrow(name, -1);
    LocalFree(name);
    return strcmp(text, FINALIZER_NAME) == 0;
}

/* Threads have names from Server 2016 on. Wine counts no cycles. */
struct finalizer *finalizer_open(struct live_process *process)
{
    next_thread_call *next_thread = api_find(L"ntdll.dll", "NtGetNextThread");
    describe_call *describe = api_find(L"kernelbase.dll", "GetThreadDescription");
    if (!next_thread || !describe || !finalizer_activity(&(struct finalizer){GetCurrentThread()}))
        return NULL;
    HANDLE thread = NULL;
    for (unsigned count = 0; count < MAX_THREADS; count++) {
        AUTO_HANDLE HANDLE previous = thread;
        if (next_thread(live_remote(process)->handle, previous, THREAD_QUERY_LIMITED_INFORMATION, 0,
                        0, &thread) < 0)
            return NULL;
        if (is_finalizer(describe, thread)) {
            struct finalizer *finalizer = heap_allocate(1, sizeof(*finalizer));
            finalizer->thread = thread;
            return finalizer;
        }
    }
    CloseHandle(thread);
    return NULL;
}

void finalizer_close(struct finalizer *finalizer)
{
    if (finalizer)
        CloseHandle(finalizer->thread);
    free(finalizer);
}

uint64_t finalizer_activity(struct finalizer *finalizer)
{
    ULONG64 cycles;
    return QueryThreadCycleTime(finalizer->thread, &cycles) ? cycles : 0;
}
