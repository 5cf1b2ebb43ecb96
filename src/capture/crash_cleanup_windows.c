/* The cleanup process is Windows' own cmd.exe, so "taskkill /im stackout.exe" does not end it. It
 * waits for a line on a pipe that only we hold open. If we die, the pipe closes, and it runs this
 * program once more with CLEANUP_FLAG and our pid. */
#include "capture/crash_cleanup.h"

#include "capture/helper_process_windows.h"
#include "capture/suspend/suspend_file.h"
#include "os/os.h"
#include "process/etw/claim.h"

#define CLEANUP_FLAG "--clean-up-after"
/* cmd.exe would expand a %NAME% in the path, but does not expand a variable's value again. */
#define PROGRAM_VARIABLE "STACKOUT_CLEANER"

enum {
    END_MILLISECONDS = 1000,
    EXIT_MILLISECONDS = 30000, /* a killed process has to leave the kernel first */
};

struct crash_cleanup {
    HANDLE process;
    HANDLE pipe;
};

static void clean_up(struct log *log)
{
    suspend_file_recover(log);
    struct etw_calls calls = etw_calls();
    etw_claim_stop_orphans(&calls, log);
}

/* Signing out ends the cleanup process too. */
static void stop_own_sessions(void)
{
    struct etw_calls calls = etw_calls();
    etw_claim_stop_own(&calls);
}

static struct error *spawn(struct crash_cleanup *cleanup, struct log *log)
{
    AUTO_HANDLE HANDLE input = NULL;
    if (!CreatePipe(&input, &cleanup->pipe, NULL, 0) ||
        !SetHandleInformation(input, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))
        return api_error(GetLastError(), "making a pipe");
    AUTO_FREE char *program = os_program_path();
    AUTO_FREE wchar_t *wide_program = api_widen(program);
    AUTO_FREE char *shell = api_system_path("cmd.exe");
    AUTO_FREE char *line = heap_format("cmd.exe /d /e:on /v:off /s /c \"set /p line=& "
                                       "\"%%" PROGRAM_VARIABLE "%%\" " CLEANUP_FLAG " %lu\"",
                                       GetCurrentProcessId());
    struct helper_process started;
    SetEnvironmentVariableW(L"" PROGRAM_VARIABLE, wide_program);
    struct error *error = helper_process_start(
        &(struct helper_process_plan){"cleanup", shell, line, input}, &started);
    SetEnvironmentVariableW(L"" PROGRAM_VARIABLE, NULL);
    if (error)
        return error;
    cleanup->process = started.process;
    log_info(log, "the cleanup process is cmd.exe (pid %u)%s", started.pid,
             started.is_in_our_job ? ", and cannot leave the job that stackout runs in" : "");
    return NULL;
}

struct crash_cleanup *crash_cleanup_start(struct log *log)
{
    clean_up(log);
    api_set_termination_handler(stop_own_sessions);
    /* Wine would start a desktop for the window, which keeps our pipes open after we have gone. */
    if (!etw_calls().is_wine)
        api_watch_sign_out();
    struct crash_cleanup *cleanup = heap_allocate(1, sizeof(*cleanup));
    struct error *error = spawn(cleanup, log);
    if (error)
        log_failure(log, error_add(error, "if stackout is killed, run: stackout doctor"));
    return cleanup;
}

void crash_cleanup_stop(struct crash_cleanup *cleanup)
{
    if (!cleanup)
        return;
    if (cleanup->process && TerminateProcess(cleanup->process, 0))
        WaitForSingleObject(cleanup->process, END_MILLISECONDS);
    api_close_pointer(&cleanup->process);
    api_close_pointer(&cleanup->pipe);
    free(cleanup);
}

static int clean_up_after(char **arguments)
{
    /* The pipe may have closed before the handles that mark its sessions as in use. */
    AUTO_HANDLE HANDLE killed = OpenProcess(SYNCHRONIZE, FALSE, strtoul(arguments[0], NULL, 10));
    if (killed)
        WaitForSingleObject(killed, EXIT_MILLISECONDS);
    clean_up(&(struct log){log_ignore});
    return 0;
}

struct helper_program crash_cleanup_helper(void)
{
    return (struct helper_program){CLEANUP_FLAG, 1, .main = clean_up_after};
}
