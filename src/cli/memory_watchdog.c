#include "cli/memory_watchdog.h"

#include "base/wording.h"
#include "cli/console.h"
#include "os/memory.h"
#include "os/os.h"
#include "os/thread.h"

#define MIN_HEADROOM (MEMORY_RESERVE / 2)
#define MAX_PRINTING_TIME (20 * MILLISECOND)

static void *exit_after_printing_time(void *unused)
{
    (void)unused;
    os_sleep(MAX_PRINTING_TIME);
    _Exit(EXIT_FAILURE);
}

/* The command goes on allocating meanwhile, so this waits for no other thread. One only ends the
 * program should the terminal be blocked. */
static void exit_for_memory(struct memory_reading reading)
{
    struct error *error = memory_describe(reading);
    error_wrap(error, "cannot go on: the kernel would soon kill processes for memory");
    error_add(error, "%s", wording_leave_memory);
    pthread_t thread;
    if (thread_create_background(&thread, exit_after_printing_time, NULL) == 0)
        console_error(error);
    _Exit(EXIT_FAILURE);
}

static void *poll_memory(void *gauge)
{
    os_thread_set_high_priority(os_thread_id(), true);
    for (;;) {
        struct memory_reading reading = memory_gauge_read(gauge);
        if (reading.limit && reading.headroom < MIN_HEADROOM)
            exit_for_memory(reading);
        os_sleep(memory_safe_time(reading, MIN_HEADROOM));
    }
    return NULL;
}

void memory_watchdog_start(void)
{
    struct memory_gauge *gauge = memory_gauge_open();
    pthread_t thread;
    if (!memory_gauge_read(gauge).has_limit ||
        thread_create_background(&thread, poll_memory, gauge))
        memory_gauge_close(gauge);
}
