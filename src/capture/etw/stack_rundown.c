#include "capture/etw/stack_rundown.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/array.h"
#include "capture/helper_process_windows.h"
#include "capture/suspend/native.h"
#include "os/os.h"
#include "os/windows/security.h"
#include "process/windows/remote.h"

#define POLL_INTERVAL MILLISECOND
#define REPLY_TIMEOUT SECOND /* for the last calls */
#define MAX_RUNDOWN_TIME \
    (5 * SECOND) /* with the start of the process, which an antivirus may scan */
/* These count back from the deadline. A thread may have to wait out another's time slice. */
#define STARTING_LEAD (2 * SECOND)
#define REQUEST_LEAD (250 * MILLISECOND)
#define LEAD_PER_THREAD (200 * MICROSECOND)
#define LAST_REQUEST_LEAD (2 * MILLISECOND)
#define LAST_REPLY_LEAD (50 * MILLISECOND)

enum {
    MAX_WORKERS = 1024,
};

struct rundown {
    ARRAY(HANDLE) threads;
    uint64_t deadline;
    atomic_size_t requested;
    atomic_size_t completed;
};

static void list_threads(struct rundown *rundown, const struct native *native, uint32_t pid)
{
    CLEANUP(remote_close) struct remote remote;
    error_free(remote_open(pid, &remote));
    HANDLE process = remote.handle;
    for (HANDLE thread = NULL;
         process && native->next_thread(process, thread, THREAD_GET_CONTEXT, 0, 0, &thread) >= 0;)
        array_push(&rundown->threads, thread);
}

static void relist_threads(struct rundown *rundown, char **pids)
{
    struct native native = native_find();
    while (rundown->threads.count)
        CloseHandle(rundown->threads.items[--rundown->threads.count]);
    for (; *pids; pids++)
        list_threads(rundown, &native, strtoul(*pids, NULL, 10));
}

static uint64_t time_left(const struct rundown *rundown, uint64_t lead)
{
    return rundown->deadline - MIN(os_monotonic_time() + lead, rundown->deadline);
}

static void *request_contexts(void *argument)
{
    struct rundown *rundown = argument;
    size_t index;
    while (time_left(rundown, LAST_REQUEST_LEAD) &&
           (index = rundown->requested++) < rundown->threads.count) {
        GetThreadContext(rundown->threads.items[index],
                         &(CONTEXT){.ContextFlags = CONTEXT_CONTROL});
        rundown->completed++;
    }
    return NULL;
}

static void add_workers(struct rundown *rundown, size_t count)
{
    for (pthread_t worker; count && pthread_create(&worker, NULL, request_contexts, rundown) == 0;
         count--)
        CloseHandle(worker);
}

int etw_stack_rundown_main(char **arguments)
{
    security_enable_privilege(SE_DEBUG_NAME);
    /* The workers use it until the process has ended. */
    struct rundown *rundown = heap_allocate(1, sizeof(*rundown));
    uint64_t deadline = strtoull(*arguments++, NULL, 10);
    rundown->deadline = deadline ?: UINT64_MAX;
    if (deadline) {
        relist_threads(rundown, arguments);
        uint64_t lead = REQUEST_LEAD + rundown->threads.count * LEAD_PER_THREAD;
        WaitForSingleObject(GetStdHandle(STD_INPUT_HANDLE),
                            api_milliseconds(time_left(rundown, lead)));
    }
    relist_threads(rundown, arguments);
    size_t workers = 0;
    size_t before = 0;
    for (size_t requested; (requested = rundown->requested) < rundown->threads.count;
         os_sleep(POLL_INTERVAL)) {
        if (!time_left(rundown, LAST_REQUEST_LEAD))
            return EXIT_FAILURE; /* NOLINT(clang-analyzer-unix.Malloc) */
        /* A sleep may last 16 ms, so the number of workers doubles while they make little
         * progress. */
        size_t more = requested - before <= workers ? MIN(workers + 1, MAX_WORKERS - workers) : 0;
        add_workers(rundown, more);
        workers += more;
        before = requested;
    }
    uint64_t end = os_monotonic_time() + MIN(REPLY_TIMEOUT, time_left(rundown, LAST_REPLY_LEAD));
    while (rundown->completed < rundown->threads.count && os_monotonic_time() < end)
        os_sleep(POLL_INTERVAL);
    return EXIT_SUCCESS; /* NOLINT(clang-analyzer-unix.Malloc) */
}

/* The exit code is set even while a blocked worker keeps the process from ending. */
static DWORD exit_code_of(HANDLE process)
{
    DWORD code;
    return GetExitCodeProcess(process, &code) ? code : EXIT_FAILURE;
}

bool etw_stack_rundown_is_due(uint64_t deadline)
{
    return deadline && os_monotonic_time() + STARTING_LEAD >= deadline;
}

static struct error *spawn(struct etw_stack_rundown *rundown, const struct map *pids,
                           uint64_t deadline)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_format(&line, "stackout " STACK_RUNDOWN_FLAG " %" PRIu64, deadline);
    map_each (entry, pids)
        buffer_format(&line, " %u", (uint32_t)entry->first);
    SECURITY_ATTRIBUTES security = {.nLength = sizeof(security), .bInheritHandle = TRUE};
    rundown->start_now = CreateEventW(&security, TRUE, FALSE, NULL);
    if (!rundown->start_now)
        return api_error(GetLastError(), "creating an event");
    AUTO_FREE char *program = os_program_path();
    struct helper_process_plan plan = {"stack rundown", program, buffer_string(&line),
                                       rundown->start_now};
    struct helper_process started;
    TRY(helper_process_start(&plan, &started));
    rundown->process = started.process;
    rundown->pid = started.pid;
    return NULL;
}

void etw_stack_rundown_begin(struct etw_stack_rundown *rundown, const struct map *pids,
                             uint64_t deadline, struct log *log)
{
    if (rundown->has_begun)
        return;
    rundown->has_begun = true;
    struct error *error = spawn(rundown, pids, deadline);
    if (error)
        log_failure(log, error_wrap(error, "waits that last beyond the end will have no stack"));
}

void etw_stack_rundown_finish(struct etw_stack_rundown *rundown, uint64_t deadline, struct log *log)
{
    AUTO_HANDLE HANDLE start_now = rundown->start_now;
    AUTO_HANDLE HANDLE process = rundown->process;
    rundown->start_now = rundown->process = NULL;
    if (!process)
        return;
    SetEvent(start_now);
    uint64_t end = MIN(os_monotonic_time() + MAX_RUNDOWN_TIME, deadline ?: UINT64_MAX);
    while (exit_code_of(process) == STILL_ACTIVE && os_monotonic_time() < end)
        WaitForSingleObject(process, api_milliseconds(10 * POLL_INTERVAL));
    if (exit_code_of(process) != EXIT_SUCCESS)
        log_warning(log, "not every thread could be asked for its stack in time, so some waits "
                         "that last beyond the end have none");
    TerminateProcess(process, EXIT_FAILURE);
}
