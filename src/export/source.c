#include "export/source.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/calls/call_counts.h"
#include "os/os.h"

struct time_range export_source_range(const struct export_source *source)
{
    const struct sample_table *table = source->profile->table;
    struct time_range range =
        filter_trim(source->filter, 0, MAX(table->recording.progress.duration, table->last_time));
    return (struct time_range){range.from, MAX(range.from, range.to)};
}

export_facts export_source_facts(const struct recording *recording, const struct profile *profile,
                                 struct arena *storage)
{
    export_facts facts = {0};
    array_push(&facts, (struct export_fact){"Target", recording->header.target});
    array_push(&facts, (struct export_fact){"Host", recording->header.host});
    array_push(&facts, (struct export_fact){"System", recording->header.system});
    array_push(&facts, (struct export_fact){"Recorder", recording->header.producer});
    array_push(&facts, (struct export_fact){"Engine", recording->header.engine});
    if (recording->progress.lost_samples) {
        AUTO_FREE char *lost = heap_format("%" PRIu64 " samples", recording->progress.lost_samples);
        array_push(&facts, (struct export_fact){"Lost", arena_copy(storage, lost, strlen(lost))});
    }
    if (recording->progress.lost_history)
        array_push(&facts,
                   (struct export_fact){"Lost mappings",
                                        "the stacks from that time lack their user frames"});
    if (recording_mean_period(recording) > recording->header.period) {
        AUTO_FREE char *rate =
            heap_format("%.0f Hz on average, down from %.0f Hz",
                        (double)SECOND / (double)recording_mean_period(recording),
                        (double)SECOND / (double)recording->header.period);
        array_push(&facts, (struct export_fact){"Rate", arena_copy(storage, rate, strlen(rate))});
    }
    if (recording->progress.gaps.count)
        array_push(
            &facts,
            (struct export_fact){
                "Gaps",
                "context switches are missing, so some running and waiting time is left out"});
    AUTO_FREE char *inexact = profile ? call_counts_name_inexact(profile) : NULL;
    if (inexact)
        array_push(&facts, (struct export_fact){"Inexact calls",
                                                arena_copy(storage, inexact, strlen(inexact))});
    if (recording->damage)
        array_push(&facts, (struct export_fact){"Incomplete", recording->damage});
    return facts;
}
