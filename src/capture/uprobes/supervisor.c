#include "capture/uprobes/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "capture/uprobes/budget.h"
#include "capture/uprobes/close_queue.h"
#include "os/os.h"
#include "process/linux/proc.h"

/* After the first of these times without a heartbeat, we check whether stackout is stopped. After
 * the second we assume it, since /proc does not show a frozen cgroup. */
#define STOP_CHECK_AFTER (20 * MILLISECOND)
#define HEARTBEAT_TIMEOUT (10 * SECOND)
/* If we ourselves do not run for these times, the kernel continues us, and then kills us. */
#define CONTINUE_AFTER (30 * MILLISECOND)
#define KILL_AFTER (2 * SECOND)
#define TRIAL_TIME (2 * MILLISECOND)
#define PLACEMENT_COST (50 * MICROSECOND) /* to the target: its mmap lock, and a page fault */

enum {
    MAX_PROBES = 16384,
    TRIAL_COST_RATIO = 4, /* a function fails its trial if traps take one part in this many */
};

struct attached_probe {
    int fd;
    uint32_t pid;
    uint32_t function;
    uint64_t cost; /* the costliest is closed first */
};

struct supervisor {
    struct call_counter_state *state;
    struct uprobe_support support;
    uint32_t collector;
    struct close_queue close_queue;
    struct close_queue eviction_queue; /* for evicted functions */
    bool has_passed_trial[CALL_COUNTER_MAX_FUNCTIONS];
    uint64_t next_trial;

    pthread_mutex_t lock; /* for what follows */
    ARRAY(struct attached_probe) probes;
    struct budget budget;
    uint64_t costs[CALL_COUNTER_MAX_FUNCTIONS]; /* as last read */
    uint64_t cpu_costs[CALL_COUNTER_CPU_SLOTS];
};

static int compare_costs(const void *left, const void *right)
{
    return COMPARE(((const struct attached_probe *)right)->cost,
                   ((const struct attached_probe *)left)->cost);
}

/* Publishes the evictions, and removes the probes of evicted functions, the costliest first. That
 * ends any window. */
