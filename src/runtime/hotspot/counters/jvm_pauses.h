/* Reports the GC pauses of one JVM, from its performance counters. Each collector counts its pauses
 * and their time, and keeps the start and the end of the last. So a pause is exact if no other of
 * its collector follows it before the next poll. The others are known only in sum. */
#pragma once

#include "runtime/hotspot/counters/safepoints.h"

enum {
    JVM_CAUSE_BYTES = 48,
};

struct jvm_collector {
    struct pause_counters at; /* the counters' addresses; zeroed if it has none */
    struct pause_counters reported;
    struct pause_counters latest;
    uint64_t polled_at;
    uint64_t seen_entry; /* the last poll's, and when the first poll saw it */
    uint64_t seen_at;
    char cause[JVM_CAUSE_BYTES]; /* of the pause that a poll saw in progress, or empty */
};

struct jvm_pauses {
    const struct runtime_host *host;
    const struct vm *vm;
    const struct collector_type *type; /* NULL until the JVM has started */
    const char *obstacle;              /* why its pauses cannot be read, or NULL */
    unsigned tries;
    bool has_sent_mark;
    struct jvm_clock clock;
    struct jvm_collector collectors[JVM_COLLECTORS];
    struct safepoints safepoints;
    uint64_t cause; /* the addresses of two texts */
    uint64_t last_cause;
    uint64_t polled_at;
    uint64_t urgent_until; /* pauses follow each other so closely that polls should too */
};

/* It borrows both. */
void jvm_pauses_init(struct jvm_pauses *pauses, const struct runtime_host *host,
                     const struct vm *vm);

void jvm_pauses_poll(struct jvm_pauses *pauses);

/* Polls once more, and reports a pause that is still in progress. */
void jvm_pauses_finish(struct jvm_pauses *pauses);
