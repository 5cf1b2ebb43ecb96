#include "process/linux/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "os/linux/descriptor.h"
#include "os/os.h"

/* PROC_PID_INIT_INO in the kernel's include/linux/proc_ns.h. */
#define INITIAL_PID_NAMESPACE 0xeffffffcU

enum {
    KERNEL_THREAD_FLAG = 0x200000, /* PF_KTHREAD in include/linux/sched.h */
};

/* The fields of the stat file, as proc(5) numbers them. */
enum {
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_CHILDREN_USER_TIME = 16,
    FIELD_CHILDREN_KERNEL_TIME = 17,
    FIELD_THREADS = 20,
    FIELD_START_TIME = 22,
    FIELD_CODE_START = 26,
    FIELD_STACK_BASE = 28,
    FIELD_PROCESSOR = 39,
};

struct error *proc_check_mount(void)
{
    char text[32] = "";
    if (readlink("/proc/self", text, sizeof(text) - 1) > 0 && strtol(text, NULL, 10) == getpid())
        return NULL;
    struct error *error =
        error_new("cannot look at processes: /proc does not show stackout itself");
    error_add(error, "it is not mounted, or it belongs to another PID namespace");
    return error_add(error, "mount it here: mount -t proc proc /proc");
}

uint32_t proc_pid_namespace(void)
{
    struct stat status;
    bool is_nested =
        stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != INITIAL_PID_NAMESPACE;
    return is_nested ? (uint32_t)status.st_ino : 0;
}

struct proc_path proc_path(uint32_t id, const char *name)
{
    struct proc_path path;
    snprintf(path.text, sizeof(path.text), "/proc/%u/%s", id, name);
    return path;
}

void proc_trim_path(char *path)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(path);
    if (length > strlen(suffix) && strcmp(path + length - strlen(suffix), suffix) == 0)
        path[length - strlen(suffix)] = 0;
}

bool proc_read_start(uint32_t id, const char *name, char *text, size_t size)
{
    AUTO_CLOSE int fd = open(proc_path(id, name).text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

char *proc_read_link(uint32_t id, const char *name)
{
    char text[PATH_MAX];
    ssize_t length = readlink(proc_path(id, name).text, text, sizeof(text) - 1);
    if (length < 0)
        return NULL;
    text[length] = 0;
    proc_trim_path(text);
    return heap_string(text);
}

bool proc_read_status(uint32_t id, struct proc_status *status)
{
    /* The file of the whole process would add up all its threads, however many. */
    return proc_read_thread_status(id, id, status);
}

bool proc_read_thread_status(uint32_t pid, uint32_t tid, struct proc_status *status)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    char name[32];
    snprintf(name, sizeof(name), "task/%u/stat", tid);
    if (descriptor_read_file(proc_path(pid, name).text, &contents))
        return false;
    /* The name may hold anything, parentheses and newlines too. */
    char *open = strchr(buffer_string(&contents), '(');
    char *next = open ? strrchr(open, ')') : NULL;
    if (!next || strlen(next) < 4)
        return false;
    *status = (struct proc_status){.state = next[2]};
    snprintf(status->name, sizeof(status->name), "%.*s", (int)(next - open - 1), open + 1);
    uint64_t fields[FIELD_PROCESSOR + 1];
    next += 3;
    for (size_t field = FIELD_PARENT; field < COUNT_OF(fields); field++)
        fields[field] = strtoull(next, &next, 10);
    status->is_kernel_thread = fields[FIELD_FLAGS] & KERNEL_THREAD_FLAG;
    status->parent = (uint32_t)fields[FIELD_PARENT];
    status->thread_count = (uint32_t)fields[FIELD_THREADS];
    status->start_time = fields[FIELD_START_TIME];
    status->stack_base = fields[FIELD_STACK_BASE];
    status->processor = (uint32_t)fields[FIELD_PROCESSOR];
    status->code_start = fields[FIELD_CODE_START];
    status->children_ticks = fields[FIELD_CHILDREN_USER_TIME] + fields[FIELD_CHILDREN_KERNEL_TIME];
    return true;
}

bool proc_is_running(const struct proc_status *status)
{
    return (status->state != 'Z' && status->state != 'X') || status->thread_count > 1;
}

uint32_t proc_live_thread(uint32_t pid)
{
    if (access(proc_path(pid, "root").text, F_OK) == 0 || errno != ENOENT)
        return pid;
    AUTO_ARRAY id_list tids = {0};
    proc_list_threads(pid, &tids);
    return tids.count > 1 ? tids.items[1] : pid;
}

bool proc_read_status_number(uint32_t id, const char *key, uint32_t *value)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    if (descriptor_read_file(proc_path(id, "status").text, &contents))
        return false;
    AUTO_FREE char *heading = heap_format("\n%s:\t", key);
    const char *line = strstr(buffer_string(&contents), heading);
    if (line)
        *value = (uint32_t)strtoul(line + strlen(heading), NULL, 10);
    return line;
}

