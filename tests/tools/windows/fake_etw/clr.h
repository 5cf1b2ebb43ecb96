/* The .NET runtimes of the made-up machine, and the calls that enable their providers.
 *
 * A process has registered the providers once the setting "runtime_PID" gives its version: 2 or 4
 * for the Framework, and 5 or more for .NET. It ignores as many requests for a rundown as
 * "starting_PID" says, and answers the others with rundown_PID.etl. What it was asked for shows in
 * "published_PID", "collections_PID" and "rundowns_PID". */
#pragma once

#include "format/etl/etw_provider.h"
#include "machine.h"

ULONG WINAPI fake_clr_enable(TRACEHANDLE handle, const GUID *provider, ULONG action, UCHAR level,
                             ULONGLONG any, ULONGLONG all, ULONG timeout,
                             ENABLE_TRACE_PARAMETERS *parameters);

ULONG WINAPI fake_clr_enumerate(TRACE_QUERY_INFO_CLASS kind, void *guid, ULONG guid_size,
                                void *reply, ULONG room, ULONG *used);

/* The session has stopped. */
void fake_clr_stop(void);

bool fake_clr_is_enabled(enum etw_provider provider, uint32_t pid);

/* The name of the file of a rundown that is due, which the caller frees, or NULL. */
char *fake_clr_next_rundown(void);

/* Ends a stack at its first frame in generated code, where Windows' walk would. */
void fake_clr_cut_stack(struct etw_record *stack);
