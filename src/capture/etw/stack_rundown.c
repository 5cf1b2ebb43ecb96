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

#define STALL MILLISECOND
#define PATIENCE SECOND       /* for the last answers */
#define MAX_CALL (5 * SECOND) /* with the start of the process, which an antivirus may scan */
/* These count back from the deadline. A thread may have to wait out another's time slice. */
#define STARTING_LEAD (2 * SECOND)
#define ASKING_LEAD (250 * MILLISECOND)
#define LEAD_PER_THREAD (200 * MICROSECOND)
#define LAST_QUESTION (2 * MILLISECOND)
#define LAST_ANSWER (50 * MILLISECOND)

enum {
    MAX_CALLERS = 1024,
};

struct roll {
    ARRAY(HANDLE) threads;
    uint64_t deadline;
    atomic_size_t asked;
    atomic_size_t answered;
};

static void list_threads(struct roll *roll, const struct native *native, uint32_t pid)
{
    CLEANUP(remote_close) struct remote remote;
    error_free(remote_open(pid, &remote));
    HANDLE process = remote.handle;
    for (HANDLE thread = NULL;
         process && native->next_thread(process, thread, THREAD_GET_CONTEXT, 0, 0, &thread) >= 0;)
        array_push(&roll->threads, thread);
}

static void list_anew(struct roll *roll, char **pids)
{
    struct native native = native_find();
    while (roll->threads.count)
        CloseHandle(roll->threads.items[--roll->threads.count]);
    for (; *pids; pids++)
        list_threads(roll, &native, strtoul(*pids, NULL, 10));
}

static uint64_t time_left(const struct roll *roll, uint64_t lead)
{
    return roll->deadline - MIN(os_monotonic_time() + lead, roll->deadline);
}

static void *call_threads(void *argument)
{
    struct roll *roll = argument;
    size_t index;
    while (time_left(roll, LAST_QUESTION) && (index = roll->asked++) < roll->threads.count) {
        GetThreadContext(roll->threads.items[index], &(CONTEXT){.ContextFlags = CONTEXT_CONTROL});
        roll->answered++;
    }
    return NULL;
}

static void add_callers(struct roll *roll, size_t count)
{
    for (pthread_t caller; count && pthread_create(&caller, NULL, call_threads, roll) == 0; count--)
        CloseHandle(caller);
}

int etw_stack_rundown_main(char **arguments)
{
    security_enable_privilege(SE_DEBUG_NAME);
    /* The callers use it until the process has ended. */
    struct roll *roll = heap_allocate(1, sizeof(*roll));
    uint64_t deadline = strtoull(*arguments++, NULL, 10);
    roll->deadline = deadline ?: UINT64_MAX;
    if (deadline) {
        list_anew(roll, arguments);
        uint64_t lead = ASKING_LEAD + roll->threads.count * LEAD_PER_THREAD;
        WaitForSingleObject(GetStdHandle(STD_INPUT_HANDLE),
                            api_milliseconds(time_left(roll, lead)));
    }
    list_anew(roll, arguments);
    size_t callers = 0;
    size_t before = 0;
    for (size_t asked; (asked = roll->asked) < roll->threads.count; os_sleep(STALL)) {
        if (!time_left(roll, LAST_QUESTION))
            return EXIT_FAILURE; /* NOLINT(clang-analyzer-unix.Malloc) */
        /* A sleep may last 16 ms, so their number doubles while few of them get on. */
        size_t more = asked - before <= callers ? MIN(callers + 1, MAX_CALLERS - callers) : 0;
        add_callers(roll, more);
        callers += more;
        before = asked;
    }
    uint64_t end = os_monotonic_time() + MIN(PATIENCE, time_left(roll, LAST_ANSWER));
    while (roll->answered < roll->threads.count && os_monotonic_time() < end)
        os_sleep(STALL);
    return EXIT_SUCCESS; /* NOLINT(clang-analyzer-unix.Malloc) */
}

/* It has one even while a caller keeps it from ending. */
static DWORD exit_code_of(HANDLE process)
{
    DWORD code;
    return GetExitCodeProcess(process, &code) ? code : EXIT_FAILURE;
}

bool etw_stack_rundown_is_due(uint64_t deadline)
{
    return deadline && os_monotonic_time() + STARTING_LEAD >= deadline;
}

static struct error *spawn(struct etw_stack_rundown *call, const struct map *pids,
                           uint64_t deadline)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_format(&line, "stackout " STACK_RUNDOWN_FLAG " %" PRIu64, deadline);
    map_each (entry, pids)
        buffer_format(&line, " %u", (uint32_t)entry->first);
    SECURITY_ATTRIBUTES security = {.nLength = sizeof(security), .bInheritHandle = TRUE};
    call->hurry = CreateEventW(&security, TRUE, FALSE, NULL);
    if (!call->hurry)
        return api_error(GetLastError(), "creating an event");
    AUTO_FREE char *program = os_program_path();
    struct helper_process_plan plan = {"stack rundown", program, buffer_string(&line), call->hurry};
    struct helper_process started;
    TRY(helper_process_start(&plan, &started));
    call->process = started.process;
    call->pid = started.pid;
    return NULL;
}

void etw_stack_rundown_begin(struct etw_stack_rundown *call, const struct map *pids,
                             uint64_t deadline, struct log *log)
{
    if (call->has_begun)
        return;
    call->has_begun = true;
    struct error *error = spawn(call, pids, deadline);
    if (error)
        log_failure(log, error_wrap(error, "waits that last beyond the end will have no stack"));
}

void etw_stack_rundown_finish(struct etw_stack_rundown *call, uint64_t deadline, struct log *log)
{
    AUTO_HANDLE HANDLE hurry = call->hurry;
    AUTO_HANDLE HANDLE process = call->process;
    call->hurry = call->process = NULL;
    if (!process)
        return;
    SetEvent(hurry);
    uint64_t end = MIN(os_monotonic_time() + MAX_CALL, deadline ?: UINT64_MAX);
    while (exit_code_of(process) == STILL_ACTIVE && os_monotonic_time() < end)
        WaitForSingleObject(process, api_milliseconds(10 * STALL));
    if (exit_code_of(process) != EXIT_SUCCESS)
        log_warning(log, "not every thread could be asked for its stack in time, so some waits "
                         "that last beyond the end have none");
    TerminateProcess(process, EXIT_FAILURE);
}
