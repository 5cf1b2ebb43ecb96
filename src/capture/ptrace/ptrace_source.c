#include "capture/ptrace/ptrace_source.h"

#include <errno.h>
#include <poll.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "arch/registers.h"
#include "capture/helper_process_linux.h"
#include "capture/ptrace/messages.h"
#include "capture/ptrace/permission.h"
#include "capture/ptrace/wait_polling.h"
#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/sandbox.h"

#define START_TIMEOUT (30 * SECOND)
#define EXIT_TIMEOUT SECOND

enum {
    READ_SIZE = 256 << 10,
};

struct ptrace_source {
    struct event_source source;
    const struct source_options *options;
    int socket;
    pid_t tracer;
    struct buffer inbox;
    struct event_sink *sink; /* during a poll */
    struct wait_polling waits;
    uint64_t period;
    uint64_t stopped_time;
    bool is_running;
    bool is_stopped;
    bool has_closed; /* the tracer has */
};

struct mapping_emitter {
    struct mapping_visitor visitor;
    struct event event;
    struct event_sink *sink;
};

static struct ptrace_source *self_of(struct event_source *source)
{
    return CONTAINER_OF(source, struct ptrace_source, source);
}

static bool polls_waits(const struct ptrace_source *self)
{
    return self->options->analysis == ANALYSIS_WAITS;
}

/* If the tracer has gone, the next poll says so. */
static void send_commands(struct ptrace_source *self, const struct command *commands, size_t count)
{
    send(self->socket, commands, count * sizeof(*commands), MSG_NOSIGNAL);
}

static void send_command(struct ptrace_source *self, enum command_kind kind, uint64_t value)
{
    send_commands(self, &(struct command){kind, .value = value}, 1);
}

static bool set_plan(struct plan_sink *sink, uint32_t pid, const struct copy_plan *plan)
{
    struct ptrace_source *self = CONTAINER_OF(sink, struct ptrace_source, source.plans);
    struct command commands[PLAN_MAX_STEPS + 1];
    size_t count = 0;
    for (; plan && count < plan->count; count++)
        commands[count] = (struct command){COMMAND_PLAN_STEP, .step = plan->steps[count]};
    commands[count] = (struct command){COMMAND_PLAN, .value = pid};
    send_commands(self, commands, count + 1);
    plan_set_put(&self->waits.plans, pid, plan);
    return true;
}

/* Waits for bytes until the deadline. */
static void receive(struct ptrace_source *self, uint64_t deadline)
{
    uint64_t remaining = deadline - MIN(deadline, os_monotonic_time());
    struct timespec timeout = {(time_t)(remaining / SECOND), (long)(remaining % SECOND)};
    if (ppoll(&(struct pollfd){self->socket, POLLIN, 0}, 1, &timeout, NULL) <= 0)
        return;
    ssize_t size = read(self->socket, buffer_extend(&self->inbox, READ_SIZE), READ_SIZE);
    self->inbox.size -= READ_SIZE - (size_t)MAX(size, 0);
    self->has_closed = size <= 0;
}

/* Waits until the tracer has executed all commands. It must not be sampling. */
static struct error *await_tracer(struct ptrace_source *self)
{
    send_command(self, COMMAND_PING, 0);
    struct report ready;
    uint64_t deadline = os_monotonic_time() + START_TIMEOUT;
    while (self->inbox.size < sizeof(ready) && !self->has_closed && os_monotonic_time() < deadline)
        receive(self, deadline);
    if (self->inbox.size < sizeof(ready))
        return error_add(error_new("its helper does not answer"),
                         "see whether a security policy keeps stackout from running itself");
    memcpy(&ready, self->inbox.bytes, sizeof(ready));
    self->inbox.size = 0;
    return ready.code ? ptrace_explain(ready.code, 0) : NULL;
}

static struct error *add_process(struct event_source *source, uint32_t pid)
{
    struct ptrace_source *self = self_of(source);
    TRY(ptrace_check_process(pid));
    send_command(self,
                 self->options->target->request->with_children ? COMMAND_ADD_WITH_CHILDREN
                                                               : COMMAND_ADD,
                 pid);
    if (pid != (uint32_t)self->tracer)
        map_put(&self->waits.processes, pid, 0, true);
    return NULL;
}

