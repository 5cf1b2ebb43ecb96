/* Threads that work at different rates. Usage: rates MODE
 * After a line of input it does a fixed amount of work, prints "cpu NAME MILLISECONDS" for each
 * thread and then "done", and ends at the next line. */
#include <stdlib.h>
#include <string.h>

#include "workload.h"

enum {
    UNIT = 70000, /* about a tenth of a millisecond */
    CROWD = 400,
};

static HANDLE go;
static HANDLE finished;
static HANDLE pipe_ends[2];

static FRAME void first_step(unsigned units)
{
    workload_spin(units * UNIT);
}

static FRAME void second_step(unsigned units)
{
    workload_spin(units * UNIT + 1);
}

static FRAME void rare_step(unsigned units)
{
    workload_spin(units * UNIT + 2);
}

static void large(void)
{
    first_step(6000);
}

static void lasting(void)
{
    first_step(30000);
}

static void medium(void)
{
    first_step(3000);
}

static void small(void)
{
    first_step(1000);
}

static void idle(void)
{
}

/* The steps get 50, 30 and 20 in each 100 units. */
static void work_between(void (*pause)(void))
{
    for (int round = 1; round <= 1000; round++) {
        first_step(5);
        second_step(3);
        if (round % 50 == 0)
            rare_step(100);
        pause();
    }
}

static void nap(void)
{
    Sleep(1);
}

static void read_byte(void)
{
    char byte;
    ReadFile(pipe_ends[0], &byte, 1, &(DWORD){0}, NULL);
}

static void sleeper(void)
{
    work_between(nap);
}

static void reader(void)
{
    work_between(read_byte);
}

static void feeder(void)
{
    for (int round = 0; round < 1000; round++) {
        Sleep(2);
        WriteFile(pipe_ends[1], "", 1, &(DWORD){0}, NULL);
    }
}

static DWORD WINAPI serve_once(void *unused)
{
    second_step(30);
    return unused != NULL;
}

static void churn(void)
{
    for (int round = 0; round < 200; round++) {
        HANDLE thread = CreateThread(NULL, 0, serve_once, NULL, 0, NULL);
        WaitForSingleObject(thread, INFINITE);
        CloseHandle(thread);
    }
}

static void WINAPI run_fiber(void *home)
{
    for (;; SwitchToFiber(home))
        second_step(10);
}

static void fibers(void)
{
    void *other = CreateFiber(0, run_fiber, ConvertThreadToFiber(NULL));
    for (int round = 0; round < 200; round++, SwitchToFiber(other))
        first_step(10);
}

static void deep(void)
{
    char locals[100000];
    __asm__ volatile("" : : "r"(locals) : "memory");
    first_step(2000);
}

static FRAME void wind_down(void)
{
    rare_step(30);
}

static void brief(void)
{
    first_step(970);
    wind_down();
}

static const struct role {
    const char *mode;
    const wchar_t *name;
    void (*work)(void);
} roles[] = {
    {"unequal", L"large", large},  {"unequal", L"medium", medium}, {"unequal", L"small", small},
    {"unequal", L"idle", idle},    {"sleeps", L"bursts", sleeper}, {"reads", L"bursts", reader},
    {"reads", L"feeder", feeder},  {"churn", L"parent", churn},    {"crowd", L"large", lasting},
    {"fibers", L"fibers", fibers}, {"deep", L"deep", deep},        {"idle", L"idle", idle},
    {"brief", L"brief", brief},    {"brief", L"brief", brief},     {"brief", L"brief", brief},
    {"brief", L"brief", brief},    {"brief", L"brief", brief},     {"brief", L"brief", brief},
};

static ULONGLONG used_time(void)
{
    ULONGLONG times[4];
    FILETIME *into = (FILETIME *)times;
    GetThreadTimes(GetCurrentThread(), into, into + 1, into + 2, into + 3);
    return times[2] + times[3];
}

static DWORD WINAPI play(void *argument)
{
    const struct role *role = argument;
    if (role) {
        WaitForSingleObject(go, INFINITE);
        /* To start in a crowd costs time too, before any recording. */
        ULONGLONG before = used_time();
        role->work();
        printf("cpu %ls %u\n", role->name, (unsigned)((used_time() - before) / 10000));
        ReleaseSemaphore(finished, 1, NULL);
    }
    Sleep(INFINITE);
    return 0;
}

int main(int count, char **arguments)
{
    HRESULT(WINAPI * set_name)
    (HANDLE, const wchar_t *) =
        (void *)GetProcAddress(GetModuleHandleA("kernelbase"), "SetThreadDescription");
    go = CreateEventA(NULL, TRUE, FALSE, NULL);
    finished = CreateSemaphoreA(NULL, 0, CROWD, NULL);
    CreatePipe(pipe_ends, pipe_ends + 1, NULL, 0);
    const char *mode = arguments[count - 1];
    for (int index = 0; strcmp(mode, "crowd") == 0 && index < CROWD; index++)
        set_name(CreateThread(NULL, 0, play, NULL, 0, NULL), L"idle");
    int players = 0;
    for (const struct role *role = roles; role < roles + ARRAYSIZE(roles); role++) {
        if (strcmp(mode, role->mode) == 0) {
            set_name(CreateThread(NULL, 0, play, (void *)role, 0, NULL), role->name);
            players++;
        }
    }
    workload_ready();
    getchar();
    SetEvent(go);
    while (players--)
        WaitForSingleObject(finished, INFINITE);
    puts("done");
    fflush(stdout);
    getchar();
    return 0;
}
