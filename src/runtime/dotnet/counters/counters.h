/* Reports what .NET 6 and later count about themselves: GC pauses and exceptions. It only reads the
 * runtime's variables, so it needs no session and no diagnostics socket. A zeroed one reports
 * nothing. */
#pragma once

#include "runtime/dotnet/counters/gc_pauses.h"

struct clr_counters {
    const struct runtime_host *host;
    struct gc_pauses pauses;
    uint64_t exception_counter; /* its address, or 0 */
    uint32_t exception_count;
};

/* It borrows the host. */
void clr_counters_init(struct clr_counters *counters, const struct runtime_host *host);

/* The same, given the binaries that hold the runtime and its collector. */
void clr_counters_init_in(struct clr_counters *counters, const struct runtime_host *host,
                          const struct loaded_image *runtime, const struct loaded_image *collector);

/* Reports what has happened since the last call. */
void clr_counters_poll(struct clr_counters *counters, bool is_unknown_version, bool is_last);

void clr_counters_deinit(struct clr_counters *counters);
