#include "capture/etw/probe.h"

#include <pthread.h>
#include <stdatomic.h>

#include "os/os.h"

#define SPIN_TIME (250 * MILLISECOND)
#define POLL_TIMEOUT (30 * MILLISECOND)
#define LATE_RECORD_WAIT (200 * MILLISECOND)
#define DELIVERY_WAIT (3 * SECOND)

enum {
    SPIN_PERIODS = 3,
};

struct probe {
    struct event_sink sink;
    uint64_t spin_time;
    atomic_uint tid;
    atomic_bool is_over;
    bool saw_sample;
    bool saw_stack;
    bool saw_exit;
};

/* It counts CPU time, so that a busy machine does not pass for a broken one. */
static void *spin(void *argument)
{
    struct probe *self = argument;
    self->tid = os_thread_id();
    while (!self->is_over && os_thread_cpu_time() < self->spin_time) {
        for (volatile unsigned turn = 0; turn < 100000; turn++)
            continue;
    }
    return NULL;
}

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct probe *self = CONTAINER_OF(sink, struct probe, sink);
    /* A sample without a stack may not tell its process. */
    if (!self->tid || event->tid != self->tid)
        return;
    self->saw_exit |= event->kind == EVENT_EXIT;
    if (event_changes_state(event))
        return;
    self->saw_sample = true;
    self->saw_stack |= event->stack.user_frame_count > 1;
}

/* A decoder flushes its pending samples only when it finishes, so each pass takes a new one. */
static uint64_t decode_backlog(struct probe *self, const struct buffer *backlog)
{
    struct etw_decoder *decoder = etw_decoder_create(etw_live_clock(), &self->sink);
    etw_batch_decode(backlog, decoder);
    etw_decoder_finish(decoder);
    uint64_t period = etw_decoder_totals(decoder).period;
    etw_decoder_destroy(decoder);
    return period;
}

static struct error *explain(const struct probe *self, const struct buffer *backlog, bool is_open,
                             ULONG status)
{
    if (self->saw_sample && is_open)
        return error_add(
            error_new("Windows samples a busy thread of ours, but gives no stack for it"),
            "if DisablePagingExecutive was set since Windows started, restart Windows; "
            "otherwise record with --engine suspend");
    if (backlog->size && is_open)
        return error_add(error_new("the trace session gave no sample of a busy thread of ours"),
                         ETW_TIMER_REMEDY);
    struct error *error = status ? api_error(status, "reading the trace session")
                          : is_open
                              ? error_new("the trace session started, but delivers no event")
                              : error_new("the trace session was stopped as soon as it began");
    return error_add(error, "another tracing tool or security software may be in its way: see "
                            "\"logman query -ets\"");
}

struct error *etw_probe(const struct etw_kernel_session *session, struct etw_consumer *consumer,
                        struct buffer *backlog, uint64_t *period)
{
    struct probe self = {.sink = {on_event}, .spin_time = SPIN_TIME + SPIN_PERIODS * *period};
    pthread_t thread;
    if (pthread_create(&thread, NULL, spin, &self))
        return api_error(GetLastError(), "starting a thread");
    uint64_t deadline = os_monotonic_time() + self.spin_time + DELIVERY_WAIT;
    uint64_t announced = 0;
    ULONG status = ERROR_SUCCESS;
    bool is_open = true;
    while (is_open && !self.saw_stack && os_monotonic_time() < deadline) {
        struct etw_properties properties;
        etw_session_control(session->calls, session->claim.name, EVENT_TRACE_CONTROL_FLUSH,
                            &properties);
        is_open = etw_consumer_take(consumer, POLL_TIMEOUT, backlog, &status);
        announced = decode_backlog(&self, backlog);
        /* Records come in the order of time, so the thread's samples precede its end. */
        if (self.saw_exit)
            deadline = MIN(deadline, os_monotonic_time() + LATE_RECORD_WAIT);
    }
    self.is_over = true;
    pthread_join(thread, NULL);
    if (announced)
        *period = announced;
    return is_open && self.saw_stack ? NULL : explain(&self, backlog, is_open, status);
}
