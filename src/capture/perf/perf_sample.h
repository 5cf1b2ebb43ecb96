/* Requests and decodes the contents of a perf sample. */
#pragma once

#include "arch/registers.h"
#include "capture/perf/perf_event.h"
#include "model/stack_copy.h"
#include "model/stack_limits.h"

enum {
    /* A record's size has 16 bits, and the stack shares them with the kernel's frames. */
    PERF_SAMPLE_MAX_STACK = STACK_PERF_CEILING,
};

/* A decoded sample. Its event points into it and into the record. */
struct perf_sample {
    struct event event;
    uint64_t timer;     /* the id of the event that we opened; a later one has a higher id */
    uint64_t stream;    /* differs from that if the event is a copy that a thread inherited */
    uint64_t period;    /* not of a counter */
    bool is_switch_out; /* taken as the thread left its CPU, and without a stack */
    uint64_t address;   /* of a counter's event */
    struct registers registers;
    struct stack_segment segment;
    struct stack_copy stack;
};

void perf_sample_request(struct perf_event_attr *attributes, size_t stack_size);
bool perf_sample_decode(const struct perf_record *record, struct perf_sample *sample);

/* The same for counters, whose samples also have the address of the event. */
void perf_sample_request_counted(struct perf_event_attr *attributes, size_t stack_size);
bool perf_sample_decode_counted(const struct perf_record *record, struct perf_sample *sample);

/* The `timer` of a counter's sample, for which a preview of the record is enough. */
uint64_t perf_sample_counted_id(const struct perf_record *record);

/* Cuts a precise event's sample to its address. The processor saves that at the event, but the
 * kernel walks its own frames and copies the user stack at a later interrupt, and takes the other
 * registers from either moment (arch/x86/events/intel/ds.c). Any caller could be another's. */
void perf_sample_keep_address(struct perf_sample *sample);
