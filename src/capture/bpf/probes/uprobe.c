#include "capture/bpf/probes/uprobe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>

#include "capture/perf/perf_event.h"
#include "os/descriptor_linux.h"

/* The part of union bpf_attr for that kind of link, which headers before Linux 6.6 lack. */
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

static int open_event(uint32_t type, int program, const char *path, const struct uprobe *probe)
{
    /* Never inherited: the kernel would look for the path in the target's memory, and fail its
     * forks. The program runs for every thread that shares this one's memory. */
    struct perf_event_attr attributes = {.type = type,
                                         .size = sizeof(attributes),
                                         .uprobe_path = (uintptr_t)path,
                                         .probe_offset = probe->offset};
    AUTO_CLOSE int event = perf_event_open(&attributes, (int)probe->tid, -1);
    if (event < 0)
        return event;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = probe->cookie.bits);
    return bpf_link_create(program, event, BPF_PERF_EVENT, &options);
}

bool uprobe_outlives_thread(struct uprobe_support support, uint32_t pid, uint32_t tid)
{
    return support.has_links && pid == tid;
}

int uprobe_attach(struct uprobe_support support, int link_program, int event_program,
                  const char *path, const struct uprobe *probe)
{
    uint32_t pid = probe->cookie.pid;
    /* To the kernel, 0 means every process. */
    if (!pid || !probe->tid)
        return -ESRCH;
    return uprobe_outlives_thread(support, pid, probe->tid)
               ? open_link(link_program, path, probe, pid)
               : open_event(support.event_type, event_program, path, probe);
}
