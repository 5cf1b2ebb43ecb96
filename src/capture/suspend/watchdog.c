#include "capture/suspend/watchdog.h"

#include <inttypes.h>

#include "capture/helper_process_windows.h"
#include "os/os.h"
#include "os/windows/security.h"

enum {
    START_MILLISECONDS = 30000, /* an antivirus may scan the program first */
    END_MILLISECONDS = 1000,
    LOOK_MILLISECONDS = 100,
    MAX_PATH_LENGTH = 1024,
    LAST_TO_SHUT_DOWN = 0x100,
    /* Stalls are counted in looks, so that a pause of the whole machine is none. */
    LOOKS_BEFORE_RESCUE = 2,
    LOOKS_BEFORE_KILLING = 10,
};

enum {
    EXIT_NOTHING_HELD = 0,
    EXIT_CANNOT_WATCH = 1,
    EXIT_RESUMED = 3,
};

struct guardian_share {
    HANDLE holds; /* the sampler's handle of their section */
    char holds_path[MAX_PATH_LENGTH];
    struct reader_table readers;
};

static HANDLE parse_handle(const char *number)
{
    return (HANDLE)strtoull(number, NULL, 10);
}

static void watch(HANDLE sampler, struct suspend_record *record, const struct native *native)
{
    uint64_t last = 0;
    unsigned looks = 0;
    while (WaitForSingleObject(sampler, LOOK_MILLISECONDS) == WAIT_TIMEOUT) {
        uint64_t hold = hold_current(record);
        looks = hold && hold == last ? looks + 1 : 0;
        last = hold;
        if (looks < LOOKS_BEFORE_RESCUE || hold_rescue(record, native, sampler, hold) ||
            looks < LOOKS_BEFORE_KILLING)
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
    struct guardian_share *share = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, sizeof(*share));
    if (!share || !context_readers_serve(&share->readers))
        return EXIT_CANNOT_WATCH;
    CLEANUP(suspend_file_destroy) struct suspend_file holds = {0};
    if (!suspend_file_join(&holds, native_take_handle(sampler, share->holds), share->holds_path) ||
        !SetEvent(ready))
        return EXIT_CANNOT_WATCH;
    watch(sampler, &holds.record->suspend, &native);
    return suspension_undo(&holds.record->suspend, &native) ? EXIT_RESUMED : EXIT_NOTHING_HELD;
}

static struct error *spawn(struct guardian *guardian, HANDLE ready, struct log *log)
{
    AUTO_FREE char *program = os_program_path();
    AUTO_FREE char *line =
        heap_format("stackout " WATCHDOG_FLAG " %lu %" PRIuPTR " %" PRIuPTR, GetCurrentProcessId(),
                    (uintptr_t)guardian->section, (uintptr_t)ready);
    struct helper_process started;
    TRY(helper_process_start(&(struct helper_process_plan){"guardian", program, line, NULL},
                             &started));
    if (started.is_in_our_job)
        log_warning(log, "the guardian cannot leave the job that stackout runs in; ending that "
                         "whole job at once could leave a thread of the target suspended");
    guardian->process = started.process;
    guardian->pid = started.pid;
    return NULL;
}

static struct error *connect_to(struct guardian *guardian)
{
    context_readers_connect(&guardian->readers, guardian->process, &guardian->share->readers);
    guardian->thread = OpenThread(SYNCHRONIZE, FALSE, guardian->holds.record->guardian_tid);
    return guardian->thread ? NULL : api_error(GetLastError(), "opening the guardian's thread");
}

struct error *guardian_start(struct guardian *guardian, struct log *log)
{
    guardian_dismiss(guardian);
    TRY(suspend_file_create(&guardian->holds, log));
    guardian->section = CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0,
                                           sizeof(*guardian->share), NULL);
    if (guardian->section)
        guardian->share = MapViewOfFile(guardian->section, FILE_MAP_WRITE, 0, 0, 0);
    AUTO_HANDLE HANDLE ready = guardian->share ? CreateEventW(NULL, TRUE, FALSE, NULL) : NULL;
    if (!ready)
        return api_error(GetLastError(), "sharing memory with the guardian process");
    guardian->share->holds = guardian->holds.section;
    snprintf(guardian->share->holds_path, MAX_PATH_LENGTH, "%s", guardian->holds.path ?: "");
    TRY(spawn(guardian, ready, log));
    DWORD woken =
        WaitForMultipleObjects(2, (HANDLE[]){guardian->process, ready}, FALSE, START_MILLISECONDS);
    if (woken == WAIT_OBJECT_0 + 1)
        return connect_to(guardian);
    DWORD code = 0;
    GetExitCodeProcess(guardian->process, &code);
    return woken == WAIT_OBJECT_0
               ? error_new("the guardian process ended at once, with the code 0x%lx", code)
               : error_new("the guardian process did not answer in %d s",
                           START_MILLISECONDS / 1000);
}

bool guardian_dismiss(struct guardian *guardian)
{
    /* Our program's file cannot be deleted until it has gone. */
    bool stays = guardian->process && TerminateProcess(guardian->process, EXIT_NOTHING_HELD) &&
                 WaitForSingleObject(guardian->process, END_MILLISECONDS) == WAIT_TIMEOUT &&
                 context_readers_are_reading(&guardian->readers);
    context_readers_disconnect(&guardian->readers);
    suspend_file_destroy(&guardian->holds);
    if (guardian->share)
        UnmapViewOfFile(guardian->share);
    api_close_pointer(&guardian->process);
    api_close_pointer(&guardian->thread);
    api_close_pointer(&guardian->section);
    *guardian = (struct guardian){.readers = guardian->readers};
    return !stays;
}
