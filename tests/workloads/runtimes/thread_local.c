/* Usage: thread_local [LIBRARY]
 *
 * A second thread sets a thread-local variable to 123456789: the program's own, or that of this
 * file built as a library. It prints a function that loads the variable, and its thread pointer. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#ifndef LINKAGE
#define LINKAGE
#endif

LINKAGE __thread long before[3], variable, after[3];

long get_variable(void);
void set_variable(long value);

long get_variable(void)
{
    return variable;
}

void set_variable(long value)
{
    variable = value;
    before[value % 3]++;
    after[value % 3] += before[0] + after[0];
}

static void *work(void *library)
{
    long (*get)(void) = library ? (long (*)(void))dlsym(library, "get_variable") : get_variable;
    void (*set)(long) = library ? (void (*)(long))dlsym(library, "set_variable") : set_variable;
    set(123456789);
    printf("%lu %lu ready\n", (unsigned long)get, (unsigned long)pthread_self());
    fflush(stdout);
    pause();
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, count > 1 ? dlopen(arguments[1], RTLD_NOW) : NULL);
    return pthread_join(thread, NULL);
}
