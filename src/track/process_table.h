/* The processes that a tracker knows, each with its name, code and threads. Linux and Windows share
 * it, and each extends a process with its own fields. */
#pragma once

#include "base/map.h"
#include "track/identity.h"
#include "track/mapping_tree.h"

/* The owner of each mapping is a loaded_module. */
struct tracked_process {
    uint32_t pid;
    char *name;
    char *title;                   /* its name and its role, as in "postgres: walwriter", or NULL */
    uint64_t name_serial;          /* counts the changes of both */
    uint64_t program_serial;       /* no other process has it, nor this one after an exec */
    struct mapping_tree code;      /* binaries and anonymous code */
    struct mapping_tree methods;   /* that events announce, which take precedence */
    struct mapping_tree displaced; /* binaries over which anonymous code has been mapped */
    struct map threads;            /* tid -> thread_identity */
    uint64_t attach_time;          /* earlier samples are dropped */
    uint64_t runtime_address;      /* in the first binary that a runtime is compiled into, or 0 */
};

/* Start from the first field. */
struct process_table {
    size_t process_size; /* of a struct that starts with a tracked_process */
    struct map by_pid;
    uint64_t last_serial;
};

/* NULL if there is none. */
struct tracked_process *process_table_find(const struct process_table *table, uint32_t pid);

/* Replaces any process with that id by one that has only a name, and is otherwise zeroed. */
struct tracked_process *process_table_add(struct process_table *table, uint32_t pid,
                                          const char *name);
void process_table_remove(struct process_table *table, uint32_t pid);
void process_table_deinit(struct process_table *table);

/* With a new name, it has no role. */
void tracked_process_rename(struct tracked_process *process, const char *name);

/* From here on, its threads that have the process's name go by its title. NULL is for no role. */
void tracked_process_set_role(struct tracked_process *process, const char *role);

/* Sets `runtime_address`, if that is 0 and the mapping is of such a binary. */
void tracked_process_note_mapping(struct tracked_process *process, const struct mapping *mapping);

/* Forgets its code and threads. */
void tracked_process_clear(struct tracked_process *process);

/* The name that the system has for it, and so never a title. NULL if the thread is not known. */
const char *tracked_process_thread_name(const struct tracked_process *process, uint32_t tid);

/* The thread's present identity, which lasts until the process next changes. With a NULL `name` it
 * keeps its own, or goes by its process's if it never had one. */
struct thread_identity *tracked_process_name_thread(struct tracked_process *process, uint32_t tid,
                                                    const char *name);
