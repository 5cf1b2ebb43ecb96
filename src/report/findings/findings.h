/* What is wrong with the service, in sentences. Each kind of finding has a file here that defines a
 * finder, and a line in findings.c. The summary and the page both show these results. */
#pragma once

#include "analysis/waits/wait_chains.h"
#include "analysis/waits/wait_stacks.h"
#include "base/buffer.h"
#include "base/map.h"
#include "report/query.h"

enum finding_kind {
    FINDING_DEADLOCK,
    FINDING_STUCK,
    FINDING_STARVED_POOL,
    FINDING_GC,
    FINDING_EXCEPTIONS,
    FINDING_LOCK,
    FINDING_IO,
    FINDING_CPU_SHORTAGE,
    FINDING_BURST,
    FINDING_HOT, /* the only one that is no fault */
    FINDING_KIND_COUNT,
};

enum {
    FINDING_MAX_NAME = 72, /* columns */
};

/* A stable word for scripts, such as "starved_pool". */
const char *finding_kind_key(enum finding_kind kind);
/* A label for people, such as "Starved pool". */
const char *finding_kind_title(enum finding_kind kind);

/* Where to look, as `report` would be asked. The page turns it into a link. */
struct evidence {
    const char *view;
    uint32_t function;       /* to filter by, or 0 */
    uint32_t thread;         /* to point the page's timeline at, or 0 */
    struct time_range times; /* to filter by; zeroed for all */
};

struct finding {
    enum finding_kind kind;
    uint64_t time;             /* the nanoseconds that it explains, which rank it */
    struct buffer text;        /* plain sentences, with names as the target gave them */
    ARRAY(uint32_t) functions; /* of the catalog, the culprit first */
    struct evidence evidence;
    /* Where `time` is of the wall clock: that of all threads, which ranks it beside the others. */
    uint64_t thread_time;
    size_t serial; /* breaks ties, in the order of the finders */
};

struct findings {
    ARRAY(struct finding) all; /* the most important first */

    /* For the finders: */
    const struct query *query;
    /* The waits, or in a recording without them the threads' states at its end. NULL for neither.
     */
    const struct waits *waits;
    struct wait_stacks stacks; /* finds the user's function in any stack */
    uint64_t duration;         /* of the recording, within the filter's time ranges */
    /* What earlier findings account for, so that a symptom is not reported as a second cause: */
    bool *is_explained;     /* by the position of a wait's item */
    uint64_t explained_cpu; /* CPU time */
    bool explains_disk;     /* and the waits that are behind a slow disk */
    /* By pid: the time of its costliest starved pool that requests may be waiting for. */
    struct map starved_executors;
    wait_chains chains;
    struct arena storage;
};

/* What a query must ask for, beside its own needs. */
#define FINDINGS_NEEDS .other_metrics = true, .waits = true, .max_ticks = 1 << 18

/* The query weighs CPU time. It is borrowed. */
void findings_init(struct findings *findings, const struct query *query);
void findings_deinit(struct findings *findings);

static inline bool findings_have_fault(const struct findings *findings)
{
    return findings->all.count && findings->all.items[0].kind != FINDING_HOT;
}

/* The result is valid until the next call. */
struct finding *findings_add(struct findings *findings, enum finding_kind kind, uint64_t time,
                             struct evidence evidence);

/* A name from the target, cut to fit in a sentence. It lasts as long as the findings and `name`. */
const char *findings_shorten(struct findings *findings, const char *name);

/* Lists the function, unless it is a label or is listed already, and returns its short name. */
const char *findings_name(struct findings *findings, struct finding *finding, uint32_t function);

/* Those of `waits`, which are traced when they are first asked for. */
const wait_chains *findings_chains(struct findings *findings);

typedef void finder(struct findings *findings);
