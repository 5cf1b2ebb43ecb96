/* .NET, and the .NET Framework. Their frames are unwound by the unwind information in the process's
 * memory. .NET's are named from its memory too, and the Framework's from its ETW events. */
#pragma once

#include "runtime/runtime_type.h"

extern const struct runtime_type dotnet_type;
extern const struct runtime_type dotnet_framework_type;

/* For .NET 6 and later, without looking for its library. */
struct runtime *dotnet_create(const struct runtime_host *host);

/* The types' `attach`. */
MUST_CHECK struct error *dotnet_attach(const struct runtime_host *host, struct runtime **runtime);
MUST_CHECK struct error *dotnet_framework_attach(const struct runtime_host *host,
                                                 struct runtime **runtime);
