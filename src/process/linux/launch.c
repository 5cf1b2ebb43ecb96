#include "process/linux/launch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/memory.h"
#include "os/os.h"

enum {
    EXIT_NOT_RUN = 127,
};

static void exec_when_released(int channel, char *const *command)
{
    char go;
    if (read(channel, &go, 1) != 1)
        return;
    execvp(command[0], command);
    int code = errno;
    send(channel, &code, sizeof(code), MSG_NOSIGNAL);
}

static struct error *cannot_run(const char *program, int code)
{
    struct error *error = error_system(code, "executing it");
    if (code == ENOENT) {
        error_wrap(error, "cannot run %s: there is no such program", program);
        return error_add(error,
                         "check the name, or give its full path: sudo has a PATH of its own");
    }
    error_wrap(error, "cannot run %s", program);
    return error_add(error, "check that it is a program, and that you may execute it");
}

/* Returns 0, or the code that executing the file would fail with. */
static int check_file(const char *path)
{
    if (access(path, X_OK) != 0)
        return errno;
    return os_is_folder(path) ? EISDIR : 0;
}

/* A mistyped command should fail before --force has removed the old recording. */
static struct error *check_program(const char *program)
{
    int code = ENOENT;
    if (strchr(program, '/')) {
        code = check_file(program);
        return code ? cannot_run(program, code) : NULL;
    }
    const char *search_path = getenv("PATH");
    AUTO_FREE char *folders = heap_string(search_path ? search_path : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = heap_format("%s/%s", *folder ? folder : ".", program);
        if (access(path, F_OK) == 0 && !(code = check_file(path)))
            return NULL;
    }
    return cannot_run(program, code);
}

struct error *launch_prepare(char *const *command, struct launch *launch)
{
    TRY(check_program(command[0]));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_wrap(error_system(errno, "making a socket"), "cannot run %s", command[0]);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        memory_restore_oom_score();
        /* Yama lets only ancestors trace, and the ptrace engine's helper is a sibling. */
        prctl(PR_SET_PTRACER, getppid());
        exec_when_released(ends[1], command);
        _exit(EXIT_NOT_RUN);
    }
    int code = errno;
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_wrap(error_system(code, "starting a process"), "cannot run %s", command[0]);
    }
    /* If our parent left SIGCHLD ignored, the child's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    *launch = (struct launch){(uint32_t)pid, ends[0], .program = command[0]};
    return NULL;
}

struct error *launch_release(struct launch *launch)
{
    int code = 0;
    if (send(launch->channel, "", 1, MSG_NOSIGNAL) != 1 ||
        read(launch->channel, &code, sizeof(code)) < 0)
        code = errno;
    if (code)
        return cannot_run(launch->program, code);
    close(launch->channel);
    launch->channel = -1;
    return NULL;
}

bool launch_has_just_ended(struct launch *launch, siginfo_t *status)
{
    status->si_pid = 0;
    if (!launch->pid || waitid(P_PID, launch->pid, status, WEXITED | WNOHANG | WNOWAIT) != 0 ||
        !status->si_pid)
        return false;
    launch->zombie = launch->pid;
    launch->pid = 0;
    return true;
}

void launch_deinit(struct launch *launch)
{
    if (launch->pid && launch->channel >= 0) {
        shutdown(launch->channel, SHUT_RDWR);
        close(launch->channel);
        waitpid((pid_t)launch->pid, NULL, 0);
    }
    if (launch->zombie)
        waitpid((pid_t)launch->zombie, NULL, 0);
    *launch = (struct launch){0};
}
