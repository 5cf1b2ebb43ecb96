/* Closes the descriptors of probes on other threads, since each waits for the kernel's grace
 * periods. It takes them in order. Start from CLOSE_QUEUE_EMPTY; it lasts as long as its process.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/array.h"

struct close_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    ARRAY(int) waiting;
    size_t next;
    size_t thread_count;
};

#define CLOSE_QUEUE_EMPTY \
    ((struct close_queue){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER})

/* Takes over the descriptor. */
void close_queue_add(struct close_queue *queue, int fd);

bool close_queue_is_idle(struct close_queue *queue);

/* Waits until all are closed. */
void close_queue_wait(struct close_queue *queue);
