/* Counting would take changing the service's code, which only a Linux kernel does safely. */
#include "collect/calls/calls.h"

#include "collect/stage.h"

static struct error *create(const struct stage_setup *setup, const id_list *members,
                            struct stage **stage)
{
    (void)members;
    *stage = NULL;
    log_warning(setup->search->log,
                "calls are counted only on Linux; --view calls gives the sampled graph, with no "
                "counts");
    return NULL;
}

const struct stage_type calls_type = {.create = create};
