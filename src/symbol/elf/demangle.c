#include "symbol/elf/demangle.h"

#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "os/os.h"
#include "symbol/spelling.h"

/* A short symbol can stand for gigabytes of text, or keep libiberty busy for years while it prints
 * nothing. Its callback interfaces work on the stack, so we can leave them by a jump. */
#define TIME_LIMIT (20 * MILLISECOND)

enum outcome {
    OUTCOME_RUNNING,
    OUTCOME_DONE,
    OUTCOME_TOO_LONG,
    OUTCOME_FAILED,
};

struct attempt {
    sigjmp_buf exit;
    volatile sig_atomic_t outcome;
    size_t length;
    char text[SPELLING_MAX_LENGTH + sizeof("...")];
};

static void abort_attempt(struct attempt *attempt, enum outcome outcome)
{
    attempt->outcome = outcome;
    siglongjmp(attempt->exit, 1);
}

static void on_time_limit(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    struct attempt *attempt = info->si_value.sival_ptr;
    if (info->si_code == SI_TIMER && attempt->outcome == OUTCOME_RUNNING)
        abort_attempt(attempt, OUTCOME_FAILED);
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_time_limit, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGVTALRM, &action, NULL);
}

static void append(const char *text, size_t length, void *context)
{
    struct attempt *attempt = context;
    size_t taken = MIN(length, SPELLING_MAX_LENGTH - attempt->length);
    memcpy(attempt->text + attempt->length, text, taken);
    attempt->length += taken;
    if (taken < length)
        abort_attempt(attempt, OUTCOME_TOO_LONG);
}

static void run_demanglers(struct attempt *attempt, const char *symbol, timer_t timer)
{
    if (sigsetjmp(attempt->exit, 1))
        return;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = TIME_LIMIT}, NULL);
    /* Rust goes first, since its older symbols are valid C++ too. */
    bool is_done = rust_demangle_callback(symbol, DMGL_NO_OPTS, append, attempt);
    if (!is_done) {
        attempt->length = 0;
        /* libiberty's recursion limit refuses any symbol over 1,024 bytes. SPELLING_MAX_LENGTH
         * bounds the stack instead. */
        is_done = cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, append, attempt);
    }
    attempt->outcome = is_done ? OUTCOME_DONE : OUTCOME_FAILED;
}

static void run_with_time_limit(struct attempt *attempt, const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID,
        .sigev_signo = SIGVTALRM,
        .sigev_value.sival_ptr = attempt,
        ._sigev_un._tid = gettid(),
    };
    timer_t timer;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0) {
        attempt->outcome = OUTCOME_FAILED;
        return;
    }
    sigset_t alarm, before;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGVTALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, &before);
    run_demanglers(attempt, symbol, timer);
    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* libiberty keeps the arguments in "virtual thunk to Shape::area(int) const". */
static size_t without_arguments(const char *text, size_t length)
{
    int depth = 0;
    for (size_t at = length; at--;) {
        depth += text[at] == ')';
        if (text[at] == '(' && --depth == 0)
            return at;
    }
    return length;
}

bool demangle_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

const char *demangle(struct arena *arena, const char *symbol)
{
    /* glibc calls its own functions through aliases with this prefix. */
    if (strncmp(symbol, "__GI_", 5) == 0 && symbol[5])
        symbol += 5;
    size_t length = strnlen(symbol, SPELLING_MAX_LENGTH);
    const char *version = length ? memchr(symbol + 1, '@', length - 1) : NULL;
    length = spelling_without_clone_suffix(symbol, version ? (size_t)(version - symbol) : length);
    const char *plain = arena_copy(arena, symbol, length);
    if (!demangle_is_mangled(plain))
        return plain;

    struct attempt attempt = {.outcome = OUTCOME_RUNNING};
    run_with_time_limit(&attempt, plain);
    if (attempt.outcome == OUTCOME_FAILED || !attempt.length)
        return plain;
    if (attempt.outcome == OUTCOME_TOO_LONG) {
        memcpy(attempt.text + attempt.length, "...", 3);
        attempt.length += 3;
    } else if (strncmp(plain, "_ZGT", 4) == 0 || (plain[2] == 'T' && strchr("hvc", plain[3]))) {
        attempt.length = without_arguments(attempt.text, attempt.length);
    }
    return arena_copy(arena, attempt.text, attempt.length);
}
