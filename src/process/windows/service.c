#include "process/windows/service.h"

#include "base/buffer.h"
#include "base/shell.h"
#include "os/os.h"
#include "os/windows/security.h"
#include "process/windows/refusal.h"
#include <errno.h>

enum {
    MAX_NAME_LENGTH = 256,
    MAX_CONFIGURATION_BYTES = 8 << 10, /* as documented for QueryServiceConfig */
    MAX_SERVICE_LIST_SIZE = 256 << 10, /* and for EnumServicesStatusEx */
};

/* Returns an error code. An open handle would keep an installer from deleting the service. */
static DWORD query_status(SC_HANDLE manager, const char *key, SERVICE_STATUS_PROCESS *status)
{
    AUTO_FREE wchar_t *wide = api_widen(key);
    AUTO_SERVICE SC_HANDLE handle = OpenServiceW(manager, wide, SERVICE_QUERY_STATUS);
    DWORD size;
    return handle && QueryServiceStatusEx(handle, SC_STATUS_PROCESS_INFO, (BYTE *)status,
                                          sizeof(*status), &size)
               ? ERROR_SUCCESS
               : GetLastError();
}

static bool is_disabled(const struct service *service)
{
    AUTO_FREE wchar_t *wide = api_widen(service->name);
    AUTO_SERVICE SC_HANDLE handle = OpenServiceW(service->manager, wide, SERVICE_QUERY_CONFIG);
    DWORD size = MAX_CONFIGURATION_BYTES;
    AUTO_FREE QUERY_SERVICE_CONFIGW *configuration = heap_allocate(1, size);
    return handle && QueryServiceConfigW(handle, configuration, size, &size) &&
           configuration->dwStartType == SERVICE_DISABLED;
}

/* A key wins over another service's display name. */
static char *key_of(SC_HANDLE manager, const char *name)
{
    AUTO_FREE wchar_t *given = api_widen(name);
    wchar_t display[MAX_NAME_LENGTH + 1];
    wchar_t key[MAX_NAME_LENGTH + 1];
    DWORD display_length = COUNT_OF(display);
    DWORD key_length = COUNT_OF(key);
    bool is_key = GetServiceDisplayNameW(manager, given, display, &display_length);
    if (!GetServiceKeyNameW(manager, is_key ? display : given, key, &key_length))
        return heap_string(name);
    AUTO_FREE char *found = api_narrow(key, -1);
    return heap_string(!is_key || api_same_name(found, name) ? found : name);
}

static struct error *explain_failure(const char *name, DWORD code)
{
    struct error *error = api_error(code, "asking the service manager");
    if (code == ERROR_SERVICE_DOES_NOT_EXIST || code == ERROR_INVALID_NAME) {
        error_wrap(error, "cannot attach to service %s: there is no such service", name);
        return error_add(error, "see the services that are running: stackout ps");
    }
    bool needs_elevation = code == ERROR_ACCESS_DENIED && !security_is_elevated();
    error_wrap(error, "cannot attach to service %s: %s", name,
               needs_elevation ? "stackout is not elevated" : "its process cannot be found out");
    return error_add(error, needs_elevation ? REFUSAL_ELEVATE
                                            : "give its process with -p or --process instead");
}

static struct error *explain_stop(const struct service *service,
                                  const SERVICE_STATUS_PROCESS *status)
{
    const char *name = service->name;
    DWORD code = status->dwWin32ExitCode;
    struct error *error = code == ERROR_SERVICE_SPECIFIC_ERROR
                              ? error_new("its last run failed with its own code %lu",
                                          status->dwServiceSpecificExitCode)
                          : code && code != ERROR_SERVICE_NEVER_STARTED
                              ? api_error(code, "its last run")
                              : error_new("the service manager has no process for it");
    error->code = ESRCH;
    bool disabled = is_disabled(service);
    AUTO_FREE char *quoted = shell_quote(name, "NAME");
    error_wrap(error, "cannot attach to service %s: it is %s", name,
               disabled ? "disabled" : "stopped");
    if (disabled)
        error_add(error, "enable it with: sc.exe config %s start= demand", quoted);
    return error_add(error, "start it with: net start %s", quoted);
}

