#include "capture/suspend/pinning.h"

#include "capture/suspend/native.h"
#include "os/os.h"

#define READING_INTERVAL (100 * MILLISECOND) /* Windows counts idle time in steps of 16 ms */
#define MAX_PINNED_TIME (10 * MILLISECOND)
#define WATCHDOG_INTERVAL (40 * MILLISECOND)
#define AVOID_TIME (5 * SECOND)

enum {
    /* SystemProcessorPerformanceInformation, in winternl.h. */
    QUERY_PROCESSOR_TIMES = 8,
};

static struct idle_times read_idle_times(const struct pinning *pinning)
{
    /* SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION, for the calling thread's processor group */
    struct {
        FILETIME idle;
        uint64_t others[5];
    } cpus[CPUS_IN_GROUP] = {0};
    pinning->query(QUERY_PROCESSOR_TIMES, cpus, sizeof(cpus), NULL);
    struct idle_times times;
    for (size_t cpu = 0; cpu < CPUS_IN_GROUP; cpu++)
        times.of_cpu[cpu] = native_time(cpus[cpu].idle);
    return times;
}

static uint64_t sum_over(const struct idle_times *times, DWORD_PTR cpus)
{
    uint64_t sum = 0;
    for (size_t cpu = 0; cpu < CPUS_IN_GROUP; cpu++)
        sum += cpus >> cpu & 1 ? times->of_cpu[cpu] : 0;
    return sum;
}

static void *run_watchdog(void *argument)
{
    const struct pinning *pinning = argument;
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL);
    while (WaitForSingleObject(pinning->stop_event, api_milliseconds(WATCHDOG_INTERVAL)) ==
           WAIT_TIMEOUT) {
        uint64_t since = pinning->pinned_at;
        if (since && os_monotonic_time() > since + MAX_PINNED_TIME)
            SetThreadAffinityMask(pinning->sampler, pinning->allowed);
    }
    return NULL;
}

void pinning_init(struct pinning *pinning)
{
    *pinning = (struct pinning){
        .query = api_find(L"ntdll.dll", "NtQuerySystemInformation"),
        .sampler = OpenThread(THREAD_SET_INFORMATION | THREAD_QUERY_INFORMATION, FALSE,
                              GetCurrentThreadId()),
        .stop_event = CreateEventW(NULL, TRUE, FALSE, NULL),
        .allowed = native_own_cpus(),
        .read_at = os_monotonic_time(),
    };
    pinning->idle = read_idle_times(pinning);
    /* Until the first reading, the CPUs count as saturated. */
    if (pinning->sampler && pinning->stop_event &&
        pthread_create(&pinning->watchdog, NULL, run_watchdog, pinning) == 0)
        pinning->span = READING_INTERVAL;
}

void pinning_deinit(struct pinning *pinning)
{
    if (pinning->watchdog) {
        SetEvent(pinning->stop_event);
        pthread_join(pinning->watchdog, NULL);
    }
    api_close_pointer(&pinning->sampler);
    api_close_pointer(&pinning->stop_event);
}

void pinning_update(struct pinning *pinning, uint64_t now)
{
    if (now >= pinning->avoided_until)
        pinning->avoided = 0;
    if (!pinning->watchdog || now < pinning->read_at + READING_INTERVAL)
        return;
    struct idle_times idle = read_idle_times(pinning);
    for (size_t cpu = 0; cpu < CPUS_IN_GROUP; cpu++)
        pinning->lately_idle.of_cpu[cpu] = idle.of_cpu[cpu] - pinning->idle.of_cpu[cpu];
    pinning->idle = idle;
    pinning->span = now - pinning->read_at;
    pinning->read_at = now;
}

bool pinning_is_saturated(const struct pinning *pinning, DWORD_PTR cpus)
{
    return sum_over(&pinning->lately_idle, cpus) < pinning->span / 2;
}

bool pinning_sees_idle_cpu(const struct pinning *pinning, DWORD_PTR cpus)
{
    struct idle_times idle = read_idle_times(pinning);
    return sum_over(&idle, cpus) != sum_over(&pinning->idle, cpus);
}

DWORD_PTR pinning_current_cpu(void)
{
    return (DWORD_PTR)1 << GetCurrentProcessorNumber() % 64;
}

bool pinning_move(struct pinning *pinning, DWORD_PTR cpu)
{
    uint64_t began = os_monotonic_time();
    pinning->pinned_at = began;
    pinning->affinity = cpu;
    bool has_moved = SetThreadAffinityMask(GetCurrentThread(), cpu);
    uint64_t now = os_monotonic_time();
    if (has_moved && now - began < MAX_PINNED_TIME)
        return true;
    pinning->avoided |= cpu;
    pinning->avoided_until = now + AVOID_TIME;
    pinning_release(pinning);
    return false;
}

void pinning_release(struct pinning *pinning)
{
    if (pinning->affinity)
        SetThreadAffinityMask(GetCurrentThread(), pinning->allowed);
    pinning->affinity = 0;
    pinning->pinned_at = 0;
}
