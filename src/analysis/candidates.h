/* Matches a filter's patterns with the processes, threads, modules or functions that exist. */
#pragma once

#include "analysis/filter.h"
#include "base/error.h"
#include "base/log.h"
#include "model/sample.h"

struct candidate {
    const char *name;
    const char *path; /* of a module */
    const char *role; /* of a thread, which then answers to it and to `program` too */
    const char *program;
    uint32_t id;      /* of a process or thread */
    uint64_t samples; /* ranks the names that a message offers; with none it does not exist */
    bool chosen;
};

/* The caller frees the items, which borrow their strings. */
struct candidates {
    struct candidate *items;
    size_t count;
    bool is_windows; /* letter case does not count, nor does a process's .exe */
};

static inline struct candidate candidate_of_thread(const struct thread *thread)
{
    return (struct candidate){thread->name, .role = thread_role(thread),
                              .program = thread->process_name, .id = thread->tid};
}

/* False if candidates_choose will not choose it, whichever others exist. */
bool candidate_may_match(const struct candidate *candidate, const struct filter *filter,
                         enum filter_subject subject, bool is_windows);

/* The same for a thread and its process together. */
bool candidate_thread_may_match(const struct thread *thread, const struct filter *filter,
                                bool is_windows);

/* Marks those that any pattern for the subject names, or all of them if there is no pattern. A
 * pattern counts as a glob only if it is nobody's exact name, so that `operator*` can be asked for.
 * One that matches nothing gets a warning; if all do, the error lists what exists. */
MUST_CHECK struct error *candidates_choose(struct candidates *candidates,
                                           const struct filter *filter, enum filter_subject subject,
                                           struct log *log);
