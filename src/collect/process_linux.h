/* One followed Linux process: its name, code and threads, kept up to date from its events. */
#pragma once

#include "collect/binaries_linux.h"
#include "process/linux/proc.h"

struct process {
    uint32_t pid;
    char name[PROC_NAME_LENGTH + 1];
    int root; /* borrowed from the binaries, or -1 */
    struct address_space code;
    struct map threads;
    uint64_t start_time;  /* as /proc gives it, plus one; 0 until it has been read */
    uint64_t attach_time; /* or 0 if it was followed from its start */
    uint64_t scan_time;   /* when its maps file was last read */
    uint64_t known_since; /* when its mappings were last all known: at a scan or an exec */
    bool is_stale;        /* the events may have missed some of its mappings */
    bool has_new_code;    /* since process_drop_unmapped */
    bool is_in_exec;      /* it has not been seen running its new program yet */
    bool is_waiting;      /* it is our own child, and has not run its command yet */
    bool has_left;        /* it lives on outside the target's cgroup */
    bool has_exited;
    bool may_have_exited; /* its first thread has, or we may have missed that */
};

/* It has no code until it is scanned or its mappings arrive. */
struct process *process_create(uint32_t pid, const char *name);
struct process *process_fork(struct process *parent, const struct event *start);
void process_destroy(struct process *process);

/* False if it has gone, even if another process has its id by now. */
bool process_read_status(struct process *process, struct proc_status *status);

/* Reads its name and mappings as they are now: all of them if it is stale, and otherwise those that
 * it lacks. If `stack_base` is not 0, it does so only if the process still runs the program that
 * had that base. */
void process_scan(struct process *process, struct binaries *binaries, uint64_t stack_base);

/* Takes a mapping, an exec, a rename, or the start or exit of a thread. */
void process_apply(struct process *process, const struct event *event, struct binaries *binaries);

/* No event tells of an unloaded library, which would stay in use until something took its place. */
void process_drop_unmapped(struct process *process);

void process_forget_numbers(struct process *process);

/* The number in the recording of the sample's thread, under its name of the moment. */
uint32_t process_thread_number(struct process *process, const struct event *sample,
                               struct recording_output *output);
