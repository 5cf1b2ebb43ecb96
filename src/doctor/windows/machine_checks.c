#include "doctor/windows/machine_checks.h"

#include "capture/suspend/suspend_file.h"
#include "doctor/windows/builtin_workloads.h"
#include "doctor/windows/workload.h"
#include "os/windows/security.h"
#include "process/etw/claim.h"
#include "process/windows/process_snapshot.h"
#include "process/windows/remote.h"

#define CLEANING_TIME (5 * SECOND)
#define START_TIME (500 * MILLISECOND)
#define POLL_INTERVAL (20 * MILLISECOND)

/* A cleanup process that has run this program before the kill would die with it, by that name. */
static struct error *check_waiting(uint32_t workload, struct checks *checks)
{
    os_sleep(START_TIME);
    CLEANUP(process_snapshot_deinit) struct process_snapshot snapshot = {0};
    TRY(process_snapshot_take(&snapshot));
    AUTO_FREE char *program = os_program_path();
    uint32_t cleanup = 0;
    bool has_run = false;
    array_each (process, &snapshot.entries) {
        AUTO_FREE char *name = process_snapshot_name(process);
        if (process->parent == workload && api_same_name(name, "cmd.exe"))
            cleanup = process->pid;
        has_run |=
            cleanup && process->parent == cleanup && api_same_name(name, api_file_name(program));
    }
    bool waits = cleanup && !has_run;
    checks_add(checks, check_passes_if(waits), "cleaner", "cmd.exe %s for the kill",
               waits ? "waits" : "does not wait");
    return NULL;
}

struct error *check_cleanup(const struct scenario *scenario, const struct engine *engine,
                            struct self_test *test)
{
    (void)scenario;
    (void)engine;
    *test = (struct self_test){.outcome = SELF_TEST_UNAVAILABLE};
    AUTO_FREE char *program = os_program_path();
    CLEANUP(workload_deinit) struct workload workload;
    test->error = workload_start(
        program, (char *[]){SELF_TEST_COMMAND, SELF_TEST_WORK_FLAG, WORK_SESSION, NULL}, &workload);
    if (test->error)
        return NULL;
    struct etw_calls calls = etw_calls();
    struct etw_claim claim = etw_claim_of_slot((unsigned)workload.values[0]);
    struct etw_properties properties;
    bool was_running = !etw_claim_query(&calls, &claim, &properties);
    checks_add(&test->checks, check_passes_if(was_running), "session",
               "another stackout's session is %s", was_running ? "recognised" : "not recognised");
    TRY(check_waiting(workload.pid, &test->checks));
    uint64_t began = os_monotonic_time();
    TerminateProcess(workload.job.process, 1);
    bool is_running = was_running;
    while (is_running && os_monotonic_time() < began + CLEANING_TIME) {
        os_sleep(POLL_INTERVAL);
        is_running = !etw_claim_query(&calls, &claim, &properties);
    }
    checks_add(&test->checks, check_passes_if(!is_running), "cleaner",
               "%.1f s after it, the session %s", (double)(os_monotonic_time() - began) / SECOND,
               is_running ? "still runs" : "has stopped");
    etw_claim_stop_orphans(&calls, &(struct log){log_ignore});
    self_test_conclude(test);
    return NULL;
}

static DWORD WINAPI await_event(void *event)
{
    return WaitForSingleObject(event, INFINITE);
}

static bool ends_within(HANDLE thread, uint64_t time)
{
    return WaitForSingleObject(thread, api_milliseconds(time)) == WAIT_OBJECT_0;
}

static struct error *kill_holder(HANDLE thread, HANDLE event, struct self_test *test)
{
    AUTO_FREE char *program = os_program_path();
    AUTO_FREE char *tid = heap_format("%lu", GetThreadId(thread));
    CLEANUP(workload_deinit) struct workload workload;
    test->error = workload_start(
        program, (char *[]){SELF_TEST_COMMAND, SELF_TEST_WORK_FLAG, WORK_HOLD, tid, NULL},
        &workload);
    if (test->error)
        return NULL;
    SetEvent(event);
    TRY(check_waiting(workload.pid, &test->checks));
    bool is_held = !ends_within(thread, 0);
    checks_add(&test->checks, check_passes_if(is_held), "hold", "a thread is %sheld, %s",
               is_held ? "" : "not ",
               workload.values[0] ? "through a state-change object" : "by a plain suspension");
    /* Windows is to undo such a suspension without the cleanup process, which is in the job. */
    uint64_t began = os_monotonic_time();
    if (workload.values[0])
        TerminateJobObject(workload.job.job, 1);
    else
        TerminateProcess(workload.job.process, 1);
    bool has_run = ends_within(thread, CLEANING_TIME);
    checks_add(&test->checks, check_passes_if(has_run), "hold", "%.1f s after the kill, it %s",
               (double)(os_monotonic_time() - began) / SECOND,
               has_run ? "runs again" : "is still suspended");
    self_test_conclude(test);
    return NULL;
}

struct error *check_resumption(const struct scenario *scenario, const struct engine *engine,
                               struct self_test *test)
{
    (void)scenario;
    (void)engine;
    *test = (struct self_test){.outcome = SELF_TEST_UNAVAILABLE};
    AUTO_HANDLE HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    AUTO_HANDLE HANDLE thread = event ? CreateThread(NULL, 0, await_event, event, 0, NULL) : NULL;
    if (!thread)
        return api_error(GetLastError(), "starting a thread");
    struct error *error = kill_holder(thread, event, test);
    suspend_file_recover(&(struct log){log_ignore});
    SetEvent(event);
    ResumeThread(thread);
    ends_within(thread, START_TIME);
    return error;
}

static void check_barrier(uint32_t pid, const char *name, enum remote_barrier expected,
                          const char *what, struct checks *checks)
{
    CLEANUP(remote_close) struct remote remote;
    struct error *error = remote_open_any(pid, &remote);
    if (error)
        checks_add(checks, CHECK_FAILED, "process", "%s: %s", name, error->lines.items[0]);
    else
        checks_add(checks, check_passes_if(remote.barrier == expected), "process", "%s is %s %s",
                   name, remote.barrier == expected ? "known" : "not known", what);
    error_free(error);
}

struct error *check_barriers(const struct scenario *scenario, const struct engine *engine,
                             struct self_test *test)
{
    (void)scenario;
    (void)engine;
    *test = (struct self_test){.outcome = SELF_TEST_UNAVAILABLE};
    security_enable_privilege(SE_DEBUG_NAME);
    CLEANUP(process_snapshot_deinit) struct process_snapshot snapshot = {0};
    TRY(process_snapshot_take(&snapshot));
    array_each (process, &snapshot.entries) {
        AUTO_FREE char *name = process_snapshot_name(process);
        if (api_same_name(name, "lsass.exe"))
            check_barrier(process->pid, name, REMOTE_CREDENTIALS, "to hold credentials",
                          &test->checks);
        else if (process->pid == SYSTEM_PID || api_same_name(name, "Registry"))
            check_barrier(process->pid, name, REMOTE_KERNEL_ONLY, "to run only in the kernel",
                          &test->checks);
    }
    if (test->checks.list.count)
        self_test_conclude(test);
    else
        test->error = error_new("there is neither lsass.exe nor a System process");
    return NULL;
}
