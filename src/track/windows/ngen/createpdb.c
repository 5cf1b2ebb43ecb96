/* The variables are those that PerfView's SymbolReader.cs gives ngen.exe. */
#include "track/windows/ngen/createpdb.h"

#include "base/shell.h"
#include "os/os.h"
#include "os/windows/background_job.h"
#include "track/windows/ngen/pdb_folder.h"

#define POLL_INTERVAL (100 * MILLISECOND)
#define MAX_CPU_TIME (60 * SECOND)
#define MAX_RUN_TIME (600 * SECOND)
/* These count from the end of the sampling. */
#define LOW_PRIORITY_TIME (5 * SECOND)
#define MAX_FINAL_TIME (30 * SECOND)

static struct error *check_time(const struct createpdb_schedule *schedule, uint64_t began)
{
    uint64_t end = schedule->sampling_end;
    uint64_t now = os_monotonic_time();
    return schedule->is_cancelled || now > began + MAX_RUN_TIME ||
                   (end && now > end + MAX_FINAL_TIME) ||
                   (schedule->deadline && now > schedule->deadline)
               ? error_new("ngen.exe did not finish in time")
               : NULL;
}

/* On a server at 100% CPU the lowest priority gets no time at all, and the names would be lost. */
static struct error *await(const struct background_job *job, struct createpdb_schedule *schedule)
{
    uint64_t began = os_monotonic_time();
    DWORD code;
    do {
        TRY(check_time(schedule, began));
        uint64_t end = schedule->sampling_end;
        schedule->is_starved |= end && os_monotonic_time() > MAX(began, end) + LOW_PRIORITY_TIME;
        if (schedule->is_starved)
            background_job_raise_priority(job);
    } while (!background_job_wait(job, POLL_INTERVAL, &code));
    return code ? error_new("ngen.exe failed with the exit code 0x%lx", code) : NULL;
}

static struct error *run_into(const char *folder, const char *ngen,
                              const struct native_image *image, struct createpdb_schedule *schedule)
{
    AUTO_FREE char *temporary = os_temporary_path("");
    AUTO_FREE char *path = heap_format("PATH=%s\\System32;%s", image->windows, image->framework);
    AUTO_FREE char *root = heap_format("SystemRoot=%s", image->windows);
    AUTO_FREE char *tmp = heap_format("TMP=%s", temporary);
    AUTO_FREE char *windir = heap_format("windir=%s", image->windows);
    /* Version 4.0 needs the local worker and later ones fail with it. Only they write this file. */
    AUTO_FREE char *auxiliary = heap_format("%s.aux", image->path);
    const char *variables[] = {"COMPLUS_NGenEnableCreatePdb=1",
                               os_file_exists(auxiliary) ? "COMPLUS_NGenLocalWorker=0"
                                                         : "COMPLUS_NGenLocalWorker=1",
                               path,
                               root,
                               tmp,
                               windir,
                               NULL};
    char *arguments[] = {(char *)"createpdb", image->path, (char *)folder, NULL};
    struct background_command command = {ngen, arguments, variables, image->framework,
                                         .max_cpu_time = MAX_CPU_TIME};
    CLEANUP(background_job_deinit) struct background_job job;
    TRY(background_job_start(&command, &job));
    return await(&job, schedule);
}

static struct error *run(const char *ngen, const struct native_image *image,
                         struct createpdb_schedule *schedule, struct buffer *pdb)
{
    TRY(check_time(schedule, os_monotonic_time()));
    CLEANUP(pdb_folder_deinit) struct pdb_folder folder;
    TRY(pdb_folder_create(&folder));
    TRY(run_into(folder.path, ngen, image, schedule));
    return pdb_folder_read(&folder, pdb);
}

struct error *createpdb_run(const struct native_image *image, struct createpdb_schedule *schedule,
                            struct buffer *pdb)
{
    AUTO_FREE char *ngen = heap_format("%s\\ngen.exe", image->framework);
    struct error *error = run(ngen, image, schedule, pdb);
    if (!error)
        return NULL;
    AUTO_FREE char *program = shell_quote_path(ngen, "ngen.exe");
    AUTO_FREE char *argument = shell_quote_path(image->path, "IMAGE");
    return error_add(error,
                     "on this machine, run: %s createpdb %s FOLDER; then give --symbols FOLDER",
                     program, argument);
}
