#include "os/work_queue.h"

#include <stdatomic.h>
#include <stdbool.h>

#include "base/heap.h"
#include "os/thread.h"

struct work_queue {
    bool has_thread;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct work *first;
    struct work **end;
    atomic_bool has_work; /* whether there is a first, for those without the lock */
    size_t backlog;
    bool is_running;
    bool is_closing;
};

static void finish(struct work *work)
{
    work->run(work);
    free(work);
}

/* Needs the lock, and lets go of it meanwhile. False if no work can start now. */
static bool run_first(struct work_queue *queue)
{
    struct work *work = queue->first;
    if (!work || queue->is_running)
        return false;
    queue->first = work->next;
    queue->end = work->next ? queue->end : &queue->first;
    queue->has_work = queue->first;
    queue->is_running = true;
    size_t size = work->size;
    pthread_mutex_unlock(&queue->lock);
    finish(work);
    pthread_mutex_lock(&queue->lock);
    queue->is_running = false;
    queue->backlog -= size;
    pthread_cond_broadcast(&queue->changed);
    return true;
}

static void *serve(void *argument)
{
    struct work_queue *queue = argument;
    pthread_mutex_lock(&queue->lock);
    while (!queue->is_closing) {
        if (!run_first(queue))
            pthread_cond_wait(&queue->changed, &queue->lock);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

struct work_queue *work_queue_create_threadless(void)
{
    struct work_queue *queue = heap_allocate(1, sizeof(*queue));
    *queue = (struct work_queue){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .end = &queue->first,
    };
    return queue;
}

struct work_queue *work_queue_create(void)
{
    struct work_queue *queue = work_queue_create_threadless();
    queue->has_thread = true;
    if (thread_create_background(&queue->thread, serve, queue) == 0)
        return queue;
    free(queue);
    return NULL;
}

void work_queue_destroy(struct work_queue *queue)
{
    work_queue_wait(queue);
    if (queue && queue->has_thread) {
        pthread_mutex_lock(&queue->lock);
        queue->is_closing = true;
        pthread_cond_broadcast(&queue->changed);
        pthread_mutex_unlock(&queue->lock);
        pthread_join(queue->thread, NULL);
    }
    free(queue);
}

void work_queue_help(struct work_queue *queue)
{
    if (!queue || !queue->has_work)
        return;
    pthread_mutex_lock(&queue->lock);
    run_first(queue);
    pthread_mutex_unlock(&queue->lock);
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
    queue->has_work = true;
    queue->backlog += work->size;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

void work_queue_wait(struct work_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    while (queue->backlog) {
        if (queue->has_thread || !run_first(queue))
            pthread_cond_wait(&queue->changed, &queue->lock);
    }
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
