/* The main provider stays enabled, with a filter that takes the followed processes and, where the
 * target can get new ones, those that will have their names. The rundown provider is enabled for up
 * to eight processes at a time, by pid, until those have finished. */
#include "runtime/dotnet/clr_session.h"

#include "base/glob.h"
#include "format/clr/clr_event.h"
#include "format/clr/clr_reports.h"
#include "format/etl/etw_payload.h"
#include "os/os.h"
#include "process/etw/claim.h"
#include "process/etw/consumer.h"
#include "process/target.h"
#include "process/windows/live.h"
#include "runtime/dotnet/etw/clr_backlog.h"
#include "runtime/dotnet/etw/clr_feed.h"
#include "runtime/dotnet/etw/clr_provider.h"
#include "runtime/dotnet/etw/system_walk_limits.h"

#define PUBLISHING_WAIT (3 * SECOND)
#define RUNDOWN_WAIT (15 * SECOND)
#define DRAIN_WAIT (5 * SECOND)
#define POLL_INTERVAL (50 * MILLISECOND)

enum {
    BUFFER_BYTES = 16 << 20, /* a rundown comes all at once */
};

struct clr_session {
    struct runtime_session session;
    const struct target *target;
    bool system_walks_stacks;
    struct log *log;
    struct etw_calls calls;
    struct etw_claim claim;
    struct etw_consumer *consumer;
    struct clr_providers providers;
    bool is_running;
    bool has_started; /* the sampling */
    bool has_new_runtime;
    bool has_named; /* any process of the Framework */
    char *failure;  /* the cause and the remedy, once it cannot go on */
    struct map feeds;
    struct map reported; /* the members that find_new has reported */
    struct clr_backlog backlog;
    struct clr_reports reports;
    clr_program_names names;
    /* What is enabled: */
    struct clr_filter filter;
    ULONGLONG keywords;
    bool has_rundown_provider;
};

static struct clr_session *self_of(struct runtime_session *session)
{
    return CONTAINER_OF(session, struct clr_session, session);
}

static void end_session(struct clr_session *self, struct etw_properties *last)
{
    *last = (struct etw_properties){0};
    if (self->consumer)
        etw_consumer_prepare_stop(self->consumer);
    if (self->is_running)
        etw_session_control(&self->calls, self->claim.name, EVENT_TRACE_CONTROL_STOP, last);
    self->is_running = false;
}

static void destroy(struct runtime_session *session)
{
    struct clr_session *self = self_of(session);
    end_session(self, &(struct etw_properties){0});
    etw_consumer_destroy(self->consumer);
    etw_claim_release(&self->claim);
    clr_backlog_deinit(&self->backlog);
    clr_reports_deinit(&self->reports);
    map_deinit(&self->feeds);
    map_deinit(&self->reported);
    array_each (name, &self->names)
        free(*name);
    array_deinit(&self->names);
    free(self->failure);
    free(self);
}

static void explain_failure(const struct clr_session *self, const struct runtime_host *host,
                            bool is_framework)
{
    if (is_framework)
        log_warning(self->log, "cannot name the .NET frames of %s: %s", host->description,
                    self->failure);
    if (self->system_walks_stacks && host->process->word_size == 8 && !self->keywords)
        log_warning(self->log,
                    "before .NET 10, the stacks of %s end at its first JIT frame: %s; or record "
                    "it with --engine suspend",
                    host->description, self->failure);
}

/* Takes over the error, which may be NULL. */
static void fail(struct clr_session *self, struct error *error)
{
    if (!error)
        return;
    self->failure = error_flatten(error);
    error_free(error);
    end_session(self, &(struct etw_properties){0});
    map_each (entry, &self->feeds) {
        struct clr_feed *feed = entry->pointer;
        explain_failure(self, feed->host, feed->is_framework);
        feed->has_warned = true;
        feed->rundown = RUNDOWN_FAILED;
    }
    self->keywords = 0;
}