static void remove_evicted(struct supervisor *self)
{
    struct call_counter_state *state = self->state;
    uint64_t now = os_monotonic_time();
    if (state->is_window_open) {
        __atomic_store_n(&state->is_window_open, false, __ATOMIC_SEQ_CST);
        __atomic_store_n(&state->window_closed_at, now, __ATOMIC_SEQ_CST);
    }
    self->budget.has_window = false;
    for (size_t function = 0; function < CALL_COUNTER_MAX_FUNCTIONS; function++) {
        if (self->budget.is_evicted[function] && !state->evicted_at[function])
            state->evicted_at[function] = now;
    }
    array_each (probe, &self->probes)
        probe->cost = self->costs[probe->function];
    array_sort(&self->probes, compare_costs);
    size_t kept = 0;
    array_each (probe, &self->probes) {
        if (self->budget.is_evicted[probe->function])
            close_queue_add(&self->eviction_queue, probe->fd);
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
static bool is_collector_stopped(const struct supervisor *self, uint64_t now)
{
    uint64_t heartbeat_age =
        now - MIN(now, __atomic_load_n(&self->state->heartbeat, __ATOMIC_RELAXED));
    if (heartbeat_age < STOP_CHECK_AFTER)
        return false;
    uint32_t checked = 0;
    array_each (probe, &self->probes) {
        if (probe->pid == checked)
            continue;
        checked = probe->pid;
        /* In this order, since one signal continues both. */
        if (!is_stopped(probe->pid))
            return heartbeat_age > HEARTBEAT_TIMEOUT || is_stopped(self->collector);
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
static uint64_t enforce(struct supervisor *self)
{
    struct call_counter_state *state = self->state;
    pthread_mutex_lock(&self->lock);
    struct budget_reading reading = {.now = os_monotonic_time(),
                                     .busy_cpus = state->busy_cpu_percent / 100.0};
    for (size_t function = 0; function < CALL_COUNTER_MAX_FUNCTIONS; function++)
        reading.costs[function] = take_growth(&state->costs[function], &self->costs[function]);
    for (size_t slot = 0; slot < CALL_COUNTER_CPU_SLOTS; slot++) {
        uint64_t cost = take_growth(&state->cpus[slot].cost, &self->cpu_costs[slot]);
        reading.worst_cpu_cost = MAX(reading.worst_cpu_cost, cost);
    }
    struct budget_decision decision = budget_check(&self->budget, &reading);
    if (is_collector_stopped(self, reading.now)) {
        state->was_collector_stopped = decision.has_evicted = true;
        array_each (probe, &self->probes)
            self->budget.is_evicted[probe->function] = true;
    }
    if (decision.has_evicted || decision.ends_window)
        remove_evicted(self);
    pthread_mutex_unlock(&self->lock);
    return decision.sleep;
}

static void *run_enforcer(void *argument)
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

static void evict(struct supervisor *self, uint32_t function)
{
    pthread_mutex_lock(&self->lock);
    self->budget.is_evicted[function] = true;
    remove_evicted(self);
    pthread_mutex_unlock(&self->lock);
}

/* The kernel removes perf events one at a time, each after a grace period, so many hot ones at once
 * would slow the target for seconds. So each function first has two short trials by itself.
 *
 * The first has no BPF program. It sees only one thread, but its breakpoint can be removed at
 * once. */
static bool is_hot_on_own_thread(const struct supervisor *self, int event,
                                 const struct uprobe *probe)
{
    uint64_t began = os_monotonic_time();
    os_sleep(TRIAL_TIME);
    uint64_t hits = 0;
    return read(event, &hits, sizeof(hits)) == sizeof(hits) &&
           hits * self->state->hit_costs[probe->cookie.is_stepped] >=
               (os_monotonic_time() - began) / TRIAL_COST_RATIO;
}

static uint64_t cost_so_far(const struct supervisor *self, uint32_t function)
{
    return __atomic_load_n(&self->state->costs[function], __ATOMIC_RELAXED);
}

/* The second trial. Removing a probe that has a program stalls the target, so after a failure the
 * next trial waits for the budget. */
static void try_on_all_threads(struct supervisor *self, uint32_t function)
{
    uint64_t began = os_monotonic_time();
    uint64_t before = cost_so_far(self, function);
    os_sleep(TRIAL_TIME);
    if (cost_so_far(self, function) - before < (os_monotonic_time() - began) / TRIAL_COST_RATIO)
        return;
    evict(self, function);
    close_queue_wait(&self->eviction_queue);
    self->next_trial = began + (cost_so_far(self, function) - before) * 100 / self->budget.percent;
}

/* Returns a descriptor or a negative errno. */
static int open_probe(struct supervisor *self, const struct uprobe *probe, bool needs_trial)
{
    AUTO_FREE char *path = heap_format("/proc/%u/fd/%d", self->collector, probe->file);
    if (uprobe_outlives_thread(self->support, probe->cookie.pid, probe->tid))
        return uprobe_open_link(SUPERVISOR_LINK_PROGRAM, path, probe);
    int event = uprobe_open_event(self->support, path, probe);
    if (event < 0)
        return event;
    if (!needs_trial || !is_hot_on_own_thread(self, event, probe))
        return uprobe_give_program(event, SUPERVISOR_EVENT_PROGRAM, probe);
    close(event);
    evict(self, probe->cookie.function);
    return -EAGAIN;
}

static bool may_keep(const struct supervisor *self, uint32_t function)
{
    return !self->budget.is_evicted[function] || self->budget.has_window;
}

static void keep_probe(struct supervisor *self, struct attached_probe probe)
{
    pthread_mutex_lock(&self->lock);
    array_push(&self->probes, probe);
    if (self->budget.is_evicted[probe.function])
        budget_charge_windows(&self->budget, PLACEMENT_COST, os_monotonic_time());
    if (!may_keep(self, probe.function))
        remove_evicted(self);
    pthread_mutex_unlock(&self->lock);
}

static int attach(struct supervisor *self, const struct uprobe *probe)
{
    uint32_t function = probe->cookie.function;
    if (function >= CALL_COUNTER_MAX_FUNCTIONS)
        return EINVAL;
    pthread_mutex_lock(&self->lock);
    int code = self->probes.count >= MAX_PROBES ? EMFILE : may_keep(self, function) ? 0 : EAGAIN;
    bool needs_trial = !self->support.has_links && self->budget.percent < BUDGET_UNLIMITED &&
                       !self->has_passed_trial[function] && !self->budget.is_evicted[function];
    pthread_mutex_unlock(&self->lock);
    if (!code && needs_trial && os_monotonic_time() < self->next_trial)
        code = EBUSY;
    int fd = code ? -code : open_probe(self, probe, needs_trial);
    if (fd < 0)
        return -fd;
    keep_probe(self, (struct attached_probe){fd, probe->cookie.pid, .function = function});
    if (needs_trial)
        try_on_all_threads(self, function);
    /* The entry is a function's last probe. */
    self->has_passed_trial[function] |= probe->cookie.role >= CALL_COUNTER_ENTRY;
    return 0;
}

static void release(struct supervisor *self, uint32_t pid)
{
    if (!pid)
        remove_evicted(self);
    size_t kept = 0;
    array_each (probe, &self->probes) {
        if (!pid || probe->pid == pid)
            close_queue_add(&self->close_queue, probe->fd);
        else
            self->probes.items[kept++] = *probe;
    }
    self->probes.count = kept;
}

/* A probe that is still being closed would count each call a second time. */
static bool begin_window(struct supervisor *self, uint64_t cost)
{
    return close_queue_is_idle(&self->eviction_queue) &&
           budget_begin_window(&self->budget, cost, os_monotonic_time());
}

static bool open_window(struct supervisor *self)
{
    if (!self->budget.has_window)
        return false;
    self->state->window_closed_at = 0;
    self->state->window_opened_at = os_monotonic_time();
    __atomic_store_n(&self->state->is_window_open, true, __ATOMIC_SEQ_CST);
    return true;
}

static int execute(struct supervisor *self, const struct supervisor_request *request)
{
    if (request->command == SUPERVISOR_ATTACH)
        return attach(self, &request->probe);
    bool is_done = true;
    pthread_mutex_lock(&self->lock);
    if (request->command == SUPERVISOR_RELEASE)
        release(self, request->pid);
    else if (request->command == SUPERVISOR_BEGIN_WINDOW)
        is_done = begin_window(self, request->window_cost);
    else if (request->command == SUPERVISOR_OPEN_WINDOW)
        is_done = open_window(self);
    pthread_mutex_unlock(&self->lock);
    return is_done ? 0 : EAGAIN;
}

static int configure(struct supervisor *self, const struct supervisor_request *request)
{
    self->support = request->support;
    self->state =
        mmap(NULL, sizeof(*self->state), PROT_READ | PROT_WRITE, MAP_SHARED, SUPERVISOR_STATE, 0);
    if (self->state == MAP_FAILED)
        return errno;
    budget_init(&self->budget, request->percent, !self->support.has_links, os_monotonic_time());
    pthread_t thread;
    return pthread_create(&thread, NULL, run_enforcer, self);
}

static bool receive(struct supervisor_request *request)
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
    struct supervisor self = {.collector = (uint32_t)getppid(),
                              .close_queue = CLOSE_QUEUE_EMPTY,
                              .eviction_queue = CLOSE_QUEUE_EMPTY,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    struct supervisor_request request;
    int code = receive(&request) ? configure(&self, &request) : EPIPE;
    send(SUPERVISOR_SOCKET, &code, sizeof(code), MSG_NOSIGNAL);
    if (code)
        _exit(EXIT_FAILURE);
    while (receive(&request)) {
        code = execute(&self, &request);
        send(SUPERVISOR_SOCKET, &code, sizeof(code), MSG_NOSIGNAL);
    }
    /* An exit would close them one after another. */
    execute(&self, &(struct supervisor_request){.command = SUPERVISOR_RELEASE});
    close_queue_wait(&self.eviction_queue);
    close_queue_wait(&self.close_queue);
    _exit(0);
}
