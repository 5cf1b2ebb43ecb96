/* Lets a test write the events of a self-test's workload, whose ids it cannot know ahead. It stands
 * in two of the program's own calls, through the linker's --wrap.
 *
 * With "stages_workload", the ids appear in the settings "fact_N" and then "workload_pid", and the
 * self-test waits for "staged". script.etl is replayed once the sampling has started. The variables
 * STAND_IN and STAND_IN_ARGUMENT replace the workload's command. */
#include "collect/members/members.h"
#include "doctor/windows/workload.h"
#include "machine.h"

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names */
__typeof__(workload_start) __real_workload_start, __wrap_workload_start;
__typeof__(members_start) __real_members_start, __wrap_members_start;

struct error *__wrap_workload_start(const char *program, char *const *arguments,
                                    struct workload *workload)
{
    AUTO_FREE char *stand_in = os_environment("STAND_IN");
    AUTO_FREE char *argument = os_environment("STAND_IN_ARGUMENT");
    TRY(__real_workload_start(stand_in ?: program,
                              stand_in ? (char *[]){argument, NULL} : arguments, workload));
    if (!fake_get("stages_workload"))
        return NULL;
    for (unsigned index = 0; index < WORKLOAD_VALUES; index++) {
        AUTO_FREE char *setting = heap_format("fact_%u", index);
        fake_set(setting, (ULONG)workload->values[index]);
    }
    fake_set("workload_pid", workload->pid);
    while (fake_get("staged") != workload->pid)
        Sleep(10);
    return NULL;
}

struct error *__wrap_members_start(struct members *members)
{
    TRY(__real_members_start(members));
    AUTO_FREE char *script = fake_path("script.etl");
    AUTO_FREE char *replay = fake_path("replay.etl");
    return os_file_exists(script) ? os_file_rename(script, replay) : NULL;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
