#include "capture/ptrace/tracer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "arch/registers.h"
#include "capture/linux/blocked_stack.h"
#include "capture/linux/thread_plan.h"
#include "capture/plan/plan_set.h"
#include "capture/ptrace/poll_schedule.h"
#include "capture/ptrace/thread_stop.h"
#include "capture/ptrace/tracee.h"
#include "os/linux/descriptor.h"
#include "os/os.h"

#define EXIT_TIMEOUT (10 * SECOND)

enum {
    VISITS_TO_TRUST_NAME =
        32, /* after that, a thread that kept its name is stopped for less time */
    MAX_BACKLOG_BYTES = 32 << 20,
    MAX_REFUSALS = 20,
};

struct tracer {
    int socket;
    int signals;
    int code; /* why it cannot trace, or 0 */
    struct buffer outbox;
    size_t sent;
    struct map processes;
    struct map pending;       /* by thread: the report that its stop will complete */
    struct buffer taken;      /* samples whose threads run again, and that are yet to be checked */
    struct map all_processes; /* of the machine, as last listed */
    uint32_t last_id;
    struct poll_schedule schedule;
    struct blocked_stack stack;
    struct plan_set plans;
    struct copy_plan next_plan;
    struct plan_runner runner;
    size_t stack_size;
    size_t max_stack;
    uint64_t lost;
    bool has_reported_slowness;
    uint64_t deadline; /* 0 until it is to end */
};

static void forget(struct tracer *self, uint32_t pid)
{
    struct tracee *process = map_get_pointer(&self->processes, pid, 0);
    if (!process)
        return;
    if (process->unchecked.size)
        tracee_check_samples(process, true, &self->outbox);
    tracee_destroy(process);
    map_remove(&self->processes, pid, 0);
    plan_set_put(&self->plans, pid, NULL);
}

static bool follow(struct tracer *self, uint32_t pid, bool with_children)
{
    if (pid == (uint32_t)getpid() || map_get_pointer(&self->processes, pid, 0))
        return false;
    struct tracee *process = tracee_create(pid, with_children);
    if (process)
        map_put_pointer(&self->processes, pid, 0, process);
    return process;
}

/* Whether any thread may have started. A sandbox may always give 0 as the last id. */
static bool has_new_ids(struct tracer *self)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    descriptor_read_file("/proc/loadavg", &text);
    uint32_t before = self->last_id;
    self->last_id = (uint32_t)strtoul(strrchr(buffer_string(&text), ' ') ?: "", NULL, 10);
    return !self->last_id || self->last_id != before;
}

static void find_children(struct tracer *self)
{
    AUTO_ARRAY id_list pids = {0};
    proc_list_processes(&pids);
    struct map listed = {0};
    array_each (pid, &pids) {
        map_put(&listed, *pid, 0, true);
        struct proc_status status;
        if (map_get(&self->all_processes, *pid, 0) || *pid == (uint32_t)getppid() ||
            !proc_read_status(*pid, &status))
            continue;
        const struct tracee *parent = map_get_pointer(&self->processes, status.parent, 0);
        if (!parent || !parent->with_children || !follow(self, *pid, true))
            continue;
        struct report fork = {REPORT_FORK, 0, *pid, *pid, parent->pid, .time = os_monotonic_time()};
        report_append(&self->outbox, fork, NULL);
        plan_set_put(&self->plans, *pid, plan_set_get(&self->plans, parent->pid));
        /* It may have run an exec already, so the next refresh is to report one. */
        ((struct tracee *)map_get_pointer(&self->processes, *pid, 0))->status.stack_base = 0;
    }
    map_deinit(&self->all_processes);
    self->all_processes = listed;
}

static void request_stop(struct tracer *self, struct tracee *process, struct report sample)
{
    uint64_t began = os_monotonic_time();
    int code = thread_stop_request(sample.tid);
    if (!code) {
        /* We may lose the CPU before the request, while the thread runs on, or after it, while
         * the thread stands still. */
        sample.time = os_monotonic_time();
        sample.stopped_time = sample.time - began;
        process->refusals = 0;
        map_put_pointer(&self->pending, sample.tid, 0,
                        memcpy(heap_allocate(1, sizeof(sample)), &sample, sizeof(sample)));
    } else if (code != ESRCH && ++process->refusals == MAX_REFUSALS) {
        tracee_skip_time(process);
        report_append(&self->outbox,
                      (struct report){REPORT_REFUSAL, 0, process->pid, sample.tid, .code = code},
                      NULL);
    }
}

