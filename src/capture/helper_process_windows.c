#include "capture/helper_process_windows.h"

#include <string.h>

static bool create(const struct helper_process_plan *plan, DWORD flags,
                   PROCESS_INFORMATION *started)
{
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    AUTO_FREE void *attributes = heap_allocate(1, size);
    InitializeProcThreadAttributeList(attributes, 1, 0, &size);
    STARTUPINFOEXW startup = {
        {.cb = sizeof(startup), .dwFlags = STARTF_FORCEOFFFEEDBACK, .hStdInput = plan->input},
        attributes};
    if (plan->input) {
        startup.StartupInfo.dwFlags |= STARTF_USESTDHANDLES;
        UpdateProcThreadAttribute(attributes, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                  &startup.StartupInfo.hStdInput, sizeof(HANDLE), NULL, NULL);
    }
    AUTO_FREE wchar_t *program = api_path(plan->program);
    AUTO_FREE wchar_t *line = api_widen(plan->line);
    /* The user's folder may be on a share, or be about to be deleted. */
    AUTO_FREE char *system = api_system_path("");
    AUTO_FREE wchar_t *folder = api_widen(system);
    flags |= DETACHED_PROCESS | EXTENDED_STARTUPINFO_PRESENT | CREATE_NEW_PROCESS_GROUP |
             HIGH_PRIORITY_CLASS;
    bool is_created = CreateProcessW(program, line, NULL, NULL, plan->input != NULL, flags, NULL,
                                     folder, &startup.StartupInfo, started);
    DWORD code = GetLastError();
    DeleteProcThreadAttributeList(attributes);
    SetLastError(code);
    return is_created;
}

struct error *helper_process_start(const struct helper_process_plan *plan,
                                   struct helper_process *helper)
{
    PROCESS_INFORMATION started;
    bool has_left_job = create(plan, CREATE_BREAKAWAY_FROM_JOB, &started);
    if (!has_left_job && !create(plan, 0, &started))
        return api_error(GetLastError(), "starting the %s process", plan->role);
    CloseHandle(started.hThread);
    *helper = (struct helper_process){started.hProcess, started.dwProcessId, !has_left_job};
    return NULL;
}
