/* Closes the descriptors of probes on other threads, since each waits for the kernel's grace
 * periods. It takes them in order. Start from CLOSER_EMPTY; it lasts as long as its process. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/array.h"

struct closer {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    ARRAY(int) waiting;
    size_t next;
    size_t thread_count;
};

#define CLOSER_EMPTY \
    ((struct closer){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER})

/* Takes over the descriptor. */
void closer_add(struct closer *closer, int fd);

bool closer_is_idle(struct closer *closer);

/* Waits until all are closed. */
void closer_wait(struct closer *closer);
