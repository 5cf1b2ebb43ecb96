/* The CLR's two ETW providers: which processes have them, and enabling them in some of those. */
#pragma once

#include "base/map.h"
#include "format/etl/etw_provider.h"
#include "process/etw/calls.h"
#include "process/ids.h"

enum {
    /* GCKeyword, LoaderKeyword and JitKeyword, and the rundown provider's EndRundownKeyword, in
     * dotnet/runtime's src/coreclr/vm/ClrEtwAll.man. */
    CLR_KEYWORD_GC = 0x1,
    CLR_KEYWORDS_LOADER_AND_JIT = 0x18,
    CLR_KEYWORD_RUNDOWN = 0x100,
    /* MAX_EVENT_FILTER_PID_COUNT and MAX_EVENT_FILTER_DATA_SIZE, in evntprov.h. */
    CLR_FILTER_MAX_PIDS = 8,
    CLR_FILTER_MAX_BYTES = 1024,
};

/* The processes to enable a provider in. A zeroed one takes them all. Each call replaces the last
 * one's filter. Names also take processes that start later; pids take only a runtime that has
 * already started. */
struct clr_filter {
    ULONG type;
    ULONG size;
    uint8_t bytes[CLR_FILTER_MAX_BYTES];
};

typedef ARRAY(char *) clr_program_names;

/* Each takes all processes if its list does not fit. The list must not be empty. */
struct clr_filter clr_filter_by_pids(const id_list *pids);
struct clr_filter clr_filter_by_names(const clr_program_names *names);

bool clr_filter_takes_later_processes(const struct clr_filter *filter);

/* Start from the first two. */
struct clr_providers {
    const struct etw_calls *calls;
    TRACEHANDLE session;
    bool lacks_filters; /* it has turned out to be a Windows before 8.1 */
};

/* Waits that long at most until the processes have acted on it. Returns Windows' status. */
ULONG clr_provider_enable(struct clr_providers *providers, enum etw_provider provider,
                          ULONGLONG keywords, const struct clr_filter *filter, uint64_t timeout);

void clr_provider_disable(struct clr_providers *providers, enum etw_provider provider);

/* Adds the pid of each process that has registered the main provider. False if that is not known.
 */
bool clr_provider_list_processes(const struct etw_calls *calls, struct map *pids);
