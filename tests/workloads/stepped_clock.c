/* Preloaded into stackout, this moves its system clock by as many seconds as the link that
 * $CLOCK_STEP names has as its target. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    const char *link = clock == CLOCK_REALTIME ? getenv("CLOCK_STEP") : NULL;
    char step[32] = "";
    if (link && readlink(link, step, sizeof(step) - 1) > 0)
        time->tv_sec += strtol(step, NULL, 10);
    return result;
}
