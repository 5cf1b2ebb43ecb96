#include "doctor/windows/workload.h"

#include <inttypes.h>
#include <string.h>

#include "os/os.h"

#define READY "ready"
#define START_TIME (8 * SECOND)
#define POLL_INTERVAL (10 * MILLISECOND)
#define MAX_CPU_TIME (60 * SECOND)

enum {
    LINE_BYTES = 256,
};

static struct error *read_line(const struct workload *workload, HANDLE pipe, char line[LINE_BYTES])
{
    uint64_t deadline = os_monotonic_time() + START_TIME;
    for (;;) {
        DWORD code;
        bool has_exited = background_job_wait(&workload->job, POLL_INTERVAL, &code);
        PeekNamedPipe(pipe, line, LINE_BYTES - 1, NULL, NULL, NULL);
        if (strchr(line, '\n'))
            break;
        if (has_exited)
            return error_new("it exited at once, with the code 0x%lx", code);
        if (os_monotonic_time() > deadline)
            return error_new("it was not ready within %llu s", START_TIME / SECOND);
    }
    return strncmp(line, READY, strlen(READY)) == 0
               ? NULL
               : error_new("it printed: %.*s", (int)strcspn(line, "\r\n"), line);
}

static struct error *start(const char *program, char *const *arguments, struct workload *workload)
{
    if (!os_file_exists(program))
        return error_new("this Windows does not have it");
    AUTO_HANDLE HANDLE pipe = NULL;
    AUTO_HANDLE HANDLE output = NULL;
    if (!CreatePipe(&pipe, &output, NULL, 0) ||
        !SetHandleInformation(output, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))
        return api_error(GetLastError(), "making a pipe");
    AUTO_FREE char *folder = api_system_path("");
    struct background_command command = {program,          arguments,
                                         .folder = folder, .max_cpu_time = MAX_CPU_TIME,
                                         .output = output, .has_normal_priority = true};
    TRY(background_job_start(&command, &workload->job));
    workload->pid = GetProcessId(workload->job.process);
    char line[LINE_BYTES] = "";
    TRY(read_line(workload, pipe, line));
    char *rest = line + strlen(READY);
    for (size_t index = 0; index < WORKLOAD_VALUES; index++)
        workload->values[index] = strtoull(rest, &rest, 10);
    return NULL;
}

struct error *workload_start(const char *program, char *const *arguments, struct workload *workload)
{
    *workload = (struct workload){0};
    struct error *error = start(program, arguments, workload);
    if (!error)
        return NULL;
    AUTO_FREE char *cause = error_flatten(error);
    error_free(error);
    return error_new("cannot use %s: %s", program, cause);
}

void workload_deinit(struct workload *workload)
{
    background_job_deinit(&workload->job);
}

void workload_announce(const uint64_t values[WORKLOAD_VALUES])
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_append_text(&line, READY);
    for (size_t index = 0; values && index < WORKLOAD_VALUES; index++)
        buffer_format(&line, " %" PRIu64, values[index]);
    buffer_append_byte(&line, '\n');
    WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), line.bytes, (DWORD)line.size, &(DWORD){0}, NULL);
}
