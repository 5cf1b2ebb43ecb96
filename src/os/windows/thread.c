#include "os/thread.h"

/* Windows runs a console's events on a thread of their own. */
int thread_create_background(pthread_t *thread, void *(*run)(void *), void *argument)
{
    return pthread_create(thread, NULL, run, argument);
}
