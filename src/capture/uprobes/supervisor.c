#include "capture/uprobes/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "capture/uprobes/budget.h"
#include "capture/uprobes/closer.h"
#include "os/os.h"
#include "process/linux/proc.h"

/* Without a heartbeat for the first, we ask whether stackout is stopped. After the second we assume
 * it, since a frozen cgroup does not show. */
#define SUSPICIOUS_SILENCE (20 * MILLISECOND)
#define MAX_SILENCE (10 * SECOND)
/* If we ourselves do not run for these times, the kernel continues us, and then kills us. */
#define CONTINUE_AFTER (30 * MILLISECOND)
#define KILL_AFTER (2 * SECOND)
#define PROBATION_TIME (2 * MILLISECOND)
#define PLACEMENT_COST (50 * MICROSECOND) /* to the target: its mmap lock, and a page fault */

enum {
    MAX_PROBES = 16384,
    PROBATION_PARTS = 4, /* a function fails it by taking one of these */
};

struct held_probe {
    int fd;
    uint32_t pid;
    uint32_t function;
    uint64_t rank; /* the highest is closed first */
};

struct guard {
    struct counter_state *state;
    struct uprobe_support support;
    uint32_t collector;
    struct closer closer;
    struct closer urgent_closer; /* for evicted functions */
    bool is_vetted[COUNTER_MAX_FUNCTIONS];
    uint64_t next_probation;

    pthread_mutex_t lock; /* for what follows */
    ARRAY(struct held_probe) probes;
    struct budget budget;
    uint64_t costs[COUNTER_MAX_FUNCTIONS]; /* as last read */
    uint64_t cpu_costs[COUNTER_CPU_SLOTS];
};

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(((const struct held_probe *)right)->rank,
                   ((const struct held_probe *)left)->rank);
}

/* Publishes the evictions, and removes the probes of evicted functions, the costliest first. That
 * ends any window. */
static void remove_evicted(struct guard *self)
{
    struct counter_state *state = self->state;
    uint64_t now = os_monotonic_time();
    if (state->is_window_open) {
        __atomic_store_n(&state->is_window_open, false, __ATOMIC_SEQ_CST);
        __atomic_store_n(&state->window_closed_at, now, __ATOMIC_SEQ_CST);
    }
    self->budget.has_window = false;
    for (size_t function = 0; function < COUNTER_MAX_FUNCTIONS; function++) {
        if (self->budget.is_evicted[function] && !state->evicted_at[function])
            state->evicted_at[function] = now;
    }
    array_each (probe, &self->probes)
        probe->rank = self->costs[probe->function];
    array_sort(&self->probes, compare_ranks);
    size_t kept = 0;
    array_each (probe, &self->probes) {
        if (self->budget.is_evicted[probe->function])
            closer_add(&self->urgent_closer, probe->fd);
        else
            self->probes.items[kept++] = *probe;
    }
    self->probes.count = kept;
}

static bool is_stopped(uint32_t pid)
{
    struct proc_status status;
    return proc_read_status(pid, &status) && (status.state == 'T' || status.state == 't');
}

/* A stopped stackout neither reads counts nor sees the traps of forked children. Probes then stay
 * only in processes that are stopped as well, as a command is after Ctrl-Z. */
static bool runs_unattended(const struct guard *self, uint64_t now)
{
    uint64_t silence = now - MIN(now, __atomic_load_n(&self->state->heartbeat, __ATOMIC_RELAXED));
    if (silence < SUSPICIOUS_SILENCE)
        return false;
    uint32_t checked = 0;
    array_each (probe, &self->probes) {
        if (probe->pid == checked)
            continue;
        checked = probe->pid;
        /* In this order, since one signal continues both. */
        if (!is_stopped(probe->pid))
            return silence > MAX_SILENCE || is_stopped(self->collector);
    }
    return false;
}

static uint64_t take_growth(const __u64 *total, uint64_t *last)
{
    uint64_t before = *last;
    *last = __atomic_load_n(total, __ATOMIC_RELAXED);
    return *last - before;
}

