#include "capture/uprobes/call_counter.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/wording.h"
#include "call_counter.skel.h"
#include "capture/bpf/load_error.h"
#include "capture/helper_process_linux.h"
#include "capture/uprobes/supervisor.h"
#include "os/linux/descriptor.h"
#include "os/memory.h"
#include "os/os.h"
#include "process/linux/proc.h"

#define UPROBE_TYPE_FILE "/sys/bus/event_source/devices/uprobe/type"
#define LOADING_MEMORY (20 * MEGABYTE) /* its tables, the kernel's types, and the supervisor */

enum {
    BATCH_SIZE = 1024,
};

struct call_counter {
    struct call_counter_bpf *program;
    struct call_counter_state *state;
    struct uprobe_support support;
    pid_t supervisor;
    int socket;
    uint64_t clock_offset;
    call_counter_rows rows;
    struct call_counter_key keys[BATCH_SIZE];
    struct call_counter_value values[BATCH_SIZE];
};

/* Returns 0 or an errno. */
static int call_supervisor(const struct call_counter *counter, struct supervisor_request request)
{
    int code;
    counter->state->heartbeat = os_monotonic_time();
    if (send(counter->socket, &request, sizeof(request), MSG_NOSIGNAL) != sizeof(request) ||
        TEMP_FAILURE_RETRY(recv(counter->socket, &code, sizeof(code), 0)) != sizeof(code))
        return EPIPE;
    return code;
}

/* Returns 0 or an errno. */
static int spawn_supervisor(struct call_counter *counter, int socket)
{
    const int given[SUPERVISOR_DESCRIPTORS_END] = {
        [SUPERVISOR_SOCKET] = socket,
        [SUPERVISOR_STATE] = bpf_map__fd(counter->program->maps.bss),
        [SUPERVISOR_LINK_PROGRAM] = bpf_program__fd(counter->program->progs.on_link_probe),
        [SUPERVISOR_EVENT_PROGRAM] = bpf_program__fd(counter->program->progs.on_event_probe),
    };
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    /* Copies at higher numbers, so that none is overwritten before its turn. */
    int inodes[SUPERVISOR_DESCRIPTORS_END];
    int code = 0;
    for (int fd = 0; fd < SUPERVISOR_DESCRIPTORS_END; fd++) {
        inodes[fd] = given[fd] ? fcntl(given[fd], F_DUPFD_CLOEXEC, SUPERVISOR_DESCRIPTORS_END) : -1;
        if (given[fd] && inodes[fd] < 0)
            code = errno;
        else if (given[fd])
            posix_spawn_file_actions_adddup2(&files, inodes[fd], fd);
    }
    code =
        code
            ?: helper_process_spawn(SUPERVISOR_NAME, SUPERVISOR_FLAG, &files, &counter->supervisor);
    posix_spawn_file_actions_destroy(&files);
    for (int fd = 0; fd < SUPERVISOR_DESCRIPTORS_END; fd++)
        descriptor_close_pointer(&inodes[fd]);
    return code;
}

static struct error *start_supervisor(struct call_counter *counter, unsigned percent)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(errno, "making a socket");
    counter->socket = ends[0];
    int code = spawn_supervisor(counter, ends[1]);
    close(ends[1]);
    code = code
               ?: call_supervisor(
                      counter, (struct supervisor_request){SUPERVISOR_CONFIGURE, .percent = percent,
                                                           .support = counter->support});
    return code ? error_system(code, "starting the process that holds the probes") : NULL;
}

static struct error *load(struct call_counter *counter)
{
    CLEANUP(buffer_deinit) struct buffer type = {0};
    if (descriptor_read_file(UPROBE_TYPE_FILE, &type))
        return error_add(error_new("this kernel has no uprobes (no " UPROBE_TYPE_FILE ")"),
                         "it needs CONFIG_UPROBE_EVENTS, and /sys mounted");
    counter->support.event_type = (uint32_t)strtoul(buffer_string(&type), NULL, 10);
    struct error *shortage = memory_check(LOADING_MEMORY);
    if (shortage)
        return error_add(error_wrap(shortage, "cannot count calls"), "%s", wording_leave_memory);
#ifndef __clang_analyzer__ /* it takes the skeleton's error path for a leak */
    counter->program = call_counter_bpf__open();
#endif
    struct call_counter_bpf *program = counter->program;
    if (!program)
        return load_error_explain(errno);
    program->rodata->pid_namespace = proc_pid_namespace();
    /* The others come from members.bpf.h, which the sampler includes too. */
    struct bpf_program *each;
    bpf_object__for_each_program(each, program->obj)
        bpf_program__set_autoload(each, bpf_program__type(each) == BPF_PROG_TYPE_KPROBE);
    bpf_map__set_max_entries(program->maps.members, 1);
    bpf_program__set_expected_attach_type(program->progs.on_link_probe,
                                          (enum bpf_attach_type)UPROBE_MULTI_ATTACH_TYPE);
    int result = call_counter_bpf__load(program);
    if (result)
        return error_wrap(load_error_explain(-result), "cannot count calls");
    counter->state = &program->bss->state;
    counter->clock_offset = proc_clock_offset();
    return NULL;
}

