/* Windows keeps the times of a connection only once that has been asked for, which changes it. */
#include "capture/states/waiting_peers.h"

#include <stddef.h>

struct waiting_peers *waiting_peers_create(void)
{
    return NULL;
}

void waiting_peers_destroy(struct waiting_peers *peers)
{
    (void)peers;
}

bool waiting_peers_wait_for(struct waiting_peers *peers, uint32_t pid, uint32_t tid)
{
    (void)peers;
    (void)pid;
    (void)tid;
    return false;
}
