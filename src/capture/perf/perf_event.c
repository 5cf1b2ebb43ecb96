#include "capture/perf/perf_event.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "process/linux/sandbox.h"

struct perf_event_attr perf_event_blank(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID,
        .sample_id_all = 1,
        .disabled = 1,
        .exclude_kernel = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

void perf_event_add_timer(struct perf_event_attr *attributes, uint64_t period)
{
    attributes->config = PERF_COUNT_SW_CPU_CLOCK;
    attributes->sample_period = period;
    attributes->exclude_kernel = 0;
}

void perf_event_add_history(struct perf_event_attr *attributes)
{
    attributes->mmap = 1;
    attributes->mmap2 = 1;
    attributes->task = 1;
    attributes->comm = 1;
    attributes->comm_exec = 1;
}

int perf_event_open_in_group(struct perf_event_attr *attributes, int tid, int cpu, int leader)
{
    int fd = (int)syscall(SYS_perf_event_open, attributes, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int perf_event_open(struct perf_event_attr *attributes, int tid, int cpu)
{
    return perf_event_open_in_group(attributes, tid, cpu, -1);
}

struct error *perf_event_explain(int code)
{
    struct error *error = error_system(code, "opening a perf event");
    if (code == EMFILE)
        return error_add(error, "raise the limit on open files: ulimit -n");
    if (code == ENOSYS)
        return error_add(error, "this kernel or sandbox has no perf events; run stackout on the "
                                "host, or on a kernel with CONFIG_PERF_EVENTS");
    if (code != EACCES && code != EPERM)
        return error;
    struct sandbox sandbox = sandbox_read();
    if (sandbox.paranoia > 2 && !sandbox.is_administrator)
        return error_add(error,
                         "with kernel.perf_event_paranoid at %ld that takes the SYS_ADMIN "
                         "capability: use sudo, add it, or lower the setting to 2",
                         sandbox.paranoia);
    if (sandbox.may_monitor && sandbox.may_trace)
        return error_add(error, "check the SELinux or AppArmor policy");
    if (geteuid() == 0)
        return error_add(error, "in a container, add the PERFMON, BPF and SYS_PTRACE capabilities");
    return error_add(error, "run it again with sudo");
}

static void decode_mapping(struct cursor *body, struct event *event)
{
    event->kind = EVENT_MAPPING;
    event->pid = cursor_u32(body);
    event->tid = cursor_u32(body);
    struct mapping_event *mapping = &event->mapping;
    mapping->start = cursor_u64(body);
    mapping->end = mapping->start + cursor_u64(body);
    mapping->file_offset = cursor_u64(body);
    cursor_u64(body); /* the device */
    mapping->inode = cursor_u64(body);
    cursor_bytes(body, 16); /* the inode's generation, the protection and the flags */
    mapping->path = cursor_string(body);
}

static bool decode_kernel_code(struct cursor *body, struct event *event)
{
    event->kind = EVENT_KERNEL_CODE;
    event->code.start = cursor_u64(body);
    event->code.end = event->code.start + cursor_u32(body);
    uint16_t type = cursor_u16(body);
    bool is_gone = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    event->code.module = NULL;
    event->code.method = is_gone ? NULL : cursor_string(body);
    return !body->failed && type == PERF_RECORD_KSYMBOL_TYPE_BPF;
}

uint64_t perf_event_lost_count(const struct perf_record *record)
{
    struct cursor body = record->body;
    cursor_u64(&body); /* the event's id */
    return record->header.type == PERF_RECORD_LOST ? cursor_u64(&body) : 0;
}

bool perf_event_decode_history(const struct perf_record *record, struct event *event)
{
    struct cursor body = record->body;
    *event = (struct event){.time = record->time};
    switch (record->header.type) {
    case PERF_RECORD_MMAP2:
        decode_mapping(&body, event);
        break;
    case PERF_RECORD_COMM:
        event->kind = record->header.misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_RENAME;
        event->pid = cursor_u32(&body);
        event->tid = cursor_u32(&body);
        event->name = cursor_string(&body);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->kind = record->header.type == PERF_RECORD_FORK ? EVENT_START : EVENT_EXIT;
        event->pid = cursor_u32(&body);
        event->start.parent_pid = cursor_u32(&body);
        event->tid = cursor_u32(&body);
        event->start.parent_tid = cursor_u32(&body);
        break;
    case PERF_RECORD_KSYMBOL:
        return decode_kernel_code(&body, event);
    case PERF_RECORD_GAP:
        event->kind = EVENT_HISTORY_LOST;
        event->lost_until = cursor_u64(&body);
        return true;
    default:
        return false;
    }
    /* A process outside our PID namespace has the id 0. */
    return !body.failed && event->pid;
}
