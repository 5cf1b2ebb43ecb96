#include "track/windows/region_query.h"

#include <zlib.h>

#include "arch/registers.h"
#include "base/glob.h"
#include "os/windows/api.h"

/* Walkers try many addresses that are no code, and asking about each every time would cost. */
#define ANSWER_LIFETIME (250 * MILLISECOND)

/* The owner of a mapping in `images`. In `others`, the bias is the time of the answer, and the
 * owner is not NULL for generated code. */
struct known_image {
    uint64_t since; /* before it, other code may have been there */
    uint64_t last_seen;
    uint32_t fingerprint;
};

/* These are never unloaded, and so need not be checked again. */
static bool is_permanent(const char *path)
{
    return glob_matches_any("*.exe ntdll.dll kernel32.dll kernelbase.dll", api_file_name(path),
                            true);
}

static uint32_t fingerprint_of(const uint8_t header[REGION_HEADER_BYTES])
{
    return (uint32_t)crc32(0, header, REGION_HEADER_BYTES);
}

static uint64_t now_of(const struct region_query *query)
{
    return host_now(&query->host->host);
}

static void emit(struct region_query *query, enum event_kind kind, struct code_event code)
{
    query->sink->on_event(query->sink,
                          &(struct event){.kind = kind, .pid = query->pid, .code = code});
}

static void remove_image(struct region_query *query, struct mapping image)
{
    emit(query, EVENT_UNLOAD, (struct code_event){.start = image.start, .end = image.end});
    address_space_add(&query->images, (struct mapping){.start = image.start, .end = image.end});
}

bool region_query_read_header(const struct region_query *query, uint64_t base,
                              uint8_t header[REGION_HEADER_BYTES], struct pe_file *file)
{
    if (!query->host->read_memory(query->host, query->pid, base, header, REGION_HEADER_BYTES))
        return false;
    struct error *error = pe_file_parse(header, REGION_HEADER_BYTES, PE_LAYOUT_MEMORY, file);
    error_free(error);
    return !error;
}

/* Code that ends at `code_end` belongs to the image even if it lies past its SizeOfImage. */
static bool add_image(struct region_query *query, uint64_t base, uint64_t code_end, uint64_t since)
{
    uint64_t now = now_of(query);
    uint8_t header[REGION_HEADER_BYTES];
    struct pe_file file;
    AUTO_FREE char *path = query->host->mapped_path(query->host, query->pid, base);
    if (!path || !region_query_read_header(query, base, header, &file))
        return false;
    struct module module = {.path = path, .stamp = file.stamp};
    uint64_t end = MAX(base + file.stamp.size, code_end);
    emit(query, EVENT_IMAGE, (struct code_event){base, end, .module = &module});
    struct known_image *known = arena_allocate(&query->storage, sizeof(*known));
    *known =
        (struct known_image){since, is_permanent(path) ? UINT64_MAX : now, fingerprint_of(header)};
    address_space_add(&query->images, (struct mapping){base, end, .owner = known});
    return true;
}

static enum region_kind ask(struct region_query *query, uint64_t address, uint64_t since)
{
    /* The lowest 64 KB are never mapped. */
    struct memory_region region;
    if (address >= USER_ADDRESS_END || address < 0x10000 ||
        !query->host->query_region(query->host, query->pid, address, &region))
        return REGION_NOTHING;
    if (region.is_code && region.image_base &&
        add_image(query, region.image_base, region.end, since))
        return REGION_IMAGE;
    address_space_add(&query->others, (struct mapping){region.start, region.end, now_of(query),
                                                       region.is_code ? query : NULL});
    return region.is_code ? REGION_GENERATED : REGION_NOTHING;
}

/* Such a process loads nothing in place of the code that it had. */
static bool is_exiting(const struct region_query *query)
{
    return query->host->is_exiting(query->host, query->pid);
}

static bool is_still_there(const struct region_query *query, const struct mapping *image)
{
    const struct known_image *known = image->owner;
    uint8_t header[REGION_HEADER_BYTES];
    if (query->host->read_memory(query->host, query->pid, image->start, header, sizeof(header)))
        return fingerprint_of(header) == known->fingerprint;
    return is_exiting(query);
}

enum region_kind region_query_find(struct region_query *query, uint64_t address, uint64_t time,
                                   bool is_code)
{
    const struct mapping *image = address_space_find(&query->images, address);
    struct known_image *known = image ? image->owner : NULL;
    if (known && time > known->last_seen) {
        known->last_seen = now_of(query);
        if (!is_still_there(query, image)) {
            remove_image(query, *image);
            ask(query, address, now_of(query));
            return REGION_NOTHING;
        }
    }
    if (known)
        return time >= known->since ? REGION_IMAGE : REGION_NOTHING;
    const struct mapping *other = address_space_find(&query->others, address);
    if (other && time < other->bias + (is_code && !other->owner ? 0 : ANSWER_LIFETIME))
        return other->owner ? REGION_GENERATED : REGION_NOTHING;
    return other && other->owner && is_exiting(query) ? REGION_GENERATED : ask(query, address, 0);
}

void region_query_deinit(struct region_query *query)
{
    address_space_deinit(&query->images);
    address_space_deinit(&query->others);
    arena_deinit(&query->storage);
}
