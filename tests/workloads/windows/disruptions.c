/* Has stackout record this process, makes something happen to it, and checks our threads.
 * Usage: disruptions KIND ROUNDS SEED STACKOUT RECORDING ANALYSIS, where KIND is one of:
 *   kill      ends stackout at a random moment
 *   freeze    suspends stackout while it holds a thread
 *   taskkill  ends stackout and its watchdog while it holds a thread, as "taskkill /im" does
 *   strand    ends its cleanup process too, and then obeys its input: see tend()
 *   orphan    ends each watchdog in turn
 * It prints a line for each round, and fails if a thread is not as we left it. */
#include <stdlib.h>
#include <string.h>

#include "workload.h"

#include <tlhelp32.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

enum {
    PATIENCE = 30000,
};

static HANDLE spinner; /* we never suspend it */
static HANDLE toggled; /* we do again and again, as a garbage collector would */
static HANDLE parked;  /* we did once and for all */
static CRITICAL_SECTION toggling;
static PROCESS_INFORMATION stackout;
static HANDLE messages;
static unsigned seed;

static void fail(const char *condition)
{
    fprintf(stderr, "failed: %s\n", condition);
    TerminateProcess(stackout.hProcess, 1);
    exit(1);
}

static void *native(const char *name)
{
    return (void *)GetProcAddress(GetModuleHandleA("ntdll"), name);
}

static int suspensions(HANDLE thread)
{
    LONG(WINAPI * query)(HANDLE, int, void *, ULONG, ULONG *) = native("NtQueryInformationThread");
    int count;
    CHECK(query(thread, 35 /* ThreadSuspendCount */, &count, sizeof(count), NULL) == 0);
    return count;
}

static DWORD WINAPI spin(void *unused)
{
    while (!unused)
        workload_spin(1000000);
    return 0;
}

static DWORD WINAPI toggle(void *unused)
{
    (void)unused;
    for (;; Sleep(3)) {
        EnterCriticalSection(&toggling);
        SuspendThread(toggled);
        Sleep(3);
        CHECK(ResumeThread(toggled) >= 1);
        LeaveCriticalSection(&toggling);
    }
}

static unsigned chance(unsigned below)
{
    seed = seed * 1103515245 + 12345;
    return (seed >> 8) % below;
}

/* Passes stackout's messages on, up to the one with that text. */
static void expect(const char *text)
{
    char line[1000] = "";
    for (size_t length = 0; !strstr(line, text);) {
        length = length && line[length - 1] != '\n' && length < sizeof(line) - 1 ? length : 0;
        CHECK(ReadFile(messages, line + length, 1, &(DWORD){0}, NULL));
        line[++length] = '\0';
        if (line[length - 1] == '\n')
            fputs(line, stderr);
    }
}

static void start_stackout(const char *program, const char *recording, const char *analysis)
{
    char line[2000];
    snprintf(line, sizeof(line), "stackout record -p %lu --engine suspend -F 2000 -a %s -o \"%s\"",
             GetCurrentProcessId(), analysis, recording);
    DeleteFileA(recording);
    STARTUPINFOA startup = {.cb = sizeof(startup), .dwFlags = STARTF_USESTDHANDLES};
    SECURITY_ATTRIBUTES inherited = {sizeof(inherited), NULL, TRUE};
    CHECK(CreatePipe(&messages, &startup.hStdError, &inherited, 1 << 16));
    CHECK(CreateProcessA(program, line, NULL, NULL, TRUE, DETACHED_PROCESS, NULL, NULL, &startup,
                         &stackout));
    CloseHandle(startup.hStdError);
    expect("stackout: recording ");
}

static HANDLE open_child(const char *name)
{
    HANDLE list = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    HANDLE child = NULL;
    PROCESSENTRY32 entry = {.dwSize = sizeof(entry)};
    for (BOOL more = Process32First(list, &entry); more; more = Process32Next(list, &entry))
        if (entry.th32ParentProcessID == stackout.dwProcessId && !strcmp(entry.szExeFile, name))
            child = OpenProcess(PROCESS_ALL_ACCESS, FALSE, entry.th32ProcessID);
    CloseHandle(list);
    CHECK(child);
    return child;
}

static HANDLE open_watchdog(void)
{
    return open_child("stackout.exe");
}

static DWORD wait_for_exit(HANDLE process)
{
    DWORD code;
    CHECK(WaitForSingleObject(process, PATIENCE) == WAIT_OBJECT_0);
    GetExitCodeProcess(process, &code);
    return code;
}

static void kill_at_random(void)
{
    HANDLE watchdog = open_watchdog();
    Sleep(20 + chance(30));
    workload_spin(chance(300000));
    TerminateProcess(stackout.hProcess, 1);
    printf("watchdog exited with %lu\n", wait_for_exit(watchdog));
}

