/* Makes calls whose numbers are known. Each mode waits for a line, calls, says "done", and waits
 * for another line. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdexcept>
#include <sys/wait.h>
#include <time.h>

#include "workload.h"

static volatile unsigned sink;

namespace known
{

FRAME void leaf(void)
{
    BURN(2000);
}

FRAME unsigned fibonacci(unsigned index) // NOLINT(misc-no-recursion)
{
    return index < 2 ? index : fibonacci(index - 1) + fibonacci(index - 2);
}

FRAME void thrower(unsigned round)
{
    if (round % 2)
        throw std::runtime_error("odd");
}

FRAME void passer(unsigned round)
{
    thrower(round);
    leaf();
}

FRAME void *worker(void *)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int round = 0; round < 1000; round++)
        leaf();
    return NULL;
}

FRAME void never(void)
{
    sink = 1;
}

FRAME void tiny(void)
{
    __asm__ volatile("");
}

FRAME void request(void)
{
    for (int round = 0; round < 200; round++)
        tiny();
    BURN(4000);
}

static inline __attribute__((always_inline)) void melted(void)
{
    BURN(100);
}

inline __attribute__((always_inline, used)) void mixed(void)
{
    BURN(100);
}

} // namespace known

/* The compiler does not promise these shapes. `looper` turns five times at its first instruction,
 * and `jumper` makes a tail call. */
extern "C" void loop_starter(void), jumper(void);
#define FUNCTION(name, body) \
    ".type " name ", @function\n" name ": .cfi_startproc\n" body "\n.cfi_endproc\n" \
    ".size " name ", . - " name "\n"
__asm__(".pushsection .text\n" /**/
        FUNCTION("loop_starter", "mov $5, %eax; call looper; ret")
            FUNCTION("looper", "0: dec %eax; jnz 0b; ret") FUNCTION("jumper", "jmp landing")
                FUNCTION("landing", "ret") FUNCTION("trapper", "ud2") ".popsection");

/* `ping` and `pong` jump to each other. `fan_out` calls `jumper` from 400 places. */
extern "C" void rally(void), fan_out(void);
__asm__(".pushsection .text\n" /**/
        FUNCTION("rally", "mov $10, %eax; call ping; ret")
            FUNCTION("ping", "dec %eax; jnz pong; ret") FUNCTION("pong", "dec %eax; jnz ping; ret")
                FUNCTION("fan_out", ".rept 400; call jumper; .endr; ret") ".popsection");

static pthread_barrier_t turn_is_over;

/* It then works three times as long without a call, which keeps the traps within their budget. */
static void *fill_table(void *)
{
    clock_t start = clock();
    fan_out();
    for (clock_t end = start + 4 * (clock() - start); clock() < end;)
        continue;
    pthread_barrier_wait(&turn_is_over);
    for (;;)
        pause();
}

static void run_crowd(void)
{
    pthread_barrier_init(&turn_is_over, NULL, 2);
    pthread_t thread;
    for (unsigned index = 0; index < 170; index++) {
        CHECK(pthread_create(&thread, NULL, fill_table, NULL) == 0);
        pthread_barrier_wait(&turn_is_over);
    }
}

static FRAME void run_busily(int calls, useconds_t rest)
{
    for (;;) {
        for (int round = 0; round < calls; round++)
            known::tiny();
        known::leaf();
        if (rest)
            usleep(rest);
    }
}

/* Until the next line comes: batches of 200 requests, or if `is_tight` of a million calls. */
static FRAME void serve(bool is_tight)
{
    unsigned long served = 0;
    for (struct pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 0) == 0;) {
        for (int round = 0; round < (is_tight ? 1000000 : 200); round++)
            is_tight ? known::tiny() : known::request();
        served += is_tight ? 1 : 200;
    }
    workload_wait();
    printf("served %lu\n", served);
}

/* The parent never calls what its short-lived children do. */
static FRAME void fork_for_each_request(void)
{
    for (;; wait(NULL)) {
        if (fork() != 0)
            continue;
        for (int round = 0; round < 2000; round++)
            known::tiny();
        _exit(0);
    }
}

static FRAME void run_threads(void)
{
    pthread_t threads[4];
    for (pthread_t &thread : threads)
        CHECK(pthread_create(&thread, NULL, known::worker, NULL) == 0);
    for (pthread_t thread : threads)
        pthread_join(thread, NULL);
}

static FRAME void run_all(void)
{
    sink = known::fibonacci(15);
    unsigned caught = 0;
    for (unsigned round = 0; round < 200; round++) {
        try {
            known::passer(round);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    CHECK(caught == 100);
    run_threads();
    void (*volatile pointer)(void) = known::mixed;
    for (int round = 0; round < 30; round++) {
        loop_starter();
        jumper();
        known::melted();
        known::mixed();
        pointer();
    }
}

static void finish(void)
{
    workload_say("done");
    workload_wait();
}

/* Gives stackout its time by waiting for the test. */
static void *run_second_half(void *)
{
    workload_say("halfway");
    workload_wait();
    run_threads();
    finish();
    _exit(0);
}

int main(int, char **arguments)
{
    if (workload_mode(arguments, "at-once")) {
        run_all();
        rally();
        return 0;
    }
    workload_ready();
    workload_wait();
    if (workload_mode(arguments, "busy")) {
        run_busily(2000, 0);
    } else if (workload_mode(arguments, "requests") || workload_mode(arguments, "tight")) {
        serve(workload_mode(arguments, "tight"));
        finish();
    } else if (workload_mode(arguments, "forking")) {
        fork_for_each_request();
    } else if (workload_mode(arguments, "burst")) {
        for (int round = 0; round < 25; round++)
            fan_out();
        finish();
    } else if (workload_mode(arguments, "bursty")) {
        run_busily(300000, 300000);
    } else if (workload_mode(arguments, "crowded")) {
        run_crowd();
        run_busily(2000, 0);
    } else if (workload_mode(arguments, "parent")) {
        known::leaf();
        if (fork() == 0) {
            workload_bound();
            known::leaf();
            finish();
        }
        wait(NULL);
    } else if (workload_mode(arguments, "steady")) {
        for (;;)
            spin(MILLISECOND);
    } else if (workload_mode(arguments, "fork")) {
        if (fork() == 0) {
            workload_bound();
            run_second_half(NULL);
        }
        wait(NULL);
    } else if (workload_mode(arguments, "orphan")) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, run_second_half, NULL) == 0);
        pthread_exit(NULL);
    } else if (workload_mode(arguments, "load")) {
        auto version = (const char *(*)(void))dlsym(dlopen("libz.so.1", RTLD_NOW), "zlibVersion");
        workload_say("halfway");
        workload_wait();
        for (int round = 0; round < 25; round++)
            CHECK(version());
        finish();
    } else {
        run_all();
        finish();
    }
}
