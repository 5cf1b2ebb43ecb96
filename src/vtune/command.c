/* -command: sends a command to a running collection. */
#include <errno.h>
#include <strings.h>

#include "base/text.h"
#include "cli/output.h"
#include "os/os.h"
#include "recording/reader.h"
#include "vtune/actions.h"
#include "vtune/control.h"
#include "vtune/result_folder.h"

#define REPLY_TIMEOUT (30 * SECOND)

/* Nothing listens, and the recording tells why. */
static struct error *explain_absence(const char *folder)
{
    CLEANUP(recording_deinit) struct recording recording;
    struct error *error = recording_read(folder, NULL, &recording);
    if (error)
        return error_wrap(error, "no collection is running there");
    if (!recording.damage)
        return error_add(error_new("it has already ended"), "see it with -report summary");
    return error_add(error_new("its collector has died, or runs on another machine"),
                     "-report can read the first %.1f s, which it saved",
                     (double)recording.progress.duration / SECOND);
}

static struct error *explain(struct error *error, const char *folder)
{
    if (error->code == ESRCH) {
        error_free(error);
        return explain_absence(folder);
    }
    if (error->code == EACCES)
        return error_add(error, "only the account that started it, or an administrator, may");
    if (error->code == ETIMEDOUT)
        return error_add(error, "its collector is stopped or stuck, and may still act on it later");
    return error;
}

struct error *vtune_command(const struct vtune_line *line)
{
    static const char *const names[CONTROL_REQUEST_COUNT] = {
        [CONTROL_PAUSE] = "pause",   [CONTROL_RESUME] = "resume", [CONTROL_STOP] = "stop",
        [CONTROL_DETACH] = "detach", [CONTROL_STATUS] = "status", [CONTROL_MARK] = "mark",
    };
    const struct option_use *option = vtune_line_find(line, VTUNE_COMMAND);
    if (strcasecmp(option->value, "cancel") == 0)
        return error_add(error_usage("-command cancel is not supported"),
                         "use -command stop, and then remove the result");
    size_t request;
    TRY(option_choice(option, names, COUNT_OF(names), &request));
    AUTO_FREE char *folder = NULL;
    TRY(result_folder_find(line, &folder));

    AUTO_FREE char *path = result_folder_channel(folder);
    char answer[CHANNEL_ANSWER_SIZE];
    struct error *error = channel_call(path, (uint8_t)request, REPLY_TIMEOUT, answer);
    if (error)
        return error_wrap(explain(error, folder), "cannot send %s to the collection in %s",
                          names[request], folder);
    if (request != CONTROL_STATUS) {
        vtune_notice(line, "%s is %s", folder, answer);
        return NULL;
    }
    CLEANUP(buffer_deinit) struct buffer text = {0};
    text_append_visible(&text, answer);
    buffer_append_byte(&text, '\n');
    return output_write(NULL, &text);
}