/* Returns how long it may sleep. */
static uint64_t enforce(struct guard *self)
{
    struct counter_state *state = self->state;
    pthread_mutex_lock(&self->lock);
    struct budget_reading reading = {.now = os_monotonic_time(),
                                     .busy_cpus = state->busy_cpu_percent / 100.0};
    for (size_t function = 0; function < COUNTER_MAX_FUNCTIONS; function++)
        reading.costs[function] = take_growth(&state->costs[function], &self->costs[function]);
    for (size_t slot = 0; slot < COUNTER_CPU_SLOTS; slot++) {
        uint64_t cost = take_growth(&state->cpus[slot].cost, &self->cpu_costs[slot]);
        reading.worst_cpu_cost = MAX(reading.worst_cpu_cost, cost);
    }
    struct budget_verdict verdict = budget_check(&self->budget, &reading);
    if (runs_unattended(self, reading.now)) {
        state->was_collector_stopped = verdict.has_evicted = true;
        array_each (probe, &self->probes)
            self->budget.is_evicted[probe->function] = true;
    }
    if (verdict.has_evicted || verdict.ends_window)
        remove_evicted(self);
    pthread_mutex_unlock(&self->lock);
    return verdict.sleep;
}

static void *watch(void *argument)
{
    static const struct {
        int signal;
        uint64_t delay;
    } deadlines[] = {{SIGCONT, CONTINUE_AFTER}, {SIGKILL, KILL_AFTER}};
    timer_t timers[COUNT_OF(deadlines)];
    for (size_t index = 0; index < COUNT_OF(deadlines); index++) {
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL,
                                 .sigev_signo = deadlines[index].signal};
        if (timer_create(CLOCK_MONOTONIC, &event, &timers[index]) != 0)
            _exit(EXIT_FAILURE);
    }
    for (;;) {
        for (size_t index = 0; index < COUNT_OF(deadlines); index++) {
            uint64_t delay = deadlines[index].delay;
            struct itimerspec time = {
                .it_value = {(time_t)(delay / SECOND), (long)(delay % SECOND)}};
            timer_settime(timers[index], 0, &time, NULL);
        }
        os_sleep(enforce(argument));
    }
    return NULL;
}

static void evict(struct guard *self, uint32_t function)
{
    pthread_mutex_lock(&self->lock);
    self->budget.is_evicted[function] = true;
    remove_evicted(self);
    pthread_mutex_unlock(&self->lock);
}

/* The kernel removes perf events one at a time, each after a grace period, so many hot ones at once
 * would slow the target for seconds. Each is therefore watched alone for a moment, twice.
 *
 * Without its program it sees only one thread, but its breakpoint then goes at once. */
static bool is_hot_on_own_thread(const struct guard *self, int event, const struct uprobe *probe)
{
    uint64_t began = os_monotonic_time();
    os_sleep(PROBATION_TIME);
    uint64_t hits = 0;
    return read(event, &hits, sizeof(hits)) == sizeof(hits) &&
           hits * self->state->hit_costs[probe->cookie.is_stepped] >=
               (os_monotonic_time() - began) / PROBATION_PARTS;
}

static uint64_t cost_so_far(const struct guard *self, uint32_t function)
{
    return __atomic_load_n(&self->state->costs[function], __ATOMIC_RELAXED);
}

/* With its program, removing it stalls the target, and so the next function waits for the budget.
 */
static void watch_on_all_threads(struct guard *self, uint32_t function)
{
    uint64_t began = os_monotonic_time();
    uint64_t before = cost_so_far(self, function);
    os_sleep(PROBATION_TIME);
    if (cost_so_far(self, function) - before < (os_monotonic_time() - began) / PROBATION_PARTS)
        return;
    evict(self, function);
    closer_wait(&self->urgent_closer);
    self->next_probation =
        began + (cost_so_far(self, function) - before) * 100 / self->budget.percent;
}

/* Returns a descriptor or a negative errno. */
static int open_probe(struct guard *self, const struct uprobe *probe, bool is_on_probation)
{
    AUTO_FREE char *path = heap_format("/proc/%u/fd/%d", self->collector, probe->file);
    if (uprobe_outlives_thread(self->support, probe->cookie.pid, probe->tid))
        return uprobe_open_link(SUPERVISOR_LINK_PROGRAM, path, probe);
    int event = uprobe_open_event(self->support, path, probe);
    if (event < 0)
        return event;
    if (!is_on_probation || !is_hot_on_own_thread(self, event, probe))
        return uprobe_give_program(event, SUPERVISOR_EVENT_PROGRAM, probe);
    close(event);
    evict(self, probe->cookie.function);
    return -EAGAIN;
}

static bool may_hold(const struct guard *self, uint32_t function)
{
    return !self->budget.is_evicted[function] || self->budget.has_window;
}

static void hold(struct guard *self, struct held_probe probe)
{
    pthread_mutex_lock(&self->lock);
    array_push(&self->probes, probe);
    if (self->budget.is_evicted[probe.function])
        budget_charge_windows(&self->budget, PLACEMENT_COST, os_monotonic_time());
    if (!may_hold(self, probe.function))
        remove_evicted(self);
    pthread_mutex_unlock(&self->lock);
}

