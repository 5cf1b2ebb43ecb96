#include "format/etl/events/etw_facts.h"

#include <strings.h>

#include "base/utf16.h"

enum {
    PID_IDLE = 0,
    PID_SYSTEM = 4,
};

const char *etw_facts_keep(struct etw_facts *facts, const char *text)
{
    return intern_get(&facts->interned, intern_string(&facts->interned, text));
}

const char *etw_facts_keep_text(struct etw_facts *facts, struct cursor *payload)
{
    facts->text.size = 0;
    utf16_append(payload, &facts->text);
    return etw_facts_keep(facts, buffer_string(&facts->text));
}

bool etw_facts_is_kernel(const struct etw_facts *facts, uint64_t address, unsigned pointer_size)
{
    if (pointer_size != 4)
        return address >> 63;
    /* A 32-bit Windows may be set up to leave processes three gigabytes. */
    return address >= (facts->lowest_driver >= 0xc0000000 ? 0xc0000000 : 0x80000000);
}

bool etw_facts_is_kernel_thread(const struct etw_facts *facts, uint32_t pid, uint32_t tid)
{
    return pid == PID_IDLE || pid == PID_SYSTEM || map_get(&facts->kernel_threads, pid, tid);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

const char *etw_facts_drive_path(struct etw_facts *facts, const char *path)
{
    struct etw_volume best = {starts_with(path, "\\??\\") ? "\\??\\" : "", ""};
    array_each (volume, &facts->volumes) {
        if (starts_with(path, volume->device) && strlen(volume->device) > strlen(best.device))
            best = *volume;
    }
    /* Some events leave the device out, and then only the system's own folder is certain. */
    const char *windows = facts->windows_folder;
    if (!*best.device && windows && strlen(windows) > 3 && starts_with(path, windows + 2))
        best = (struct etw_volume){windows + 2, windows};
    facts->text.size = 0;
    buffer_append_text(&facts->text, best.drive);
    buffer_append_text(&facts->text, path + strlen(best.device));
    return buffer_string(&facts->text);
}

void etw_facts_deinit(struct etw_facts *facts)
{
    array_deinit(&facts->list);
    array_deinit(&facts->volumes);
    map_deinit(&facts->identities);
    map_deinit(&facts->assemblies);
    map_deinit(&facts->pid_turns);
    map_deinit(&facts->kernel_threads);
    intern_deinit(&facts->interned);
    arena_deinit(&facts->storage);
    buffer_deinit(&facts->text);
}
