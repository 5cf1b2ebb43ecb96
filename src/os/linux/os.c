#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "os/linux/account.h"

/* NOLINTNEXTLINE(readability-non-const-parameter): Windows writes to it. */
void os_start(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
}

static uint64_t clock_time(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t os_monotonic_time(void)
{
    return clock_time(CLOCK_MONOTONIC);
}

void os_sleep(uint64_t duration)
{
    nanosleep(&(struct timespec){(time_t)(duration / SECOND), (long)(duration % SECOND)}, NULL);
}

uint64_t os_wall_time(void)
{
    return clock_time(CLOCK_REALTIME);
}

char *os_host_name(void)
{
    struct utsname names = {0};
    uname(&names);
    return heap_string(names.nodename);
}

char *os_description(void)
{
    struct utsname names = {0};
    uname(&names);
    return heap_format("%s %s %s", names.sysname, names.release, names.machine);
}

char *os_program_path(void)
{
    return realpath("/proc/self/exe", NULL) ?: heap_string("/proc/self/exe");
}

char *os_temporary_path(const char *name)
{
    const char *folder = getenv("TMPDIR");
    return heap_format("%s/%s", folder && *folder ? folder : "/tmp", name);
}

char *os_environment(const char *name)
{
    const char *value = getenv(name);
    return value ? heap_string(value) : NULL;
}

struct error *os_file_open(const char *path, FILE **file)
{
    *file = fopen(path, "rbe");
    return *file ? NULL : error_system(errno, "opening it");
}

static struct error *open_stream(int fd, const char *mode, FILE **file)
{
    *file = fdopen(fd, mode);
    if (*file)
        return NULL;
    struct error *error = error_system(errno, "opening it");
    close(fd);
    return error;
}

static struct error *create_new(const char *path, mode_t mode, FILE **file)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return error_system(errno, "creating it");
    account_give_to_invoker(fd);
    return open_stream(fd, "wb", file);
}

struct error *os_file_create_private(const char *path, bool replace, FILE **file)
{
    struct stat status;
    if (lstat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return error_system(EISDIR, "creating it");
        if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
            return error_new("it is a device, a pipe or a socket, not a file");
        if (replace && unlink(path) != 0)
            return error_system(errno, "removing the old file");
    }
    TRY(create_new(path, 0600, file));
    setvbuf(*file, NULL, _IONBF, 0);
    return NULL;
}

struct error *os_file_create_output(const char *path, FILE **file)
{
    struct error *error = create_new(path, 0666, file);
    if (!error || error->code != EEXIST)
        return error;
    error_free(error);
    *file = fopen(path, "wbe");
    return *file ? NULL : error_system(errno, "opening it");
}

struct error *os_file_create_scratch(const char *stem, FILE **file)
{
    AUTO_FREE char *path = heap_format("%s.XXXXXX", stem);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return error_system(errno, "creating a scratch file");
    unlink(path);
    return open_stream(fd, "w+b", file);
}

struct error *os_file_create_anonymous(FILE **file)
{
    int fd = memfd_create("stackout", MFD_CLOEXEC);
    if (fd >= 0)
        return open_stream(fd, "w+b", file);
    AUTO_FREE char *stem = os_temporary_path("stackout");
    return os_file_create_scratch(stem, file);
}

struct error *os_file_lock(const char *path, FILE **file)
{
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_system(errno, "opening %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return open_stream(fd, "r+b", file);
    struct error *error = error_system(errno == EWOULDBLOCK ? EBUSY : errno, "locking %s", path);
    close(fd);
    return error;
}

bool os_file_status(const char *path, struct file_status *result)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *result =
        (struct file_status){(uint64_t)status.st_size, (uint64_t)status.st_mtim.tv_sec * SECOND +
                                                           (uint64_t)status.st_mtim.tv_nsec};
    return true;
}

struct error *os_file_rename(const char *path, const char *new_path)
{
    return rename(path, new_path) == 0 ? NULL : error_system(errno, "renaming %s", path);
}

void os_file_remove(const char *path)
{
    unlink(path);
}

bool os_file_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

bool os_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool os_file_is_same(const char *path, const char *other_path)
{
    struct stat one;
    struct stat other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

unsigned os_terminal_width(FILE *stream)
{
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : 80;
}

bool os_terminal_has_colour(FILE *stream)
{
    return os_terminal_width(stream);
}

bool os_is_broken_pipe(FILE *stream, int code)
{
    (void)stream;
    return code == EPIPE;
}

void os_write_text(FILE *stream, const char *text, size_t size)
{
    fwrite(text, 1, size, stream);
}

static void raise_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

void os_raise_limits(void)
{
    raise_limit(RLIMIT_NOFILE);
    raise_limit(RLIMIT_MEMLOCK);
}

void os_trim_memory(void)
{
    malloc_trim(0);
}

uint32_t os_thread_id(void)
{
    return (uint32_t)gettid();
}

uint64_t os_thread_cpu_time(void)
{
    return clock_time(CLOCK_THREAD_CPUTIME_ID);
}

unsigned os_usable_cpu_count(void)
{
    cpu_set_t allowed[OS_MAX_CPUS / CPU_SETSIZE];
    bool is_known = sched_getaffinity(0, sizeof(allowed), allowed) == 0;
    return is_known ? (unsigned)CPU_COUNT_S(sizeof(allowed), allowed) : 1;
}

void os_thread_set_high_priority(uint32_t thread, bool is_high)
{
    if (getpriority(PRIO_PROCESS, thread) == (is_high ? 0 : PRIO_MIN))
        setpriority(PRIO_PROCESS, thread, is_high ? PRIO_MIN : 0);
}

static sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    /* A blocked signal is queued even while it is ignored, and nohup must keep its meaning. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

void os_stop_requests_catch(void)
{
    sigset_t signals = stop_signals();
    /* A file size limit or a closed pipe must fail a write, not end the recording unexplained. */
    sigaddset(&signals, SIGXFSZ);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

void os_stop_requests_release(void)
{
    while (os_stop_requested())
        continue;
    sigset_t signals = stop_signals();
    sigaddset(&signals, SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

bool os_suspension_requested(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGTSTP);
}

void os_suspend(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

bool os_stop_requested(void)
{
    sigset_t signals = stop_signals();
    return sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0;
}
