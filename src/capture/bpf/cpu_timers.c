#include "capture/bpf/cpu_timers.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "os/linux/descriptor.h"
#include "process/linux/proc.h"

static struct error *open_timer(struct cpu_timers *self, struct cpu_timer *timer, int cpu)
{
    timer->periods = timer_periods_start((uint64_t)cpu);
    struct perf_event_attr attributes = perf_event_blank();
    perf_event_add_timer(&attributes, timer_periods_next(&timer->periods, self->period));
    int fd = perf_event_open(&attributes, -1, cpu);
    if (fd < 0)
        return fd == -ENODEV ? NULL : perf_event_explain(-fd); /* it has just gone offline */
    timer->fd = fd;
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, self->program) != 0 ||
        (self->is_running && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0))
        return error_system(errno, "joining the BPF program to a timer");
    return NULL;
}

/* A CPU's events stop permanently when it goes offline. Returns how many CPUs lack a timer. */
static size_t follow_cpus(struct cpu_timers *self)
{
    size_t missing = 0;
    for (size_t index = 0; index < self->cpus->rings.count; index++) {
        if (index == self->timers.count)
            array_push(&self->timers, (struct cpu_timer){.fd = -1});
        struct cpu_timer *timer = &self->timers.items[index];
        uint64_t instance = self->cpus->rings.items[index].cpu_instance;
        if (timer->cpu_instance != instance) {
            descriptor_close_pointer(&timer->fd);
            *timer = (struct cpu_timer){-1, .cpu_instance = instance};
        }
        missing += timer->fd < 0 && instance;
    }
    return missing;
}

/* With NULL, every CPU is allowed. */
static struct error *cover(struct cpu_timers *self, const cpu_set_t *allowed, size_t *missing)
{
    for (size_t index = 0; index < self->timers.count; index++) {
        struct cpu_timer *timer = &self->timers.items[index];
        int cpu = self->cpus->rings.items[index].cpu;
        if (timer->fd >= 0 || !timer->cpu_instance ||
            (allowed && !CPU_ISSET_S((size_t)cpu, CPU_ALLOC_SIZE(OS_MAX_CPUS), allowed)))
            continue;
        TRY(open_timer(self, timer, cpu));
        *missing -= timer->fd >= 0;
    }
    return NULL;
}

struct error *cpu_timers_cover(struct cpu_timers *self, uint32_t pid)
{
    size_t missing = follow_cpus(self);
    if (!pid)
        return cover(self, NULL, &missing);
    AUTO_ARRAY id_list tids = {0};
    if (missing)
        proc_list_threads(pid, &tids);
    array_each (tid, &tids) {
        cpu_set_t allowed[OS_MAX_CPUS / CPU_SETSIZE];
        if (missing && sched_getaffinity((pid_t)*tid, sizeof(allowed), allowed) == 0)
            TRY(cover(self, allowed, &missing));
    }
    return NULL;
}

struct error *cpu_timers_switch(struct cpu_timers *self, bool on)
{
    int code = 0;
    self->is_running = on;
    self->changed_at = os_monotonic_time();
    array_each (timer, &self->timers) {
        if (timer->fd >= 0 &&
            ioctl(timer->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0)
            code = errno;
    }
    return code ? error_system(code, "%s the timers", on ? "starting" : "stopping") : NULL;
}

struct error *cpu_timers_set_period(struct cpu_timers *self, uint64_t period)
{
    self->period = period;
    self->changed_at = os_monotonic_time();
    array_each (timer, &self->timers) {
        uint64_t own = timer_periods_next(&timer->periods, period);
        if (timer->fd >= 0 && ioctl(timer->fd, PERF_EVENT_IOC_PERIOD, &own) != 0)
            return error_system(errno, "changing the timers' period");
    }
    return NULL;
}

struct error *cpu_timers_vary(struct cpu_timers *self)
{
    bool is_due = os_monotonic_time() - self->changed_at >= TICKS_PER_PERIOD_CHANGE * self->period;
    return self->is_running && is_due ? cpu_timers_set_period(self, self->period) : NULL;
}

void cpu_timers_deinit(struct cpu_timers *self)
{
    array_each (timer, &self->timers)
        descriptor_close_pointer(&timer->fd);
    array_deinit(&self->timers);
}
