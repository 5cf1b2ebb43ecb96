#include <inttypes.h>

#include "doctor/windows/graders.h"
#include "doctor/windows/works.h"
#include "os/os.h"

/* In percent of the recording. The lock is held for 80% of it or more. */
enum {
    MIN_LOCK_WAIT = 40,
    MIN_HOLDER_WAIT = 80,
    MAX_HOLDER_WAIT = 105,
    FIRST_VERSION_WITH_LOCK_ADDRESSES = 10,
};

struct wait_totals {
    uint64_t of_holder;
    uint64_t for_holder; /* the waiter's waits that name the holder, with both their stacks */
    uint64_t on_lock;    /* those that have the lock's address */
    uint64_t disk_waits; /* these two count those that name the file */
    uint64_t disk_requests;
};

static bool is_thread(const struct trial_samples *trial, uint32_t number, uint64_t tid)
{
    return number && trial->recording.threads.items[number].tid == tid;
}

static struct wait_totals add_up(const struct trial_samples *trial, const struct workload *workload)
{
    const uint64_t *facts = workload->facts;
    AUTO_FREE char *file = works_file_name(workload->pid);
    struct wait_totals totals = {0};
    array_each (sample, &trial->samples) {
        const struct wait *wait = &sample->wait;
        bool names_file = wait->object && api_same_name(api_file_name(wait->object), file);
        totals.disk_requests += sample->kind == SAMPLE_DISK_REQUEST && names_file;
        if (sample->kind != SAMPLE_WAIT)
            continue;
        totals.disk_waits += wait->kind == WAIT_DISK && names_file &&
                             is_thread(trial, sample->thread, facts[FACT_WRITER]);
        if (is_thread(trial, sample->thread, facts[FACT_HOLDER]))
            totals.of_holder += sample->weight;
        if (!is_thread(trial, sample->thread, facts[FACT_WAITER]))
            continue;
        if (is_thread(trial, sample->waker.thread, facts[FACT_HOLDER]) && sample->waker.stack &&
            sample->stack)
            totals.for_holder += sample->weight;
        if (wait->address == facts[FACT_LOCK])
            totals.on_lock += sample->weight;
    }
    return totals;
}

static double share_of(const struct trial_samples *trial, uint64_t time)
{
    return trial_percent(time, trial->recording.progress.duration);
}

static void grade_sleeper(double share, struct findings *findings)
{
    findings_add(findings, finding_good_if(share >= MIN_HOLDER_WAIT && share <= MAX_HOLDER_WAIT),
                 "waits", "a thread that only sleeps waited for %.1f%% of the time", share);
}

static void grade_waiter(double share, const char *subject, const char *what,
                         struct findings *findings)
{
    findings_add(findings, finding_good_if(share >= MIN_LOCK_WAIT), subject,
                 "a thread waited %s for %.1f%% of the time; expected %d%% or more", what, share,
                 MIN_LOCK_WAIT);
}

void grade_switches(const struct trial_samples *trial, const struct workload *workload,
                    struct findings *findings)
{
    struct wait_totals totals = add_up(trial, workload);
    uint64_t gaps = trial->recording.progress.gaps.count;
    findings_add(findings, finding_good_if(!gaps), "gaps",
                 "context switches are missing in %" PRIu64 " places", gaps);
    grade_sleeper(share_of(trial, totals.of_holder), findings);
    grade_waiter(share_of(trial, totals.for_holder), "wakers", "to be woken by the lock's holder",
                 findings);
    findings_add(findings, finding_good_if(totals.disk_waits && totals.disk_requests), "disk",
                 "%" PRIu64 " waits and %" PRIu64 " requests name the file that was written",
                 totals.disk_waits, totals.disk_requests);
}

void grade_lock(const struct trial_samples *trial, const struct workload *workload,
                struct findings *findings)
{
    struct wait_totals totals = add_up(trial, workload);
    grade_sleeper(share_of(trial, totals.of_holder), findings);
    if (!totals.on_lock && api_version().dwMajorVersion < FIRST_VERSION_WITH_LOCK_ADDRESSES) {
        findings_add(findings, FINDING_NOTE, "lock", "not checked: it needs Server 2016 or later");
        return;
    }
    grade_waiter(share_of(trial, totals.on_lock), "lock", "at the lock's address", findings);
    grade_waiter(share_of(trial, totals.for_holder), "holder", "for the lock's holder", findings);
}