uint64_t proc_number_after(const char *status, const char *key)
{
    const char *at = strstr(status, key);
    return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

uint64_t proc_blocked_switches(uint32_t tid)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    if (descriptor_read_file(proc_path(tid, "status").text, &contents))
        return 0;
    const char *status = buffer_string(&contents);
    if (strstr(status, "\nState:\tR"))
        return 0;
    return proc_number_after(status, "\nvoluntary_ctxt_switches:") +
           proc_number_after(status, "\nnonvoluntary_ctxt_switches:");
}

/* The format is that of proc_pid_syscall in fs/proc/base.c. */
bool proc_parse_syscall(const char *text, struct proc_syscall *call)
{
    char *next;
    *call = (struct proc_syscall){.number = strtoll(text, &next, 10)};
    if (next == text)
        return false;
    for (size_t index = 0; index < COUNT_OF(call->arguments) && call->number >= 0; index++)
        call->arguments[index] = strtoull(next, &next, 16);
    call->stack_pointer = strtoull(next, &next, 16);
    call->address = strtoull(next, NULL, 16);
    return true;
}

void proc_list_ids(const char *path, id_list *ids)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        uint32_t id = (uint32_t)strtoul(entry->d_name, NULL, 10);
        if (id)
            array_push(ids, id);
    }
    closedir(folder);
}

void proc_list_processes(id_list *pids)
{
    proc_list_ids("/proc", pids);
}

void proc_list_threads(uint32_t pid, id_list *tids)
{
    proc_list_ids(proc_path(pid, "task").text, tids);
}

void proc_list_descriptors(uint32_t pid, id_list *descriptors)
{
    proc_list_ids(proc_path(pid, "fd").text, descriptors);
}

bool proc_next_mapping(char **text, struct mapping_event *mapping, bool *is_executable)
{
    /* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
    for (char *line; (line = strsep(text, "\n"));) {
        char *fields[5];
        for (size_t index = 0; index < COUNT_OF(fields); index++)
            fields[index] = strsep(&line, " ");
        char *end = strchr(fields[0], '-');
        if (!fields[4] || !end)
            continue;
        *is_executable = strchr(fields[1], 'x');
        *mapping = (struct mapping_event){
            .start = strtoull(fields[0], NULL, 16),
            .end = strtoull(end + 1, NULL, 16),
            .file_offset = strtoull(fields[2], NULL, 16),
            .inode = strtoull(fields[4], NULL, 10),
            .path = line ? line + strspn(line, " ") : "",
        };
        return true;
    }
    return false;
}

void proc_parse_maps(char *text, struct mapping_visitor *visitor)
{
    struct mapping_event mapping;
    for (bool is_executable; proc_next_mapping(&text, &mapping, &is_executable);) {
        if (is_executable)
            visitor->on_mapping(visitor, &mapping);
    }
}

/* See time_namespaces(7). */
uint64_t proc_clock_offset(void)
{
    static const char clock[] = "monotonic";
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    descriptor_read_file("/proc/self/timens_offsets", &contents);
    char *next = strstr(buffer_string(&contents), clock);
    if (!next)
        return 0;
    uint64_t seconds = (uint64_t)strtoll(next + strlen(clock), &next, 10);
    return seconds * SECOND + strtoull(next, NULL, 10);
}

char *proc_account_name(uint32_t uid)
{
    const struct passwd *account = getpwuid(uid);
    return account ? heap_string(account->pw_name) : heap_format("%u", uid);
}
