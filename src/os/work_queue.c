#include "os/work_queue.h"

#include <stdbool.h>

#include "base/heap.h"
#include "os/thread.h"

struct work_queue {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct work *first;
    struct work **end;
    size_t backlog;
    bool is_closing;
};

static void finish(struct work *work)
{
    work->run(work);
    free(work);
}

static void *serve(void *argument)
{
    struct work_queue *queue = argument;
    pthread_mutex_lock(&queue->lock);
    while (queue->first || !queue->is_closing) {
        struct work *work = queue->first;
        if (!work) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        queue->first = work->next;
        queue->end = queue->first ? queue->end : &queue->first;
        size_t size = work->size;
        pthread_mutex_unlock(&queue->lock);
        finish(work);
        pthread_mutex_lock(&queue->lock);
        queue->backlog -= size;
        pthread_cond_broadcast(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

struct work_queue *work_queue_create(void)
{
    struct work_queue *queue = heap_allocate(1, sizeof(*queue));
    *queue = (struct work_queue){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .end = &queue->first,
    };
    if (thread_create_background(&queue->thread, serve, queue) == 0)
        return queue;
    free(queue);
    return NULL;
}

void work_queue_destroy(struct work_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->is_closing = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);
    free(queue);
}

void work_queue_add(struct work_queue *queue, struct work *work)
{
    if (!queue) {
        finish(work);
        return;
    }
    work->next = NULL;
    pthread_mutex_lock(&queue->lock);
    *queue->end = work;
    queue->end = &work->next;
    queue->backlog += work->size;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

void work_queue_wait(struct work_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    while (queue->backlog)
        pthread_cond_wait(&queue->changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}

size_t work_queue_backlog(struct work_queue *queue)
{
    if (!queue)
        return 0;
    pthread_mutex_lock(&queue->lock);
    size_t backlog = queue->backlog;
    pthread_mutex_unlock(&queue->lock);
    return backlog;
}