static int attach(struct guard *self, const struct uprobe *probe)
{
    uint32_t function = probe->cookie.function;
    if (function >= COUNTER_MAX_FUNCTIONS)
        return EINVAL;
    pthread_mutex_lock(&self->lock);
    int code = self->probes.count >= MAX_PROBES ? EMFILE : may_hold(self, function) ? 0 : EAGAIN;
    bool is_on_probation = !self->support.has_links && self->budget.percent < BUDGET_UNLIMITED &&
                           !self->is_vetted[function] && !self->budget.is_evicted[function];
    pthread_mutex_unlock(&self->lock);
    if (!code && is_on_probation && os_monotonic_time() < self->next_probation)
        code = EBUSY;
    int fd = code ? -code : open_probe(self, probe, is_on_probation);
    if (fd < 0)
        return -fd;
    hold(self, (struct held_probe){fd, probe->cookie.pid, .function = function});
    if (is_on_probation)
        watch_on_all_threads(self, function);
    /* The entry is a function's last probe. */
    self->is_vetted[function] |= probe->cookie.role >= COUNTER_ENTRY;
    return 0;
}

static void release(struct guard *self, uint32_t pid)
{
    if (!pid)
        remove_evicted(self);
    size_t kept = 0;
    array_each (probe, &self->probes) {
        if (!pid || probe->pid == pid)
            closer_add(&self->closer, probe->fd);
        else
            self->probes.items[kept++] = *probe;
    }
    self->probes.count = kept;
}

/* A probe that is still being closed would count each call a second time. */
static bool begin_window(struct guard *self, uint64_t cost)
{
    return closer_is_idle(&self->urgent_closer) &&
           budget_begin_window(&self->budget, cost, os_monotonic_time());
}

static bool open_window(struct guard *self)
{
    if (!self->budget.has_window)
        return false;
    self->state->window_closed_at = 0;
    self->state->window_opened_at = os_monotonic_time();
    __atomic_store_n(&self->state->is_window_open, true, __ATOMIC_SEQ_CST);
    return true;
}

static int obey(struct guard *self, const struct guard_request *request)
{
    if (request->order == SUPERVISOR_ATTACH)
        return attach(self, &request->probe);
    bool is_done = true;
    pthread_mutex_lock(&self->lock);
    if (request->order == SUPERVISOR_RELEASE)
        release(self, request->pid);
    else if (request->order == SUPERVISOR_BEGIN_WINDOW)
        is_done = begin_window(self, request->window_cost);
    else if (request->order == SUPERVISOR_OPEN_WINDOW)
        is_done = open_window(self);
    pthread_mutex_unlock(&self->lock);
    return is_done ? 0 : EAGAIN;
}

static int configure(struct guard *self, const struct guard_request *request)
{
    self->support = request->support;
    self->state =
        mmap(NULL, sizeof(*self->state), PROT_READ | PROT_WRITE, MAP_SHARED, SUPERVISOR_STATE, 0);
    if (self->state == MAP_FAILED)
        return errno;
    budget_init(&self->budget, request->percent, !self->support.has_links, os_monotonic_time());
    pthread_t thread;
    return pthread_create(&thread, NULL, watch, self);
}

static bool receive(struct guard_request *request)
{
    return TEMP_FAILURE_RETRY(recv(SUPERVISOR_SOCKET, request, sizeof(*request), 0)) ==
           sizeof(*request);
}

int supervisor_main(char **arguments)
{
    (void)arguments;
    prctl(PR_SET_NAME, SUPERVISOR_NAME);
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    struct guard self = {.collector = (uint32_t)getppid(),
                         .closer = CLOSER_EMPTY,
                         .urgent_closer = CLOSER_EMPTY,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    struct guard_request request;
    int code = receive(&request) ? configure(&self, &request) : EPIPE;
    send(SUPERVISOR_SOCKET, &code, sizeof(code), MSG_NOSIGNAL);
    if (code)
        _exit(EXIT_FAILURE);
    while (receive(&request)) {
        code = obey(&self, &request);
        send(SUPERVISOR_SOCKET, &code, sizeof(code), MSG_NOSIGNAL);
    }
    /* An exit would close them one after another. */
    obey(&self, &(struct guard_request){.order = SUPERVISOR_RELEASE});
    closer_wait(&self.urgent_closer);
    closer_wait(&self.closer);
    _exit(0);
}
