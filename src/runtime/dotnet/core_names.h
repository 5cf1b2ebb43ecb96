/* Names the code of .NET 6 and later by reading its memory, and tells for which samples a read
 * holds.
 *
 * Most code is never freed, so one read holds for all. That of dynamic methods and collectible
 * assemblies is freed by the finalizer thread, and its memory reused. It names a sample only if:
 *
 * - it was read after the sample, and that thread did not run in between; or
 * - it was read before and after the sample, and stayed the same through a second of reads. Two are
 *   too few, since a service may generate the same few methods in turn, in the same place. */
#pragma once

#include "runtime/dotnet/finalizer.h"
#include "runtime/dotnet/managed_code.h"
#include "runtime/runtime.h"

/* Start from the first field, which it borrows, and the process in `reader`. */
struct core_names {
    const struct runtime_host *host;
    struct metadata_reader reader;
    uint64_t reader_since; /* what that has cached was read after this time */
    struct clr_layout layout;
    uint64_t time; /* of the sample at hand */
    struct finalizer *finalizer;
    uint64_t next_search;
    uint64_t search_interval;
    uint64_t activity;
    uint64_t polled_at;
    uint64_t quiet_since; /* the finalizer has not run between then and the poll, or UINT64_MAX */
    uint64_t churn_until; /* code has lately been freed, or may have been */
    struct map freed;     /* the fingerprints of such code */
    struct map freeable_regions; /* those that have held code that may be freed */
    ARRAY(struct deferred_name) deferred;
    uint64_t first_frame_at;
    uint64_t frame_count;
    bool is_unreadable; /* its version is not supported, or could not be told */
};

/* Comes before the frames of each sample. */
void core_names_enter(struct core_names *names, uint64_t time);

/* For code that has just been found. */
void core_names_read(struct core_names *names, struct managed_code *code);

/* False if the code must be found again for the sample at hand. */
bool core_names_hold(struct core_names *names, struct managed_code *code);

/* The code is NULL for a stub. It must last while its `deferred_count` is not 0. */
uint64_t core_names_token(struct core_names *names, struct managed_code *code, uint64_t address);

static inline bool core_names_are_churning(const struct core_names *names, uint64_t time)
{
    return time < names->churn_until;
}

/* Call it between batches. The last call fills every token. */
void core_names_update(struct core_names *names, bool is_last);

void core_names_deinit(struct core_names *names);
