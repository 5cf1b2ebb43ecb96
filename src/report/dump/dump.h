/* Shows the threads' states of a recording as a dump: the cycles of locks, and each thread with its
 * stack. It borrows the query. */
#pragma once

#include "analysis/waits/deadlocks.h"
#include "report/findings/findings.h"
#include "report/report.h"

/* In the order of their interest. */
enum dump_state {
    DUMP_DEADLOCKED,
    DUMP_STOPPED,
    DUMP_STUCK,
    DUMP_RUNNING,
    DUMP_BLOCKED,
    DUMP_IDLE,
    DUMP_STATE_COUNT,
};

/* A stable word for scripts. */
const char *dump_state_key(enum dump_state state);

struct dump_thread {
    const struct wait_item *item;
    const struct thread *thread;
    const struct thread *owner; /* of the lock that it waits for, or NULL */
    enum dump_state state;
    uint32_t path;     /* equal for stacks that read the same */
    wait_list waiters; /* for the locks that it owns */
};

/* Threads whose state, wait and stack are the same. */
struct dump_group {
    const struct dump_thread *threads;
    size_t count;
    uint64_t shortest; /* of their waits */
    uint64_t longest;
};

struct dump_frame {
    const struct function *function;
    const struct location *location; /* NULL if it has no name */
    uint32_t number;                 /* of the function */
    bool is_inlined;
};

typedef ARRAY(struct dump_frame) dump_frames;

struct dump {
    const struct waits *states;
    deadlocks cycles;
    ARRAY(struct dump_thread) threads; /* those of a group are next to each other */
    ARRAY(struct dump_group) groups;   /* the most interesting first */
    size_t counts[DUMP_STATE_COUNT];
    size_t process_count;
    uint64_t wall_time; /* of the recording's end */
};

/* The query has states. */
void dump_init(struct dump *dump, const struct query *query);
void dump_deinit(struct dump *dump);

/* Innermost first, with inlined calls. The caller frees the array. */
dump_frames dump_frames_of(const struct dump *dump, const struct wait_item *item);

static inline const struct thread *dump_owner_of(const struct dump *dump,
                                                 const struct wait_item *item)
{
    return item->key->flags & WAIT_HAS_OWNER
               ? waits_thread(dump->states, item->attributes->waker.thread)
               : NULL;
}

/* Appends "blocked, waiting for cache_lock" or "running", with names as the target gave them. */
void dump_append_state(struct buffer *text, const struct dump *dump,
                       const struct dump_thread *thread);

/* Appends "9 threads: 2 blocked, 7 idle". */
void dump_append_counts(struct buffer *text, const struct dump *dump);

void dump_write_text(const struct report *report);
void dump_write_json(const struct report *report);