static void copy_stack(struct tracer *self, const struct thread_stop *stop, struct report *sample)
{
    uint64_t pointer = stop->registers.values[REGISTER_SP];
    struct cursor items = thread_plan_run(&self->runner, plan_set_get(&self->plans, sample->pid),
                                          stop->tid, &stop->registers, stop->thread_pointer,
                                          sample->stack_base, self->max_stack);
    /* A thread's control block lies just above its stack. */
    uint64_t top = self->runner.stack_top
                       ?: sample->tid == sample->pid ? sample->stack_base
                                                     : stop->thread_pointer;
    bool is_whole = top > pointer && top - pointer < self->max_stack;
    size_t size = is_whole ? top - pointer + sizeof(uint64_t) : self->stack_size;
    if (blocked_stack_read(&self->stack, stop->tid, pointer, size, is_whole)) {
        self->stack.bytes.size = self->stack.segment.size;
        buffer_append(&self->stack.bytes, items.next, items.left);
        sample->size = (uint32_t)self->stack.bytes.size;
        sample->items_size = items.left;
        sample->cut_at = self->stack.copy.cut_at;
    }
}

static void clear_pending(struct tracer *self)
{
    map_each (entry, &self->pending)
        free(entry->pointer);
    map_deinit(&self->pending);
}

/* Releases every thread that has stopped. It does nothing else, since others may be waiting. */
static void take_stops(struct tracer *self)
{
    struct thread_stop stop;
    enum thread_stop_status status;
    while ((status = thread_stop_next(&stop)) == THREAD_STOP_STOPPED ||
           status == THREAD_STOP_EXITED) {
        AUTO_FREE struct report *sample = map_get_pointer(&self->pending, stop.tid, 0);
        map_remove(&self->pending, stop.tid, 0);
        bool has_sample = sample && stop.registers.known;
        if (has_sample)
            copy_stack(self, &stop, sample);
        struct proc_status now;
        if (has_sample && sample->may_be_renamed &&
            proc_read_thread_status(sample->pid, sample->tid, &now))
            memcpy(sample->name, now.name, PROC_NAME_LENGTH);
        if (status == THREAD_STOP_STOPPED)
            thread_stop_release(&stop);
        if (!has_sample)
            continue;
        sample->stopped_time += os_monotonic_time() - sample->time;
        sample->registers = stop.registers;
        report_append(&self->taken, *sample, self->stack.bytes.bytes);
    }
    if (status == THREAD_STOP_NONE_PENDING)
        clear_pending(self);
}

static void report_samples(struct tracer *self)
{
    for (size_t at = 0; at < self->taken.size;) {
        struct report sample;
        memcpy(&sample, self->taken.bytes + at, sizeof(sample));
        const uint8_t *stack = self->taken.bytes + at + sizeof(sample);
        at += sizeof(sample) + sample.size;
        struct tracee *process = map_get_pointer(&self->processes, sample.pid, 0);
        if (!process || process->status.stack_base != sample.stack_base)
            continue;
        sample.lost = self->lost;
        sample.period = self->schedule.length;
        tracee_weigh(process, &sample);
        report_append(&process->unchecked, sample, stack);
    }
    self->taken.size = 0;
    map_each (entry, &self->processes) {
        struct tracee *process = entry->pointer;
        if (process->unchecked.size)
            tracee_check_samples(process, !self->schedule.period, &self->outbox);
    }
}

/* A thread that is blocked is never stopped. */
static void visit(struct tracer *self, struct tracee *process, uint64_t weight)
{
    array_each (thread, &process->threads) {
        if (self->pending.count)
            take_stops(self);
        struct proc_status status;
        if (!proc_read_thread_status(process->pid, thread->tid, &status) || status.state != 'R')
            continue;
        struct report *earlier = map_get_pointer(&self->pending, thread->tid, 0);
        struct report sample = {REPORT_SAMPLE, .pid = process->pid, .tid = thread->tid,
                                .weight = weight, .stack_base = process->status.stack_base};
        memcpy(sample.name, status.name, PROC_NAME_LENGTH);
        thread->was_renamed |= thread->name[0] && strcmp(thread->name, sample.name) != 0;
        memcpy(thread->name, sample.name, sizeof(thread->name));
        sample.may_be_renamed = thread->was_renamed || thread->visit_count++ < VISITS_TO_TRUST_NAME;
        if (earlier) {
            earlier->weight += weight;
            earlier->queued += weight;
        } else if (self->outbox.size > MAX_BACKLOG_BYTES) {
            self->lost++;
        } else {
            request_stop(self, process, sample);
        }
    }
}

static void tick(struct tracer *self, uint64_t now)
{
    uint64_t began = os_thread_cpu_time();
    uint64_t weight = poll_schedule_weigh(&self->schedule, now);
    bool may_have_grown = has_new_ids(self);
    if (may_have_grown)
        find_children(self);
    AUTO_ARRAY id_list gone = {0};
    map_each (entry, &self->processes) {
        if (!tracee_refresh(entry->pointer, may_have_grown, &self->outbox))
            array_push(&gone, (uint32_t)entry->first);
    }
    array_each (pid, &gone)
        forget(self, *pid);
    map_each (entry, &self->processes) {
        if (weight)
            visit(self, entry->pointer, weight);
    }
    poll_schedule_advance(&self->schedule, os_thread_cpu_time() - began);
    if (self->schedule.length > 2 * self->schedule.period && !self->has_reported_slowness) {
        self->has_reported_slowness = true;
        report_append(&self->outbox,
                      (struct report){REPORT_SLOWNESS, .weight = self->schedule.length}, NULL);
    }
}