static void remove_process(struct event_source *source, uint32_t pid)
{
    send_command(self_of(source), COMMAND_REMOVE, pid);
    map_remove(&self_of(source)->waits.processes, pid, 0);
    plan_set_put(&self_of(source)->waits.plans, pid, NULL);
}

static void set_running(struct ptrace_source *self, bool is_running)
{
    self->is_running = is_running;
    self->waits.schedule = (struct poll_schedule){.period = self->period};
    send_command(self, COMMAND_PERIOD, is_running ? self->period : 0);
}

static struct error *start(struct event_source *source)
{
    struct ptrace_source *self = self_of(source);
    /* The tracer must know a launched process before that runs, to notice its exec. */
    TRY(await_tracer(self));
    log_warning(self->options->log,
                "the ptrace engine stops a running thread for each sample, and counts the kernel's "
                "time as the calling function's%s",
                polls_waits(self) ? "; it does not count waits, nor tell who ended them" : "");
    set_running(self, true);
    return NULL;
}

static void on_mapping(struct mapping_visitor *visitor, const struct mapping_event *mapping)
{
    struct mapping_emitter *emitter = CONTAINER_OF(visitor, struct mapping_emitter, visitor);
    emitter->event.mapping = *mapping;
    emitter->sink->on_event(emitter->sink, &emitter->event);
}

static void deliver_sample(struct ptrace_source *self, struct event event,
                           const struct report *report, const uint8_t *bytes)
{
    struct stack_segment segment = {report->registers.values[REGISTER_SP],
                                    report->size - report->items_size, bytes};
    struct stack_copy stack = stack_copy_over(&segment, 1, report->cut_at);
    event.kind = EVENT_CPU_SAMPLE;
    event.thread_name = report->name;
    event.stack =
        (struct event_stack){.registers = &report->registers,
                             .copy = &stack,
                             .base = report->stack_base,
                             .copied = cursor_over(bytes + segment.size, report->items_size)};
    event.cpu = (struct cpu_event){.weight = report->weight};
    self->stopped_time += report->stopped_time;
    self->source.lost_samples = report->lost;
    self->source.slowed_period = report->period;
    self->sink->on_event(self->sink, &event);
    if (!polls_waits(self) || !report->queued)
        return;
    event.kind = EVENT_WAIT;
    event.wait = (struct wait_event){.since = event.time - report->queued,
                                     .weight = report->queued,
                                     .details = {.kind = WAIT_PREEMPTED}};
    self->sink->on_event(self->sink, &event);
}

static void deliver(struct ptrace_source *self, const struct report *report, uint8_t *bytes)
{
    struct event event = {.time = report->time, .pid = report->pid, .tid = report->tid};
    if (report->kind == REPORT_SAMPLE) {
        deliver_sample(self, event, report, bytes);
    } else if (report->kind == REPORT_MAPPINGS) {
        event.kind = EVENT_MAPPING;
        proc_parse_maps((char *)bytes,
                        &(struct mapping_emitter){{on_mapping}, event, self->sink}.visitor);
    } else if (report->kind == REPORT_EXEC) {
        wait_polling_flush(&self->waits, report->pid, self->sink);
        event.kind = EVENT_EXEC;
        event.name = report->name;
        self->sink->on_event(self->sink, &event);
    } else if (report->kind == REPORT_FORK) {
        map_put(&self->waits.processes, report->pid, 0, true);
        plan_set_put(&self->waits.plans, report->pid,
                     plan_set_get(&self->waits.plans, report->parent));
        event.kind = EVENT_START;
        event.start = (struct start_event){report->parent, report->parent};
        self->sink->on_event(self->sink, &event);
    } else if (report->kind == REPORT_REFUSAL) {
        struct error *error = ptrace_explain(report->code, report->tid);
        AUTO_FREE char *cause = error_flatten(error);
        log_warning(self->options->log, "pid %u is not being sampled: %s", report->pid, cause);
        error_free(error);
    } else {
        log_warning(self->options->log,
                    "polling the threads takes so long that the rate is down to about %.0f Hz",
                    (double)SECOND / (double)report->weight);
    }
}

static void deliver_all(struct ptrace_source *self)
{
    size_t at = 0;
    for (struct report report; self->inbox.size - at >= sizeof(report);
         at += sizeof(report) + report.size) {
        memcpy(&report, self->inbox.bytes + at, sizeof(report));
        if (self->inbox.size - at - sizeof(report) < report.size)
            break;
        deliver(self, &report, self->inbox.bytes + at + sizeof(report));
    }
    self->inbox.size -= at;
    memmove(self->inbox.bytes, self->inbox.bytes + at, self->inbox.size);
}

