#include "runtime/dotnet/detection.h"

/* On Linux, a program that is published as a single file has only the last. */
const char *const dotnet_libraries[] = {"libcoreclr.so", "coreclr.dll", "memfd:doublemapper", NULL};
const char *const dotnet_framework_libraries[] = {"clr.dll", "mscorwks.dll", NULL};

/* The debugger finds the runtime by this symbol: see src/coreclr/debug/runtimeinfo. */
bool dotnet_is_single_file(struct live_process *process)
{
    uint64_t address = 0;
    error_free(
        live_find_exports(process, "*.exe", &(const char *){"DotNetRuntimeInfo"}, 1, &address));
    return address;
}