static void set_period(struct tracer *self, uint64_t period)
{
    map_each (entry, &self->processes) {
        if (!self->schedule.period)
            tracee_skip_time(entry->pointer);
    }
    self->schedule = (struct poll_schedule){.period = period, .cost = self->schedule.cost};
}

static void take_next_plan(struct tracer *self, uint32_t pid)
{
    plan_set_put(&self->plans, pid, self->next_plan.count ? &self->next_plan : NULL);
    self->next_plan.count = 0;
}

static void execute(struct tracer *self, struct command command)
{
    if (command.kind == COMMAND_ADD || command.kind == COMMAND_ADD_WITH_CHILDREN)
        follow(self, (uint32_t)command.value, command.kind == COMMAND_ADD_WITH_CHILDREN);
    else if (command.kind == COMMAND_REMOVE)
        forget(self, (uint32_t)command.value);
    else if (command.kind == COMMAND_PERIOD)
        set_period(self, command.value);
    else if (command.kind == COMMAND_STACK_SIZE)
        self->stack_size = command.value;
    else if (command.kind == COMMAND_MAX_STACK)
        self->max_stack = command.value;
    else if (command.kind == COMMAND_PLAN_STEP)
        self->next_plan.steps[self->next_plan.count++ % PLAN_MAX_STEPS] = command.step;
    else if (command.kind == COMMAND_PLAN)
        take_next_plan(self, (uint32_t)command.value);
    else
        report_append(&self->outbox, (struct report){REPORT_READY, .code = self->code}, NULL);
}

static void begin_exit(struct tracer *self)
{
    self->schedule.period = 0;
    self->deadline = self->deadline ?: os_monotonic_time() + EXIT_TIMEOUT;
}

static void handle_input(struct tracer *self)
{
    for (struct signalfd_siginfo signal; read(self->signals, &signal, sizeof(signal)) > 0;) {
        if (signal.ssi_signo != SIGCHLD)
            begin_exit(self);
    }
    take_stops(self);
    struct command command;
    ssize_t size;
    while ((size = recv(self->socket, &command, sizeof(command), MSG_DONTWAIT)) == sizeof(command))
        execute(self, command);
    if (size >= 0 || errno != EAGAIN)
        begin_exit(self);
}

static void send_reports(struct tracer *self)
{
    if (!self->outbox.size)
        return;
    ssize_t size = send(self->socket, self->outbox.bytes + self->sent,
                        self->outbox.size - self->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size >= 0 || errno != EAGAIN)
        self->sent = size < 0 ? self->outbox.size : self->sent + (size_t)size;
    if (self->sent > self->outbox.size / 2) {
        self->outbox.size -= self->sent;
        memmove(self->outbox.bytes, self->outbox.bytes + self->sent, self->outbox.size);
        self->sent = 0;
    }
}

static void wait_for_input(struct tracer *self)
{
    uint64_t due = self->schedule.period ? self->schedule.slot.due : self->deadline ?: UINT64_MAX;
    uint64_t remaining = MIN(due - MIN(due, os_monotonic_time()), SECOND - 1);
    short events = (short)((self->deadline ? 0 : POLLIN) | (self->outbox.size ? POLLOUT : 0));
    struct pollfd polled[] = {{self->signals, POLLIN, 0}, {events ? self->socket : -1, events, 0}};
    ppoll(polled, COUNT_OF(polled), &(struct timespec){0, (long)remaining}, NULL);
}

/* waitpid does not report a first thread that has exited while others live, so it is not waited
 * for. */
static bool has_work_left(const struct tracer *self)
{
    map_each (entry, &self->pending) {
        struct proc_status status;
        if (proc_read_status((uint32_t)entry->first, &status) && status.state != 'Z')
            return true;
    }
    return self->outbox.size;
}

int tracer_main(char **arguments)
{
    (void)arguments;
    prctl(PR_SET_NAME, TRACER_NAME);
    prctl(PR_SET_TIMERSLACK, 1);
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sigdelset(&signals, SIGTSTP);
    sigdelset(&signals, SIGCONT);
    sigdelset(&signals, SIGWINCH);
    signal(SIGCHLD, SIG_DFL);
    struct tracer self = {STDIN_FILENO, .signals = signalfd(-1, &signals, SFD_NONBLOCK)};
    self.code = self.signals < 0 ? errno : thread_stop_try();
    while (!self.deadline || (has_work_left(&self) && os_monotonic_time() < self.deadline)) {
        wait_for_input(&self);
        handle_input(&self);
        uint64_t now = os_monotonic_time();
        bool is_due = self.schedule.period && now >= self.schedule.slot.due;
        if (is_due) {
            report_samples(&self);
            tick(&self, now);
        }
        /* A pending stop is served first, to keep it short. */
        if (!self.pending.count || self.deadline)
            report_samples(&self);
        send_reports(&self);
    }
    /* LeakSanitizer's check at exit would trace us, and nothing outlives this process. */
    _exit(0);
}
