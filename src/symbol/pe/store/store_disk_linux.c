#include "symbol/pe/store/store_disk.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool store_disk_is_mapped(const char *path)
{
    (void)path;
    return false;
}

/* sudo may leave the invoking user's folders in the environment, and root must not write there. */
static const char *own_folder(const char *variable)
{
    const char *path = getenv(variable);
    struct stat status;
    if (!path || *path != '/')
        return NULL;
    return (stat(path, &status) ? !getenv("SUDO_UID") : status.st_uid == geteuid()) ? path : NULL;
}

char *store_disk_cache(void)
{
    const char *caches = own_folder("XDG_CACHE_HOME"), *home = own_folder("HOME");
    if (caches)
        return heap_format("%s/stackout/symbols", caches);
    char strings[4096];
    struct passwd entry, *user;
    if (!home && getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &user) == 0 && user)
        home = user->pw_dir;
    return home ? heap_format("%s/.cache/stackout/symbols", home) : NULL;
}

struct error *store_disk_make_folder(const char *path)
{
    AUTO_FREE char *part = heap_format("%s/", path);
    for (char *slash = part; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        if (mkdir(part, 0700) != 0 && errno != EEXIST)
            return error_system(errno, "making %s", part);
    }
    struct stat status;
    if (stat(path, &status) == 0 && (status.st_uid != geteuid() || (status.st_mode & 022)))
        return error_new("other users can write to %s", path);
    return NULL;
}