static struct error *open_session(struct clr_session *self)
{
    if (self->is_running || self->failure)
        return NULL;
    if (self->calls.is_wine || !self->calls.enable)
        return error_new("its names come through ETW, for which Server 2008 R2 or later is needed");
    TRY(etw_claim_take(&self->calls, self->log, ETW_SESSION_CLR, &self->claim));
    struct etw_session_plan plan = {
        .name = self->claim.name,
        .guid = etw_claim_guid(&self->claim, (struct etw_interval_change){0}),
        .buffer_bytes = BUFFER_BYTES,
    };
    ULONG status = etw_session_start(&self->calls, &plan, &self->providers.session);
    if (status)
        return error_add(api_error(status, "starting a trace session"),
                         status == ERROR_ACCESS_DENIED
                             ? "run stackout from a prompt opened with \"Run as administrator\""
                             : "list the sessions with \"logman query -ets\", and stop one");
    self->is_running = true;
    return etw_consumer_create(&self->calls, self->claim.name, &self->consumer);
}

static struct error *enable(struct clr_session *self, enum etw_provider provider,
                            ULONGLONG keywords, const struct clr_filter *filter)
{
    bool waits = provider == ETW_CLR && self->system_walks_stacks && !self->has_started;
    ULONG status = clr_provider_enable(&self->providers, provider, keywords, filter,
                                       waits ? PUBLISHING_WAIT : 0);
    return status ? error_add(api_error(status, "turning the CLR's events on"),
                              "eight sessions may have them at once: stop another tracing tool")
                  : NULL;
}

static void add_name(struct clr_session *self, const char *program)
{
    array_each (name, &self->names) {
        if (api_same_name(*name, program))
            return;
    }
    array_push(&self->names, heap_string(program));
    /* Until the filter has been updated, it leaves processes of that name out. */
    if (self->filter.type)
        clr_backlog_deinit(&self->backlog);
}

/* CLR 2 has no rundown provider, and lists its methods whenever the main one is enabled with that
 * keyword, as in PerfView's CommandProcessor.cs. Meanwhile the filter leaves other processes out.
 */
static struct clr_filter choose_filter(const struct clr_session *self, bool has_clr2_rundown)
{
    AUTO_ARRAY id_list pids = {0};
    map_each (entry, &self->feeds)
        array_push(&pids, (uint32_t)entry->first);
    if (self->providers.lacks_filters)
        return (struct clr_filter){0};
    if ((has_clr2_rundown || self->target->request->kind == TARGET_PIDS) &&
        pids.count <= CLR_FILTER_MAX_PIDS)
        return pids.count ? clr_filter_by_pids(&pids) : self->filter;
    return target_is_system(self->target) ? (struct clr_filter){0}
                                          : clr_filter_by_names(&self->names);
}

static struct error *update_main_provider(struct clr_session *self, bool has_clr2_rundown,
                                          bool repeats)
{
    struct clr_filter filter = choose_filter(self, has_clr2_rundown);
    ULONGLONG keywords = CLR_KEYWORDS_LOADER_AND_JIT | (has_clr2_rundown ? CLR_KEYWORD_RUNDOWN : 0);
    /* It also brings an event for each 100 KB that is allocated, so .NET, whose pauses are read
     * from its memory, is spared it. */
    keywords |= self->has_named ? CLR_KEYWORD_GC : 0;
    bool is_new = !self->keywords || memcmp(&filter, &self->filter, sizeof(filter)) != 0;
    if (!is_new && keywords == self->keywords && !repeats)
        return NULL;
    TRY(enable(self, ETW_CLR, keywords, &filter));
    self->filter = self->providers.lacks_filters ? (struct clr_filter){0} : filter;
    self->keywords = keywords;
    if (is_new)
        clr_backlog_restart(&self->backlog, &self->calls,
                            clr_filter_takes_later_processes(&self->filter));
    return NULL;
}

