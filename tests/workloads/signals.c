/* Spends its time in signal handlers. Usage: signals WORD..., from:
 *   siginfo    install them with SA_SIGINFO, for which i386 has another trampoline
 *   nested     the handler takes a second signal
 *   alternate  run them on an alternate stack
 *   thread     do it all in a second thread
 *   timer      take signals at any instruction and return from them, in place of a fault */
#include <pthread.h>
#include <sys/time.h>

#include "workload.h"

enum {
    ALTERNATE_STACK_SIZE = 1 << 17
};

static bool has(char **words, const char *word)
{
    for (; *words; words++) {
        if (strcmp(*words, word) == 0)
            return true;
    }
    return false;
}

/* Faults at its first instruction, so the address before that belongs to another function. */
static FRAME void fault(void)
{
    __asm__ volatile("ud2");
}

static FRAME void trap(void)
{
    __asm__ volatile("int3");
}

static FRAME void busy_handler(int number)
{
    (void)number;
    for (;;)
        spin(MILLISECOND);
}

static FRAME void nesting_handler(int number)
{
    (void)number;
    trap();
}

static FRAME void timer_handler(int number)
{
    (void)number;
    spin(2UL * MILLISECOND);
}

static void install(char **words, int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler};
    action.sa_flags |= has(words, "siginfo") ? SA_SIGINFO : 0;
    action.sa_flags |= has(words, "alternate") ? SA_ONSTACK : 0;
    CHECK(sigaction(number, &action, NULL) == 0);
}

/* The timer's signal goes to any thread that does not block it. */
static void mask_timer(int how)
{
    sigset_t timer;
    CHECK(sigemptyset(&timer) == 0 && sigaddset(&timer, SIGPROF) == 0);
    CHECK(pthread_sigmask(how, &timer, NULL) == 0);
}

static FRAME void *provoke(void *argument)
{
    char **words = argument;
    stack_t stack = {.ss_sp = malloc(ALTERNATE_STACK_SIZE), .ss_size = ALTERNATE_STACK_SIZE};
    CHECK(sigaltstack(&stack, NULL) == 0);
    install(words, SIGILL, has(words, "nested") ? nesting_handler : busy_handler);
    install(words, SIGTRAP, busy_handler);
    install(words, SIGPROF, timer_handler);
    mask_timer(SIG_UNBLOCK);
    workload_ready();
    if (!has(words, "timer"))
        fault();
    struct itimerval timer = {.it_interval.tv_usec = 8000, .it_value.tv_usec = 8000};
    CHECK(setitimer(ITIMER_PROF, &timer, NULL) == 0);
    for (;;)
        spin(MILLISECOND);
    return NULL;
}

int main(int count, char **arguments)
{
    (void)count;
    mask_timer(SIG_BLOCK);
    if (!has(arguments, "thread"))
        provoke(arguments);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, provoke, arguments) == 0);
    return pthread_join(thread, NULL);
}
