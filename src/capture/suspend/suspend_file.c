#include "capture/suspend/suspend_file.h"

#include <aclapi.h>
#include <inttypes.h>
#include <sddl.h>

#include "base/glob.h"
#include "os/folder.h"
#include "os/os.h"
#include "os/windows/security.h"

#define STEM "stackout-holds-"
#define FORMAT 0x3173646c6f686f73 /* "soholds1" */
#define FOR_ADMINISTRATORS "O:BAD:P(A;;FA;;;BA)(A;;FA;;;SY)"
#define ALL_SHARING (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

enum {
    WATCHDOG_MILLISECONDS = 1000,
};

/* Elevated runs share one folder for the machine, since the next may have another account. */
static char *folder_of_records(bool is_elevated)
{
    if (!is_elevated)
        return os_temporary_path("");
    AUTO_FREE char *windows = api_windows_folder();
    return heap_format("%s\\Temp\\", windows);
}

static struct error *restrict_access(SECURITY_ATTRIBUTES *security, bool is_elevated)
{
    if (!is_elevated)
        return security_attributes_init_private(security);
    return ConvertStringSecurityDescriptorToSecurityDescriptorA(
               FOR_ADMINISTRATORS, SDDL_REVISION_1, &security->lpSecurityDescriptor, NULL)
               ? NULL
               : api_error(GetLastError(), "making an access list");
}

/* While we have the file open, no other run can open it for writing. */
static struct error *create_on_disk(struct suspend_file *file)
{
    bool is_elevated = security_is_elevated();
    CLEANUP(security_attributes_deinit)
    SECURITY_ATTRIBUTES security = {.nLength = sizeof(security)};
    TRY(restrict_access(&security, is_elevated));
    AUTO_FREE char *folder = folder_of_records(is_elevated);
    file->path =
        heap_format("%s" STEM "%lu-%" PRIx64, folder, GetCurrentProcessId(), os_monotonic_time());
    AUTO_FREE wchar_t *wide = api_path(file->path);
    file->file =
        CreateFileW(wide, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ, &security, CREATE_NEW,
                    FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    if (file->file != INVALID_HANDLE_VALUE)
        file->section =
            CreateFileMappingW(file->file, NULL, PAGE_READWRITE, 0, sizeof(*file->record), NULL);
    return file->section ? NULL : api_error(GetLastError(), "creating %s", file->path);
}

struct error *suspend_file_create(struct suspend_file *file, struct log *log)
{
    struct error *error = create_on_disk(file);
    if (error) {
        log_failure(log,
                    error_wrap(error, "if stackout and its watchdog are killed together, the "
                                      "next run cannot resume a thread that they left suspended"));
        suspend_file_destroy(file);
        file->section = CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0,
                                           sizeof(*file->record), NULL);
    }
    if (file->section)
        file->record = MapViewOfFile(file->section, FILE_MAP_WRITE, 0, 0, 0);
    if (!file->record)
        return api_error(GetLastError(), "sharing memory with the watchdog process");
    file->record->format = FORMAT;
    return NULL;
}

bool suspend_file_join(struct suspend_file *file, HANDLE section, const char *path)
{
    *file =
        (struct suspend_file){MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, sizeof(*file->record)),
                              section, .path = *path ? heap_string(path) : NULL};
    if (!file->record)
        return false;
    file->record->watchdog_birth = native_thread_times(GetCurrentThread()).birth;
    file->record->watchdog_tid = GetCurrentThreadId();
    return true;
}

void suspend_file_destroy(struct suspend_file *file)
{
    if (file->record)
        UnmapViewOfFile(file->record);
    api_close_pointer(&file->section);
    api_close_pointer(&file->file);
    if (file->path && file->file != INVALID_HANDLE_VALUE)
        os_file_remove(file->path);
    free(file->path);
    *file = (struct suspend_file){0};
}