/* Enabling a provider anew would cut the running rundowns short, so the next wait for those. */
static struct error *update_providers(struct clr_session *self)
{
    /* Without filters each request costs every .NET process on the machine a rundown. */
    bool has_filters = !self->providers.lacks_filters;
    bool is_busy = false;
    bool has_clr2_rundown = false;
    map_each (entry, &self->feeds) {
        struct clr_feed *feed = entry->pointer;
        clr_feed_check_rundown(feed, has_filters);
        is_busy |= feed->rundown == RUNDOWN_RUNNING;
        has_clr2_rundown |= feed->rundown == RUNDOWN_RUNNING && feed->is_clr2;
    }
    AUTO_ARRAY ARRAY(struct clr_feed *) batch = {0};
    map_each (entry, &self->feeds) {
        struct clr_feed *feed = entry->pointer;
        if (!is_busy && feed->rundown == RUNDOWN_QUEUED) {
            array_push(&batch, feed);
            has_clr2_rundown |= feed->is_clr2;
        }
    }
    /* A filter by pid has no effect on a runtime that had not started yet. */
    bool repeats = has_clr2_rundown ? !is_busy : self->has_new_runtime && !self->backlog.is_valid;
    self->has_new_runtime &= has_clr2_rundown;
    TRY(update_main_provider(self, has_clr2_rundown, repeats));
    has_filters = !self->providers.lacks_filters;
    AUTO_ARRAY id_list pids = {0};
    array_each (feed, &batch) {
        if (!(*feed)->is_clr2 && has_filters && pids.count == CLR_FILTER_MAX_PIDS)
            continue;
        if (!(*feed)->is_clr2)
            array_push(&pids, (*feed)->host->process->pid);
        clr_feed_note_request(*feed, has_filters);
    }
    if (is_busy)
        return NULL;
    if (self->has_rundown_provider && !pids.count)
        clr_provider_disable(&self->providers, ETW_CLR_RUNDOWN);
    self->has_rundown_provider = pids.count;
    if (!pids.count)
        return NULL;
    struct clr_filter filter = clr_filter_by_pids(&pids);
    return enable(self, ETW_CLR_RUNDOWN, CLR_KEYWORDS_LOADER_AND_JIT | CLR_KEYWORD_RUNDOWN,
                  &filter);
}

static void report(struct clr_session *self, const struct etw_record *record, uint64_t time)
{
    struct clr_report report =
        clr_reports_read(&self->reports, (struct clr_record){record->pid, record->tid, record->id,
                                                             time, etw_payload(record)});
    if (report.kind != CLR_REPORT_PAUSE)
        return;
    struct event event = clr_report_event(report, time);
    event.pid = record->pid;
    self->session.events->on_event(self->session.events, &event);
}

static void dispatch(struct clr_session *self, const struct etw_record *record, struct buffer *text)
{
    enum etw_provider provider = etw_provider_of(record);
    bool is_rundown = provider == ETW_CLR_RUNDOWN;
    struct clr_feed *feed = map_get_pointer(&self->feeds, record->pid, true);
    uint64_t time = etw_clock_time(etw_live_clock(), record->timestamp);
    if (feed && provider == ETW_CLR)
        report(self, record, time);
    struct clr_event event;
    if ((provider != ETW_CLR && !is_rundown) ||
        (!feed && map_get_pointer(&self->feeds, record->pid, false)) ||
        !clr_event_read(is_rundown, record->id, etw_payload(record), text, &event) ||
        !event.subject)
        return;
    struct feed_event queued = {time, (uint32_t)record->size, record->id, is_rundown};
    if (feed)
        feed_append(&feed->queue, queued, record->payload);
    else if (event.phase != CLR_FOUND)
        clr_backlog_add(&self->backlog, record->pid, queued, record->payload);
    if (feed && event.phase == CLR_FOUND)
        clr_feed_note_rundown_event(feed, event.subject == CLR_RUNDOWN_END);
}

/* False if no more will come. */
static bool receive(struct clr_session *self, uint64_t timeout)
{
    CLEANUP(buffer_deinit) struct buffer batch = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    bool goes_on = etw_consumer_take(self->consumer, timeout, &batch, &(ULONG){0});
    struct cursor rest = cursor_over(batch.bytes, batch.size);
    for (struct etw_record record; etw_batch_next(&rest, &record);)
        dispatch(self, &record, &text);
    return goes_on;
}

static void poll_for(struct clr_session *self, uint64_t timeout)
{
    if (self->is_running)
        fail(self, receive(self, timeout)
                       ? update_providers(self)
                       : error_new("another program stopped the trace session of the CLR"));
}

static void poll_session(struct runtime_session *session)
{
    poll_for(self_of(session), 0);
}

struct feed *clr_session_follow(const struct runtime_host *host, bool is_framework)
{
    struct clr_session *self = self_of(host->session);
    const char *limit =
        self->system_walks_stacks ? dotnet_system_walk_limit(&self->calls, host->process) : NULL;
    if (limit)
        log_warning(self->log, "the stacks of %s are cut: %s; record it with --engine suspend",
                    host->description, limit);
    if (!is_framework && (!self->system_walks_stacks || host->process->word_size != 8))
        return NULL;
    fail(self, open_session(self));
    if (self->failure) {
        explain_failure(self, host, is_framework);
        return NULL;
    }
    struct clr_feed *feed = clr_feed_create(&self->feeds, host, is_framework);
    add_name(self, host->process->name);
    bool is_complete = clr_backlog_take(&self->backlog, host->process->pid, &feed->queue);
    if (is_framework && !is_complete) {
        feed->is_clr2 = dotnet_runs_clr2(host->process);
        feed->rundown = RUNDOWN_QUEUED;
    }
    self->has_named |= is_framework;
    clr_reports_forget(&self->reports, host->process->pid);
    return &feed->feed;
}

