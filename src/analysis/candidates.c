#include "analysis/candidates.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/glob.h"
#include "base/intern.h"
#include "model/task_name.h"

enum {
    /* Linux keeps this many bytes of a task's name: TASK_COMM_LEN in include/linux/sched.h, less
     * the NUL. */
    MAX_NAMES_OFFERED = 10,
};

static const struct {
    const char *one;
    const char *many;
} nouns[FILTER_SUBJECT_COUNT] = {
    [FILTER_PROCESS] = {"process", "processes"},
    [FILTER_THREAD] = {"thread", "threads"},
    [FILTER_MODULE] = {"module", "modules"},
    [FILTER_FUNCTION] = {"function", "functions"},
};

static size_t length_without_exe(const char *name)
{
    return strlen(name) - (glob_matches("*.exe", name, true) ? strlen(".exe") : 0);
}

static bool is_same_program(const char *name, const char *pattern)
{
    size_t length = length_without_exe(name);
    return length == length_without_exe(pattern) && strncasecmp(name, pattern, length) == 0;
}

static bool is_named(const struct candidate *candidate, enum filter_subject subject,
                     const char *pattern, bool is_windows)
{
    if (subject == FILTER_MODULE)
        return strcasecmp(candidate->name, pattern) == 0 ||
               (is_windows ? strcasecmp : strcmp)(candidate->path, pattern) == 0;
    if (strcmp(candidate->name, pattern) == 0)
        return true;
    if (subject == FILTER_FUNCTION)
        return false;
    if (candidate->role &&
        (strcmp(candidate->role, pattern) == 0 || strcmp(candidate->program, pattern) == 0))
        return true;
    if (!pattern[strspn(pattern, "0123456789")] && strtoull(pattern, NULL, 10) == candidate->id)
        return true;
    if (is_windows)
        return is_same_program(candidate->name, pattern);
    /* Recordings of earlier releases have the kernel's bytes as they were. */
    return strcmp(task_name_of(candidate->name).text, task_name_of(pattern).text) == 0 &&
           strlen(candidate->name) <= TASK_NAME_LENGTH;
}

static bool matches(const struct candidate *candidate, enum filter_subject subject,
                    const char *pattern, bool as_glob, bool is_windows)
{
    bool any_case = subject == FILTER_MODULE || (is_windows && subject != FILTER_FUNCTION);
    return as_glob ? glob_matches(pattern, candidate->name, any_case)
                   : is_named(candidate, subject, pattern, is_windows);
}

bool candidate_may_match(const struct candidate *candidate, const struct filter *filter,
                         enum filter_subject subject, bool is_windows)
{
    array_each (pattern, &filter->patterns[subject]) {
        if (matches(candidate, subject, *pattern, false, is_windows) ||
            matches(candidate, subject, *pattern, true, is_windows))
            return true;
    }
    return !filter->patterns[subject].count;
}

bool candidate_thread_may_match(const struct thread *thread, const struct filter *filter,
                                bool is_windows)
{
    struct candidate process = {.name = thread->process_name, .id = thread->pid};
    struct candidate own = candidate_of_thread(thread);
    return candidate_may_match(&process, filter, FILTER_PROCESS, is_windows) &&
           candidate_may_match(&own, filter, FILTER_THREAD, is_windows);
}

static bool mark(struct candidates *candidates, enum filter_subject subject, const char *pattern,
                 bool as_glob)
{
    bool found = false;
    array_each (candidate, candidates) {
        if (candidate->samples &&
            matches(candidate, subject, pattern, as_glob, candidates->is_windows))
            found = candidate->chosen = true;
    }
    return found;
}

static int compare_offers(const void *left, const void *right)
{
    const struct candidate *one = left;
    const struct candidate *other = right;
    if (one->chosen != other->chosen)
        return COMPARE(other->chosen, one->chosen);
    if (one->samples != other->samples)
        return COMPARE(other->samples, one->samples);
    int order = strcmp(one->name, other->name);
    return order ? order : COMPARE(one->id, other->id);
}

/* Names that hold the pattern come first, and then the busiest. */
static struct error *suggest_names(struct error *error, const struct candidates *candidates,
                                   enum filter_subject subject, const char *pattern)
{
    AUTO_FREE char *loose = heap_format("*%s*", pattern);
    AUTO_ARRAY ARRAY(struct candidate) offers = {0};
    array_each (candidate, candidates) {
        if (!candidate->samples)
            continue;
        array_push(&offers, *candidate);
        offers.items[offers.count - 1].chosen = glob_matches(loose, candidate->name, true);
    }
    if (!offers.count)
        return error_add(error, "the samples have no frames");
    array_sort(&offers, compare_offers);
    CLEANUP(intern_deinit) struct intern_table seen = {0};
    error = error_add(error, "these %s have samples:", nouns[subject].many);
    array_each (offer, &offers) {
        AUTO_FREE char *line = offer->id ? heap_format("%s (%" PRIu32 ")", offer->name, offer->id)
                                         : heap_string(offer->name);
        size_t known = seen.entries.count;
        if (intern_string(&seen, line) > known && known < MAX_NAMES_OFFERED)
            error = error_add(error, "  %s", line);
    }
    if (seen.entries.count > MAX_NAMES_OFFERED)
        return error_add(error, "  and %u more", (unsigned)seen.entries.count - MAX_NAMES_OFFERED);
    return error;
}

struct error *candidates_choose(struct candidates *candidates, const struct filter *filter,
                                enum filter_subject subject, struct log *log)
{
    size_t pattern_count = filter->patterns[subject].count;
    array_each (candidate, candidates)
        candidate->chosen = !pattern_count;
    CLEANUP(buffer_deinit) struct buffer missing = {0};
    size_t missing_count = 0;
    array_each (pattern, &filter->patterns[subject]) {
        if (!mark(candidates, subject, *pattern, false) &&
            !mark(candidates, subject, *pattern, true))
            buffer_format(&missing, "%s'%s'", missing_count++ ? " or " : "", *pattern);
    }
    if (!missing_count)
        return NULL;
    AUTO_FREE char *message =
        heap_format("no %s matches %s%s", nouns[subject].one, buffer_string(&missing),
                    filter->times.count ? " in that time range" : "");
    if (missing_count == pattern_count)
        return suggest_names(error_new("%s", message), candidates, subject,
                             filter->patterns[subject].items[0]);
    log_warning(log, "%s", message);
    return NULL;
}
