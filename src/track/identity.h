/* The threads and modules that samples lead to. The tracker makes them, and knows nothing of
 * recordings: its user gives each a number in the recording when a sample first needs one. */
#pragma once

#include "base/map.h"
#include "model/sample.h"
#include "symbol/provider.h"
#include "unwind/unwind.h"

/* It starts zeroed, and only the tracker's user changes it. */
struct recording_number {
    uint32_t number;
    uint64_t file; /* the recording in which that number holds, counted from 1 */
};

/* A thread under one name, in a process of one name. Those never change: after a rename, the same
 * ids have a new identity. */
struct thread_identity {
    struct thread thread;
    struct recording_number recorded;
    bool has_own_name; /* otherwise it goes by its process's */
    bool has_title;    /* its process's, in place of that process's name */
    uint32_t references;
    uint64_t process_name_serial;
    char names[];
};

/* It copies the names. The caller holds the one reference. */
struct thread_identity *thread_identity_create(struct thread thread);
struct thread_identity *thread_identity_retain(struct thread_identity *identity);

/* Accepts NULL. */
void thread_identity_release(struct thread_identity *identity);

/* For a map from thread ids to identities, which holds a reference to each. */
void thread_identities_remove(struct map *threads, uint32_t tid);
void thread_identities_clear(struct map *threads);

/* A module with its walker and its symbols. Processes that map the same file share one. It lasts
 * until the tracker is destroyed, or a sweep finds it out of use. */
struct loaded_module {
    struct module module;
    struct frame_walker *walker; /* NULL for the kernel's and the runtimes' */
    struct symbol_provider *symbols;
    struct recording_number recorded;
    /* The user's too: that file's number and then its own, in 32 bits each. It is set only if walks
     * may find the module by its mapping alone, and any thread may read it. */
    _Atomic uint64_t plain_number;
    const char *warning;    /* what to log when it gets a number, or NULL */
    bool is_loading;        /* another thread is reading its files, so no walk may enter it */
    bool is_sysv_jit;       /* generated code, which is unwound by reading it from its process */
    uint8_t role;           /* in the stacks that Windows walks; 0 until that is asked */
    uint32_t runtime_hints; /* which runtimes its name points to; 0 until that is asked */
    unsigned idle_sweeps;   /* since it was last in use */
};

/* Counts a sweep. True once more than `max_idle_sweeps` in a row have found the module out of use,
 * if it is in no recording but the first `closed_files`. */
static inline bool loaded_module_expires(struct loaded_module *module, unsigned max_idle_sweeps,
                                         uint64_t closed_files)
{
    return module->idle_sweeps++ >= max_idle_sweeps && module->recorded.file <= closed_files;
}
