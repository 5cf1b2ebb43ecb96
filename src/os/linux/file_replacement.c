#include "os/file_replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "os/os.h"

#define ACCESS_LIST "system.posix_acl_access"
#define RECENT_CHANGE \
    (30 * SECOND) /* a recording grows each second, but a server's clock may differ */

char *file_replacement_resolve(const char *path)
{
    return realpath(path, NULL) ?: heap_string(path);
}

static bool has_just_changed(const char *path)
{
    struct file_status status;
    uint64_t now = os_wall_time();
    return os_file_status(path, &status) &&
           MAX(now, status.changed) - MIN(now, status.changed) < RECENT_CHANGE;
}

/* The kernel refuses a read lease on a file that is open for writing. NFS 3 has no leases, and one
 * on another account's file needs CAP_LEASE, which containers lack. */
bool file_replacement_has_writer(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return has_just_changed(path);
    /* A writer that comes while we hold the lease would otherwise kill us with SIGIO. */
    bool is_leased = fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
    bool has_writer = !is_leased && (errno == EAGAIN || has_just_changed(path));
    close(fd);
    return has_writer;
}

/* Only the access list must be copied: the system refuses us some other attributes. */
static struct error *copy_extended_attributes(int fd, const char *path)
{
    AUTO_FREE char *names = heap_allocate(1, XATTR_LIST_MAX + 1);
    AUTO_FREE char *value = heap_allocate(1, XATTR_SIZE_MAX);
    fremovexattr(fd, ACCESS_LIST); /* the folder's default */
    ssize_t size = listxattr(path, names, XATTR_LIST_MAX);
    for (const char *name = names; name - names < size; name += strlen(name) + 1) {
        ssize_t length = getxattr(path, name, value, XATTR_SIZE_MAX);
        if ((length < 0 || fsetxattr(fd, name, value, (size_t)length, 0) != 0) &&
            strcmp(name, ACCESS_LIST) == 0)
            return error_system(errno, "keeping its access list");
    }
    return NULL;
}

/* We cannot give a file to a group that we are not in. In a private file it has no rights. */
static bool keep_owner(int fd, const struct stat *old)
{
    return fchown(fd, old->st_uid, old->st_gid) == 0 ||
           (!(old->st_mode & (S_IRWXG | S_IRWXO)) && fchown(fd, old->st_uid, (gid_t)-1) == 0);
}

struct error *file_replacement_inherit(FILE *file, const char *own_path, const char *path)
{
    (void)own_path;
    int fd = fileno(file);
    struct stat old;
    if (stat(path, &old) != 0 || !keep_owner(fd, &old))
        return error_system(errno, "keeping its owner and group");
    TRY(copy_extended_attributes(fd, path));
    if (fchmod(fd, old.st_mode & ACCESSPERMS) != 0 ||
        futimens(fd, (struct timespec[]){old.st_atim, old.st_mtim}) != 0)
        return error_system(errno, "keeping its permissions and times");
    return NULL;
}

struct error *file_replacement_sync(FILE *file)
{
    return fsync(fileno(file)) == 0 ? NULL : error_system(errno, "writing it");
}
