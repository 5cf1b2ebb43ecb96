#include <inttypes.h>

#include "doctor/windows/builtin_workloads.h"
#include "doctor/windows/graders.h"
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
    const uint64_t *values = workload->values;
    AUTO_FREE char *file = builtin_file_name(workload->pid);
    struct wait_totals totals = {0};
    array_each (sample, &trial->samples) {
        const struct wait *wait = &sample->wait;
        bool names_file = wait->object && api_same_name(api_file_name(wait->object), file);
        totals.disk_requests += sample->kind == SAMPLE_DISK_REQUEST && names_file;
        if (sample->kind != SAMPLE_WAIT)
            continue;
        totals.disk_waits += wait->kind == WAIT_DISK && names_file &&
                             is_thread(trial, sample->thread, values[VALUE_WRITER]);
        if (is_thread(trial, sample->thread, values[VALUE_HOLDER]))
            totals.of_holder += sample->weight;
        if (!is_thread(trial, sample->thread, values[VALUE_WAITER]))
            continue;
        if (is_thread(trial, sample->waker.thread, values[VALUE_HOLDER]) && sample->waker.stack &&
            sample->stack)
            totals.for_holder += sample->weight;
        if (wait->address == values[VALUE_LOCK])
            totals.on_lock += sample->weight;
    }
    return totals;
}

static double share_of(const struct trial_samples *trial, uint64_t time)
{
    return trial_percent(time, trial->recording.progress.duration);
}

static void grade_sleeper(double share, struct checks *checks)
{
    checks_add(checks, check_passes_if(share >= MIN_HOLDER_WAIT && share <= MAX_HOLDER_WAIT),
               "waits", "a thread that only sleeps waited for %.1f%% of the time", share);
}

static void grade_waiter(double share, const char *subject, const char *what, struct checks *checks)
{
    checks_add(checks, check_passes_if(share >= MIN_LOCK_WAIT), subject,
               "a thread waited %s for %.1f%% of the time; expected %d%% or more", what, share,
               MIN_LOCK_WAIT);
}

void grade_switches(const struct trial_samples *trial, const struct workload *workload,
                    struct checks *checks)
{
    struct wait_totals totals = add_up(trial, workload);
    uint64_t gaps = trial->recording.progress.gaps.count;
    checks_add(checks, check_passes_if(!gaps), "gaps",
               "context switches are missing in %" PRIu64 " places", gaps);
    grade_sleeper(share_of(trial, totals.of_holder), checks);
    grade_waiter(share_of(trial, totals.for_holder), "wakers", "to be woken by the lock's holder",
                 checks);
    checks_add(checks, check_passes_if(totals.disk_waits && totals.disk_requests), "disk",
               "%" PRIu64 " waits and %" PRIu64 " requests name the file that was written",
               totals.disk_waits, totals.disk_requests);
}

void grade_lock(const struct trial_samples *trial, const struct workload *workload,
                struct checks *checks)
{
    struct wait_totals totals = add_up(trial, workload);
    grade_sleeper(share_of(trial, totals.of_holder), checks);
    if (!totals.on_lock && api_version().dwMajorVersion < FIRST_VERSION_WITH_LOCK_ADDRESSES) {
        checks_add(checks, CHECK_NOTE, "lock", "not checked: it needs Server 2016 or later");
        return;
    }
    grade_waiter(share_of(trial, totals.on_lock), "lock", "at the lock's address", checks);
    grade_waiter(share_of(trial, totals.for_holder), "holder", "for the lock's holder", checks);
}
