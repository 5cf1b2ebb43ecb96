/* Two threads in a cycle of critical sections. With an argument, a third one spins. */
#include "workload.h"

static CRITICAL_SECTION accounts, ledger;
static LONG locked;

static void await_both(void)
{
    while (InterlockedAdd(&locked, 0) < 2)
        Sleep(1);
}

static FRAME DWORD WINAPI transfer(void *unused)
{
    EnterCriticalSection(&accounts);
    InterlockedIncrement(&locked);
    await_both();
    EnterCriticalSection(&ledger); /* TRANSFER */
    return unused != NULL;
}

static FRAME DWORD WINAPI audit(void *unused)
{
    EnterCriticalSection(&ledger);
    InterlockedIncrement(&locked);
    await_both();
    EnterCriticalSection(&accounts); /* AUDIT */
    return unused != NULL;
}

static FRAME DWORD WINAPI compute(void *unused)
{
    while (!unused)
        workload_spin(1000000);
    return 0;
}

int main(int count, char **arguments)
{
    (void)arguments;
    InitializeCriticalSection(&accounts);
    InitializeCriticalSection(&ledger);
    HANDLE first = CreateThread(NULL, 0, transfer, NULL, 0, NULL);
    CreateThread(NULL, 0, audit, NULL, 0, NULL);
    if (count > 1)
        CreateThread(NULL, 0, compute, NULL, 0, NULL);
    /* The count goes up as a thread begins to wait. */
    while (InterlockedAdd(&accounts.LockCount, 0) < 1 || InterlockedAdd(&ledger.LockCount, 0) < 1)
        Sleep(1);
    workload_ready();
    WaitForSingleObject(first, INFINITE);
    return 0;
}
