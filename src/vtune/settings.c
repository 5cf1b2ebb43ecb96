#include "vtune/settings.h"

#include <errno.h>
#include <string.h>

#include "os/os.h"

/* A line for each flag, as in `-inline-mode=off`. */
#define MODES_FILE "%s/report-options"

static struct error *take_mode(const struct option_use *option, struct vtune_modes *modes)
{
    static const char *const frames[] = {[FILTER_FRAMES_ALL] = "all",
                                         [FILTER_FRAMES_USER] = "user-only",
                                         [FILTER_FRAMES_USER_PLUS_ONE] = "user-plus-one"};
    static const char *const inlining[] = {"on", "off"};
    size_t index;
    if (strcmp(option->flag, "-call-stack-mode") == 0) {
        TRY(option_choice(option, frames, COUNT_OF(frames), &index));
        modes->frames = (enum filter_frames)index;
    } else if (strcmp(option->flag, "-inline-mode") == 0) {
        TRY(option_choice(option, inlining, COUNT_OF(inlining), &index));
        modes->hides_inlined = index;
    }
    return NULL;
}

static struct error *take_saved(const char *path, struct vtune_modes *modes)
{
    AUTO_FCLOSE FILE *file = NULL;
    TRY(os_file_open(path, &file));
    for (char text[64]; fgets(text, sizeof(text), file);) {
        text[strcspn(text, "\r\n")] = 0;
        size_t length = strcspn(text, "=");
        struct option_use option = {.value = text + length + (text[length] == '=')};
        snprintf(option.flag, sizeof(option.flag), "%.*s", (int)length, text);
        TRY(take_mode(&option, modes));
    }
    return NULL;
}

struct error *vtune_modes_read(const struct vtune_line *line, const char *folder,
                               struct vtune_modes *modes)
{
    *modes = (struct vtune_modes){.frames = FILTER_FRAMES_USER_PLUS_ONE};
    AUTO_FREE char *path = folder ? heap_format(MODES_FILE, folder) : NULL;
    struct error *error = path && os_file_exists(path) ? take_saved(path, modes) : NULL;
    if (error) {
        error->usage = false;
        return error_wrap(error, "cannot read %s", path);
    }
    array_each (option, &line->options)
        TRY(take_mode(option, modes));
    return NULL;
}

struct error *vtune_modes_save(const struct vtune_line *line, const char *folder)
{
    if (!vtune_line_find(line, VTUNE_CALL_STACK_MODE) && !vtune_line_find(line, VTUNE_INLINE_MODE))
        return NULL;
    AUTO_FREE char *path = heap_format(MODES_FILE, folder);
    AUTO_FCLOSE FILE *file = NULL;
    struct error *error = os_file_create_private(path, true, &file);
    array_each (option, &line->options) {
        bool is_mode = option->id == VTUNE_CALL_STACK_MODE || option->id == VTUNE_INLINE_MODE;
        if (!error && is_mode && fprintf(file, "%s=%s\n", option->flag, option->value) < 0)
            error = error_system(errno, "writing it");
    }
    return error ? error_wrap(error, "cannot write %s", path) : NULL;
}

/* amplxe-cl put what to look for, and how, before the folder: `sym:rp=DIR`. */
static const char *without_category(const char *value)
{
    static const char *const categories[] = {"all", "bin", "sym", "src"};
    const char *equals = strchr(value, '=');
    for (size_t index = 0; equals && index < COUNT_OF(categories); index++) {
        if (strncmp(value, categories[index], 3) == 0 &&
            value + 3 + strspn(value + 3, ":rp") == equals)
            return equals + 1;
    }
    return value;
}

void vtune_search_read(const struct vtune_line *line, struct symbol_options *symbols)
{
    array_each (option, &line->options) {
        if (option->id != VTUNE_SEARCH_DIR)
            continue;
        const char *folder = without_category(option->value);
        if (!os_is_folder(folder)) {
            vtune_notice(line, "-search-dir %s has no effect: it is not a folder", folder);
            continue;
        }
        array_push(&symbols->folders, folder);
        if (folder > option->value + 3 &&
            memchr(option->value + 3, 'r', (size_t)(folder - option->value - 3)))
            vtune_notice(line,
                         "-search-dir %s is not searched recursively: name each folder that "
                         "holds debug files",
                         folder);
    }
}
