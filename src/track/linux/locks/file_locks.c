#include "track/linux/locks/file_locks.h"

#include <string.h>

/* Reading /proc/locks holds up all locking of files for a moment. */
#define MAX_TABLE_AGE (200 * MILLISECOND)

enum {
    MAX_REQUESTS = 1 << 14,
    MAX_SEARCHED_DESCRIPTORS = 1 << 16,
    MAX_COMPARED_LOCKS = 4096, /* of one process */
};

/* From Linux's include/uapi/asm-generic/fcntl.h. */
enum {
    FLOCK_SHARED = 1,
    FLOCK_EXCLUSIVE = 2,
    FCNTL_WAIT = 7,
    FCNTL_WAIT_64 = 14,
    FCNTL_WAIT_OFD = 38,
};

struct request {
    enum file_lock_type type;
    uint32_t pid;
    uint64_t inode; /* 0 before Linux 5.14 */
    uint64_t start;
    bool has_start;
};

static const char *next_word(char **line)
{
    if (!*line)
        return "";
    *line += strspn(*line, " \t");
    return strsep(line, " \t");
}

/* As lock_get_status in Linux's fs/locks.c writes it:
 * NUMBER: [->] TYPE ADVISORY ACCESS PID MAJOR:MINOR:INODE START END */
static struct file_lock parse_lock(char *line, bool *is_blocked)
{
    next_word(&line);
    const char *type = next_word(&line);
    if ((*is_blocked = strcmp(type, "->") == 0))
        type = next_word(&line);
    struct file_lock lock = {.type = strcmp(type, "FLOCK") == 0    ? FILE_LOCK_FLOCK
                                     : strcmp(type, "POSIX") == 0  ? FILE_LOCK_POSIX
                                     : strcmp(type, "OFDLCK") == 0 ? FILE_LOCK_OFD
                                                                   : FILE_LOCK_OTHER};
    next_word(&line);
    lock.is_exclusive = strcmp(next_word(&line), "WRITE") == 0;
    long pid = strtol(next_word(&line), NULL, 10);
    lock.pid = pid > 0 && lock.type != FILE_LOCK_OFD ? (uint32_t)pid : 0;
    char *file;
    lock.device = (uint64_t)strtoul(next_word(&line), &file, 16) << 32;
    lock.device |= *file == ':' ? strtoul(file + 1, &file, 16) : 0;
    lock.inode = *file == ':' ? strtoull(file + 1, NULL, 10) : 0;
    lock.start = strtoull(next_word(&line), NULL, 10);
    return lock;
}

/* Each lock that is held is followed by the requests that wait behind it. */
static void read_table(struct file_locks *locks, struct linux_host *host, uint64_t now)
{
    locks->contended.count = locks->text.size = 0;
    locks->read_at = now;
    char *text =
        host->read_proc(host, "/proc/locks", &locks->text) ? buffer_string(&locks->text) : NULL;
    struct file_lock held = {0};
    for (char *line; (line = strsep(&text, "\n")) && locks->contended.count < MAX_REQUESTS;) {
        bool is_blocked;
        struct file_lock lock = parse_lock(line, &is_blocked);
        if (!is_blocked)
            held = lock;
        else if (held.type && held.inode && held.inode == lock.inode && held.device == lock.device)
            array_push(&locks->contended, (struct contended_lock){held, .request = lock});
    }
}

/* Returns whether it was read anew. */
static bool update_table(struct file_locks *locks, struct linux_host *host)
{
    uint64_t now = host_now(&host->host);
    bool is_old = !locks->read_at || now - locks->read_at > MAX_TABLE_AGE;
    if (is_old)
        read_table(locks, host, now);
    return is_old;
}

static bool is_same_lock(const struct file_lock *one, const struct file_lock *other)
{
    return one->type == other->type && one->is_exclusive == other->is_exclusive &&
           one->pid == other->pid && one->device == other->device && one->inode == other->inode &&
           one->start == other->start;
}

static char *read_descriptor(struct file_locks *locks, struct linux_host *host, uint32_t id,
                             uint32_t descriptor)
{
    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%u", descriptor);
    return lock_holder_read_proc(host, id, name, &locks->text);
}

