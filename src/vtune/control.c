#include "vtune/control.h"

#include <inttypes.h>

#include "base/shell.h"
#include "os/os.h"

#define POLL_INTERVAL (250 * MILLISECOND)

static void pass_warning(struct log *log, enum log_level level, const char *message)
{
    struct log *console = CONTAINER_OF(log, struct vtune_control, warnings)->console;
    if (level != LOG_LEVEL_INFO)
        console->write(console, level, message);
}

/* Scripts wait for VTune's first words before they apply their load. */
static void begin(struct vtune_control *self, const struct collect_status *status)
{
    self->has_begun = true;
    self->warnings.write = pass_warning;
    AUTO_FREE char *folder = shell_quote_path(self->folder, "FOLDER");
    if (!vtune_line_is_on(self->line, VTUNE_QUIET, false))
        log_info(self->console, "Collection started%s. To end it: stackout -r %s -command stop",
                 status->is_paused ? ", and is paused" : "", folder);
    if (self->followed_target)
        self->failure = target_release(self->followed_target);
}

static bool followed_target_has_ended(struct vtune_control *self, uint64_t elapsed)
{
    if (!self->followed_target)
        return false;
    if (self->followed_target->request->kind == TARGET_COMMAND)
        return self->failure || target_command_has_ended(self->followed_target, &self->warnings);
    if (elapsed < self->next_poll)
        return false;
    self->next_poll = elapsed + POLL_INTERVAL;
    AUTO_ARRAY id_list pids = {0};
    target_list(self->followed_target, &pids);
    return !pids.count;
}

static void answer(struct vtune_control *self, const struct collect_status *status, bool stops)
{
    const char *state = status->is_paused ? "paused" : "running";
    AUTO_FREE char *text = heap_format("%s: %.3f s elapsed, %.3f s paused, %" PRIu64 " samples",
                                       stops ? "stopped" : state, (double)status->elapsed / SECOND,
                                       (double)status->paused / SECOND, status->sample_count);
    channel_answer(self->channel, text, stops);
}

static enum collect_order handle_request(struct vtune_control *self,
                                         const struct collect_status *status, uint8_t request)
{
    static const enum collect_order orders[CONTROL_REQUEST_COUNT] = {
        [CONTROL_PAUSE] = COLLECT_PAUSE, [CONTROL_RESUME] = COLLECT_RESUME,
        [CONTROL_STOP] = COLLECT_STOP,   [CONTROL_DETACH] = COLLECT_STOP,
        [CONTROL_MARK] = COLLECT_MARK,
    };
    enum collect_order order = request < COUNT_OF(orders) ? orders[request] : COLLECT_GO_ON;
    self->was_detached = request == CONTROL_DETACH;
    if (order == COLLECT_RESUME)
        self->resume_after = 0;
    if (order == COLLECT_GO_ON || order == COLLECT_STOP)
        answer(self, status, order == COLLECT_STOP);
    else
        self->has_pending_reply = true;
    return order;
}

enum collect_order vtune_control_next_order(struct collect_control *control,
                                            const struct collect_status *status)
{
    struct vtune_control *self = CONTAINER_OF(control, struct vtune_control, control);
    if (!self->has_begun)
        begin(self, status);
    /* The reply goes out only once the command has taken effect, and the engine is polled between
     * two commands. */
    if (self->has_pending_reply) {
        self->has_pending_reply = false;
        answer(self, status, false);
        return COLLECT_GO_ON;
    }
    if (self->resume_after && status->elapsed >= self->resume_after) {
        self->resume_after = 0;
        return COLLECT_RESUME;
    }
    if (followed_target_has_ended(self, status->elapsed))
        return COLLECT_STOP;
    uint8_t request;
    return self->channel && channel_take(self->channel, &request)
               ? handle_request(self, status, request)
               : COLLECT_GO_ON;
}
