/* How .NET and the .NET Framework are recognised in a process. */
#pragma once

#include "process/live.h"

/* A debugger finds the runtime by this export: see src/coreclr/debug/runtimeinfo. */
#define DOTNET_RUNTIME_SYMBOL "DotNetRuntimeInfo"

/* Patterns for the assemblies of the class libraries, in any letter case. */
#define DOTNET_SYSTEM_PACKAGES "mscorlib.* system.* microsoft.*"

/* The `libraries` of the two types. */
extern const char *const dotnet_libraries[];
extern const char *const dotnet_framework_libraries[];

/* Whether .NET is linked into a program that was published as a single file. */
bool dotnet_is_single_file(struct live_process *process);