static void freeze(void)
{
    LONG(WINAPI * suspend)(HANDLE) = native("NtSuspendProcess");
    LONG(WINAPI * resume)(HANDLE) = native("NtResumeProcess");
    HANDLE watchdog = open_watchdog();
    DWORD began = GetTickCount();
    for (;; resume(stackout.hProcess)) {
        CHECK(GetTickCount() - began < PATIENCE);
        Sleep(1 + chance(5));
        suspend(stackout.hProcess);
        Sleep(20);
        if (suspensions(spinner))
            break;
    }
    for (; suspensions(spinner); Sleep(10))
        CHECK(GetTickCount() - began < PATIENCE);

    /* Were stackout to resume the thread again on waking, it would take this suspension away. */
    SuspendThread(spinner);
    resume(stackout.hProcess);
    Sleep(100);
    printf("stackout %s\n", WaitForSingleObject(stackout.hProcess, 0) ? "lives" : "was ended");
    TerminateProcess(stackout.hProcess, 1);
    wait_for_exit(watchdog);
    CHECK(ResumeThread(spinner) == 1);
}

/* Both are stopped first, so that neither sees the other die. */
static void kill_both(void)
{
    LONG(WINAPI * suspend)(HANDLE) = native("NtSuspendProcess");
    LONG(WINAPI * resume)(HANDLE) = native("NtResumeProcess");
    HANDLE watchdog = open_watchdog();
    for (DWORD began = GetTickCount();; resume(watchdog), resume(stackout.hProcess)) {
        CHECK(GetTickCount() - began < PATIENCE);
        Sleep(1 + chance(5));
        suspend(stackout.hProcess);
        suspend(watchdog);
        Sleep(20);
        if (suspensions(spinner) && !suspensions(toggled))
            break;
    }
    TerminateProcess(watchdog, 1);
    wait_for_exit(watchdog);
    CHECK(suspensions(spinner) == 1);
    TerminateProcess(stackout.hProcess, 1);
    wait_for_exit(stackout.hProcess);
}

static void taskkill(void)
{
    HANDLE cleanup = open_child("cmd.exe");
    kill_both();
    wait_for_exit(cleanup);
    puts("the cleanup has run");
}

/* For each line of input it prints the spinner's count of suspensions. Before that, at "swap", it
 * resumes the spinner as an administrator would, and later suspends it as a debugger would. */
static void tend(void)
{
    char line[100];
    for (int number = 1; fgets(line, sizeof(line), stdin); number++) {
        if (strstr(line, "swap")) {
            FILETIME times[4];
            GetThreadTimes(spinner, times, times + 1, times + 2, times + 3);
            DWORD before = times[3].dwLowDateTime;
            for (ResumeThread(spinner); times[3].dwLowDateTime - before < 3000000; Sleep(10))
                GetThreadTimes(spinner, times, times + 1, times + 2, times + 3);
            SuspendThread(spinner);
        }
        printf("count %d: %d\n", number, suspensions(spinner));
        fflush(stdout);
    }
}

static void strand(void)
{
    TerminateProcess(open_child("cmd.exe"), 1);
    kill_both();
    printf("stranded thread %lu\n", GetThreadId(spinner));
    workload_ready();
    tend();
    exit(0);
}

static void orphan(void)
{
    for (int ended = 1; ended <= 4; ended++) {
        TerminateProcess(open_watchdog(), 1);
        expect(ended < 4 ? "another has taken its place" : "second stackout.exe");
    }
    CHECK(wait_for_exit(stackout.hProcess) == 1);
    puts("sampling stopped");
}

int main(int count, char **arguments)
{
    CHECK(count == 7);
    seed = strtoul(arguments[3], NULL, 10);
    InitializeCriticalSection(&toggling);
    spinner = CreateThread(NULL, 0, spin, NULL, CREATE_SUSPENDED, NULL);
    toggled = CreateThread(NULL, 0, spin, NULL, CREATE_SUSPENDED, NULL);
    parked = CreateThread(NULL, 0, spin, NULL, CREATE_SUSPENDED, NULL);
    CreateThread(NULL, 0, toggle, NULL, 0, NULL);
    for (long round = strtol(arguments[2], NULL, 10); round > 0; round--) {
        start_stackout(arguments[4], arguments[5], arguments[6]);
        /* They rest between the rounds, so that stackout starts sooner. */
        ResumeThread(spinner);
        ResumeThread(toggled);
        char disruption = arguments[1][0];
        void (*const disruptions[])(void) = {['k'] = kill_at_random,
                                             ['f'] = freeze,
                                             ['t'] = taskkill,
                                             ['s'] = strand,
                                             ['o'] = orphan};
        disruptions[(int)disruption]();
        wait_for_exit(stackout.hProcess);
        EnterCriticalSection(&toggling);
        CHECK(SuspendThread(spinner) == 0);
        CHECK(SuspendThread(toggled) == 0);
        CHECK(suspensions(parked) == 1);
        LeaveCriticalSection(&toggling);
    }
    return 0;
}
