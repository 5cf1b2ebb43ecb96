/* A profile's waits, each with its true kind, its place in the user's code, its lock, and whether
 * it is idle. It borrows the profile, the filter and the spans. */
#pragma once

#include "analysis/gc/gc_log.h"
#include "analysis/profile.h"
#include "analysis/waits/timeline.h"
#include "analysis/waits/wait_releases.h"

/* Why a wait delays nothing that anyone asked for. */
enum idle_cause {
    IDLE_NOT,
    IDLE_POLL,
    IDLE_LISTEN,
    IDLE_CHILD,
    IDLE_POOL,
    IDLE_RUNTIME,
    IDLE_CAUSE_COUNT,
};

/* A stable word for scripts; NULL for IDLE_NOT. */
const char *idle_cause_key(enum idle_cause cause);

/* How a thread whose wait does not end is known to have work in hand. */
enum stuck_cause {
    STUCK_NOT,
    STUCK_HOLDS_LOCK,
    STUCK_IN_HANDLER,
    STUCK_PEER_WAITS,
    STUCK_CAUSE_COUNT,
};

/* A stable word for scripts; NULL for STUCK_NOT. */
const char *stuck_cause_key(enum stuck_cause cause);

struct lock {
    const char *name;
    uint32_t pid;      /* of the first process that waited for it */
    uint64_t address;  /* there, or 0 */
    bool goes_by_site; /* its name has the function that waited */
};

/* Where a thread was. */
struct wait_place {
    uint32_t function;           /* the user's innermost, or else the library's call */
    const struct location *line; /* in it, for a script; otherwise NULL */
    /* Only for the waits that pass the filter and for holders, and 0 without a stack: */
    uint32_t leaf; /* in the tree */
    uint32_t call; /* of that function; the leaf if --frames hides it */
};

/* A group's cost and statistics, in a form that can be added up. */
struct wait_sum {
    uint64_t weight; /* nanoseconds */
    uint64_t samples;
    double count;     /* of the waits that the samples stand for; 0 if the engine only polled */
    uint64_t longest; /* likewise */
    uint64_t bytes;
};

static inline void wait_sum_add(struct wait_sum *sum, const struct wait_sum *more)
{
    sum->weight += more->weight;
    sum->samples += more->samples;
    sum->count += more->count;
    sum->longest = MAX(sum->longest, more->longest);
    sum->bytes += more->bytes;
}

/* How a lock passes to the thread that later ends a wait for it. */
enum handover {
    HANDOVER_OPEN,    /* any thread may take it once it is free */
    HANDOVER_GRANTED, /* only through its queue */
    HANDOVER_SHARED,  /* readers may join its holders at any time */
};

/* One of the table's groups of waits or disk requests, with its classification. */
struct wait_item {
    const struct sample_group *key;
    const struct sample_attributes *attributes;
    struct wait_sum sum; /* the group's, after wait_retries_join */
    enum wait_kind kind;
    enum idle_cause idle;
    enum stuck_cause stuck;
    bool is_lasting; /* it was in progress at the end, and had been for long */
    bool is_unknown; /* it is long, with no evidence that it is either idle or stuck */
    uint32_t lock;   /* 0 unless the kind is WAIT_LOCK */
    struct wait_place place;
    struct wait_place waker;
    enum handover handover;
    /* Its waker still held the lock at the end. `waker` is then the place where that was. */
    bool has_owner;
    bool is_polled; /* its engine gave no lengths */
    bool is_request;
    bool passes; /* the filter */
};

/* "idle", "stuck" or "unknown"; NULL for an ordinary wait. */
const char *wait_item_verdict(const struct wait_item *item);

typedef ARRAY(const struct wait_item *) wait_list;

struct waits {
    const struct profile *profile;
    const struct filter *filter;
    const struct wait_spans *spans; /* as recorded; the timeline has them after wait_retries_join */
    const struct metric *metric;    /* of the waits, or of the threads' states */
    struct wait_item *items;        /* its groups, and then those of METRIC_DISK_REQUESTS */
    size_t item_count;
    wait_list passed;         /* the waits that pass the filter */
    wait_list requests;       /* and the disk requests that do */
    ARRAY(struct lock) locks; /* number 0 is blank */
    struct call_tree tree;    /* only to tell stacks apart: its costs mean nothing */
    uint32_t *tasks;          /* for each thread, the last number with the same ids */
    /* By task: the wait that it was in at the recording's end, or NULL. */
    const struct wait_item **last_waits;
    struct timeline timeline;
    struct wait_releases releases;
    struct wait_sum total; /* of those that passed */
    struct wait_sum idle;
    uint64_t by_kind[WAIT_KIND_COUNT];
    uint64_t idle_by_kind[WAIT_KIND_COUNT];
    struct arena storage;
};

/* Initialises `waits`, which needs waits_deinit even after an error. The metric is METRIC_WAIT, or
 * METRIC_THREAD_STATES, which has no spans. */
MUST_CHECK struct error *waits_init(struct waits *waits, const struct profile *profile,
                                    enum metric_id id, const struct filter *filter,
                                    const struct wait_spans *spans, const struct gc_log *gc);
void waits_deinit(struct waits *waits);

/* For each thread, the last number with the same ids. The caller frees them. */
NEVER_NULL uint32_t *waits_number_tasks(const struct recording *recording);

/* The stacks of the waits that passed, weighed by their time. The caller frees the array. */
sample_groups waits_groups(const struct waits *waits, bool with_idle);

/* The item's key, with the cost of its sum. */
static inline struct sample_group wait_item_group(const struct wait_item *item)
{
    struct sample_group group = *item->key;
    group.cost = (struct cost){item->sum.samples, item->sum.weight};
    return group;
}

/* The position of the item of a row of waits or disk requests. */
static inline uint32_t waits_item_of(const struct waits *waits, const struct sample_row *row)
{
    size_t wait_count = waits->metric->groups.count;
    return row->group + (row->metric == METRIC_WAIT ? 0 : (uint32_t)wait_count);
}

/* A runtime has named it, as CPython's GIL. */
static inline bool wait_is_for_named_lock(const struct sample_attributes *attributes)
{
    return attributes->kind == WAIT_LOCK && attributes->address && attributes->object;
}

/* An item's object or device, or NULL. */
static inline const char *waits_text(const struct waits *waits, uint32_t number)
{
    return sample_table_text(waits->profile->table, number);
}

/* The lock, file or peer that a thread waited for, or NULL. */
static inline const char *waits_target(const struct waits *waits, const struct wait_item *item)
{
    return item->lock ? waits->locks.items[item->lock].name
                      : waits_text(waits, item->attributes->object);
}

static inline const struct function *waits_function(const struct waits *waits, uint32_t number)
{
    return &waits->profile->catalog.functions.items[number];
}

static inline const struct thread *waits_thread(const struct waits *waits, uint32_t number)
{
    return &waits->profile->recording->threads.items[number];
}
