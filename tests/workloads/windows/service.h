/* Lets a workload run under the service manager. */
#pragma once

#include <windows.h>

static SERVICE_STATUS_HANDLE service_handle;

static void service_report(DWORD state)
{
    SERVICE_STATUS status = {.dwServiceType = SERVICE_WIN32_OWN_PROCESS,
                             .dwCurrentState = state,
                             .dwControlsAccepted = SERVICE_ACCEPT_STOP};
    SetServiceStatus(service_handle, &status);
}

static void WINAPI service_on_control(DWORD control)
{
    if (control == SERVICE_CONTROL_STOP)
        service_report(SERVICE_STOPPED);
}

/* Call it from the service's main function. It counts as running once `start` has returned. */
static void service_begin(const wchar_t *name, void (*start)(void))
{
    service_handle = RegisterServiceCtrlHandlerW(name, service_on_control);
    start();
    service_report(SERVICE_RUNNING);
}
