/* Counting would take changing the service's code, which only a Linux kernel does safely. */
#include "collect/calls/calls.h"

struct error *calls_check(const struct target *target)
{
    (void)target;
    return NULL;
}

struct error *calls_create(const struct calls_setup *setup, const id_list *members,
                           struct calls **calls)
{
    (void)members;
    *calls = NULL;
    log_warning(setup->search->log,
                "calls are counted only on Linux; --view calls gives the sampled graph, with no "
                "counts");
    return NULL;
}

struct event_sink *calls_sink(struct calls *calls, struct sampler *sampler)
{
    (void)calls;
    return &sampler->sink;
}

uint64_t calls_poll_timeout(const struct calls *calls, uint64_t timeout)
{
    (void)calls;
    return timeout;
}

void calls_start(struct calls *calls)
{
    (void)calls;
}

void calls_poll(struct calls *calls, uint64_t began)
{
    (void)calls;
    (void)began;
}

void calls_rescan(struct calls *calls, const id_list *members)
{
    (void)calls;
    (void)members;
}

void calls_stop(struct calls *calls)
{
    (void)calls;
}

struct error *calls_finish(struct calls *calls)
{
    (void)calls;
    return NULL;
}

void calls_destroy(struct calls *calls)
{
    (void)calls;
}
