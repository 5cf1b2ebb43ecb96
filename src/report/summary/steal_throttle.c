/* The summary's part on steal time and on throttling by CPU quotas. */
#include "report/summary/parts.h"

static bool has_text(const char *text)
{
    return text && *text;
}

static const char *hypervisor_of(const struct steal_throttle *share)
{
    return share->hypervisor && !*share->hypervisor ? "none" : share->hypervisor;
}

static void add_lines(const struct report *report)
{
    const struct steal_throttle *share = &report->query->table.recording.progress.share;
    const char *hypervisor = share->hypervisor ? hypervisor_of(share) : "not known";
    if (!share->hypervisor && !share->knows_stolen && !share->has_quota &&
        !has_text(share->stolen_note) && !has_text(share->quota_note)) {
        summary_add_line(report, "Hypervisor", "not recorded, nor are stolen time and CPU quotas");
        return;
    }
    if (share->knows_stolen)
        summary_add_line(report, "Hypervisor", "%s; %s stolen, %s of the CPUs' busy time",
                         hypervisor, number_seconds(share->stolen).text,
                         number_share(share->stolen, share->wanted).text);
    else if (share->hypervisor && !*share->hypervisor)
        summary_add_line(report, "Hypervisor", "none");
    else
        summary_add_line(report, "Hypervisor", "%s; stolen time is not known%s%s", hypervisor,
                         has_text(share->stolen_note) ? ": " : "",
                         has_text(share->stolen_note) ? share->stolen_note : "");
    const char *quota = has_text(share->quota_note) ? share->quota_note : "not known";
    if (share->has_quota)
        summary_add_line(report, "CPU quota", "%s; throttled for %s, in %s of %s periods", quota,
                         number_seconds(share->throttled).text,
                         number_count(share->throttled_periods).text,
                         number_count(share->periods).text);
    else
        summary_add_line(report, "CPU quota", "%s", quota);
}

static void add_facts(struct facts *facts, const struct report *report)
{
    const struct steal_throttle *share = &report->query->table.recording.progress.share;
    facts_add_text(facts, "hypervisor", hypervisor_of(share));
    facts_add_if_known(facts, "stolen_seconds", share->knows_stolen,
                       number_exact_seconds(share->stolen));
    facts_add_if_known(facts, "stolen_percent", share->knows_stolen,
                       number_percent(share->stolen, share->wanted));
    facts_add_text(facts, "stolen_note", has_text(share->stolen_note) ? share->stolen_note : NULL);
    facts_add_if_known(facts, "throttled_seconds", share->has_quota,
                       number_exact_seconds(share->throttled));
    facts_add_if_known(facts, "quota_periods", share->has_quota, number_integer(share->periods));
    facts_add_if_known(facts, "throttled_periods", share->has_quota,
                       number_integer(share->throttled_periods));
    facts_add_text(facts, "quota_note", has_text(share->quota_note) ? share->quota_note : NULL);
}

const struct summary_part summary_steal_throttle = {.lines = add_lines, .facts = add_facts};
