#include "process/processors.h"

#include "os/windows/api.h"

#include <winternl.h>

enum {
    TIME_UNIT = 100, /* of Windows, in nanoseconds */
};

/* Times and masks are those of one group of up to 64 processors. Windows 7 added groups. */
static bool has_several_groups(void)
{
    WORD(WINAPI * count_groups)(void) = api_find(L"kernel32.dll", "GetActiveProcessorGroupCount");
    return count_groups && count_groups() > 1;
}

void processors_read(processor_list *processors)
{
    LONG(WINAPI * query)
    (int kind, void *reply, ULONG size, ULONG *used) =
        api_find(L"ntdll.dll", "NtQuerySystemInformation");
    SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION reply[PROCESSORS_PER_WORD];
    ULONG size = 0;
    if (has_several_groups() ||
        query(SystemProcessorPerformanceInformation, reply, sizeof(reply), &size) < 0)
        return;
    for (uint32_t number = 0; number < MIN(size, sizeof(reply)) / sizeof(*reply); number++)
        array_push(processors,
                   (struct processor_times){
                       number, .idle = (uint64_t)reply[number].IdleTime.QuadPart * TIME_UNIT});
}

bool processors_allowed(uint32_t pid, uint32_t tid, struct processor_set *set)
{
    (void)tid;
    AUTO_HANDLE HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid);
    DWORD_PTR allowed = 0, all;
    bool is_known = process && GetProcessAffinityMask(process, &allowed, &all) && allowed;
    *set = (struct processor_set){{allowed}};
    return is_known;
}

/* Windows does not say where a thread runs, so this goes by the affinity alone. */
double processors_share(uint32_t pid, const struct processor_set *set)
{
    struct processor_set allowed;
    if (!processors_allowed(pid, 0, &allowed)) {
        SYSTEM_INFO system;
        GetSystemInfo(&system);
        allowed.words[0] = system.dwActiveProcessorMask;
    }
    return (double)__builtin_popcountll(allowed.words[0] & set->words[0]) /
           MAX(__builtin_popcountll(allowed.words[0]), 1);
}
