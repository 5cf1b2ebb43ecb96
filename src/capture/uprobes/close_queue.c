#include "capture/uprobes/close_queue.h"

#include <unistd.h>

enum {
    MAX_THREADS = 256,
    STACK_SIZE = 64 << 10,
};

static void *close_all(void *context)
{
    struct close_queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    while (queue->next < queue->waiting.count) {
        int fd = queue->waiting.items[queue->next++];
        pthread_mutex_unlock(&queue->lock);
        close(fd);
        pthread_mutex_lock(&queue->lock);
    }
    queue->next = queue->waiting.count = 0;
    queue->thread_count--;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

void close_queue_add(struct close_queue *queue, int fd)
{
    pthread_mutex_lock(&queue->lock);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (queue->thread_count < MAX_THREADS &&
        !pthread_create(&thread, &attributes, close_all, queue))
        queue->thread_count++;
    pthread_attr_destroy(&attributes);
    if (queue->thread_count)
        array_push(&queue->waiting, fd);
    else
        close(fd);
    pthread_mutex_unlock(&queue->lock);
}

bool close_queue_is_idle(struct close_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool is_idle = !queue->thread_count;
    pthread_mutex_unlock(&queue->lock);
    return is_idle;
}

void close_queue_wait(struct close_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->thread_count)
        pthread_cond_wait(&queue->changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}
