/* Cuts a suspension short at each step, as a death would on Windows, where a system call is all or
 * nothing. Prints the step, how often others suspended the thread, whether the watchdog acted, and
 * how many suspensions it left. */
#include <stdio.h>

#include "capture/suspend/suspension.h"

enum step {
    BEFORE_SUSPENDING,
    AFTER_SUSPENDING,
    BEFORE_RESUMING,
    AFTER_RESUMING,
    STEP_COUNT,
};

struct trial {
    struct native real;
    struct suspend_record record;
    enum step fatal_step;
    int other_suspensions;
    HANDLE thread;
};

/* The calls that we stand in for are given a field of the suspend record, which leads to the
 * trial. */
static LONG call(struct trial *trial, enum step step, volatile ULONG *count)
{
    for (int other = 0; step == BEFORE_SUSPENDING && other < trial->other_suspensions; other++)
        SuspendThread(trial->thread);
    if (trial->fatal_step == step)
        ExitThread(0);
    LONG status = (step == BEFORE_SUSPENDING ? trial->real.suspend
                                             : trial->real.resume)(trial->thread, count);
    if (trial->fatal_step == step + 1)
        ExitThread(0);
    return status;
}

static LONG WINAPI suspend(HANDLE thread, volatile ULONG *count)
{
    (void)thread;
    return call(CONTAINER_OF(count, struct trial, record.count_before_suspending),
                BEFORE_SUSPENDING, count);
}

static LONG WINAPI resume(HANDLE thread, volatile ULONG *count)
{
    (void)thread;
    return call(CONTAINER_OF(count, struct trial, record.count_before_resuming), BEFORE_RESUMING,
                count);
}

static DWORD WINAPI sample(void *argument)
{
    struct trial *trial = argument;
    struct native dying = trial->real;
    dying.suspend = suspend;
    dying.resume = resume;
    HANDLE thread = trial->thread;
    return suspension_begin(&trial->record, &dying, thread, GetThreadId(thread)) &&
           suspension_end(&trial->record, &dying, thread);
}

static DWORD WINAPI sleep_forever(void *argument)
{
    (void)argument;
    return SleepEx(INFINITE, FALSE);
}

int main(void)
{
    for (int other_suspensions = 0; other_suspensions < 2; other_suspensions++) {
        for (enum step step = 0; step < STEP_COUNT; step++) {
            struct trial trial = {
                .real = native_find(), .fatal_step = step, .other_suspensions = other_suspensions};
            trial.real.is_wine = false;
            trial.thread = CreateThread(NULL, 0, sleep_forever, NULL, 0, NULL);
            WaitForSingleObject(CreateThread(NULL, 0, sample, &trial, 0, NULL), INFINITE);
            bool acted = suspension_undo(&trial.record, &trial.real);
            printf("%d %d %d %d\n", step, other_suspensions, acted,
                   native_suspend_count(&trial.real, trial.thread));
        }
    }
    return 0;
}
