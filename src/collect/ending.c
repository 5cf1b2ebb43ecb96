#include "collect/ending.h"

#include <errno.h>
#include <inttypes.h>

#include "base/wording.h"
#include "model/cpu_time.h"
#include "os/file_limit.h"
#include "os/memory.h"
#include "os/os.h"

#define REPLACEMENT_WAIT (5 * SECOND)

struct error *ending_check_room(const struct collection *self, uint64_t memory)
{
    struct error *error = memory_check(memory);
    error = error ? error_add(error, "%s", wording_leave_memory) : file_limit_check();
    return error ? error_wrap(error, "cannot record %s", self->target->description) : NULL;
}

static struct error *check_memory(struct collection *self)
{
    uint64_t now = os_monotonic_time();
    if (now < self->next_memory_reading)
        return NULL;
    struct memory_reading reading = memory_gauge_read(self->memory);
    self->next_memory_reading = now + memory_safe_time(reading, MEMORY_RESERVE);
    return reading.headroom < MEMORY_RESERVE
               ? error_add(memory_describe(reading), "%s", wording_leave_memory)
               : NULL;
}

enum ending ending_find(struct collection *self)
{
    uint64_t duration = self->options->duration;
    if (os_stop_requested() || self->has_stop_order)
        return ENDING_INTERRUPTED;
    if (self->source->failure)
        return ENDING_ENGINE_FAILED;
    if (self->shortage)
        return ENDING_NO_DESCRIPTORS;
    if ((self->shortage = check_memory(self)))
        return ENDING_MEMORY_IS_SHORT;
    if (recording_output_is_full(&self->output))
        return ENDING_FILE_IS_FULL;
    /* What a command leaves running may never end, so it is followed only up to a duration. */
    if (target_command_has_ended(self->target, &self->output.log) && !duration)
        return ENDING_TARGET_GONE;
    if (duration && self->status.elapsed >= duration)
        return ENDING_TIME_IS_UP;
    if (self->status.process_count)
        return ENDING_NONE;
    bool may_return =
        target_is_open_ended(self->target) &&
        (self->options->rotation || !self->has_had_members || target_may_idle(self->target) ||
         self->status.elapsed - self->last_member_seen <
             REPLACEMENT_WAIT + self->target->restart_delay);
    return may_return ? ENDING_NONE : ENDING_TARGET_GONE;
}

void ending_log(struct collection *self)
{
    static const char *const reasons[] = {
        [ENDING_NONE] = "the recording could not be written",
        [ENDING_TIME_IS_UP] = "the time was up",
        [ENDING_INTERRUPTED] = "stackout was asked to stop",
        [ENDING_TARGET_GONE] = "the target exited",
        [ENDING_ENGINE_FAILED] = "the engine failed",
        [ENDING_FILE_IS_FULL] = "the file reached --max-size",
        [ENDING_MEMORY_IS_SHORT] = "memory was about to run out",
        [ENDING_NO_DESCRIPTORS] = "stackout ran out of file descriptors",
    };
    struct log *log = &self->output.log;
    struct log *console = &self->observer->console;
    log_info(log, "sampling ended: %s", reasons[self->ending]);
    if (self->ending == ENDING_FILE_IS_FULL)
        log_warning(log, "the recording ends after %.1f s, to stay within --max-size",
                    (double)self->status.elapsed / SECOND);
    if (self->sampler.unfitting_count)
        log_warning(log, "the last %" PRIu64 " samples did not fit within --max-size",
                    self->sampler.unfitting_count);
    if (self->target->request->kind != TARGET_COMMAND) {
        if (self->ending == ENDING_TARGET_GONE)
            log_info(console, "%s exited, so the recording ends", self->target->description);
    } else if (self->ending != ENDING_INTERRUPTED && !target_command_has_ended(self->target, log)) {
        log_info(console, "%s is %s", self->target->description,
                 self->options->ends_command ? "being ended" : "left running");
    } else if (!self->options->duration && self->ending == ENDING_TARGET_GONE &&
               members_are_running(self->members)) {
        log_info(console, "%s left processes running; give -d to go on recording them",
                 self->target->short_name);
    }
    collection_warn_of_losses(self);
}

