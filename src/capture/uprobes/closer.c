#include "capture/uprobes/closer.h"

#include <unistd.h>

enum {
    MAX_THREADS = 256,
    STACK_SIZE = 64 << 10,
};

static void *close_all(void *context)
{
    struct closer *closer = context;
    pthread_mutex_lock(&closer->lock);
    while (closer->next < closer->waiting.count) {
        int fd = closer->waiting.items[closer->next++];
        pthread_mutex_unlock(&closer->lock);
        close(fd);
        pthread_mutex_lock(&closer->lock);
    }
    closer->next = closer->waiting.count = 0;
    closer->thread_count--;
    pthread_cond_broadcast(&closer->changed);
    pthread_mutex_unlock(&closer->lock);
    return NULL;
}

void closer_add(struct closer *closer, int fd)
{
    pthread_mutex_lock(&closer->lock);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (closer->thread_count < MAX_THREADS &&
        !pthread_create(&thread, &attributes, close_all, closer))
        closer->thread_count++;
    pthread_attr_destroy(&attributes);
    if (closer->thread_count)
        array_push(&closer->waiting, fd);
    else
        close(fd);
    pthread_mutex_unlock(&closer->lock);
}

bool closer_is_idle(struct closer *closer)
{
    pthread_mutex_lock(&closer->lock);
    bool is_idle = !closer->thread_count;
    pthread_mutex_unlock(&closer->lock);
    return is_idle;
}

void closer_wait(struct closer *closer)
{
    pthread_mutex_lock(&closer->lock);
    while (closer->thread_count)
        pthread_cond_wait(&closer->changed, &closer->lock);
    pthread_mutex_unlock(&closer->lock);
}