/* Takes the next lock off the text of a descriptor. */
static bool next_held(char **text, struct file_lock *lock)
{
    for (char *line; (line = strsep(text, "\n"));) {
        bool is_blocked;
        if (strncmp(line, "lock:", strlen("lock:")) != 0)
            continue;
        *lock = parse_lock(line + strlen("lock:"), &is_blocked);
        return true;
    }
    return false;
}

static bool is_held_through(struct file_locks *locks, struct linux_host *host,
                            const struct file_lock *held, uint32_t pid, uint32_t descriptor)
{
    char *text = read_descriptor(locks, host, pid, descriptor);
    for (struct file_lock lock; next_held(&text, &lock);) {
        if (is_same_lock(&lock, held))
            return true;
    }
    return false;
}

/* Takes the descriptors that it reads off the budget. */
static bool search_process(struct file_locks *locks, struct linux_host *host,
                           struct contended_lock *lock, uint32_t pid, size_t *budget)
{
    AUTO_ARRAY id_list descriptors = {0};
    array_push(&descriptors, 0);
    host->list_proc(host, proc_path(pid, "fd").text, &descriptors);
    for (size_t index = 0; index < descriptors.count && *budget; index++, --*budget) {
        if (is_held_through(locks, host, &lock->held, pid, descriptors.items[index])) {
            lock->holder = pid;
            lock->descriptor = descriptors.items[index];
            return true;
        }
    }
    return false;
}

/* A flock or OFD lock belongs to an open file, which may have outlived the process that locked it,
 * and which children inherit. The waiter's own process counts only if no other has the file. */
static void search(struct file_locks *locks, struct linux_host *host, struct contended_lock *lock,
                   uint32_t waiter)
{
    size_t budget = MAX_SEARCHED_DESCRIPTORS;
    lock->holder = 0;
    if ((lock->held.pid && search_process(locks, host, lock, lock->held.pid, &budget)) ||
        lock->held.type == FILE_LOCK_POSIX || lock->was_searched_for)
        return;
    AUTO_ARRAY id_list pids = {0};
    host->list_proc(host, "/proc", &pids);
    for (size_t index = 0; index < pids.count && budget && !lock->holder; index++) {
        if (pids.items[index] != waiter)
            search_process(locks, host, lock, pids.items[index], &budget);
    }
    if (!lock->holder)
        search_process(locks, host, lock, waiter, &budget);
    array_each (other, &locks->contended) {
        if (!is_same_lock(&other->held, &lock->held))
            continue;
        other->was_searched_for = true;
        other->holder = lock->holder;
        other->descriptor = lock->descriptor;
    }
    /* A search that outlasted the table would be repeated for each waiter. */
    locks->read_at = host_now(&host->host);
}

/* struct flock has 32-bit offsets only for a 32-bit process's F_SETLKW, and is packed there. */
static void read_start(struct live_process *waiter, const struct proc_syscall *call,
                       struct request *request)
{
    size_t size = waiter->word_size == 4 && call->arguments[1] == FCNTL_WAIT ? 4 : 8;
    uint8_t copy[24];
    struct cursor bytes = cursor_over(copy, waiter->word_size + 2 * size);
    if (!live_read(waiter, call->arguments[2], copy, bytes.left))
        return;
    uint16_t whence = (uint16_t)(cursor_unsigned(&bytes, waiter->word_size) >> 16);
    request->start = cursor_unsigned(&bytes, size);
    request->has_start = whence == SEEK_SET && !(cursor_unsigned(&bytes, size) >> (8 * size - 1));
}

static struct request read_request(struct file_locks *locks, struct linux_host *host,
                                   struct live_process *waiter, uint32_t tid,
                                   const struct proc_syscall *call)
{
    uint32_t command = (uint32_t)call->arguments[1];
    struct request request = {FILE_LOCK_OTHER, .pid = waiter->pid};
    if (command == FLOCK_SHARED || command == FLOCK_EXCLUSIVE)
        request.type = FILE_LOCK_FLOCK;
    else if (command == FCNTL_WAIT || command == FCNTL_WAIT_64)
        request.type = FILE_LOCK_POSIX;
    else if (command == FCNTL_WAIT_OFD)
        request = (struct request){.type = FILE_LOCK_OFD};
    if (request.type == FILE_LOCK_POSIX || request.type == FILE_LOCK_OFD)
        read_start(waiter, call, &request);
    request.inode = proc_number_after(
        read_descriptor(locks, host, tid, (uint32_t)call->arguments[0]), "\nino:");
    return request;
}

