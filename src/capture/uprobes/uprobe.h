/* Attaches a BPF program to one instruction of one process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "capture/uprobes/records.h"

enum {
    /* BPF_TRACE_UPROBE_MULTI in include/uapi/linux/bpf.h, from Linux 6.6 on. */
    UPROBE_MULTI_ATTACH_TYPE = 48,
};

struct uprobe {
    int file; /* borrowed */
    uint64_t offset;
    union call_counter_cookie cookie;
    uint32_t tid; /* a living thread of the cookie's process */
};

struct uprobe_support {
    uint32_t event_type;
    /* Links close in parallel, where perf events close one by one, in a tenth of a second each. */
    bool has_links;
};

bool uprobe_links_work(int link_program);

/* Whether a probe that was attached through that thread goes on counting after its exit. */
bool uprobe_outlives_thread(struct uprobe_support support, uint32_t pid, uint32_t tid);

/* These return a descriptor whose closing removes the probe, or a negative errno. The path leads to
 * the probe's file, which need not be mapped yet. */
int uprobe_open_link(int program, const char *path, const struct uprobe *probe);

/* It runs no program yet, and only counts the hits of the probe's own thread. */
int uprobe_open_event(struct uprobe_support support, const char *path, const struct uprobe *probe);

/* Takes over the event, whose program then runs for every thread of the process. */
int uprobe_give_program(int event, int program, const struct uprobe *probe);
