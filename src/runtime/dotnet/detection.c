#include "runtime/dotnet/detection.h"

/* On Linux, a program that is published as a single file has at most the last. */
const char *const dotnet_libraries[] = {"libcoreclr.so", "coreclr.dll", "memfd:doublemapper", NULL};
const char *const dotnet_framework_libraries[] = {"clr.dll", "mscorwks.dll", NULL};

bool dotnet_is_single_file(struct live_process *process)
{
    static const char *const symbol = DOTNET_RUNTIME_SYMBOL;
    uint64_t address = 0;
    error_free(live_find_exports(process, live_program_pattern(process), &symbol, 1, &address));
    return address;
}
