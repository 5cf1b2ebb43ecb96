#include "agent/marker.h"

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"

static const char *const state_names[MARKER_STATE_COUNT] = {
    [MARKER_LOCAL] = "local",       [MARKER_UNSENT] = "unsent",   [MARKER_SENT] = "sent",
    [MARKER_REJECTED] = "rejected", [MARKER_EXPIRED] = "expired", [MARKER_TRIGGERED] = "triggered",
};

char *marker_format(const char *stem, struct marker marker)
{
    struct buffer name = {0};
    buffer_format(&name, "%s.%s", stem, state_names[marker.state]);
    if (marker.sent)
        buffer_format(&name, "-%" PRIu64, marker.sent);
    if (marker.attempts)
        buffer_format(&name, "+%u", marker.attempts);
    return buffer_string(&name);
}

char *marker_parse(const char *name, struct marker *marker)
{
    const char *dot = strrchr(name, '.');
    if (!dot || dot == name)
        return NULL;
    const char *sent = strchr(dot, '-');
    const char *attempts = strchr(dot, '+');
    *marker = (struct marker){.sent = sent ? strtoull(sent + 1, NULL, 10) : 0,
                              .attempts = attempts ? (unsigned)strtoul(attempts + 1, NULL, 10) : 0};
    char *stem = heap_format("%.*s", (int)(dot - name), name);
    for (; marker->state < MARKER_STATE_COUNT; marker->state++) {
        AUTO_FREE char *spelled = marker_format(stem, *marker);
        if (strcmp(spelled, name) == 0)
            return stem;
    }
    free(stem);
    return NULL;
}
