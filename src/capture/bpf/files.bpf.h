/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Describes the file behind a descriptor, which may be closed before user space could read
 * /proc. */
#pragma once

#include "capture/bpf/members.bpf.h"

enum {
    MAX_PATH_STEPS = 24,
    /* From include/uapi/linux/stat.h and include/linux/socket.h. */
    FILE_TYPE = 0170000,
    TYPE_SOCKET = 0140000,
    TYPE_BLOCK = 0060000,
    FAMILY_UNIX = 1,
    FAMILY_IPV6 = 10,
};

/* The state is kept in memory, which the verifier does not track, so the loop has few states to
 * verify. */
struct path_walk {
    __u64 dentry;
    __u64 mount;
};

/* Appends one component of the path. Returns whether there is another. */
__noinline int step_towards_root(struct record_file *into, struct path_walk *walk)
{
    if (!into || !walk)
        return false;
    struct dentry *dentry = (void *)walk->dentry;
    struct mount *mount = (void *)walk->mount;
    if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        walk->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
        into->reaches_root = walk->mount == (__u64)mount;
        return !into->reaches_root;
    }
    __u64 at = into->path_size;
    if (at >= RECORD_PATH_SIZE)
        return false;
    long size = bpf_probe_read_kernel_str(into->path + at, RECORD_PATH_SIZE,
                                          BPF_CORE_READ(dentry, d_name.name));
    into->path_size += size > 0 ? size : 0;
    walk->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
    return walk->dentry != (__u64)dentry;
}

static __always_inline void describe_unix_socket(struct record_file *into, struct unix_sock *socket)
{
    struct unix_sock *peer = (void *)BPF_CORE_READ(socket, peer);
    struct unix_address *own = BPF_CORE_READ(socket, addr);
    struct unix_address *address = BPF_CORE_READ(peer, addr) ?: own;
    /* An accepted socket has its listener's name. */
    into->is_accepted =
        own && peer && BPF_CORE_READ(own, len) != sizeof(__u16) + RECORD_AUTOBOUND_SIZE;
    if (!address)
        return;
    into->path_size = BPF_CORE_READ(address, len) - sizeof(__u16);
    bpf_probe_read_kernel(into->path, 108, (char *)address->name + sizeof(__u16));
}

static __always_inline void describe_socket(struct record_file *into, struct socket *socket)
{
    struct sock_common *common = (void *)BPF_CORE_READ(socket, sk);
    into->family = BPF_CORE_READ(common, skc_family);
    into->socket_state = BPF_CORE_READ(common, skc_state);
    into->peer_port = BPF_CORE_READ(common, skc_dport);
    into->own_port = BPF_CORE_READ(common, skc_num);
    /* sk_clone in net/core/sock.c leaves a connection the backlog of its listener. */
    into->is_accepted = BPF_CORE_READ((struct sock *)common, sk_max_ack_backlog) != 0;
    if (into->family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock))
        describe_unix_socket(into, (void *)common);
    else if (into->family == FAMILY_IPV6 && bpf_core_field_exists(common->skc_v6_daddr))
        bpf_core_read(into->peer, sizeof(into->peer), &common->skc_v6_daddr);
    else
        bpf_core_read(into->peer, sizeof(__u32), &common->skc_daddr);
}

__noinline int describe_file(struct record_file *into, __u64 files, __u64 descriptor)
{
    struct fdtable *table = BPF_CORE_READ((struct files_struct *)files, fdt);
    struct file *file = NULL;
    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
    if (!into || !file)
        return 0;
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    into->mode = BPF_CORE_READ(inode, i_mode) | 1; /* an eventfd has no type */
    into->inode = BPF_CORE_READ(inode, i_ino);
    into->path_size = into->reaches_root = 0;
    if ((into->mode & FILE_TYPE) == TYPE_SOCKET) {
        describe_socket(into, BPF_CORE_READ(file, private_data));
        return 0;
    }
    into->device = (into->mode & FILE_TYPE) == TYPE_BLOCK ? BPF_CORE_READ(inode, i_rdev)
                                                          : BPF_CORE_READ(inode, i_sb, s_dev);
    bpf_probe_read_kernel_str(into->system, sizeof(into->system),
                              BPF_CORE_READ(inode, i_sb, s_type, name));
    struct path_walk walk = {
        (__u64)BPF_CORE_READ(file, f_path.dentry),
        (__u64)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount, mnt),
    };
    for (int step = 0; step < MAX_PATH_STEPS && step_towards_root(into, &walk); step++)
        continue;
    return 0;
}
