#include "process/windows/remote.h"

#include <errno.h>
#include <psapi.h>
#include <winternl.h>

enum {
    MAX_PATH_LENGTH = 32768,
    MAX_IMAGE_PATH = 1024,
    /* IsProtectedProcess of PROCESS_EXTENDED_BASIC_INFORMATION, in phnt's ntpsapi.h. */
    FLAG_PROTECTED = 1,
};

/* They hold passwords or keys, or handles of the processes that do. */
static const char *const credential_holders[] = {
    "lsass.exe",   "lsaiso.exe", "ngciso.exe",  "bioiso.exe", "winlogon.exe",
    "logonui.exe", "csrss.exe",  "wininit.exe", "smss.exe",
};

static bool query_basics(const struct remote *remote, void *reply, ULONG size)
{
    __typeof__(&NtQueryInformationProcess) query =
        api_find(L"ntdll.dll", "NtQueryInformationProcess");
    return query(remote->handle, ProcessBasicInformation, reply, size, NULL) >= 0;
}

uint64_t remote_peb(const struct remote *remote)
{
    PROCESS_BASIC_INFORMATION basics;
    return query_basics(remote, &basics, sizeof(basics)) ? (uint64_t)basics.PebBaseAddress : 0;
}

static bool is_protected(const struct remote *remote)
{
    /* The driver kit's PROCESS_EXTENDED_BASIC_INFORMATION. */
    struct {
        SIZE_T size;
        PROCESS_BASIC_INFORMATION basics;
        ULONG flags;
    } reply = {.size = sizeof(reply)};
    return query_basics(remote, &reply, sizeof(reply)) && (reply.flags & FLAG_PROTECTED);
}

static enum remote_barrier find_barrier(const struct remote *remote)
{
    AUTO_FREE char *program = remote_program(remote);
    if (!program && !remote_peb(remote) && remote_is_running(remote))
        return REMOTE_KERNEL_ONLY;
    for (size_t index = 0; program && index < COUNT_OF(credential_holders); index++) {
        if (api_same_name(api_file_name(program), credential_holders[index]))
            return REMOTE_CREDENTIALS;
    }
    return is_protected(remote) ? REMOTE_PROTECTED : REMOTE_READABLE;
}

/* Replaces the handle, which keeps the id from being reused meanwhile. */
static struct error *reopen(struct remote *remote, DWORD access)
{
    HANDLE handle = OpenProcess(access | SYNCHRONIZE, FALSE, remote->pid);
    DWORD code = GetLastError();
    remote_close(remote);
    remote->handle = handle;
    /* Windows ignores the lowest two bits of an id. */
    if (handle && GetProcessId(handle) != remote->pid) {
        remote_close(remote);
        code = ERROR_INVALID_PARAMETER;
    }
    if (remote->handle)
        return NULL;
    struct error *error = api_error(code, "opening the process");
    if (code == ERROR_INVALID_PARAMETER)
        error->code = ESRCH;
    return error;
}

struct error *remote_open_any(uint32_t pid, struct remote *remote)
{
    *remote = (struct remote){.pid = pid};
    TRY(reopen(remote, PROCESS_QUERY_LIMITED_INFORMATION));
    BOOL is_narrow = FALSE;
    IsWow64Process(remote->handle, &is_narrow);
    remote->word_size = is_narrow ? 4 : 8;
    remote->barrier = find_barrier(remote);
    return remote->barrier ? NULL : reopen(remote, PROCESS_QUERY_INFORMATION | PROCESS_VM_READ);
}

struct error *remote_open(uint32_t pid, struct remote *remote)
{
    TRY(remote_open_any(pid, remote));
    if (!remote->barrier)
        return NULL;
    remote_close(remote);
    struct error *error = error_new("it was not opened for reading");
    error->code = EACCES;
    return error;
}

void remote_close(struct remote *remote)
{
    api_close_pointer(&remote->handle);
    remote->handle = NULL;
}

bool remote_read(const struct remote *remote, uint64_t address, void *into, size_t size)
{
    return !remote->barrier &&
           ReadProcessMemory(remote->handle, (const void *)address, into, size, NULL);
}

bool remote_is_running(const struct remote *remote)
{
    return WaitForSingleObject(remote->handle, 0) == WAIT_TIMEOUT;
}

char *remote_next_image(const struct remote *remote, uint64_t *base)
{
    MEMORY_BASIC_INFORMATION region;
    for (char *address = (char *)*base;
         VirtualQueryEx(remote->handle, address, &region, sizeof(region));
         address = (char *)region.BaseAddress + region.RegionSize) {
        wchar_t path[MAX_IMAGE_PATH] = {0};
        if (region.Type == MEM_IMAGE && region.BaseAddress == region.AllocationBase &&
            (uint64_t)address > *base &&
            GetMappedFileNameW(remote->handle, address, path, MAX_IMAGE_PATH - 1)) {
            *base = (uint64_t)address;
            return api_narrow(path, -1);
        }
    }
    return NULL;
}

char *remote_program(const struct remote *remote)
{
    DWORD length = MAX_PATH_LENGTH;
    AUTO_FREE wchar_t *path = heap_allocate(length, sizeof(*path));
    return QueryFullProcessImageNameW(remote->handle, 0, path, &length)
               ? api_narrow(path, (int)length)
               : NULL;
}

bool remote_has_thread(const struct remote *remote, uint32_t tid)
{
    AUTO_HANDLE HANDLE thread = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, tid);
    if (!thread)
        return GetLastError() != ERROR_INVALID_PARAMETER;
    DWORD status = STILL_ACTIVE;
    GetExitCodeThread(thread, &status);
    return status == STILL_ACTIVE && GetProcessIdOfThread(thread) == remote->pid;
}

static uint64_t ticks_of(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

/* Wine counts no cycles, and so has only the coarse CPU time. */
uint64_t remote_thread_progress(HANDLE thread)
{
    ULONG64 cycles = 0;
    FILETIME created, ended, kernel, user;
    if (QueryThreadCycleTime(thread, &cycles) && cycles)
        return cycles;
    return GetThreadTimes(thread, &created, &ended, &kernel, &user)
               ? 1 + ticks_of(kernel) + ticks_of(user)
               : 0;
}
