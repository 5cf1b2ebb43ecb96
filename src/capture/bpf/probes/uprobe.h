/* Attaches a BPF program to one instruction of one process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "capture/bpf/probes/records.h"

enum {
    UPROBE_MULTI_ATTACH_TYPE = 48, /* BPF_TRACE_UPROBE_MULTI, which headers before Linux 6.6 lack */
};

struct uprobe {
    int file; /* borrowed */
    uint64_t offset;
    union counter_cookie cookie;
    uint32_t tid; /* a living thread of the cookie's process */
};

struct uprobe_support {
    uint32_t event_type;
    /* Links close side by side, where perf events queue up for a tenth of a second each. */
    bool has_links;
};

bool uprobe_links_work(int link_program);

/* Whether a probe that was attached through that thread goes on counting after its exit. */
bool uprobe_outlives_thread(struct uprobe_support support, uint32_t pid, uint32_t tid);

/* Returns a descriptor whose closing removes the probe, or a negative errno. The path leads to the
 * probe's file, which need not be mapped yet. */
int uprobe_attach(struct uprobe_support support, int link_program, int event_program,
                  const char *path, const struct uprobe *probe);
