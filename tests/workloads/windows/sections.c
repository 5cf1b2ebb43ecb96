/* Threads that wait for good for critical sections: two in a deadlock, one behind a thread that
 * sleeps, and one behind a thread that has exited. Each prints "NAME TID". */
#include "workload.h"

CRITICAL_SECTION accounts, ledger, cache, abandoned;
static volatile LONG holders;

static FRAME void take(CRITICAL_SECTION *section)
{
    EnterCriticalSection(section);
    InterlockedIncrement(&holders);
}

static void await_holders(void)
{
    while (holders < 4)
        Sleep(1);
}

static FRAME DWORD WINAPI transfer(void *unused)
{
    take(&accounts);
    await_holders();
    take(&ledger);
    return unused != NULL;
}

static FRAME DWORD WINAPI audit(void *unused)
{
    take(&ledger);
    await_holders();
    take(&accounts);
    return unused != NULL;
}

static FRAME DWORD WINAPI refresh(void *unused)
{
    take(&cache);
    Sleep(INFINITE);
    return unused != NULL;
}

static FRAME DWORD WINAPI quit(void *unused)
{
    take(&abandoned);
    return unused != NULL;
}

static FRAME DWORD WINAPI contend(void *section)
{
    await_holders();
    take(section);
    return 0;
}

static HANDLE start(LPTHREAD_START_ROUTINE function, const char *name, void *argument)
{
    DWORD tid;
    HANDLE thread = CreateThread(NULL, 0, function, argument, 0, &tid);
    printf("%s %lu\n", name, tid);
    return thread;
}

int main(void)
{
    CRITICAL_SECTION *sections[] = {&accounts, &ledger, &cache, &abandoned};
    for (int index = 0; index < 4; index++)
        InitializeCriticalSection(sections[index]);
    WaitForSingleObject(start(quit, "quit", NULL), INFINITE);
    start(transfer, "transfer", NULL);
    start(audit, "audit", NULL);
    start(refresh, "refresh", NULL);
    start(contend, "look_up", &cache);
    start(contend, "orphan", &abandoned);
    /* Wine counts the owner and the waiters from -1. */
    for (int index = 0; index < 4; index++) {
        while (*(volatile LONG *)&sections[index]->LockCount < 1)
            Sleep(1);
    }
    workload_ready();
    Sleep(INFINITE);
}