static void poll_reports(struct event_source *source, uint64_t timeout, struct event_sink *sink)
{
    struct ptrace_source *self = self_of(source);
    uint64_t deadline = os_monotonic_time() + (self->is_stopped ? EXIT_TIMEOUT : timeout);
    self->sink = sink;
    do {
        uint64_t next_poll =
            polls_waits(self) && self->is_running ? wait_polling_run(&self->waits, sink) : deadline;
        receive(self, MIN(next_poll, deadline));
        deliver_all(self);
    } while (!self->has_closed && os_monotonic_time() < deadline);
    if (self->is_stopped) {
        wait_polling_finish(&self->waits, sink);
    } else if (self->has_closed && !source->failure) {
        source->failure = error_add(error_new("its helper, " TRACER_NAME ", was ended"),
                                    "to stop a recording, signal stackout itself");
        source->failure->code = EINTR;
    }
}

static void adapt(struct event_source *source, const id_list *pids, size_t stack_size)
{
    (void)pids;
    struct ptrace_source *self = self_of(source);
    if (stack_size != self->waits.poller.stack_size)
        send_command(self, COMMAND_STACK_SIZE, stack_size);
    self->waits.poller.stack_size = stack_size;
}

static void pause_stops(struct event_source *source, bool is_paused, struct event_sink *sink)
{
    wait_polling_flush(&self_of(source)->waits, 0, sink);
    set_running(self_of(source), !is_paused);
}

static void set_period(struct event_source *source, uint64_t period)
{
    self_of(source)->period = period;
    set_running(self_of(source), self_of(source)->is_running);
}

static uint64_t target_overhead(struct event_source *source)
{
    return self_of(source)->stopped_time;
}

static void stop(struct event_source *source)
{
    struct ptrace_source *self = self_of(source);
    self->is_running = false;
    self->is_stopped = true;
    shutdown(self->socket, SHUT_WR);
}

/* A tracer that still waits for a thread in the kernel ends by itself. */
static void destroy(struct event_source *source)
{
    struct ptrace_source *self = self_of(source);
    stop(source);
    for (uint64_t deadline = os_monotonic_time() + EXIT_TIMEOUT;
         self->tracer && !self->has_closed && os_monotonic_time() < deadline;)
        receive(self, deadline);
    if (self->has_closed)
        waitpid(self->tracer, NULL, 0);
    descriptor_close_pointer(&self->socket);
    buffer_deinit(&self->inbox);
    wait_polling_deinit(&self->waits);
    free(self);
}

static struct error *spawn_tracer(struct ptrace_source *self)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(errno, "making a socket");
    self->socket = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, theirs, STDIN_FILENO);
    int code = helper_process_spawn(TRACER_NAME, TRACER_FLAG, &files, &self->tracer);
    posix_spawn_file_actions_destroy(&files);
    return code ? error_system(code, "starting its helper") : NULL;
}

static struct error *prepare(struct ptrace_source *self)
{
    if (target_is_system(self->options->target))
        return error_add(error_new("it would have to stop the threads of every process"),
                         "name one service with -p, --process or --service");
    TRY(sandbox_check_call(SANDBOX_PTRACE));
    TRY(sandbox_check_call(SANDBOX_READ_MEMORY));
    TRY(spawn_tracer(self));
    send_command(self, COMMAND_MAX_STACK, self->options->max_stack);
    self->waits.poller.max_stack = self->options->max_stack;
    adapt(&self->source, NULL, stack_first_copy_size(self->options->max_stack));
    return await_tracer(self);
}

struct error *ptrace_source_open(const struct source_options *options, struct event_source **source)
{
    struct ptrace_source *self = heap_allocate(1, sizeof(*self));
    *self = (struct ptrace_source){
        .source = {add_process, remove_process, start, poll_reports, adapt, stop, destroy,
                   pause_stops, .set_period = set_period, .target_overhead = target_overhead,
                   .plans = {set_plan}},
        .options = options,
        .socket = -1,
        .period = options->period,
    };
    struct error *error = prepare(self);
    if (error)
        destroy(&self->source);
    else
        *source = &self->source;
    return error;
}
