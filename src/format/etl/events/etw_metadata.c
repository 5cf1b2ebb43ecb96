#include "format/etl/events/etw_metadata.h"

#include <strings.h>

#include "base/utf16.h"

enum {
    PID_IDLE = 0,
    PID_SYSTEM = 4,
};

const char *etw_metadata_intern(struct etw_metadata *metadata, const char *text)
{
    return intern_get(&metadata->interned, intern_string(&metadata->interned, text));
}

const char *etw_metadata_read_text(struct etw_metadata *metadata, struct cursor *payload)
{
    metadata->text.size = 0;
    utf16_append(payload, &metadata->text);
    return etw_metadata_intern(metadata, buffer_string(&metadata->text));
}

bool etw_metadata_is_kernel(const struct etw_metadata *metadata, uint64_t address,
                            unsigned pointer_size)
{
    if (pointer_size != 4)
        return address >> 63;
    /* A 32-bit Windows may be set up to leave processes three gigabytes. */
    return address >= (metadata->lowest_driver >= 0xc0000000 ? 0xc0000000 : 0x80000000);
}

bool etw_metadata_is_kernel_thread(const struct etw_metadata *metadata, uint32_t pid, uint32_t tid)
{
    return pid == PID_IDLE || pid == PID_SYSTEM || map_get(&metadata->kernel_threads, pid, tid);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

const char *etw_metadata_drive_path(struct etw_metadata *metadata, const char *path)
{
    struct etw_volume best = {starts_with(path, "\\??\\") ? "\\??\\" : "", ""};
    array_each (volume, &metadata->volumes) {
        if (starts_with(path, volume->device) && strlen(volume->device) > strlen(best.device))
            best = *volume;
    }
    /* Some events leave the device out, and then only the system's own folder is certain. */
    const char *windows = metadata->windows_folder;
    if (!*best.device && windows && strlen(windows) > 3 && starts_with(path, windows + 2))
        best = (struct etw_volume){windows + 2, windows};
    metadata->text.size = 0;
    buffer_append_text(&metadata->text, best.drive);
    buffer_append_text(&metadata->text, path + strlen(best.device));
    return buffer_string(&metadata->text);
}

void etw_metadata_deinit(struct etw_metadata *metadata)
{
    array_deinit(&metadata->list);
    array_deinit(&metadata->volumes);
    map_deinit(&metadata->identities);
    map_deinit(&metadata->assemblies);
    map_deinit(&metadata->pid_generations);
    map_deinit(&metadata->kernel_threads);
    clr_reports_deinit(&metadata->clr);
    intern_deinit(&metadata->interned);
    arena_deinit(&metadata->storage);
    buffer_deinit(&metadata->text);
}
