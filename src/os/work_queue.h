/* Runs work that may block, such as output, on a thread of its own and in order. Any thread may
 * add to it. Every function accepts NULL for the queue, and work then runs at once. */
#pragma once

#include <stddef.h>

/* The start of a block from the heap, which the queue frees once it has run. */
struct work {
    void (*run)(struct work *work);
    size_t size; /* the memory that it holds, never 0 */
    struct work *next;
};

struct work_queue;

/* NULL if no thread can be started. */
struct work_queue *work_queue_create(void);

/* One whose work is run by the threads that help it or wait for it. */
struct work_queue *work_queue_create_threadless(void);

/* Runs the oldest work of such a queue, unless some is running. It is cheap if there is none. */
void work_queue_help(struct work_queue *queue);

/* Waits for the work that is left. */
void work_queue_destroy(struct work_queue *queue);

/* Takes the work over. */
void work_queue_add(struct work_queue *queue, struct work *work);

/* Returns once no work is left. */
void work_queue_wait(struct work_queue *queue);

/* The sum of the sizes of the work that is not finished. */
size_t work_queue_backlog(struct work_queue *queue);
