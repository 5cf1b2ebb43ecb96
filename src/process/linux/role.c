#include "process/linux/role.h"

#include <fcntl.h>
#include <string.h>

#include "base/glob.h"
#include "os/linux/descriptor.h"
#include "process/linux/proc.h"

enum {
    MAX_TITLE_SIZE = 512,
};

#define POSTGRES "postgres postmaster"

/* A title takes the first row that fits it. */
static const struct {
    const char *processes; /* patterns */
    const char *title;     /* one pattern */
    const char *role;      /* NULL for none */
    bool is_inherited;     /* a child has this title too, until it sets its own */
} titles[] = {
/* PostgreSQL writes "postgres: ", then any cluster_name and ": ", then either the name that
 * GetBackendTypeDesc in src/backend/utils/init/miscinit.c gives, or a backend's user, database and
 * client. */
#define TYPE(name) \
    { \
        POSTGRES, "postgres*: " name " *", name, false \
    }
    TYPE("walsender"),
    {POSTGRES, "postgres: * * [local]*", "backend", false},
    {POSTGRES, "postgres: * * *(*)*", "backend", false},
    TYPE("walwriter"),
    TYPE("walreceiver"),
    TYPE("walsummarizer"),
    TYPE("checkpointer"),
    TYPE("background writer"),
    TYPE("autovacuum launcher"),
    TYPE("autovacuum worker"),
    TYPE("logical replication launcher"),
    {POSTGRES, "postgres*: logical replication *", "logical replication worker", false},
    TYPE("parallel worker"),
    TYPE("io worker"),
    TYPE("slotsync worker"),
    TYPE("stats collector"),
    TYPE("archiver"),
    TYPE("startup"),
    TYPE("logger"),
#undef TYPE
    {POSTGRES, "postgres: *", "background worker", false},
    /* initdb runs the program in these ways, and the postmaster sets no title. */
    {POSTGRES, "* --single*", NULL, false},
    {POSTGRES, "* --boot*", NULL, false},
    {POSTGRES, "* --check*", NULL, false},
    {POSTGRES, "*", "postmaster", true},

    /* src/os/unix/ngx_process_cycle.c */
    {"nginx", "nginx: master process*", "master", true},
    {"nginx", "nginx: worker process*", "worker", false},
    {"nginx", "nginx: cache manager*", "cache manager", false},
    {"nginx", "nginx: cache loader*", "cache loader", false},
    /* sapi/fpm/fpm/fpm_env.c */
    {"php-fpm*", "php-fpm: master process*", "master", true},
    {"php-fpm*", "php-fpm: pool *", "worker", false},
    /* lib/puma/launcher.rb and lib/puma/cluster/worker.rb */
    {"puma", "puma: cluster worker *", "worker", false},
    /* gunicorn sets no title without the setproctitle package, and with it renames itself. */
    {"gunicorn", "*", "master", true},
    {"gunicorn", "*", "worker", false},
};

bool role_is_expected(const char *process_name)
{
    for (size_t index = 0; index < COUNT_OF(titles); index++) {
        if (glob_matches_any(titles[index].processes, process_name, false))
            return true;
    }
    return false;
}

const char *role_of_title(const char *process_name, const char *title, bool is_first)
{
    for (size_t index = 0; index < COUNT_OF(titles); index++) {
        if ((is_first || !titles[index].is_inherited) &&
            glob_matches_any(titles[index].processes, process_name, false) &&
            glob_matches(titles[index].title, title, false))
            return titles[index].role;
    }
    return NULL;
}

const char *role_read(uint32_t pid)
{
    struct proc_status status;
    struct proc_status parent;
    char title[MAX_TITLE_SIZE];
    AUTO_CLOSE int fd = open(proc_path(pid, "cmdline").text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, title, sizeof(title) - 1);
    if (size <= 0 || !proc_read_status(pid, &status))
        return NULL;
    for (ssize_t index = 0; index < size; index++)
        title[index] = (char)(title[index] ?: ' ');
    title[size] = 0;
    bool is_first =
        !proc_read_status(status.parent, &parent) || strcmp(parent.name, status.name) != 0;
    return role_of_title(status.name, title, is_first);
}
