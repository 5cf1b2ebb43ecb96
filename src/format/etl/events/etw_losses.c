#include "format/etl/events/etw_losses.h"

#include <inttypes.h>

uint64_t etw_losses_samples(const struct etw_losses *losses)
{
    uint64_t lost_events = losses->lost_events + losses->late_events;
    if (!lost_events && !losses->lost_buffers && !losses->unreadable_bytes)
        return 0;
    double lost_bytes = (double)losses->lost_buffers * (double)losses->buffer_size +
                        (double)losses->unreadable_bytes;
    double ratio = (double)lost_events / (double)MAX(losses->records, 1) +
                   lost_bytes / (double)MAX(losses->bytes, 1);
    return 1 + (uint64_t)MIN(ratio * (double)losses->samples, (double)INT64_MAX);
}

void etw_losses_report(const struct etw_losses *losses, struct switch_gaps gaps, struct log *log)
{
    log_info(log, "the trace session delivered %" PRIu64 " events", losses->records);
    if (losses->lost_events || losses->lost_buffers)
        log_warning(log,
                    "Windows dropped %" PRIu64 " events and %" PRIu64 " buffers, of all processes; "
                    "the number of lost samples is an estimate, and frames may lack their module",
                    losses->lost_events, losses->lost_buffers);
    if (losses->late_events)
        log_warning(log,
                    "%" PRIu64 " events, of all processes, came too late to be put in order; the "
                    "samples among them count as lost, by an estimate",
                    losses->late_events);
    if (gaps.count)
        log_warning(log, "context switches are missing, so totals of running and waiting time are "
                         "lower bounds; CPU samples do not depend on them");
}
