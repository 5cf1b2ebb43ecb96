#include "cli/options/recording_path.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/buffer.h"
#include "base/shell.h"
#include "cli/console.h"
#include "os/os.h"

struct error *recording_path_read(const struct option_use *option, const char **path)
{
    *path = option->value;
    return strcmp(option->value, "-") != 0
               ? NULL
               : error_usage("%s needs a file: a recording cannot go to standard output",
                             option->flag);
}

/* The target chose its name, so only harmless characters of it go into ours. */
char *recording_path_generate(const char *name)
{
    struct buffer path = {0};
    for (; *name && path.size < 64; name++) {
        if (isalnum((unsigned char)*name) || (path.size && strchr("-_.", *name)))
            buffer_append_byte(&path, (uint8_t)*name);
    }
    char stamp[32];
    time_t now = time(NULL);
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime(&now));
    buffer_format(&path, "%s-%s", path.size ? "" : "recording", stamp);
    size_t stem = path.size;
    buffer_append_text(&path, ".stackout");
    for (unsigned copy = 2; os_file_exists(buffer_string(&path)); copy++) {
        path.size = stem;
        buffer_format(&path, "-%u.stackout", copy);
    }
    return buffer_string(&path);
}

void recording_path_suggest_report(const char *path, const char *view)
{
    AUTO_FREE char *quoted = shell_quote_path(path, "FILE");
    fflush(stdout);
    console_note("saved in %s; see more with: stackout report %s --view %s", path, quoted, view);
}
