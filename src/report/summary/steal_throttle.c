/* The summary's part on steal time and on throttling by CPU quotas. */
#include "report/summary/parts.h"

static bool has_text(const char *text)
{
    return text && *text;
}

static const char *hypervisor_of(const struct steal_throttle *taken)
{
    return taken->hypervisor && !*taken->hypervisor ? "none" : taken->hypervisor;
}

static void add_lines(const struct report *report)
{
    const struct steal_throttle *taken = &report->query->table.recording.progress.steal_throttle;
    /* A caveat gives a warning if stolen time distorts the profile. */
    if (summary_abridges(report, !taken->throttled, "%s", ""))
        return;
    const char *hypervisor = taken->hypervisor ? hypervisor_of(taken) : "not known";
    if (!taken->hypervisor && !taken->knows_stolen && !taken->has_quota &&
        !has_text(taken->stolen_note) && !has_text(taken->quota_note)) {
        summary_add_line(report, "Hypervisor", "not recorded, nor are stolen time and CPU quotas");
        return;
    }
    if (taken->knows_stolen)
        summary_add_line(report, "Hypervisor", "%s; %s stolen, %s of the CPUs' busy time",
                         hypervisor, number_seconds(taken->stolen).text,
                         number_share(taken->stolen, taken->wanted).text);
    else if (taken->hypervisor && !*taken->hypervisor)
        summary_add_line(report, "Hypervisor", "none");
    else
        summary_add_line(report, "Hypervisor", "%s; stolen time is not known%s%s", hypervisor,
                         has_text(taken->stolen_note) ? ": " : "",
                         has_text(taken->stolen_note) ? taken->stolen_note : "");
    const char *quota = has_text(taken->quota_note) ? taken->quota_note : "not known";
    if (taken->has_quota)
        summary_add_line(report, "CPU quota", "%s; throttled for %s, in %s of %s periods", quota,
                         number_seconds(taken->throttled).text,
                         number_count(taken->throttled_periods).text,
                         number_count(taken->periods).text);
    else
        summary_add_line(report, "CPU quota", "%s", quota);
}

static void add_facts(struct facts *facts, const struct report *report)
{
    const struct steal_throttle *taken = &report->query->table.recording.progress.steal_throttle;
    facts_add_text(facts, "hypervisor", hypervisor_of(taken));
    facts_add_if_known(facts, "stolen_seconds", taken->knows_stolen,
                       number_exact_seconds(taken->stolen));
    facts_add_if_known(facts, "stolen_percent", taken->knows_stolen,
                       number_percent(taken->stolen, taken->wanted));
    facts_add_text(facts, "stolen_note", has_text(taken->stolen_note) ? taken->stolen_note : NULL);
    facts_add_if_known(facts, "throttled_seconds", taken->has_quota,
                       number_exact_seconds(taken->throttled));
    facts_add_if_known(facts, "quota_periods", taken->has_quota, number_integer(taken->periods));
    facts_add_if_known(facts, "throttled_periods", taken->has_quota,
                       number_integer(taken->throttled_periods));
    facts_add_text(facts, "quota_note", has_text(taken->quota_note) ? taken->quota_note : NULL);
}

const struct summary_part summary_steal_throttle = {.lines = add_lines, .facts = add_facts};
