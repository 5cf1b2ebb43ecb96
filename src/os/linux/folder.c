#include "os/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "os/linux/account.h"
#include "os/linux/descriptor.h"

const char folder_separators[] = "/";
const bool folder_ignores_case = false;

folder_names folder_list(const char *path)
{
    folder_names names = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return names;
    for (const struct dirent *entry; (entry = readdir(folder));)
        array_push(&names, heap_string(entry->d_name));
    closedir(folder);
    return names;
}

struct error *folder_create(const char *path)
{
    if (mkdir(path, 0755) != 0)
        return error_system(errno, "creating %s", path);
    AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    account_give_to_invoker(fd);
    return NULL;
}

struct error *folder_check_trust(const char *path)
{
    struct stat link;
    struct stat folder;
    if (lstat(path, &link) != 0 || stat(path, &folder) != 0)
        return error_system(errno, "reading its attributes");
    return account_is_trusted(link.st_uid) && account_is_trusted(folder.st_uid)
               ? NULL
               : error_new("it belongs to another account");
}

struct folder_space folder_space(const char *path)
{
    struct statvfs disk = {0};
    statvfs(path, &disk);
    return (struct folder_space){disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize};
}

void folder_remove(const char *path)
{
    rmdir(path);
}

bool folder_is_full_path(const char *path)
{
    return *path == '/';
}

char *folder_full_path(const char *path)
{
    AUTO_FREE char *here = folder_is_full_path(path) ? NULL : getcwd(NULL, 0);
    return here ? heap_format("%s/%s", here[1] ? here : "", path) : heap_string(path);
}

struct error *folder_enter(const char *path)
{
    return chdir(path) == 0 ? NULL : error_system(errno, "entering %s", path);
}
