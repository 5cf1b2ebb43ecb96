#include "collect/windows/region_query.h"

#include <psapi.h>
#include <zlib.h>

#include "base/glob.h"
#include "os/os.h"

/* Walkers try many addresses that are no code, and asking about each every time would cost. */
#define ANSWER_LIFE (250 * MILLISECOND)

#define EXECUTABLE \
    (PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY)

enum {
    MAX_PATH_LENGTH = 32768,
};

/* The owner of a mapping among the images. Among the others, the bias is the time of the answer,
 * and generated code has the scout as its owner. */
struct sighting {
    uint64_t since; /* before it, other code may have been there */
    uint64_t last_seen;
    uint32_t fingerprint;
};

/* These are never unloaded, and so need not be looked at again. */
static bool is_permanent(const char *path)
{
    static const char *const patterns[] = {"*.exe", "ntdll.dll", "kernel32.dll", "kernelbase.dll"};
    for (size_t index = 0; index < COUNT_OF(patterns); index++) {
        if (glob_matches(patterns[index], api_file_name(path), true))
            return true;
    }
    return false;
}

static uint32_t fingerprint_of(const uint8_t header[REGION_HEADER_BYTES])
{
    return (uint32_t)crc32(0, header, REGION_HEADER_BYTES);
}

static void tell(struct region_query *query, enum event_kind kind, struct code_event code)
{
    query->machine->apply(query->machine,
                          &(struct event){.kind = kind, .pid = query->remote->pid, .code = code});
}

static void drop(struct region_query *query, struct mapping image)
{
    tell(query, EVENT_UNLOAD, (struct code_event){.start = image.start, .end = image.end});
    address_space_add(&query->images, (struct mapping){.start = image.start, .end = image.end});
}

bool region_query_read_header(const struct remote *remote, uint64_t base,
                              uint8_t header[REGION_HEADER_BYTES], struct pe_file *file)
{
    if (!remote_read(remote, base, header, REGION_HEADER_BYTES))
        return false;
    struct error *error = pe_file_parse(header, REGION_HEADER_BYTES, PE_LAYOUT_MEMORY, file);
    error_free(error);
    return !error;
}

/* Code that ends at `code_end` belongs to the image even if it lies past its SizeOfImage. */
static bool add_image(struct region_query *query, uint64_t base, uint64_t code_end, uint64_t since)
{
    uint64_t now = os_monotonic_time();
    uint8_t header[REGION_HEADER_BYTES];
    AUTO_FREE wchar_t *wide = heap_allocate(MAX_PATH_LENGTH, sizeof(*wide));
    struct pe_file file;
    if (!GetMappedFileNameW(query->remote->handle, (void *)base, wide, MAX_PATH_LENGTH - 1) ||
        !region_query_read_header(query->remote, base, header, &file))
        return false;
    AUTO_FREE char *path = api_narrow(wide, -1);
    struct module module = {.path = path, .stamp = file.stamp};
    uint64_t end = MAX(base + file.stamp.size, code_end);
    tell(query, EVENT_IMAGE, (struct code_event){base, end, .module = &module});
    struct sighting *sighting = arena_allocate(&query->storage, sizeof(*sighting));
    *sighting =
        (struct sighting){since, is_permanent(path) ? UINT64_MAX : now, fingerprint_of(header)};
    address_space_add(&query->images, (struct mapping){base, end, .owner = sighting});
    return true;
}

static enum region_kind ask(struct region_query *query, uint64_t address, uint64_t since)
{
    /* An address that no process can have is not worth a call. */
    if (address >> 47 || address < 0x10000)
        return REGION_NOTHING;
    MEMORY_BASIC_INFORMATION region;
    if (!VirtualQueryEx(query->remote->handle, (void *)address, &region, sizeof(region)))
        return REGION_NOTHING;
    bool is_code = region.State == MEM_COMMIT && (region.Protect & EXECUTABLE);
    if (is_code && region.Type == MEM_IMAGE &&
        add_image(query, (uint64_t)region.AllocationBase,
                  (uint64_t)region.BaseAddress + region.RegionSize, since))
        return REGION_IMAGE;
    uint64_t start = (uint64_t)region.BaseAddress;
    address_space_add(&query->others,
                      (struct mapping){start, start + region.RegionSize, os_monotonic_time(),
                                       is_code ? query : NULL});
    return is_code ? REGION_GENERATED : REGION_NOTHING;
}

/* Such a process loads nothing in place of the code that it had. */
static bool is_exiting(const struct region_query *query)
{
    DWORD status = STILL_ACTIVE;
    GetExitCodeProcess(query->remote->handle, &status);
    return status != STILL_ACTIVE || !remote_is_running(query->remote);
}

static bool is_still_there(const struct region_query *query, const struct mapping *image)
{
    const struct sighting *sighting = image->owner;
    uint8_t header[REGION_HEADER_BYTES];
    if (remote_read(query->remote, image->start, header, sizeof(header)))
        return fingerprint_of(header) == sighting->fingerprint;
    return is_exiting(query);
}

enum region_kind region_query_find(struct region_query *query, uint64_t address, uint64_t time,
                                   bool is_code)
{
    const struct mapping *image = address_space_find(&query->images, address);
    struct sighting *sighting = image ? image->owner : NULL;
    if (sighting && time > sighting->last_seen) {
        sighting->last_seen = os_monotonic_time();
        if (!is_still_there(query, image)) {
            drop(query, *image);
            ask(query, address, os_monotonic_time());
            return REGION_NOTHING;
        }
    }
    if (sighting)
        return time >= sighting->since ? REGION_IMAGE : REGION_NOTHING;
    const struct mapping *other = address_space_find(&query->others, address);
    if (other && time < other->bias + (is_code && !other->owner ? 0 : ANSWER_LIFE))
        return other->owner ? REGION_GENERATED : REGION_NOTHING;
    return other && other->owner && is_exiting(query) ? REGION_GENERATED : ask(query, address, 0);
}

void region_query_deinit(struct region_query *query)
{
    address_space_deinit(&query->images);
    address_space_deinit(&query->others);
    arena_deinit(&query->storage);
}
