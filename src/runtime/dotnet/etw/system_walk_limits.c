/* On x64 the kernel knows generated code only through RtlAddGrowableFunctionTable, which came with
 * Windows 8 and the Framework 4.5: see UnwindInfoTable in the runtime's vm/codeman.cpp. */
#include "runtime/dotnet/etw/system_walk_limits.h"

#include "runtime/dotnet/clr_session.h"
#include "runtime/dotnet/detection.h"
#include "runtime/dotnet/etw/clr_provider.h"

bool dotnet_runs_clr2(struct live_process *process)
{
    AUTO_FREE char *path = live_find_library(process, "mscorwks.dll");
    return path;
}

const char *dotnet_system_walk_limit(const struct etw_calls *calls, struct live_process *process)
{
    if (process->word_size != 8)
        return NULL;
    /* ConvertedImageLayout, in vm/peimagelayout.cpp, uses the older RtlAddFunctionTable. */
    if (dotnet_is_single_file(process))
        return "Windows has no unwind tables for the precompiled code in a single-file .NET "
               "program";
    if (!live_find_first_library(process, dotnet_framework_libraries) &&
        !live_find_first_library(process, dotnet_libraries))
        return NULL;
    if (!etw_calls_are_modern(calls))
        return "before Windows 8, its walks end at the first 64-bit .NET frame";
    if (dotnet_runs_clr2(process))
        return "the 64-bit .NET Framework 2.0 to 3.5 gives Windows no unwind tables";
    CLEANUP(map_deinit) struct map registered = {0};
    if (clr_provider_list_processes(calls, &registered) && !map_get(&registered, process->pid, 0))
        return "its .NET runtime has ETW turned off, as by COMPlus_ETWEnabled=0, and so gives "
               "Windows no unwind tables";
    return NULL;
}

const char *clr_system_walk_limit(struct live_process *process)
{
    struct etw_calls calls = etw_calls();
    return dotnet_system_walk_limit(&calls, process);
}
