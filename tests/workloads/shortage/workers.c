/* A service whose threads always have work.
 * Usage: workers THREADS [locked]. With `locked`, they do most of it under one lock. */
#include "../workload.h"

#include <pthread.h>

static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;

static FRAME void price_order(void)
{
    BURN(2 * MILLISECOND);
}

static FRAME void *work(void *is_locked)
{
    for (;;) {
        if (is_locked)
            pthread_mutex_lock(&stock_lock);
        price_order();
        if (is_locked)
            pthread_mutex_unlock(&stock_lock);
        spin(MILLISECOND / 20);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t thread = pthread_self();
    for (unsigned long left = workload_number(arguments[1]); left; left--)
        pthread_create(&thread, NULL, work, count > 2 ? &stock_lock : NULL);
    workload_ready();
    return pthread_join(thread, NULL);
}
