#include "capture/suspend/watchdog.h"

#include <inttypes.h>

#include "capture/helper_process_windows.h"
#include "os/os.h"
#include "os/windows/security.h"

enum {
    START_MILLISECONDS = 30000, /* an antivirus may scan the program first */
    END_MILLISECONDS = 1000,
    CHECK_MILLISECONDS = 100,
    MAX_PATH_LENGTH = 1024,
    LAST_TO_SHUT_DOWN = 0x100,
    /* Stalls are counted in checks, not in time, so that a pause of the whole machine is not
     * one. */
    CHECKS_BEFORE_RESCUE = 2,
    CHECKS_BEFORE_KILLING = 10,
};

enum {
    EXIT_NONE_SUSPENDED = 0,
    EXIT_CANNOT_START = 1,
    EXIT_RESUMED = 3,
};

struct watchdog_shared {
    HANDLE file; /* the sampler's handle of their section */
    char file_path[MAX_PATH_LENGTH];
    struct reader_table readers;
};

static HANDLE parse_handle(const char *number)
{
    return (HANDLE)strtoull(number, NULL, 10);
}

static void supervise(HANDLE sampler, struct suspend_record *record, const struct native *native)
{
    uint64_t last = 0;
    unsigned checks = 0;
    while (WaitForSingleObject(sampler, CHECK_MILLISECONDS) == WAIT_TIMEOUT) {
        uint64_t suspension = suspension_current(record);
        checks = suspension && suspension == last ? checks + 1 : 0;
        last = suspension;
        if (checks < CHECKS_BEFORE_RESCUE ||
            suspension_rescue(record, native, sampler, suspension) ||
            checks < CHECKS_BEFORE_KILLING)
            continue;
        /* The service matters more than the rest of the recording. */
        TerminateProcess(sampler, EXIT_FAILURE);
        WaitForSingleObject(sampler, END_MILLISECONDS);
        return;
    }
}

int watchdog_main(char **arguments)
{
    security_enable_privilege(SE_DEBUG_NAME);
    SetProcessShutdownParameters(LAST_TO_SHUT_DOWN, 0);
    struct native native = native_find();
    AUTO_HANDLE HANDLE sampler = OpenProcess(SYNCHRONIZE | PROCESS_DUP_HANDLE | PROCESS_TERMINATE,
                                             FALSE, strtoul(arguments[0], NULL, 10));
    AUTO_HANDLE HANDLE section = native_take_handle(sampler, parse_handle(arguments[1]));
    AUTO_HANDLE HANDLE ready = native_take_handle(sampler, parse_handle(arguments[2]));
    struct watchdog_shared *shared = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, sizeof(*shared));
    if (!shared || !context_readers_serve(&shared->readers))
        return EXIT_CANNOT_START;
    CLEANUP(suspend_file_destroy) struct suspend_file file = {0};
    if (!suspend_file_join(&file, native_take_handle(sampler, shared->file), shared->file_path) ||
        !SetEvent(ready))
        return EXIT_CANNOT_START;
    supervise(sampler, &file.record->suspend, &native);
    return suspension_undo(&file.record->suspend, &native) ? EXIT_RESUMED : EXIT_NONE_SUSPENDED;
}

static struct error *spawn(struct watchdog *watchdog, HANDLE ready, struct log *log)
{
    AUTO_FREE char *program = os_program_path();
    AUTO_FREE char *line =
        heap_format("stackout " WATCHDOG_FLAG " %lu %" PRIuPTR " %" PRIuPTR, GetCurrentProcessId(),
                    (uintptr_t)watchdog->section, (uintptr_t)ready);
    struct helper_process started;
    TRY(helper_process_start(&(struct helper_process_plan){"watchdog", program, line, NULL},
                             &started));
    if (started.is_in_our_job)
        log_warning(log, "the watchdog cannot leave the job that stackout runs in; ending that "
                         "whole job at once could leave a thread of the target suspended");
    watchdog->process = started.process;
    watchdog->pid = started.pid;
    return NULL;
}

static struct error *connect_to(struct watchdog *watchdog)
{
    context_readers_connect(&watchdog->readers, watchdog->process, &watchdog->shared->readers);
    watchdog->thread = OpenThread(SYNCHRONIZE, FALSE, watchdog->file.record->watchdog_tid);
    return watchdog->thread ? NULL : api_error(GetLastError(), "opening the watchdog's thread");
}

struct error *watchdog_start(struct watchdog *watchdog, struct log *log)
{
    watchdog_stop(watchdog);
    TRY(suspend_file_create(&watchdog->file, log));
    watchdog->section = CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0,
                                           sizeof(*watchdog->shared), NULL);
    if (watchdog->section)
        watchdog->shared = MapViewOfFile(watchdog->section, FILE_MAP_WRITE, 0, 0, 0);
    AUTO_HANDLE HANDLE ready = watchdog->shared ? CreateEventW(NULL, TRUE, FALSE, NULL) : NULL;
    if (!ready)
        return api_error(GetLastError(), "sharing memory with the watchdog process");
    watchdog->shared->file = watchdog->file.section;
    snprintf(watchdog->shared->file_path, MAX_PATH_LENGTH, "%s", watchdog->file.path ?: "");
    TRY(spawn(watchdog, ready, log));
    DWORD woken =
        WaitForMultipleObjects(2, (HANDLE[]){watchdog->process, ready}, FALSE, START_MILLISECONDS);
    if (woken == WAIT_OBJECT_0 + 1)
        return connect_to(watchdog);
    DWORD code = 0;
    GetExitCodeProcess(watchdog->process, &code);
    return woken == WAIT_OBJECT_0
               ? error_new("the watchdog process ended at once, with the code 0x%lx", code)
               : error_new("the watchdog process did not answer in %d s",
                           START_MILLISECONDS / 1000);
}

bool watchdog_stop(struct watchdog *watchdog)
{
    /* Our program's file cannot be deleted until it has gone. */
    bool stays = watchdog->process && TerminateProcess(watchdog->process, EXIT_NONE_SUSPENDED) &&
                 WaitForSingleObject(watchdog->process, END_MILLISECONDS) == WAIT_TIMEOUT &&
                 context_readers_are_reading(&watchdog->readers);
    context_readers_disconnect(&watchdog->readers);
    suspend_file_destroy(&watchdog->file);
    if (watchdog->shared)
        UnmapViewOfFile(watchdog->shared);
    api_close_pointer(&watchdog->process);
    api_close_pointer(&watchdog->thread);
    api_close_pointer(&watchdog->section);
    *watchdog = (struct watchdog){.readers = watchdog->readers};
    return !stays;
}
