#include "collect/steal_throttle/steal_linux.h"

#include <string.h>
#include <unistd.h>

#include "os/linux/descriptor.h"
#include "os/os.h"

/* The columns of the "cpu" line; see show_stat in fs/proc/stat.c. Guest time, which follows these,
 * is part of the first two. */
enum column {
    USER,
    NICE,
    SYSTEM,
    IDLE,
    IO_WAIT,
    IRQ,
    SOFT_IRQ,
    STOLEN,
    COLUMN_COUNT
};

/* In ticks, for all the CPUs together: months, between two readings. */
#define MAX_STEP (1ULL << 30)

static bool read_columns(const char *path, uint64_t columns[COLUMN_COUNT])
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    if (descriptor_read_file(path, &contents) || strncmp(buffer_string(&contents), "cpu ", 4) != 0)
        return false;
    char *next = buffer_string(&contents) + 4;
    for (size_t index = 0; index < COLUMN_COUNT; index++) {
        char *start = next;
        columns[index] = strtoull(start, &next, 10);
        if (next == start)
            return false;
    }
    return true;
}

/* When a VM moves to another host, its count can fall or leap. */
static uint64_t step(uint64_t before, uint64_t after)
{
    return after - before < MAX_STEP ? after - before : 0;
}

void steal_read(struct steal *steal, const char *path, struct steal_throttle *totals)
{
    uint64_t columns[COLUMN_COUNT];
    if (read_columns(path, columns)) {
        uint64_t busy =
            columns[USER] + columns[NICE] + columns[SYSTEM] + columns[IRQ] + columns[SOFT_IRQ];
        if (steal->has_read) {
            steal->stolen += step(steal->last_stolen, columns[STOLEN]);
            steal->busy += step(steal->last_busy, busy);
        }
        steal->has_read = true;
        steal->is_counted |= columns[STOLEN] != 0;
        steal->last_stolen = columns[STOLEN];
        steal->last_busy = busy;
    }
    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    totals->knows_stolen = steal->is_counted;
    totals->stolen = steal->stolen * tick;
    totals->wanted = (steal->busy + steal->stolen) * tick;
}
