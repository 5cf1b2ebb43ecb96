/* Lists the TCP connections that clients have made to the listeners of a network namespace, through
 * sock_diag. It touches no process's descriptors. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

/* Times are on the clock of os_monotonic_time, to the kernel's tick. */
struct tcp_connection {
    uint64_t inode;    /* 0 while it is in the accept queue */
    uint64_t listener; /* the inode of a listener on its port */
    uint64_t since;    /* when the client last sent data, or else connected */
    bool is_unread;    /* it is in the accept queue, or has data that nobody has read */
};

typedef ARRAY(struct tcp_connection) tcp_connections;

/* Those of the process's namespace in which the client spoke last, and before that time. It is
 * empty if the namespace cannot be entered, and may lack some if there are very many. */
tcp_connections tcp_connections_unanswered(uint32_t pid, uint64_t before);

/* Tells network namespaces apart. 0 if the process's cannot be seen. */
uint64_t tcp_connections_namespace(uint32_t pid);
