#include "analysis/waits/wait_io.h"

#include <string.h>

bool wait_io_includes(enum wait_kind kind)
{
    return kind == WAIT_DISK || kind == WAIT_NETWORK || kind == WAIT_PIPE ||
           kind == WAIT_PAGE_FAULT;
}

size_t wait_io_peer_length(enum wait_kind kind, const char *object)
{
    if (kind != WAIT_NETWORK || !object)
        return 0;
    const char *colon = strrchr(object, ':');
    bool has_port = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
    return has_port ? (size_t)(colon - object) : strlen(object);
}
