/* The clocks, names and priorities of os/os.h. */
#include "os/os.h"
#include "os/windows/api.h"

/* A FILETIME counts units of 100 ns from 1601. */
#define TICKS_BEFORE_1970 116444736000000000ULL

enum {
    EVERY_GROUP = 0xffff, /* ALL_PROCESSOR_GROUPS in winnt.h */
};

uint64_t os_monotonic_time(void)
{
    LARGE_INTEGER ticks;
    QueryPerformanceCounter(&ticks);
    return api_time_of_ticks((uint64_t)ticks.QuadPart);
}

void os_sleep(uint64_t duration)
{
    Sleep(api_milliseconds(duration));
}

static uint64_t ticks_of(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

uint64_t api_wall_time_of(FILETIME time)
{
    return (ticks_of(time) - TICKS_BEFORE_1970) * 100;
}

uint64_t os_wall_time(void)
{
    FILETIME time;
    GetSystemTimeAsFileTime(&time);
    return api_wall_time_of(time);
}

char *os_host_name(void)
{
    wchar_t name[256];
    DWORD length = COUNT_OF(name);
    return api_narrow(name,
                      GetComputerNameExW(ComputerNameDnsHostname, name, &length) ? (int)length : 0);
}

OSVERSIONINFOEXW api_version(void)
{
    /* GetVersionEx tells a program only of the versions that its manifest lists. */
    LONG(WINAPI * get_version)(OSVERSIONINFOEXW *) = api_find(L"ntdll.dll", "RtlGetVersion");
    OSVERSIONINFOEXW version = {.dwOSVersionInfoSize = sizeof(version)};
    get_version(&version);
    return version;
}

const char *api_wine_version(void)
{
    const char *(*get_version)(void) = api_find(L"ntdll.dll", "wine_get_version");
    return get_version ? get_version() : NULL;
}

char *os_description(void)
{
    const char *wine_version = api_wine_version();
    OSVERSIONINFOEXW version = api_version();
    return heap_format("Windows%s %lu.%lu.%lu x64%s%s",
                       version.wProductType == VER_NT_WORKSTATION ? "" : " Server",
                       version.dwMajorVersion, version.dwMinorVersion, version.dwBuildNumber,
                       wine_version ? " under Wine " : "", wine_version ?: "");
}

char *os_program_path(void)
{
    AUTO_FREE wchar_t *path = heap_allocate(UNICODE_STRING_MAX_CHARS, sizeof(*path));
    return api_narrow(path, (int)GetModuleFileNameW(NULL, path, UNICODE_STRING_MAX_CHARS));
}

char *os_temporary_path(const char *name)
{
    wchar_t wide[MAX_PATH + 2] = L"";
    GetTempPathW(COUNT_OF(wide), wide);
    AUTO_FREE char *folder = api_narrow(wide, -1);
    return heap_format("%s%s", folder, name);
}

char *os_environment(const char *name)
{
    AUTO_FREE wchar_t *wide = api_widen(name);
    const wchar_t *value = _wgetenv(wide);
    return value ? api_narrow(value, -1) : NULL;
}

void os_raise_limits(void)
{
    /* Windows limits neither handles nor locked memory tightly enough to matter. */
}

void os_trim_memory(void)
{
    HeapCompact(GetProcessHeap(), 0);
}

uint32_t os_thread_id(void)
{
    return GetCurrentThreadId();
}

uint64_t os_thread_cpu_time(void)
{
    FILETIME times[4] = {0};
    GetThreadTimes(GetCurrentThread(), &times[0], &times[1], &times[2], &times[3]);
    return (ticks_of(times[2]) + ticks_of(times[3])) * 100;
}

void os_thread_set_high_priority(uint32_t thread, bool is_high)
{
    AUTO_HANDLE HANDLE handle = OpenThread(THREAD_SET_INFORMATION, FALSE, thread);
    if (handle)
        SetThreadPriority(handle, is_high ? THREAD_PRIORITY_HIGHEST : THREAD_PRIORITY_NORMAL);
}

unsigned api_cpu_count(void)
{
    DWORD(WINAPI * count_cpus)(WORD) = api_find(L"kernel32.dll", "GetActiveProcessorCount");
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return count_cpus ? count_cpus(EVERY_GROUP) : system.dwNumberOfProcessors;
}

unsigned os_usable_cpu_count(void)
{
    return api_cpu_count();
}

uint32_t api_login_session(void)
{
    DWORD session = 0;
    ProcessIdToSessionId(GetCurrentProcessId(), &session);
    return session;
}
