/* Runs briefly through code of many shapes, to be single-stepped. Usage: steps WORD..., from:
 *   shapes     frames that are plain, dynamic, realigned and large, tail calls and cold code
 *   library    calls through the PLT, and a callback from the C library
 *   clock      calls into the vDSO
 *   fault      a handler of a fault, which takes a second signal
 * which these change:
 *   catch      handle SIGUSR1 meanwhile
 *   siginfo    install handlers with SA_SIGINFO, for which i386 has another trampoline
 *   alternate  run them on an alternate stack
 *   thread     do it all in a second thread */
#include <alloca.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <time.h>

#include "workload.h"

enum {
    ALTERNATE_STACK_SIZE = 1 << 16
};

/* The other functions keep their callers' frames. */
#ifdef __clang__
#define TAIL_CALLS
#define TAIL __attribute__((musttail))
#else
#define TAIL_CALLS __attribute__((optimize("optimize-sibling-calls")))
#define TAIL
#endif

static FRAME bool has_word(char **words, const char *word)
{
    /* The C library's comparison would take most of the steps. */
    for (; *words; words++) {
        if ((*words)[0] == word[0] && (*words)[1] == word[1])
            return true;
    }
    return false;
}

static FRAME void aligned_frame(unsigned long rounds)
{
    _Alignas(256) char block[256];
    ESCAPE(block);
    spin(rounds);
}

static FRAME void variadic_frame(int count, ...)
{
    va_list list;
    va_start(list, count);
    aligned_frame(va_arg(list, unsigned long));
    va_end(list);
}

/* With both, GCC finds the caller's frame through an expression, not a register and an offset. */
static FRAME void aligned_dynamic_frame(size_t size)
{
    _Alignas(64) char block[64];
    ESCAPE(block);
    ESCAPE(alloca(size));
    variadic_frame(1, 2UL);
}

/* Leaves no frame pointer behind, while its caller's frame can be found only through one. */
static FRAME void saving_frame(size_t size)
{
#ifndef KEEP_FRAME_POINTER
    __asm__ volatile("mov $1, %%ebp" : : : "ebp", "ebx", "esi", "edi");
#endif
    aligned_dynamic_frame(size);
}

static FRAME void dynamic_frame(size_t size)
{
    ESCAPE(alloca(size));
    saving_frame(size);
}

static FRAME void large_frame(size_t size)
{
    char block[9000];
    ESCAPE(block);
    dynamic_frame(size);
}

__attribute__((cold)) static FRAME void unlikely_callee(void)
{
    spin(1);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME size_t recursive_frame(size_t depth)
{
    if (depth == 0)
        return 0;
    if (depth == 2)
        unlikely_callee();
    return recursive_frame(depth - 1) * depth + 1;
}

TAIL_CALLS static FRAME size_t tail_caller(size_t depth)
{
    spin(1);
    TAIL return recursive_frame(depth + 1);
}

static FRAME int compare_bytes(const void *left, const void *right)
{
    return *(const char *)left - *(const char *)right;
}

static FRAME void call_libc(void)
{
    for (int turn = 0; turn < 2; turn++) {
        char letters[] = "cab";
        qsort(letters, 3, 1, compare_bytes);
    }
}

static FRAME void call_vdso(void)
{
    /* The second goes on into the kernel. The fine clocks would never finish: they start again
     * whenever the kernel has ticked meanwhile. */
    struct timespec now;
    CHECK(clock_gettime(CLOCK_MONOTONIC_COARSE, &now) == 0);
    CHECK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0);
}

/* Faults at its first instruction, so the address before that belongs to another function. */
static FRAME void fault_at_entry(void)
{
    __asm__ volatile("ud2");
}

static FRAME void on_signal(int number)
{
    (void)number;
}

static FRAME void on_fault(int number)
{
    (void)number;
    CHECK(raise(SIGUSR2) == 0);
    _exit(0);
}

static FRAME void install_handler(char **words, int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    action.sa_flags |= has_word(words, "siginfo") ? SA_SIGINFO : 0;
    CHECK(sigaction(number, &action, NULL) == 0);
}

static FRAME void *run_words(void *words)
{
    if (has_word(words, "alternate")) {
        /* A shared mapping merges with no other, so the stack ends where the mapping does. */
        stack_t stack = {.ss_size = ALTERNATE_STACK_SIZE};
        stack.ss_sp =
            mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        CHECK(sigaltstack(&stack, NULL) == 0);
    }
    if (has_word(words, "catch"))
        install_handler(words, SIGUSR1, on_signal);
    if (has_word(words, "shapes")) {
        large_frame(40);
        tail_caller(2);
    }
    if (has_word(words, "library"))
        call_libc();
    if (has_word(words, "clock"))
        call_vdso();
    if (has_word(words, "fault")) {
        install_handler(words, SIGUSR2, on_signal);
        install_handler(words, SIGILL, on_fault);
        fault_at_entry();
    }
    return NULL;
}

int main(int count, char **arguments)
{
    (void)count;
    pthread_t thread;
    if (!has_word(arguments + 1, "thread"))
        run_words(arguments + 1);
    else
        CHECK(!pthread_create(&thread, NULL, run_words, arguments + 1) &&
              !pthread_join(thread, NULL));
    _exit(0);
}
