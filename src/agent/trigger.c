#include "agent/trigger.h"

#include <inttypes.h>

#include "os/os.h"

/* Polls come a little before or after each second. */
#define MIN_WINDOW (700 * MILLISECOND)

static void forget_recorder(struct trigger *self)
{
    target_close(self->recorder);
    self->recorder = NULL;
    array_each (word, &self->words)
        free(*word);
    array_deinit(&self->words);
    free(self->path);
    self->path = NULL;
}

static void write_command(struct trigger *self)
{
    array_push(&self->words, os_program_path());
    array_push(&self->words, heap_string("record"));
    array_push(&self->words, heap_string("--quiet"));
    array_push(&self->words, heap_string("--analysis=waits"));
    array_push(&self->words, heap_format("--output=%s", self->path));
    array_push(&self->words,
               heap_format("--duration=%.3f", (double)self->options->duration / SECOND));
    array_push(&self->words, heap_format("--max-size=%" PRIu64, spool_file_limit(self->limits)));
    if (target_command_pid(self->target))
        array_push(&self->words, heap_format("--pid=%" PRIu32, target_command_pid(self->target)));
    array_each (flag, &self->options->flags)
        array_push(&self->words, heap_string(*flag));
    array_push(&self->words, NULL);
    self->command = (struct target_request){TARGET_COMMAND, .command = self->words.items};
}

static struct error *start_recorder(struct trigger *self)
{
    TRY(spool_begin(self->spool, os_wall_time(), true, &self->path));
    log_info(self->log, "%s has used over %g%% of a CPU for %g s: recording it in detail into %s",
             self->target->description, 100 * self->options->threshold,
             (double)self->options->after / SECOND, self->path);
    write_command(self);
    TRY(target_open(&self->command, &self->recorder));
    return target_release(self->recorder);
}

static void finish(struct trigger *self)
{
    if (self->path)
        spool_finish(self->spool, self->path);
    forget_recorder(self);
}

/* ETW delivers samples in bursts, so a window's CPU time above the threshold carries over to the
 * next. */
static bool has_been_busy(struct trigger *self, uint64_t elapsed, uint64_t cpu_time)
{
    double needed = self->options->threshold * (double)(elapsed - self->last_poll);
    double excess = (double)(cpu_time - self->last_cpu_time) - needed;
    if (excess + self->surplus < 0)
        self->busy_since = elapsed;
    self->surplus = MAX(excess, 0.0);
    self->last_poll = elapsed;
    self->last_cpu_time = cpu_time;
    return excess >= 0 && elapsed - self->busy_since >= self->options->after;
}

void trigger_poll(struct trigger *trigger, uint64_t elapsed, uint64_t cpu_time)
{
    if (!trigger->options->threshold || elapsed - trigger->last_poll < MIN_WINDOW)
        return;
    if (trigger->recorder &&
        target_command_has_ended(trigger->recorder, &(struct log){log_ignore})) {
        if (trigger->recorder->exit_code)
            log_warning(trigger->log, "the detailed recording %s failed", trigger->path);
        finish(trigger);
    }
    if (!has_been_busy(trigger, elapsed, cpu_time) || trigger->recorder ||
        elapsed < trigger->ready_at)
        return;
    trigger->ready_at = elapsed + trigger->options->cooldown;
    struct error *error = start_recorder(trigger);
    if (error) {
        log_failure(trigger->log, error_wrap(error, "cannot record in detail"));
        finish(trigger);
    }
}

void trigger_deinit(struct trigger *trigger)
{
    forget_recorder(trigger);
}
