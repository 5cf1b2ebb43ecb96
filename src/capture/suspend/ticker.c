#include "capture/suspend/ticker.h"

#include "base/time_sampling.h"
#include "os/os.h"

#define MIN_SLEEP (100 * MICROSECOND)

enum {
    /* CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, a flag of CreateWaitableTimerExW. */
    TIMER_HIGH_RESOLUTION = 2, /* from Server 2019 on */
    SMOOTHING = 32,
    MAX_COUNTED_GAP = 4, /* in intervals; a longer one is a stall, and says nothing of the rate */
};

struct error *ticker_init(struct ticker *ticker, uint64_t period)
{
    *ticker = (struct ticker){.interval = period, .period = period};
    DWORD access = SYNCHRONIZE | TIMER_MODIFY_STATE;
    ticker->timer = CreateWaitableTimerExW(NULL, NULL, TIMER_HIGH_RESOLUTION, access);
    if (ticker->timer)
        return NULL;
    UINT(WINAPI * begin_period)(UINT) = api_find(L"winmm.dll", "timeBeginPeriod");
    if (begin_period && begin_period(1) == 0)
        ticker->end_period = api_find(L"winmm.dll", "timeEndPeriod");
    ticker->timer = CreateWaitableTimerExW(NULL, NULL, 0, access);
    return ticker->timer ? NULL : api_error(GetLastError(), "creating a timer");
}

void ticker_deinit(struct ticker *ticker)
{
    if (ticker->end_period)
        ticker->end_period(1);
    api_close_pointer(&ticker->timer);
}

void ticker_set_timer(struct ticker *ticker, uint64_t duration)
{
    LARGE_INTEGER delay = {.QuadPart = -(int64_t)(duration / 100)};
    SetWaitableTimer(ticker->timer, &delay, 0, NULL, NULL, FALSE);
}

bool ticker_wait_for(struct ticker *ticker, HANDLE event)
{
    return WaitForMultipleObjects(2, (HANDLE[]){event, ticker->timer}, FALSE, INFINITE) ==
           WAIT_OBJECT_0;
}

void ticker_yield(struct ticker *ticker)
{
    ticker_set_timer(ticker, MIN_SLEEP);
    WaitForSingleObject(ticker->timer, INFINITE);
}

bool ticker_wait(struct ticker *ticker, uint64_t deadline, HANDLE stop, HANDLE alarm)
{
    uint64_t now = os_monotonic_time();
    ticker->due += ticker->period / 2 + time_random_offset(now, ticker->period);
    /* Ticks that were missed are not made up for, and however long a tick takes, a sleep
     * follows. */
    uint64_t round = ticker->last ? MIN(now - ticker->last, ticker->interval) : 0;
    ticker->due = MAX(ticker->due, now + MAX(round / 2, MIN_SLEEP));
    ticker_set_timer(ticker, MIN(ticker->due, MAX(deadline, now)) - now);
    DWORD woken =
        WaitForMultipleObjects(3, (HANDLE[]){stop, alarm, ticker->timer}, FALSE, INFINITE);

    now = os_monotonic_time();
    uint64_t gap = MIN(now - ticker->last, MAX_COUNTED_GAP * ticker->interval);
    if (ticker->last)
        ticker->interval = (ticker->interval * (SMOOTHING - 1) + gap) / SMOOTHING;
    ticker->last = now;
    return woken == WAIT_OBJECT_0 + 2;
}
