/* The calls on other processes' threads that kernel32 lacks, or has only in newer versions. */
#pragma once

#include "os/windows/api.h"

struct native {
    LONG(WINAPI *suspend)(HANDLE thread, volatile ULONG *previous_count);
    LONG(WINAPI *resume)(HANDLE thread, volatile ULONG *previous_count);
    /* These two are NULL before Server 2022. They are declared in phnt's ntpsapi.h. */
    LONG(WINAPI *create_state_change)(HANDLE *change, ACCESS_MASK, void *, HANDLE thread, ULONG64);
    LONG(WINAPI *change_state)(HANDLE change, HANDLE thread, int action, void *, SIZE_T, ULONG64);
    LONG(WINAPI *next_thread)(HANDLE process, HANDLE after, ACCESS_MASK, ULONG, ULONG, HANDLE *);
    LONG(WINAPI *query)(HANDLE thread, int kind, void *into, ULONG size, ULONG *written);
    HRESULT(WINAPI *describe)(HANDLE thread, wchar_t **name); /* NULL before Server 2016 */
    ULONG(WINAPI *error_of)(LONG status);
    bool is_wine;
};

enum native_state {
    NATIVE_UNSURE,
    NATIVE_READY,
    NATIVE_RUNNING,
    NATIVE_WAITING,
};

struct native native_find(void);

/* Windows tells this from Server 2016 on. `reason` is set for one that waits. */
enum native_state native_thread_state(const struct native *native, HANDLE thread, unsigned *reason);

/* The first argument of a thread that is blocked in the system call with that number, or 0. */
uint64_t native_call_argument(const struct native *native, HANDLE thread, int number);

/* Whether the thread is blocked in a system call, and in one whose first argument is that handle.
 * Every version tells this. */
bool native_is_blocked(const struct native *native, HANDLE thread);
bool native_is_blocked_on(const struct native *native, HANDLE thread, HANDLE argument);

/* 0 if they cannot be read. */
uint64_t native_thread_cycles(HANDLE thread);

/* Our own copy of another process's handle, or NULL. */
HANDLE native_take_handle(HANDLE process, HANDLE handle);

/* The CPUs that our threads may use, as a mask. */
DWORD_PTR native_own_cpus(void);

/* Those of the caller's processor group that the thread may use. In another group it has none. */
DWORD_PTR native_thread_cpus(const struct native *native, HANDLE thread);

/* How many suspensions are on the thread, or -1 before Server 2012 R2. */
int native_suspend_count(const struct native *native, HANDLE thread);

/* The address of the thread's environment block, or 0. */
uint64_t native_thread_teb(const struct native *native, HANDLE thread);

/* The caller frees it. NULL if the thread has none. */
char *native_thread_name(const struct native *native, HANDLE thread);

struct native_times {
    uint64_t birth; /* with its id, this tells a thread from all others, past and future */
    uint64_t user;
};

/* Zero if they cannot be read. */
struct native_times native_thread_times(HANDLE thread);

/* Nanoseconds since the thread ended, or 0 if it has not. */
uint64_t native_time_since_exit(HANDLE thread);

static inline uint64_t native_time(FILETIME time)
{
    return ((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) * 100;
}
