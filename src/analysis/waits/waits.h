/* A profile's waits, each with its true kind, its place in the user's code, its lock, and whether
 * it is idle. It borrows the profile and the filter. */
#pragma once

#include "analysis/profile.h"
#include "analysis/waits/timeline.h"

/* Why a wait delays nothing that anyone asked for. */
enum idle_cause {
    IDLE_NOT,
    IDLE_POLL,
    IDLE_LISTEN,
    IDLE_CHILD,
    IDLE_POOL,
    IDLE_RUNTIME,
    IDLE_DORMANT,
    IDLE_CAUSE_COUNT,
};

/* A stable word for scripts; NULL for IDLE_NOT. */
const char *idle_cause_key(enum idle_cause cause);

struct lock {
    const char *name;
    uint32_t pid;      /* of the first process that waited for it */
    uint64_t address;  /* there, or 0 */
    bool goes_by_site; /* its name has the function that waited */
};

/* Where a thread was. */
struct wait_place {
    uint32_t function; /* the user's innermost, or else the library's call */
    /* Only for the waits that pass the filter and for holders, and 0 without a stack: */
    uint32_t leaf; /* in the tree */
    uint32_t call; /* of that function; the leaf if --frames hides it */
};

struct wait_item {
    const struct wait_key *key;
    struct wait_sum sum;
    enum wait_kind kind;
    enum idle_cause idle;
    uint32_t lock; /* 0 unless the kind is WAIT_LOCK */
    struct wait_place place;
    struct wait_place waker;
    bool passes; /* the filter */
};

typedef ARRAY(const struct wait_item *) wait_list;

struct waits {
    const struct profile *profile;
    const struct filter *filter;
    const struct wait_tally *tally;
    struct wait_item *items;  /* one for each of the tally's entries */
    wait_list passed;         /* the waits that pass the filter */
    wait_list requests;       /* and the disk requests that do */
    ARRAY(struct lock) locks; /* number 0 is blank */
    struct call_tree tree;    /* only to tell stacks apart: its costs mean nothing */
    uint32_t *tasks;          /* for each thread, the last number with the same ids */
    struct timeline timeline;
    struct wait_sum total; /* of those that passed */
    struct wait_sum idle;
    uint64_t by_kind[WAIT_KIND_COUNT];
    uint64_t idle_by_kind[WAIT_KIND_COUNT];
    struct arena storage;
};

/* Initialises `waits`, which needs waits_deinit even after an error. */
MUST_CHECK struct error *waits_init(struct waits *waits, const struct profile *profile,
                                    const struct filter *filter);
void waits_deinit(struct waits *waits);

/* The stacks of the waits that passed, weighed by their time. The caller frees the array. */
tally_entries waits_entries(const struct waits *waits, bool with_idle);

static inline const struct function *waits_function(const struct waits *waits, uint32_t number)
{
    return &waits->profile->catalog.functions.items[number];
}

static inline const struct thread *waits_thread(const struct waits *waits, uint32_t number)
{
    return &waits->profile->recording->threads.items[number];
}
