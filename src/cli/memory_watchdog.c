#include "cli/memory_watchdog.h"

#include "base/wording.h"
#include "cli/console.h"
#include "os/memory.h"
#include "os/os.h"
#include "os/thread.h"

#define MIN_HEADROOM (MEMORY_RESERVE / 2)
#define PRINTING_TIME (MILLISECOND / 20)

enum {
    MAX_PRINTING_WAITS = 400,
};

struct exit_message {
    struct error *error;
    _Atomic bool is_printed;
};

static void *print_exit_message(void *argument)
{
    struct exit_message *exit_message = argument;
    console_error(exit_message->error);
    exit_message->is_printed = true;
    return NULL;
}

/* The message has a thread of its own, since the terminal may be blocked. */
static void exit_for_memory(struct memory_reading reading)
{
    struct exit_message exit_message = {.error = memory_describe(reading)};
    error_wrap(exit_message.error, "cannot go on: the kernel would soon kill processes for memory");
    error_add(exit_message.error, "%s", wording_leave_memory);
    pthread_t thread;
    bool has_thread = thread_create_background(&thread, print_exit_message, &exit_message) == 0;
    for (int wait = 0; has_thread && !exit_message.is_printed && wait < MAX_PRINTING_WAITS; wait++)
        os_sleep(PRINTING_TIME);
    _Exit(EXIT_FAILURE);
}

static void *poll_memory(void *gauge)
{
    os_thread_set_high_priority(os_thread_id(), true);
    os_thread_wake_promptly();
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
