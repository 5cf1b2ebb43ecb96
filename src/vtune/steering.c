#include "vtune/steering.h"

#include <inttypes.h>

#include "base/shell.h"
#include "os/os.h"

#define LOOK_INTERVAL (250 * MILLISECOND)

static void pass_warning(struct log *log, enum log_level level, const char *message)
{
    struct log *console = CONTAINER_OF(log, struct steering, warnings)->console;
    if (level != LOG_LEVEL_INFO)
        console->write(console, level, message);
}

/* Scripts wait for VTune's first words before they apply their load. */
static void begin(struct steering *self, const struct collect_status *status)
{
    self->has_begun = true;
    self->warnings.write = pass_warning;
    AUTO_FREE char *folder = shell_quote_path(self->folder, "FOLDER");
    if (!vtune_line_is_on(self->line, VTUNE_QUIET, false))
        log_info(self->console, "Collection started%s. To end it: stackout -r %s -command stop",
                 status->is_paused ? ", and is paused" : "", folder);
    if (self->companion)
        self->failure = target_release(self->companion);
}

static bool has_lost_companion(struct steering *self, uint64_t elapsed)
{
    if (!self->companion)
        return false;
    if (self->companion->request->kind == TARGET_COMMAND)
        return self->failure || target_command_has_ended(self->companion, &self->warnings);
    if (elapsed < self->next_look)
        return false;
    self->next_look = elapsed + LOOK_INTERVAL;
    AUTO_ARRAY id_list pids = {0};
    target_list(self->companion, &pids);
    return !pids.count;
}

static void answer(struct steering *self, const struct collect_status *status, bool stops)
{
    const char *state = status->is_paused ? "paused" : "running";
    AUTO_FREE char *text = heap_format("%s: %.3f s elapsed, %.3f s paused, %" PRIu64 " samples",
                                       stops ? "stopped" : state, (double)status->elapsed / SECOND,
                                       (double)status->paused / SECOND, status->sample_count);
    channel_answer(self->channel, text, stops);
}

static enum collect_order obey(struct steering *self, const struct collect_status *status,
                               uint8_t request)
{
    static const enum collect_order orders[STEERING_REQUEST_COUNT] = {
        [STEERING_PAUSE] = COLLECT_PAUSE, [STEERING_RESUME] = COLLECT_RESUME,
        [STEERING_STOP] = COLLECT_STOP,   [STEERING_DETACH] = COLLECT_STOP,
        [STEERING_MARK] = COLLECT_MARK,
    };
    enum collect_order order = request < COUNT_OF(orders) ? orders[request] : COLLECT_GO_ON;
    self->was_detached = request == STEERING_DETACH;
    if (order == COLLECT_RESUME)
        self->resume_after = 0;
    if (order == COLLECT_GO_ON || order == COLLECT_STOP)
        answer(self, status, order == COLLECT_STOP);
    else
        self->owes_answer = true;
    return order;
}

enum collect_order steering_next_order(struct collect_control *control,
                                       const struct collect_status *status)
{
    struct steering *self = CONTAINER_OF(control, struct steering, control);
    if (!self->has_begun)
        begin(self, status);
    /* A caller hears back only once its order holds, and the engine is polled between two. */
    if (self->owes_answer) {
        self->owes_answer = false;
        answer(self, status, false);
        return COLLECT_GO_ON;
    }
    if (self->resume_after && status->elapsed >= self->resume_after) {
        self->resume_after = 0;
        return COLLECT_RESUME;
    }
    if (has_lost_companion(self, status->elapsed))
        return COLLECT_STOP;
    uint8_t request;
    return self->channel && channel_take(self->channel, &request) ? obey(self, status, request)
                                                                  : COLLECT_GO_ON;
}
