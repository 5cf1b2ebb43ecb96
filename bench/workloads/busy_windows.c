/* The benchmark's Windows service. It computes at the bottom of 20 frames, beside idle threads, and
 * counts its units of work in a file that the driver also maps.
 * Usage: busy_windows COUNTER_FILE IDLE_THREADS */
#include <stdint.h>
#include <stdlib.h>

#include "../../tests/workloads/windows/workload.h"

enum {
    FRAMES = 20,
    UNIT = 10000,
};

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void descend(int frames, volatile uint64_t *counter)
{
    char locals[64];
    __asm__ volatile("" : : "r"(locals) : "memory");
    if (frames > 1)
        descend(frames - 1, counter);
    for (;; ++*counter)
        workload_spin(UNIT);
}

static DWORD WINAPI rest(void *unused)
{
    (void)unused;
    return SleepEx(INFINITE, FALSE);
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    HANDLE file = CreateFileA(arguments[1], GENERIC_READ | GENERIC_WRITE,
                              FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_EXISTING, 0, NULL);
    HANDLE section = CreateFileMappingA(file, NULL, PAGE_READWRITE, 0, 0, NULL);
    uint64_t *counter = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, 0);
    if (!counter)
        return 1;
    for (long idle = strtol(arguments[2], NULL, 10); idle > 0; idle--)
        CreateThread(NULL, 0, rest, NULL, 0, NULL);
    workload_ready();
    descend(FRAMES, counter);
}
