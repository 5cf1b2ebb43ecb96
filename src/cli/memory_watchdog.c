#include "cli/memory_watchdog.h"

#include "base/wording.h"
#include "cli/console.h"
#include "os/memory.h"
#include "os/os.h"
#include "os/thread.h"

#define LAST_HEADROOM (MEMORY_RESERVE / 2)
#define PRINTING_TIME (2 * MILLISECOND)

enum {
    MAX_PRINTING_WAITS = 10,
};

struct farewell {
    struct error *error;
    _Atomic bool is_printed;
};

static void *print_farewell(void *argument)
{
    struct farewell *farewell = argument;
    console_error(farewell->error);
    farewell->is_printed = true;
    return NULL;
}

/* The message has a thread of its own, since the terminal may be blocked. */
static void give_up(struct memory_reading reading)
{
    struct farewell farewell = {.error = memory_describe(reading)};
    error_wrap(farewell.error, "cannot go on: the kernel would soon kill processes for memory");
    error_add(farewell.error, "%s", wording_leave_memory);
    pthread_t thread;
    bool has_thread = thread_create_background(&thread, print_farewell, &farewell) == 0;
    for (int wait = 0; has_thread && !farewell.is_printed && wait < MAX_PRINTING_WAITS; wait++)
        os_sleep(PRINTING_TIME);
    _Exit(EXIT_FAILURE);
}

static void *watch(void *gauge)
{
    os_thread_set_urgent(os_thread_id(), true);
    for (;;) {
        struct memory_reading reading = memory_gauge_read(gauge);
        if (reading.limit && reading.headroom < LAST_HEADROOM)
            give_up(reading);
        os_sleep(memory_safe_time(reading, LAST_HEADROOM));
    }
    return NULL;
}

void memory_watchdog_start(void)
{
    struct memory_gauge *gauge = memory_gauge_open();
    pthread_t thread;
    if (!memory_gauge_read(gauge).has_limit || thread_create_background(&thread, watch, gauge))
        memory_gauge_close(gauge);
}
