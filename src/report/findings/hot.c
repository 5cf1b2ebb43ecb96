/* The user's function that takes the most CPU time, with the library calls that it makes. */
#include "report/findings/findings.h"
#include "report/number.h"

finder find_hot_code;

void find_hot_code(struct findings *findings)
{
    const struct profile *profile = &findings->query->profile;
    AUTO_FREE uint64_t *times = heap_allocate(profile->catalog.functions.count, sizeof(*times));
    uint32_t hottest = 0;
    array_each (group, &profile->selection.groups) {
        uint32_t site = wait_stacks_site(&findings->stacks, group->stack, group->end);
        times[site] += group->cost.samples ? group->cost.weight : 0;
        if (site >= FUNCTION_LABEL_COUNT && times[site] > times[hottest])
            hottest = site;
    }
    if (!hottest)
        return;
    struct finding *finding = findings_add(findings, FINDING_HOT, times[hottest],
                                           (struct evidence){"callers", .function = hottest});
    buffer_format(&finding->text, "%s takes %s of the CPU time (%s).",
                  findings_name(findings, finding, hottest),
                  number_share(times[hottest], profile->total.weight).text,
                  number_seconds(times[hottest]).text);
}
