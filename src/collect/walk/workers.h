/* Threads that walk stacks beside the main one, which alone calls these functions. A worker reads a
 * snapshot, a stack and rules that are known, and changes only its job and that job's last walk.
 * The main thread takes the jobs back in order, and walks them too rather than wait. */
#pragma once

#include "arch/registers.h"
#include "collect/walk/sample_code.h"
#include "collect/walk/thread_walks.h"
#include "model/event.h"
#include "os/work_queue.h"

struct walk_job {
    struct event event; /* its stack's bytes are on loan, and the job has copies of the rest */
    struct snapshot snapshot;
    struct sample sample;       /* all but its thread and stack */
    struct thread_walk *thread; /* or NULL */
    uint64_t file;
    /* Once it is taken back: */
    struct frame *frames; /* with `MAX_KERNEL_FRAMES` of room before them */
    struct unwound walked;
    bool needs_owner; /* it came to a frame that only the main thread can unwind */
};

struct workers;

/* Threads are started as the backlog calls for them, up to `max_count`. Between jobs they help
 * `side_work`, which they borrow. */
struct workers *workers_create(size_t max_count, size_t max_frames, struct work_queue *side_work);

/* Accepts NULL. Take all jobs back first. */
void workers_destroy(struct workers *workers);

bool workers_have_room(const struct workers *workers);

/* Needs room. It takes over the snapshot, and holds the event's loan. */
void workers_add(struct workers *workers, const struct event *event,
                 const struct snapshot *snapshot, const struct sample *sample,
                 struct thread_walk *thread, uint64_t file);

/* The oldest job, or NULL if there is none. Without `wait`, also if it is not done yet. The job
 * lasts until the next is added. The caller releases its snapshot and returns its loan. */
struct walk_job *workers_take_back(struct workers *workers, bool wait);

/* These two accept NULL. */

/* The nanoseconds of CPU time that the threads had used when they last went to sleep. */
uint64_t workers_cpu_time(struct workers *workers);

/* How many threads have been started. */
size_t workers_count(const struct workers *workers);
