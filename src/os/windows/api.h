/* What all code that calls Windows needs: its errors, its UTF-16, its handles and its newer calls.
 */
#pragma once

#include <stdint.h>
#include <windows.h>

#include "base/buffer.h"
#include "base/error.h"

/* "STEP failed: Access is denied (error 5)", with the nearest errno as its code. Arguments are
 * evaluated in no fixed order, so save GetLastError first if another of them calls Windows. */
NEVER_NULL PRINTF_LIKE(2, 3) struct error *api_error(DWORD code, const char *format, ...);

/* The caller frees these. `length` counts UTF-16 units, or is -1 for text that ends in a NUL. */
NEVER_NULL wchar_t *api_widen(const char *text);
NEVER_NULL char *api_narrow(const wchar_t *text, int length);

/* As api_widen, and in the form that lifts the limit of 260 characters where it must. */
NEVER_NULL wchar_t *api_path(const char *path);

/* The caller frees these. The second is the path of `name` in System32. */
NEVER_NULL char *api_full_path(const char *path);
NEVER_NULL char *api_system_path(const char *name);

/* Such as C:\Windows. The caller frees it. */
NEVER_NULL char *api_windows_folder(void);

/* What follows a path's last separator. */
const char *api_file_name(const char *path);

/* Whether they are equal in any letter case, as names of files and services are. */
bool api_same_name(const char *name, const char *other_name);

/* Appends a command line. `arguments` ends in NULL. */
void api_append_command(struct buffer *line, const char *program, char *const *arguments);

/* A function that not every Windows has, from a DLL in System32. NULL if it is missing. */
void *api_find(const wchar_t *library, const char *name);

/* A wait of that many nanoseconds, rounded up. */
DWORD api_milliseconds(uint64_t duration);

/* Nanoseconds on the clock of os_monotonic_time, from a value of QueryPerformanceCounter. */
uint64_t api_time_of_ticks(uint64_t ticks);

/* The same for os_wall_time. */
uint64_t api_wall_time_of(FILETIME time);

OSVERSIONINFOEXW api_version(void);

/* Such as "8.0", or NULL on Windows itself. */
const char *api_wine_version(void);

/* In all processor groups. */
unsigned api_cpu_count(void);

/* The one that we run in. Services have 0. */
uint32_t api_login_session(void);

/* Has the next os_stop_requested return true. */
void api_request_stop(void);

/* After this call, signing out asks us to stop, as closing the console does. */
void api_watch_sign_out(void);

/* When the console closes or the user signs out, Windows ends us in five seconds. If we are still
 * running shortly before that, the handler is called on another thread. */
void api_set_termination_handler(void (*handler)(void));

static inline void api_close_pointer(const HANDLE *handle)
{
    if (*handle && *handle != INVALID_HANDLE_VALUE)
        CloseHandle(*handle);
}

/* Closes a local handle when it leaves its scope, unless it is NULL or invalid. */
#define AUTO_HANDLE CLEANUP(api_close_pointer)

static inline void api_close_service_pointer(const SC_HANDLE *handle)
{
    if (*handle)
        CloseServiceHandle(*handle);
}

#define AUTO_SERVICE CLEANUP(api_close_service_pointer)
