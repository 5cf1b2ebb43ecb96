#include "os/daemon.h"

#include "os/os.h"
#include "os/windows/api.h"

#define STOP_TIMEOUT (60 * SECOND)
#define STARTUP_CHECK_TIME (2 * SECOND)
#define POLL_INTERVAL (100 * MILLISECOND)

enum {
    RESTART_MILLISECONDS = 10000,
    DAY_SECONDS = 24 * 60 * 60,
};

static struct error *explain(DWORD code, const char *verb, const char *name)
{
    struct error *error = error_wrap(api_error(code, "asking the service manager"),
                                     "cannot %s the service %s", verb, name);
    if (code == ERROR_ACCESS_DENIED)
        return error_add(error, "open the prompt with \"Run as administrator\"");
    if (code == ERROR_SERVICE_EXISTS)
        return error_add(error, "remove it with --uninstall, or choose another --service-name");
    if (code == ERROR_SERVICE_MARKED_FOR_DELETE)
        return error_add(error, "close the Services window, which keeps the old one alive");
    return error_add(error, "see the services that are installed: sc.exe query state= all");
}

/* Whether it was stopped before the time was up. */
static bool stops_within(SC_HANDLE service, uint64_t time)
{
    SERVICE_STATUS status;
    for (uint64_t end = os_monotonic_time() + time; os_monotonic_time() < end;
         os_sleep(POLL_INTERVAL)) {
        if (!QueryServiceStatus(service, &status) || status.dwCurrentState == SERVICE_STOPPED)
            return true;
    }
    return false;
}

static void describe(SC_HANDLE service)
{
    SC_ACTION restart = {SC_ACTION_RESTART, RESTART_MILLISECONDS};
    ChangeServiceConfig2W(service, SERVICE_CONFIG_DESCRIPTION,
                          &(SERVICE_DESCRIPTIONW){L"Records where a service spends its time."});
    ChangeServiceConfig2W(service, SERVICE_CONFIG_FAILURE_ACTIONS,
                          &(SERVICE_FAILURE_ACTIONSW){DAY_SECONDS, NULL, NULL, 1, &restart});
    ChangeServiceConfig2W(service, SERVICE_CONFIG_FAILURE_ACTIONS_FLAG,
                          &(SERVICE_FAILURE_ACTIONS_FLAG){TRUE});
}

struct error *daemon_install(const char *name, char *const *arguments)
{
    AUTO_FREE char *program = os_program_path();
    CLEANUP(buffer_deinit) struct buffer line = {0};
    api_append_command(&line, program, arguments);
    AUTO_FREE wchar_t *wide_line = api_widen(buffer_string(&line));
    AUTO_FREE wchar_t *wide_name = api_widen(name);
    AUTO_SERVICE SC_HANDLE manager = OpenSCManagerW(NULL, NULL, SC_MANAGER_CREATE_SERVICE);
    AUTO_SERVICE SC_HANDLE service =
        manager ? CreateServiceW(manager, wide_name, wide_name, SERVICE_ALL_ACCESS,
                                 SERVICE_WIN32_OWN_PROCESS, SERVICE_AUTO_START,
                                 SERVICE_ERROR_NORMAL, wide_line, NULL, NULL, NULL, NULL, NULL)
                : NULL;
    if (!service)
        return explain(GetLastError(), "install", name);
    struct error *error = NULL;
    if (!StartServiceW(service, 0, NULL))
        error = explain(GetLastError(), "start", name);
    else if (stops_within(service, STARTUP_CHECK_TIME))
        error = error_new("the service %s stopped at once, and so is not installed", name);
    if (error)
        DeleteService(service);
    else
        describe(service);
    return error;
}

static bool runs_an_agent(SC_HANDLE service)
{
    DWORD size = 0;
    QueryServiceConfigW(service, NULL, 0, &size);
    AUTO_FREE QUERY_SERVICE_CONFIGW *settings = heap_allocate(1, size + sizeof(*settings));
    return QueryServiceConfigW(service, settings, size, &size) &&
           wcsstr(settings->lpBinaryPathName, L" --" DAEMON_FLAG);
}

struct error *daemon_remove(const char *name)
{
    AUTO_FREE wchar_t *wide_name = api_widen(name);
    AUTO_SERVICE SC_HANDLE manager = OpenSCManagerW(NULL, NULL, SC_MANAGER_CONNECT);
    DWORD rights = SERVICE_STOP | SERVICE_QUERY_STATUS | SERVICE_QUERY_CONFIG | DELETE;
    AUTO_SERVICE SC_HANDLE service = manager ? OpenServiceW(manager, wide_name, rights) : NULL;
    if (!service)
        return explain(GetLastError(), "remove", name);
    if (!runs_an_agent(service))
        return error_add(error_new("cannot remove the service %s: it is not stackout's", name),
                         "--service-name is the agent's own name, not its target's");
    ControlService(service, SERVICE_CONTROL_STOP, &(SERVICE_STATUS){0});
    bool has_stopped = stops_within(service, STOP_TIMEOUT);
    if (!DeleteService(service))
        return explain(GetLastError(), "remove", name);
    return has_stopped ? NULL : error_new("the service %s will go once it has stopped", name);
}

struct daemon {
    bool (*work)(void *context);
    void *context;
    SERVICE_STATUS_HANDLE handle;
};

/* Windows calls the service's main function with no argument of ours. */
static struct daemon *the_daemon(void)
{
    static struct daemon daemon;
    return &daemon;
}

static void report(DWORD state, bool has_failed)
{
    SERVICE_STATUS status = {
        .dwServiceType = SERVICE_WIN32_OWN_PROCESS,
        .dwCurrentState = state,
        .dwControlsAccepted =
            state == SERVICE_RUNNING ? SERVICE_ACCEPT_STOP | SERVICE_ACCEPT_SHUTDOWN : 0,
        .dwWin32ExitCode = has_failed ? ERROR_SERVICE_SPECIFIC_ERROR : NO_ERROR,
        .dwServiceSpecificExitCode = has_failed,
        .dwWaitHint = state == SERVICE_STOP_PENDING ? api_milliseconds(STOP_TIMEOUT) : 0,
    };
    SetServiceStatus(the_daemon()->handle, &status);
}

static void WINAPI on_control(DWORD control)
{
    if (control != SERVICE_CONTROL_STOP && control != SERVICE_CONTROL_SHUTDOWN)
        return;
    report(SERVICE_STOP_PENDING, false);
    api_request_stop();
}

static void WINAPI serve(DWORD count, wchar_t **arguments)
{
    struct daemon *daemon = the_daemon();
    daemon->handle = RegisterServiceCtrlHandlerW(count ? arguments[0] : L"", on_control);
    report(SERVICE_RUNNING, false);
    report(SERVICE_STOPPED, !daemon->work(daemon->context));
}

struct error *daemon_run(bool (*work)(void *context), void *context)
{
    *the_daemon() = (struct daemon){.work = work, .context = context};
    const SERVICE_TABLE_ENTRYW table[] = {{L"", serve}, {0}};
    if (StartServiceCtrlDispatcherW(table))
        return NULL;
    return error_add(api_error(GetLastError(), "joining the service manager"),
                     "--" DAEMON_FLAG " is for Windows to give; use --install");
}
