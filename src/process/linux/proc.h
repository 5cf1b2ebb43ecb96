/* What /proc says about a process. Any call may find that the process has just gone. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "model/event.h"
#include "model/task_name.h"
#include "process/ids.h"

enum {
    PROC_NAME_LENGTH = TASK_NAME_LENGTH,
};

struct proc_path {
    char text[96];
};

struct proc_status {
    char name[64];
    char state;
    bool is_kernel_thread;
    uint32_t parent;
    uint32_t thread_count;
    uint64_t start_time;     /* tells two holders of one pid apart */
    uint64_t stack_base;     /* 0 if we may not know */
    uint64_t children_ticks; /* the CPU time of the children that it has waited for */
    uint64_t code_start;     /* of its program */
    uint32_t processor;      /* on which it last ran */
};

/* Where a thread is blocked. */
struct proc_syscall {
    int64_t number; /* negative if it is in no system call */
    uint64_t arguments[6];
    uint64_t stack_pointer;
    uint64_t address; /* of its next instruction */
};

/* Fails if /proc is missing, or shows another PID namespace than ours. */
MUST_CHECK struct error *proc_check_mount(void);

/* The inode of our PID namespace, or 0 if that is the machine's own. */
uint32_t proc_pid_namespace(void);

struct proc_path proc_path(uint32_t id, const char *name);

/* Reads the start of a file with one call and no allocation, and ends it with a NUL. False if it is
 * empty or cannot be read. */
bool proc_read_start(uint32_t id, const char *name, char *text, size_t size);

/* The text of a link such as "exe", without the kernel's " (deleted)". The caller frees it. NULL if
 * it cannot be read. */
char *proc_read_link(uint32_t id, const char *name);

/* Takes the " (deleted)" off a path. */
void proc_trim_path(char *path);

bool proc_read_status(uint32_t id, struct proc_status *status);

/* The same, but false if the thread is another process's. */
bool proc_read_thread_status(uint32_t pid, uint32_t tid, struct proc_status *status);

/* A process lives on in its other threads after the first has exited. */
bool proc_is_running(const struct proc_status *status);

/* A thread through which the process's memory and files can be reached: the first, if it lives. */
uint32_t proc_live_thread(uint32_t pid);

/* The first number on a line of the status file, such as "Tgid" or "Uid". */
bool proc_read_status_number(uint32_t id, const char *key, uint32_t *value);

/* How often the thread has left a CPU, or 0 if it is runnable or gone. */
uint64_t proc_blocked_switches(uint32_t tid);

/* The number that follows the key in the text of a file, or 0. */
uint64_t proc_number_after(const char *status, const char *key);

/* Takes the text of a thread's syscall file. False if the thread is runnable. */
bool proc_parse_syscall(const char *text, struct proc_syscall *call);

/* These append to the list. */
void proc_list_ids(const char *path, id_list *ids); /* a folder's numbered entries, but for 0 */
void proc_list_processes(id_list *pids);
void proc_list_threads(uint32_t pid, id_list *tids);
void proc_list_descriptors(uint32_t pid, id_list *descriptors); /* but for 0 */

/* Takes the next mapping from the text of a maps file, which it modifies. False at the end. */
bool proc_next_mapping(char **text, struct mapping_event *mapping, bool *is_executable);

struct mapping_visitor {
    void (*on_mapping)(struct mapping_visitor *visitor, const struct mapping_event *mapping);
};

/* Visits each executable mapping in the text of a maps file, which it modifies. */
void proc_parse_maps(char *text, struct mapping_visitor *visitor);

/* What to add to a time that the kernel stamped, to put it on os_monotonic_time's clock. It is 0
 * except in a time namespace, and wraps if that clock is behind. */
uint64_t proc_clock_offset(void);

/* The account's name, or else its number. The caller frees it. */
char *proc_account_name(uint32_t uid);
