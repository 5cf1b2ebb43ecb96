#include "capture/uprobes/uprobe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/perf/perf_event.h"

/* link_create.uprobe_multi of union bpf_attr in include/uapi/linux/bpf.h, which headers before
 * Linux 6.6 lack. */
struct link_request {
    uint32_t program;
    uint32_t target;
    uint32_t attach_type;
    uint32_t flags;
    const char *path;
    const uint64_t *offsets;
    const uint64_t *reference_offsets;
    const __u64 *cookies;
    uint32_t count;
    uint32_t probe_flags;
    uint32_t pid;
    uint32_t padding;
};

static int open_link(int program, const char *path, const struct uprobe *probe, uint32_t pid)
{
    struct link_request request = {
        .program = (uint32_t)program,
        .attach_type = UPROBE_MULTI_ATTACH_TYPE,
        .path = path,
        .offsets = &probe->offset,
        .cookies = &probe->cookie.bits,
        .count = 1,
        .pid = pid,
    };
    int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
    return fd < 0 ? -errno : fd;
}

/* The first kernels with links counted only a process's first thread. The fix also made them refuse
 * a negative pid before they look at the path. A folder can never be probed. */
bool uprobe_links_work(int link_program)
{
    struct uprobe none = {0};
    return !getenv("STACKOUT_BPF_OLD_KERNEL") &&
           open_link(link_program, "/", &none, (uint32_t)getpid()) == -EBADF &&
           open_link(link_program, "/", &none, UINT32_MAX) == -EINVAL;
}

int uprobe_open_link(int program, const char *path, const struct uprobe *probe)
{
    /* To the kernel, 0 means every process. */
    return probe->cookie.pid ? open_link(program, path, probe, probe->cookie.pid) : -ESRCH;
}

int uprobe_open_event(struct uprobe_support support, const char *path, const struct uprobe *probe)
{
    /* Never inherited: the kernel would look for the path in the target's memory, and fail its
     * forks. */
    struct perf_event_attr attributes = {.type = support.event_type,
                                         .size = sizeof(attributes),
                                         .uprobe_path = (uintptr_t)path,
                                         .probe_offset = probe->offset};
    return probe->tid ? perf_event_open(&attributes, (int)probe->tid, -1) : -ESRCH;
}

int uprobe_give_program(int event, int program, const struct uprobe *probe)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = probe->cookie.bits);
    int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    close(event);
    return link;
}

bool uprobe_outlives_thread(struct uprobe_support support, uint32_t pid, uint32_t tid)
{
    return support.has_links && pid == tid;
}
