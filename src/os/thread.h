/* Threads that work beside a command's own. */
#pragma once

#include <pthread.h>

/* As pthread_create, but Ctrl-C and its kin never go to the new thread, and neither a closed pipe
 * nor the terminal can end or stop the program through it. */
int thread_create_background(pthread_t *thread, void *(*run)(void *), void *argument);