static struct error *explain_silence(struct collection *self)
{
    /* Even an idle thread waits, so that analysis is silent only if it saw no thread at all. */
    bool wants_waits = self->options->analysis == ANALYSIS_WAITS;
    const char *cause = "none of its threads was seen";
    const char *remedy = "record for longer with -d, or try another --engine";
    if (self->status.paused == self->status.elapsed)
        return error_add(error_new("no samples from %s: the collection was paused throughout",
                                   self->target->description),
                         "resume it with -command resume or -resume-after; a program's own calls "
                         "to __itt_resume are not seen");
    if (!self->has_had_members && target_is_open_ended(self->target)) {
        cause = "it had no process";
        remedy = "start it first, or see what is running: stackout ps";
    } else if (self->ending == ENDING_TARGET_GONE || !members_are_running(self->members)) {
        cause = "it exited before the first sample";
        remedy = "give it more work to do, or sample more often with -F";
    } else if (members_are_stopped(self->members)) {
        cause = "it is stopped";
        remedy = wording_continue_process;
    } else if (self->state_count) {
        cause = "it used no CPU time";
        remedy = NULL;
    } else if (!wants_waits) {
        cause = "it was idle, or it hangs";
        remedy = "see what its threads wait for: stackout dump";
    }
    uint64_t used = self->cpu_check.counted;
    if (!wants_waits && (double)used > cpu_time_max_error(used, self->status.period)) {
        cause = "the engine missed all that it ran";
        remedy = "try another --engine; stackout doctor lists those that work here";
    }
    struct error *error = error_new("no samples from %s: %s", self->target->description, cause);
    error_add(error, "no tick of the timer found it on a CPU%s in %.1f s",
              wants_waits ? ", and no wait was seen," : "",
              (double)(self->status.elapsed - self->status.paused) / SECOND);
    if (used >= MILLISECOND)
        error_add(error, "the system counted %.3f s of CPU time for it", (double)used / SECOND);
    self->observer->has_only_states = !remedy;
    return remedy ? error_add(error, "%s", remedy) : error;
}

struct error *ending_explain_no_threads(const struct collection *self)
{
    return error_add(error_new("cannot dump %s: %s", self->target->description,
                               self->has_had_members ? "it has exited" : "it has no process"),
                     "see what is running: stackout ps");
}

struct error *ending_explain_shortfall(struct collection *self)
{
    struct error *error = self->source->failure;
    self->source->failure = NULL;
    /* A service manager signals the engine's helper along with us. */
    if (error && error->code == EINTR && self->ending == ENDING_INTERRUPTED) {
        error_free(error);
        error = NULL;
    }
    if (error) {
        error_wrap(error, "the %s engine stopped after %.1f s; %s holds what came before",
                   self->status.engine, (double)self->status.elapsed / SECOND, self->options->path);
    } else if ((error = self->shortage)) {
        self->shortage = NULL;
        error_wrap(error, "the recording ends after %.1f s, %s; %s holds what came before",
                   (double)self->status.elapsed / SECOND,
                   self->ending == ENDING_MEMORY_IS_SHORT ? "before memory runs out"
                                                          : "for lack of file descriptors",
                   self->options->path);
    } else if (!(error = self->stage ? self->stage->finish(self->stage) : NULL)) {
        if (self->status.sample_count || self->options->rotation ||
            self->options->states == COLLECT_STATES_ONLY)
            return NULL;
        error = explain_silence(self);
    }
    AUTO_FREE char *line = error_flatten(error);
    log_format(&self->output.log, LOG_LEVEL_ERROR, "%s", line);
    return error;
}
