/* Which loadable module held which addresses, and when.
 *
 * Module loads do not arrive as events among the samples, so /proc/modules is read again whenever
 * /sys/kernel/uevent_seqnum changes. A sample between two readings is attributed to a module only
 * if no other can have had its addresses. */
#pragma once

#include "base/array.h"
#include "model/frame.h"

/* One module, from its load to its unload. It lasts as long as the layout. */
struct kernel_span {
    uint64_t base;
    uint64_t size;
    uint64_t since;
    uint64_t until; /* UINT64_MAX while it is loaded */
    char *name;
    struct build_id build_id;
    size_t number; /* its index in `spans` */
};

typedef ARRAY(struct kernel_span *) kernel_spans;

/* Start from `{.proc = ..., .sys = ...}`, which it borrows. */
struct kernel_layout {
    const char *proc;
    const char *sys;
    kernel_spans spans;  /* the oldest first */
    kernel_spans recent; /* by base: those that a sample may still need */
    uint64_t checked_at;
    uint64_t event_count; /* 0 if unknown */
};

void kernel_layout_refresh(struct kernel_layout *layout);

/* NULL if no module is known to have been there. `time` is no later than `checked_at`. */
const struct kernel_span *kernel_layout_find(const struct kernel_layout *layout, uint64_t address,
                                             uint64_t time);

/* The build id of the module that has that name now, or with NULL of the kernel's own image. */
struct build_id kernel_layout_build_id(const struct kernel_layout *layout, const char *name);

void kernel_layout_deinit(struct kernel_layout *layout);
