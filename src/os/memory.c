/* What stackout may take of the headroom. */
#include "os/memory.h"

#include <errno.h>

#include "os/os.h"

/* With less headroom than this, memory is short, and stackout keeps to its smallest sizes. */
#define AMPLE_HEADROOM (64 * MEGABYTE)
#define MIN_BUFFER (2 * MEGABYTE)
#define NEGLIGIBLE (64 * 1024ULL) /* not worth a reading */
#define SMALL_ALLOCATION MEGABYTE
#define MIN_SAFE_TIME (MILLISECOND / 10)

enum {
    MAX_BYTES_PER_NANOSECOND = 6, /* twice that at which a fast thread faults in new pages */
    OPTIONAL_DIVISOR = 2,         /* of what lies above AMPLE_HEADROOM */
    BUFFER_DIVISOR = 4,
};

static uint64_t above(struct memory_reading reading, uint64_t floor)
{
    return reading.headroom - MIN(reading.headroom, floor);
}

static struct memory_reading read_once(void)
{
    struct memory_gauge *gauge = memory_gauge_open();
    struct memory_reading reading = memory_gauge_read(gauge);
    memory_gauge_close(gauge);
    return reading;
}

uint64_t memory_safe_time(struct memory_reading reading, uint64_t floor)
{
    uint64_t time = above(reading, floor) / MAX_BYTES_PER_NANOSECOND;
    return MIN(MAX(time, MIN_SAFE_TIME), SECOND);
}

struct error *memory_describe(struct memory_reading reading)
{
    double free_megabytes = (double)reading.headroom / MEGABYTE;
    struct error *error =
        reading.limit ? error_new("only %.1f MB are free of the %.0f MB that stackout's cgroup may "
                                  "use, with all else that runs in it",
                                  free_megabytes, (double)reading.limit / MEGABYTE)
                      : error_new("only %.1f MB of the machine's memory are free", free_megabytes);
    error->code = ENOMEM;
    return error;
}

static struct error *refuse(struct memory_reading reading, uint64_t size, const char *conflict)
{
    struct error *error = memory_describe(reading);
    AUTO_FREE char *shortage = error->lines.items[0];
    error->lines.items[0] =
        heap_format("it would take %.1f MB, %s %s", (double)size / MEGABYTE, conflict, shortage);
    return error;
}

struct error *memory_check(uint64_t size)
{
    if (size < NEGLIGIBLE)
        return NULL;
    struct memory_reading reading = read_once();
    return size < above(reading, MEMORY_RESERVE)
               ? NULL
               : refuse(reading, size, "with 4 MB left to others, and");
}

struct error *memory_check_optional(uint64_t size)
{
    if (size < NEGLIGIBLE)
        return NULL;
    struct memory_reading reading = read_once();
    uint64_t small = MIN(above(reading, 2 * MEMORY_RESERVE), SMALL_ALLOCATION);
    uint64_t large = above(reading, AMPLE_HEADROOM) / OPTIONAL_DIVISOR;
    return size < MAX(small, large) ? NULL : refuse(reading, size, "which is too much while");
}

uint64_t memory_fit_buffer(uint64_t wanted)
{
    uint64_t room = above(read_once(), AMPLE_HEADROOM) / BUFFER_DIVISOR;
    return MIN(wanted, MAX(room, MIN_BUFFER));
}