/* Anybody can create a file in the machine's folder, or link or move one there. */
static bool is_trusted(HANDLE file)
{
    BY_HANDLE_FILE_INFORMATION facts;
    PSID owner;
    ACL *rules;
    PSECURITY_DESCRIPTOR descriptor;
    if (!GetFileInformationByHandle(file, &facts) || facts.nNumberOfLinks != 1 ||
        facts.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT ||
        GetSecurityInfo(file, SE_FILE_OBJECT,
                        OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner, NULL,
                        &rules, NULL, &descriptor) != ERROR_SUCCESS)
        return false;
    bool is_private = rules && security_is_trusted_account(owner);
    for (DWORD index = 0; is_private && index < rules->AceCount; index++) {
        ACCESS_ALLOWED_ACE *rule;
        is_private = GetAce(rules, index, (void **)&rule) &&
                     rule->Header.AceType == ACCESS_ALLOWED_ACE_TYPE &&
                     security_is_trusted_account(&rule->SidStart);
    }
    LocalFree(descriptor);
    return is_private;
}

/* A watchdog that has outlived its sampler is about to resume the thread, unless it is killed
 * first. */
static bool has_watchdog(const struct suspend_file_content *record)
{
    AUTO_HANDLE HANDLE thread =
        OpenThread(SYNCHRONIZE | THREAD_QUERY_LIMITED_INFORMATION, FALSE, record->watchdog_tid);
    return thread && native_thread_times(thread).birth == record->watchdog_birth &&
           WaitForSingleObject(thread, WATCHDOG_MILLISECONDS) == WAIT_TIMEOUT;
}

/* A run that was killed as it began leaves an empty file, or one of zeros. */
static bool read_record(HANDLE file, struct suspend_file_content *record)
{
    bool is_read = ReadFile(file, record, sizeof(*record), &(DWORD){0}, &(OVERLAPPED){0}) ||
                   GetLastError() == ERROR_HANDLE_EOF;
    return is_read && (!record->format || record->format == FORMAT);
}

static bool recover_from(const char *path, struct log *log)
{
    AUTO_FREE wchar_t *wide = api_path(path);
    /* Opening another account's file for its content could block on that account's oplock. */
    AUTO_HANDLE HANDLE found = CreateFileW(wide, READ_CONTROL | FILE_READ_ATTRIBUTES, ALL_SHARING,
                                           NULL, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    if (found == INVALID_HANDLE_VALUE || !is_trusted(found))
        return false;
    AUTO_HANDLE HANDLE file =
        ReOpenFile(found, GENERIC_READ | GENERIC_WRITE, ALL_SHARING, FILE_FLAG_OPEN_REPARSE_POINT);
    struct suspend_file_content record = {0};
    if (file == INVALID_HANDLE_VALUE || !LockFile(file, sizeof(record), 0, 1, 0) ||
        !read_record(file, &record) || has_watchdog(&record) || !read_record(file, &record))
        return false;
    struct native native = native_find();
    uint32_t pid = suspension_undo_later(&record.suspend, &native);
    if (pid)
        log_warning(log, "resumed thread %u of pid %u, which a killed stackout had left suspended",
                    record.suspend.tid, pid);
    /* A watchdog that waits for a driver keeps the file from being removed. */
    WriteFile(file, &(struct suspend_file_content){0}, sizeof(record), &(DWORD){0},
              &(OVERLAPPED){0});
    os_file_remove(path);
    return pid;
}

static unsigned recover_in(const char *folder, struct log *log)
{
    unsigned count = 0;
    AUTO_ARRAY folder_names names = folder_list(folder);
    array_each (name, &names) {
        if (glob_matches(STEM "*", *name, false)) {
            AUTO_FREE char *path = heap_format("%s%s", folder, *name);
            count += recover_from(path, log);
        }
        free(*name);
    }
    return count;
}

unsigned suspend_file_recover(struct log *log)
{
    security_enable_privilege(SE_DEBUG_NAME);
    AUTO_FREE char *own = folder_of_records(false);
    AUTO_FREE char *shared = folder_of_records(true);
    return recover_in(shared, log) + recover_in(own, log);
}
