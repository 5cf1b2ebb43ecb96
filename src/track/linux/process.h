/* One Linux process, kept up to date from its events. Where those cannot tell, as for what it had
 * mapped before the attach, it is scanned: the host is asked for its maps file and its name. */
#pragma once

#include "track/linux/binaries.h"
#include "track/linux/moved_text.h"
#include "track/process_table.h"

struct linux_process {
    struct tracked_process tracked;
    struct moved_text moved_text;
    int root;             /* borrowed from the host, or -1 */
    uint64_t start_time;  /* as /proc gives it, plus one; 0 until it is known */
    uint64_t scan_time;   /* when its maps file was last read */
    uint64_t known_since; /* when its mappings were last all known: at a scan or an exec */
    uint64_t role_time;   /* when to ask for its role next, while it has none */
    uint64_t role_pause;  /* before the time after that */
    bool is_stale;        /* the events may have missed some of its mappings */
    bool has_new_code;    /* since linux_process_drop_unmapped */
    bool is_in_exec;      /* it has not been seen running its new program yet */
};

/* Accepts NULL. */
static inline struct linux_process *linux_process_of(struct tracked_process *tracked)
{
    return tracked ? CONTAINER_OF(tracked, struct linux_process, tracked) : NULL;
}

/* These replace any process with that id. The first gives one that is stale, and has no code. */
struct linux_process *linux_process_add(struct process_table *table, uint32_t pid,
                                        const char *name);
void linux_process_fork(struct process_table *table, struct linux_process *parent,
                        const struct event *start, struct linux_host *host);

/* Reads its name and mappings as they are now: all of them if it is stale, and otherwise those that
 * it lacks. If `stack_base` is not 0, it does so only if the process still runs the program that
 * had that base. */
void linux_process_scan(struct linux_process *process, struct binaries *binaries,
                        uint64_t stack_base);

/* Takes any event of the process but its own start and end. */
void linux_process_apply(struct linux_process *process, const struct event *event,
                         struct binaries *binaries);

/* No event reports munmap, so an unloaded library would stay until something took its place. */
void linux_process_drop_unmapped(struct linux_process *process, struct linux_host *host);

/* Asks for the role of a server's process. That sets its title some time after it starts, so this
 * asks again, ever more rarely, until it has one. */
void linux_process_find_role(struct linux_process *process, struct linux_host *host, uint64_t time);

/* As tracked_process_name_thread, but the host is asked for the name of an unknown thread. */
struct thread_identity *linux_process_name_thread(struct linux_process *process, uint32_t tid,
                                                  const char *name, struct linux_host *host);
