/* What the ptrace engine and its helper, the tracer, send each other over their socket. */
#pragma once

#include "arch/registers.h"
#include "model/copy_plan.h"
#include "process/linux/proc.h"

/* With this argument the program is the tracer, and its standard input is the socket. */
#define TRACER_FLAG "--be-the-tracer"
#define TRACER_NAME "stackout-tracer"

enum command_kind {
    COMMAND_ADD,
    COMMAND_ADD_WITH_CHILDREN,
    COMMAND_REMOVE,
    COMMAND_PERIOD, /* 0 pauses */
    COMMAND_STACK_SIZE,
    COMMAND_MAX_STACK,
    COMMAND_PLAN_STEP, /* adds `step` to the next plan */
    COMMAND_PLAN,      /* gives that to the process; one without steps removes its plan */
    COMMAND_PING,      /* with REPORT_READY */
};

struct command {
    uint64_t kind;
    uint64_t value;
    struct plan_step step;
};

enum report_kind {
    REPORT_READY,    /* the code says why it cannot trace, or is 0 */
    REPORT_SAMPLE,   /* the stack's bytes follow, and then the items of its plan */
    REPORT_MAPPINGS, /* new lines of the maps file follow, and a NUL */
    REPORT_EXEC,
    REPORT_FORK,
    REPORT_REFUSAL,  /* the process has refused many stops in a row, the last with that code */
    REPORT_SLOWNESS, /* there are so many threads that `weight` is the period now */
};

struct report {
    uint32_t kind;
    uint32_t size; /* of what follows */
    uint32_t pid;
    uint32_t tid;
    uint32_t parent;
    int32_t code;
    uint64_t time;
    uint64_t weight;       /* the CPU time that a sample stands for */
    uint64_t queued;       /* and the time in wait for a CPU */
    uint64_t stopped_time; /* how long the thread was stopped for it */
    uint64_t lost;         /* samples so far */
    uint64_t period;       /* the present one */
    uint64_t stack_base;
    uint64_t cut_at;
    uint64_t items_size; /* a part of `size` */
    struct registers registers;
    char name[PROC_NAME_LENGTH + 1];
    bool may_be_renamed; /* before its stop, so the name is read again then */
};

static inline void report_append(struct buffer *outbox, struct report report, const void *bytes)
{
    buffer_append(outbox, &report, sizeof(report));
    buffer_append(outbox, bytes, report.size);
}
