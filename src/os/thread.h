/* Background threads. */
#pragma once

#include <pthread.h>

/* As pthread_create, but Ctrl-C and other requests to stop never go to the new thread, and neither
 * a closed pipe nor the terminal can end or stop the program through it. */
int thread_create_background(pthread_t *thread, void *(*run)(void *), void *argument);
