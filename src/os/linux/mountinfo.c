#include "os/linux/mountinfo.h"

#include <string.h>

#include "base/buffer.h"

bool mountinfo_parse(char *line, struct mountinfo_entry *entry)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += strlen(" - ");
    entry->id = strsep(&line, " ");
    strsep(&line, " "); /* the parent's id */
    strsep(&line, " "); /* the device */
    entry->root = strsep(&line, " ");
    entry->mount_point = strsep(&line, " ");
    entry->type = strsep(&tail, " ");
    strsep(&tail, " "); /* the source */
    entry->options = tail;
    return entry->mount_point && entry->options;
}

char *mountinfo_unescape(const char *text)
{
    struct buffer plain = {0};
    for (; *text; text++) {
        if (text[0] == '\\' && strspn(text + 1, "01234567") >= 3) {
            buffer_append_byte(
                &plain, (uint8_t)((text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0')));
            text += 3;
        } else {
            buffer_append_byte(&plain, (uint8_t)*text);
        }
    }
    return buffer_string(&plain);
}
