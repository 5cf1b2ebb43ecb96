#include "os/linux/account.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* An id that sudo left in the environment, or -1, which chown takes as "leave it". */
static id_t sudo_id(const char *variable)
{
    const char *text = getenv(variable);
    if (!text || geteuid() != 0)
        return (id_t)-1;
    char *end;
    unsigned long id = strtoul(text, &end, 10);
    return end == text || *end || id >= (id_t)-1 ? (id_t)-1 : (id_t)id;
}

bool account_is_trusted(uid_t user)
{
    return user == 0 || user == geteuid() || user == sudo_id("SUDO_UID");
}

void account_give_to_invoker(int fd)
{
    if (fchownat(fd, "", sudo_id("SUDO_UID"), sudo_id("SUDO_GID"), AT_EMPTY_PATH) != 0) {
        /* A file system without owners refuses, and the file is usable all the same. */
    }
}