struct error *service_init(struct service *service, const char *name)
{
    *service = (struct service){.manager = OpenSCManagerW(NULL, NULL, SC_MANAGER_CONNECT)};
    if (!service->manager)
        return explain_failure(name, GetLastError());
    service->name = key_of(service->manager, name);
    SERVICE_STATUS_PROCESS status = {0};
    DWORD code = query_status(service->manager, service->name, &status);
    if (code)
        return explain_failure(name, code);
    if (status.dwServiceType & SERVICE_DRIVER) {
        struct error *error =
            error_new("cannot attach to service %s: it is a driver", service->name);
        error_add(error, "a driver has no process: it runs in those that call it");
        return error_add(error, "profile one of those: the etw engine shows drivers in its stacks");
    }
    return status.dwCurrentState == SERVICE_STOPPED ? explain_stop(service, &status) : NULL;
}

void service_deinit(struct service *service)
{
    api_close_service_pointer(&service->manager);
    free(service->name);
}

uint32_t service_pid(const struct service *service)
{
    SERVICE_STATUS_PROCESS status = {0};
    return query_status(service->manager, service->name, &status) ||
                   status.dwCurrentState == SERVICE_STOPPED
               ? 0
               : status.dwProcessId;
}

uint64_t service_restart_delay(const struct service *service)
{
    AUTO_FREE wchar_t *wide = api_widen(service->name);
    AUTO_SERVICE SC_HANDLE handle = OpenServiceW(service->manager, wide, SERVICE_QUERY_CONFIG);
    DWORD size = MAX_CONFIGURATION_BYTES;
    AUTO_FREE SERVICE_FAILURE_ACTIONSW *recovery = heap_allocate(1, size);
    if (!handle || !QueryServiceConfig2W(handle, SERVICE_CONFIG_FAILURE_ACTIONS, (BYTE *)recovery,
                                         size, &size))
        return 0;
    uint64_t longest = 0;
    for (DWORD index = 0; index < recovery->cActions; index++) {
        if (recovery->lpsaActions[index].Type == SC_ACTION_RESTART)
            longest = MAX(longest, recovery->lpsaActions[index].Delay * MILLISECOND);
    }
    return longest;
}

bool service_is_stopped(const char *key)
{
    AUTO_SERVICE SC_HANDLE manager = OpenSCManagerW(NULL, NULL, SC_MANAGER_CONNECT);
    SERVICE_STATUS_PROCESS status = {0};
    return manager && !query_status(manager, key, &status) &&
           status.dwCurrentState == SERVICE_STOPPED;
}

void service_list_take(struct service_list *services)
{
    *services = (struct service_list){.items = heap_allocate(1, MAX_SERVICE_LIST_SIZE)};
    AUTO_SERVICE SC_HANDLE manager = OpenSCManagerW(NULL, NULL, SC_MANAGER_ENUMERATE_SERVICE);
    DWORD needed;
    if (manager &&
        !EnumServicesStatusExW(manager, SC_ENUM_PROCESS_INFO, SERVICE_WIN32, SERVICE_ACTIVE,
                               (BYTE *)services->items, MAX_SERVICE_LIST_SIZE, &needed,
                               &services->count, NULL, NULL) &&
        GetLastError() != ERROR_MORE_DATA)
        services->count = 0;
}

void service_list_deinit(struct service_list *services)
{
    free(services->items);
}

char *service_list_names(const struct service_list *services, uint32_t pid, const char *except)
{
    struct buffer names = {0};
    for (DWORD index = 0; pid && index < services->count; index++) {
        if (services->items[index].ServiceStatusProcess.dwProcessId != pid)
            continue;
        AUTO_FREE char *name = api_narrow(services->items[index].lpServiceName, -1);
        if (!except || !api_same_name(name, except))
            buffer_format(&names, "%s%s", names.size ? ", " : "", name);
    }
    return names.size ? buffer_string(&names) : NULL;
}