/* The names of programs that will run without being members now. False if none is expected. */
static bool expect_programs(struct clr_session *self, const id_list *members)
{
    const struct target_request *request = self->target->request;
    if (request->kind == TARGET_APP_POOL)
        add_name(self, "w3wp.exe");
    if (request->kind == TARGET_NAME && !members->count) {
        const char *name = api_file_name(request->name);
        AUTO_FREE char *program =
            heap_format("%s%s", name, glob_matches("*.exe", name, true) ? "" : ".exe");
        add_name(self, program);
    }
    struct live_process *command = NULL;
    if (request->kind == TARGET_COMMAND)
        error_free(live_open(target_command_pid(self->target), &command));
    if (command)
        add_name(self, command->name);
    live_close(command);
    return self->names.count || target_is_system(self->target);
}

static void start(struct runtime_session *session, const id_list *members)
{
    struct clr_session *self = self_of(session);
    if (self->system_walks_stacks && expect_programs(self, members))
        fail(self, open_session(self));
    poll_for(self, 0);
    self->has_started = true;
}

static void find_new(struct runtime_session *session, const id_list *members, id_list *found)
{
    struct clr_session *self = self_of(session);
    CLEANUP(map_deinit) struct map registered = {0};
    if ((!self->system_walks_stacks && !self->is_running) ||
        !clr_provider_list_processes(&self->calls, &registered))
        return;
    clr_backlog_sweep(&self->backlog, &registered);
    CLEANUP(map_deinit) struct map before = self->reported;
    self->reported = (struct map){0};
    array_each (pid, members) {
        if (!map_get(&registered, *pid, 0))
            continue;
        map_put(&self->reported, *pid, 0, true);
        if (map_get(&before, *pid, 0))
            continue;
        self->has_new_runtime = true;
        if (!target_is_system(self->target))
            array_push(found, *pid);
    }
}

static uint64_t delay(const struct runtime_session *session)
{
    return CONTAINER_OF(session, struct clr_session, session)->is_running ? CLR_EVENT_DELAY : 0;
}

static bool awaits_rundown(const struct clr_session *self, const struct map *registered)
{
    map_each (entry, &self->feeds) {
        const struct clr_feed *feed = entry->pointer;
        if (clr_feed_awaits_rundown(feed) && remote_is_running(live_remote(feed->host->process)) &&
            (!registered || map_get(registered, entry->first, 0)))
            return true;
    }
    return false;
}

static void stop(struct runtime_session *session)
{
    struct clr_session *self = self_of(session);
    struct etw_properties last;
    if (!self->is_running || !self->has_named) {
        end_session(self, &last);
        return;
    }
    CLEANUP(map_deinit) struct map registered = {0};
    bool is_listed = clr_provider_list_processes(&self->calls, &registered);
    uint64_t deadline = os_monotonic_time() + RUNDOWN_WAIT;
    while (awaits_rundown(self, is_listed ? &registered : NULL) && os_monotonic_time() < deadline)
        poll_for(self, POLL_INTERVAL);
    end_session(self, &last);
    deadline = os_monotonic_time() + DRAIN_WAIT;
    while (receive(self, POLL_INTERVAL) && os_monotonic_time() < deadline)
        continue;
    if (last.base.EventsLost || last.base.RealTimeBuffersLost)
        log_warning(self->log,
                    "Windows dropped events of the CLR, so some .NET methods lack names, "
                    "and GC pauses may be missing");
}

struct runtime_session *clr_session_create(const struct target *target, bool system_walks_stacks,
                                           struct log *log)
{
    struct clr_session *self = heap_allocate(1, sizeof(*self));
    *self = (struct clr_session){
        .session = {start, find_new, poll_session, delay, stop, .destroy = destroy},
        .target = target,
        .system_walks_stacks = system_walks_stacks,
        .log = log,
        .calls = etw_calls(),
    };
    self->providers.calls = &self->calls;
    return &self->session;
}