/* NULL unless all lines that could be the request wait behind one lock. */
static struct contended_lock *find_request(struct file_locks *locks, const struct request *request)
{
    struct contended_lock *found = NULL;
    array_each (lock, &locks->contended) {
        const struct file_lock *listed = &lock->request;
        if (listed->type != request->type || listed->pid != request->pid ||
            (request->inode && listed->inode != request->inode) ||
            (request->has_start && listed->start != request->start))
            continue;
        if (found && !is_same_lock(&found->held, &lock->held))
            return NULL;
        found = found ?: lock;
    }
    return found;
}

static uint64_t count_threads(struct file_locks *locks, struct linux_host *host, uint32_t pid)
{
    return proc_number_after(lock_holder_read_proc(host, pid, "status", &locks->text),
                             "\nThreads:");
}

/* The table may be older than the wait, so the holder's descriptor is the proof. Without the right
 * to read that, a POSIX lock's pid stands, since it dies with its process. */
static uint32_t prove_holder(struct file_locks *locks, struct linux_host *host,
                             struct contended_lock *lock, uint32_t waiter)
{
    if (!lock)
        return 0;
    if (!lock->holder || !is_held_through(locks, host, &lock->held, lock->holder, lock->descriptor))
        search(locks, host, lock, waiter);
    if (lock->holder || lock->held.type != FILE_LOCK_POSIX || !lock->held.pid)
        return lock->holder;
    AUTO_ARRAY id_list descriptors = {0};
    host->list_proc(host, proc_path(lock->held.pid, "fd").text, &descriptors);
    return !descriptors.count && count_threads(locks, host, lock->held.pid) ? lock->held.pid : 0;
}

struct lock_holder file_locks_find_holder(struct file_locks *locks, struct linux_host *host,
                                          struct live_process *waiter, uint32_t tid,
                                          const struct proc_syscall *call)
{
    struct request request = read_request(locks, host, waiter, tid, call);
    if (!request.type)
        return (struct lock_holder){0};
    bool is_fresh = update_table(locks, host);
    struct contended_lock *lock = find_request(locks, &request);
    if (!lock && !is_fresh) {
        read_table(locks, host, host_now(&host->host));
        lock = find_request(locks, &request);
    }
    uint32_t pid = prove_holder(locks, host, lock, waiter->pid);
    return (struct lock_holder){pid, .tid = pid && count_threads(locks, host, pid) == 1 ? pid : 0};
}

/* With NULL, whether it may hold any of them. */
static bool keeps_others_waiting(const struct file_locks *locks, uint32_t pid,
                                 const struct file_lock *held)
{
    array_each (lock, &locks->contended) {
        if (lock->request.pid != pid &&
            (lock->held.type != FILE_LOCK_POSIX || lock->held.pid == pid) &&
            (!held || is_same_lock(held, &lock->held)))
            return true;
    }
    return false;
}

static bool has_contended_lock(struct file_locks *locks, struct linux_host *host, uint32_t pid)
{
    if (!keeps_others_waiting(locks, pid, NULL))
        return false;
    AUTO_ARRAY id_list descriptors = {0};
    array_push(&descriptors, 0);
    host->list_proc(host, proc_path(pid, "fd").text, &descriptors);
    size_t budget = MAX_COMPARED_LOCKS;
    for (size_t index = 0; index < MIN(descriptors.count, MAX_SEARCHED_DESCRIPTORS); index++) {
        char *text = read_descriptor(locks, host, pid, descriptors.items[index]);
        for (struct file_lock held; budget && next_held(&text, &held); budget--) {
            if (keeps_others_waiting(locks, pid, &held))
                return true;
        }
    }
    return false;
}

bool file_locks_blocks_others(struct file_locks *locks, struct linux_host *host, uint32_t pid)
{
    if (count_threads(locks, host, pid) != 1)
        return false;
    update_table(locks, host);
    return has_contended_lock(locks, host, pid);
}

void file_locks_deinit(struct file_locks *locks)
{
    array_deinit(&locks->contended);
    buffer_deinit(&locks->text);
}
