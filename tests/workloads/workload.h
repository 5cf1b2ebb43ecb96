/* What the workloads share. Each is a program whose stacks are known, and speaks to its test in
 * lines on standard input and output. The workload_ functions keep their frames, so that a test can
 * tell their few samples from wrong stacks. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A function that keeps its own frame and its own name, whatever the optimiser would like. */
#ifdef __clang__
#define FRAME __attribute__((noinline, unused))
#else
#define FRAME __attribute__((noipa, unused))
#endif

/* Makes the compiler believe that the memory is read, without touching it. */
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

/* Spends time in the calling function itself. */
#define BURN(rounds) \
    do { \
        unsigned state_ = 1; \
        for (unsigned long left_ = (rounds); left_; left_--) { \
            state_ = state_ * state_ + 1; \
            __asm__ volatile("" : "+r"(state_)); \
        } \
    } while (0)

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            perror(#condition); \
            _exit(1); \
        } \
    } while (0)

enum {
    MILLISECOND = 700000, /* rounds of BURN, roughly */
    LIFETIME_SECONDS = 600,
};

static FRAME void spin(unsigned long rounds)
{
    BURN(rounds);
}

static inline void workload_expire(int number)
{
    (void)number;
    _exit(0);
}

/* Ends the process by itself should its test die. A forked child must call it again. It takes a
 * handler, since the first process of a PID namespace ignores signals that have none. */
static FRAME void workload_bound(void)
{
    CHECK(signal(SIGALRM, workload_expire) != SIG_ERR);
    alarm(LIFETIME_SECONDS);
}

static FRAME void workload_say(const char *line)
{
    CHECK(puts(line) >= 0 && fflush(stdout) == 0);
}

static FRAME void workload_ready(void)
{
    workload_bound();
    workload_say("ready");
}

/* Blocks until the test sends an empty line. */
static FRAME void workload_wait(void)
{
    char byte;
    if (read(STDIN_FILENO, &byte, 1) != 1)
        _exit(0);
}

static FRAME bool workload_mode(char **arguments, const char *mode)
{
    return arguments[1] && strcmp(arguments[1], mode) == 0;
}

static FRAME unsigned long workload_number(const char *text)
{
    CHECK(text);
    return strtoul(text, NULL, 10);
}
