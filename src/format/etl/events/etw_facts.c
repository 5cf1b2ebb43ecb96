#include "format/etl/events/etw_facts.h"

#include <strings.h>

#include "format/etl/events/etw_clr.h"
#include "format/etl/events/etw_kernel.h"

enum {
    MAX_VOLUMES = 256,
    PID_IDLE = 0,
    PID_SYSTEM = 4,
    CONFIG_CPU = 10,
    CONFIG_BUILD = 32,
    CONFIG_FOLDERS = 33,
    CONFIG_VOLUME = 35,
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

static void read_merge_config(struct etw_facts *facts, const struct etw_record *record)
{
    struct cursor payload = etw_payload(record);
    if (record->opcode == CONFIG_BUILD) {
        cursor_u64(&payload);
        etw_facts_keep_text(facts, &payload);
        facts->product = etw_facts_keep_text(facts, &payload);
    } else if (record->opcode == CONFIG_FOLDERS) {
        etw_facts_keep_text(facts, &payload);
        facts->windows_folder = etw_facts_keep_text(facts, &payload);
    } else if (record->opcode == CONFIG_VOLUME && facts->volumes.count < MAX_VOLUMES) {
        struct etw_volume volume = {.device = etw_facts_keep_text(facts, &payload)};
        volume.drive = etw_facts_keep_text(facts, &payload);
        if (*volume.device)
            array_push(&facts->volumes, volume);
    }
}

bool etw_facts_read(struct etw_facts *facts, enum etw_provider provider,
                    const struct etw_record *record)
{
    struct cursor payload = etw_payload(record);
    switch (provider) {
    case ETW_PROCESS:
        return etw_kernel_read_process(facts, record);
    case ETW_THREAD:
        return etw_kernel_read_thread(facts, record);
    case ETW_IMAGE:
        return etw_kernel_read_image(facts, record);
    case ETW_IMAGE_ID:
        return etw_kernel_read_identity(facts, record);
    case ETW_CLR:
    case ETW_CLR_RUNDOWN:
        return etw_clr_read(facts, provider == ETW_CLR_RUNDOWN, record);
    case ETW_MERGE_CONFIG:
        read_merge_config(facts, record);
        return true;
    case ETW_SYSTEM_CONFIG:
        if (record->opcode == CONFIG_CPU && cursor_bytes(&payload, 5 * sizeof(uint32_t)))
            facts->host = etw_facts_keep_text(facts, &payload);
        return !payload.failed;
    default:
        return true;
    }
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