struct error *call_counter_open(bool follows_children, unsigned percent,
                                struct call_counter **counter)
{
    struct call_counter *opened = heap_allocate(1, sizeof(*opened));
    opened->socket = -1;
    struct error *error = load(opened);
    if (!error) {
        /* A link leaves its breakpoint in a process that is not its own, where a perf event clears
         * it. */
        opened->support.has_links =
            follows_children &&
            uprobe_links_work(bpf_program__fd(opened->program->progs.on_link_probe));
        error = start_supervisor(opened, percent);
    }
    if (error)
        call_counter_close(opened);
    else
        *counter = opened;
    return error;
}

void call_counter_close(struct call_counter *counter)
{
    if (!counter)
        return;
    descriptor_close_pointer(&counter->socket);
    if (counter->supervisor)
        waitpid(counter->supervisor, NULL, 0);
    call_counter_bpf__destroy(counter->program);
    array_deinit(&counter->rows);
    free(counter);
}

int call_counter_attach(struct call_counter *counter, const struct uprobe *probe)
{
    return call_supervisor(counter,
                           (struct supervisor_request){SUPERVISOR_ATTACH, .probe = *probe});
}

void call_counter_release(struct call_counter *counter, uint32_t pid)
{
    call_supervisor(counter, (struct supervisor_request){SUPERVISOR_RELEASE, .pid = pid});
}

bool call_counter_has_links(const struct call_counter *counter)
{
    return counter->support.has_links;
}

bool call_counter_outlives_thread(const struct call_counter *counter, uint32_t pid, uint32_t tid)
{
    return uprobe_outlives_thread(counter->support, pid, tid);
}

void call_counter_switch(struct call_counter *counter, uint32_t function, bool on)
{
    counter->state->is_counted[function] = on;
}

void call_counter_set_hit_costs(struct call_counter *counter, uint64_t emulated, uint64_t stepped)
{
    counter->state->hit_costs[0] = emulated;
    counter->state->hit_costs[1] = stepped;
}

uint64_t call_counter_cost(const struct call_counter *counter, uint32_t function)
{
    return __atomic_load_n(&counter->state->costs[function], __ATOMIC_RELAXED);
}

void call_counter_add_cost(struct call_counter *counter, uint32_t function, uint64_t cost)
{
    if (cost)
        __atomic_fetch_add(&counter->state->costs[function], cost, __ATOMIC_RELAXED);
}

void call_counter_heartbeat(struct call_counter *counter, double busy_cpus)
{
    counter->state->busy_cpu_percent = (uint32_t)(100 * busy_cpus);
    __atomic_store_n(&counter->state->heartbeat, os_monotonic_time(), __ATOMIC_RELAXED);
}

bool call_counter_has_supervisor(const struct call_counter *counter)
{
    return poll(&(struct pollfd){counter->socket, .events = POLLRDHUP}, 1, 0) <= 0;
}

uint64_t call_counter_evicted_at(const struct call_counter *counter, uint32_t function)
{
    return __atomic_load_n(&counter->state->evicted_at[function], __ATOMIC_RELAXED);
}

bool call_counter_take_was_stopped(struct call_counter *counter)
{
    return __atomic_exchange_n(&counter->state->was_collector_stopped, 0, __ATOMIC_RELAXED);
}

bool call_counter_begin_window(struct call_counter *counter, uint64_t cost)
{
    return !call_supervisor(
        counter, (struct supervisor_request){SUPERVISOR_BEGIN_WINDOW, .window_cost = cost});
}

bool call_counter_open_window(struct call_counter *counter)
{
    return !call_supervisor(counter,
                            (struct supervisor_request){.command = SUPERVISOR_OPEN_WINDOW});
}

struct call_counter_window call_counter_window(const struct call_counter *counter)
{
    return (struct call_counter_window){
        counter->state->window_opened_at,
        __atomic_load_n(&counter->state->window_closed_at, __ATOMIC_SEQ_CST)};
}

uint64_t call_counter_take_lost_hits(struct call_counter *counter, uint32_t function)
{
    return __atomic_exchange_n(&counter->state->lost_hits[function], 0, __ATOMIC_RELAXED);
}

const call_counter_rows *call_counter_read(struct call_counter *counter)
{
    counter->rows.count = 0;
    uint32_t position = 0;
    for (int result = 0; result == 0;) {
        uint32_t count = BATCH_SIZE;
        result = bpf_map_lookup_batch(bpf_map__fd(counter->program->maps.counts), &position,
                                      &position, counter->keys, counter->values, &count, NULL);
        for (uint32_t index = 0; (result == 0 || result == -ENOENT) && index < count; index++) {
            counter->values[index].first_time += counter->clock_offset;
            array_push(&counter->rows,
                       (struct call_counter_row){counter->keys[index], counter->values[index]});
        }
    }
    return &counter->rows;
}

void call_counter_forget(struct call_counter *counter, const struct call_counter_key *key)
{
    bpf_map_delete_elem(bpf_map__fd(counter->program->maps.counts), key);
}
