/* An open file or socket, as the BPF program reads it from the kernel or open_files.c from /proc.
 */
#pragma once

#include <linux/types.h>

enum {
    RECORD_NAME_SIZE = 16, /* TASK_COMM_LEN in include/linux/sched.h */
    RECORD_PATH_SIZE = 256,
    /* Of the name that a client's Unix socket gets by unix_autobind, in net/unix/af_unix.c. */
    RECORD_AUTOBOUND_SIZE = 6,
    RECORD_MAX_SELECTED = 1024, /* FD_SETSIZE */
    RECORD_MINOR_BITS = 20,     /* of a device's number; MINORBITS in include/linux/kdev_t.h */
};

/* How a call that keeps its descriptor in memory, such as poll, waits on it. */
enum record_interest {
    INTEREST_NONE, /* it is no such call, or has several descriptors */
    INTEREST_INPUT,
    INTEREST_OTHER,
};

struct record_file {
    __u32 mode; /* 0 for no file */
    __u32 device;
    __u64 inode;
    __u16 family;
    __u16 peer_port; /* in the network's order */
    __u16 own_port;
    __u8 socket_state;
    __u8 reaches_root;
    __u8 is_accepted; /* a connection, by a listening socket */
    __u8 peer[16];
    __u32 path_size;
    char system[RECORD_NAME_SIZE];
    /* Its own name and then its folders', each with a NUL; or a Unix socket's address. */
    char path[2 * RECORD_PATH_SIZE];
};
