#include "symbol/linux/kernel_layout.h"

#include <elf.h>
#include <fcntl.h>

#include "base/cursor.h"
#include "os/linux/descriptor.h"
#include "os/os.h"

#define MAX_DELAY (30 * SECOND) /* of a sample, on its way to us */

enum {
    MAX_NOTES_BYTES = 4096,
    MAX_LINE_LENGTH = 4096,
};

static struct cursor take_padded(struct cursor *notes, uint32_t size)
{
    struct cursor field = cursor_slice(notes, size);
    cursor_bytes(notes, -size % 4);
    return field;
}

struct build_id kernel_layout_build_id(const struct kernel_layout *layout, const char *name)
{
    AUTO_FREE char *path =
        name ? heap_format("%s/module/%s/notes/.note.gnu.build-id", layout->sys, name)
             : heap_format("%s/kernel/notes", layout->sys);
    struct build_id id = {0};
    uint8_t bytes[MAX_NOTES_BYTES];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, bytes, sizeof(bytes));
    for (struct cursor notes = cursor_over(bytes, MAX(size, 0)); notes.left;) {
        uint32_t owner_size = cursor_u32(&notes);
        uint32_t value_size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        struct cursor owner = take_padded(&notes, owner_size);
        struct cursor value = take_padded(&notes, value_size);
        if (type == NT_GNU_BUILD_ID && strcmp(cursor_string(&owner), "GNU") == 0 && value.left &&
            value.left <= BUILD_ID_MAX_SIZE) {
            id.size = (uint8_t)value.left;
            memcpy(id.bytes, value.next, value.left);
            break;
        }
    }
    return id;
}

static uint64_t read_event_count(const struct kernel_layout *layout)
{
    AUTO_FREE char *path = heap_format("%s/kernel/uevent_seqnum", layout->sys);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[32] = "";
    return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtoull(text, NULL, 10) : 0;
}

static size_t count_up_to(const kernel_spans *spans, uint64_t address)
{
    size_t low = 0;
    for (size_t high = spans->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle]->base <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A line reads "NAME SIZE USES USERS STATE ADDRESS" (m_show in kernel/module/procfs.c). The span
 * borrows its name from the line. */
static bool parse_span(const struct kernel_layout *layout, char *line, struct kernel_span *span)
{
    char *fields[6], *rest;
    for (size_t index = 0; index < COUNT_OF(fields); index++) {
        fields[index] = strtok_r(index ? NULL : line, " \n", &rest);
        if (!fields[index])
            return false;
    }
    *span = (struct kernel_span){.base = strtoull(fields[5], NULL, 16),
                                 .size = strtoull(fields[1], NULL, 10),
                                 .until = UINT64_MAX,
                                 .name = fields[0],
                                 .build_id = kernel_layout_build_id(layout, fields[0]),
                                 .number = layout->spans.count};
    /* The event of an unload comes while the module is still listed. */
    return span->base && strcmp(fields[4], "Unloading") != 0;
}

static const struct kernel_span *find_same(const struct kernel_layout *layout,
                                           const struct kernel_span *span)
{
    for (size_t index = count_up_to(&layout->recent, span->base);
         index-- && layout->recent.items[index]->base == span->base;) {
        const struct kernel_span *known = layout->recent.items[index];
        if (known->until == UINT64_MAX && known->size == span->size &&
            strcmp(known->name, span->name) == 0 &&
            memcmp(&known->build_id, &span->build_id, sizeof(span->build_id)) == 0)
            return known;
    }
    return NULL;
}

/* Appends the new modules to `spans`, and lists those that have gone. */
static void read_list(struct kernel_layout *layout, kernel_spans *gone)
{
    AUTO_FREE bool *is_listed = heap_allocate(layout->spans.count + 1, sizeof(bool));
    AUTO_FREE char *path = heap_format("%s/modules", layout->proc);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    for (char line[MAX_LINE_LENGTH]; file && fgets(line, sizeof(line), file);) {
        struct kernel_span span;
        if (!parse_span(layout, line, &span))
            continue;
        const struct kernel_span *known = find_same(layout, &span);
        if (known) {
            is_listed[known->number] = true;
            continue;
        }
        span.name = heap_string(span.name);
        array_push(&layout->spans, memcpy(heap_allocate(1, sizeof(span)), &span, sizeof(span)));
    }
    array_each (span, &layout->recent) {
        if ((*span)->until == UINT64_MAX && !is_listed[(*span)->number])
            array_push(gone, *span);
    }
}

static int compare_spans(const void *left, const void *right)
{
    const struct kernel_span *const *one = left, *const *other = right;
    return COMPARE((*one)->base, (*other)->base);
}

static void update_recent(struct kernel_layout *layout, size_t first_new)
{
    size_t kept = 0;
    array_each (span, &layout->recent) {
        if ((*span)->until >= layout->checked_at - MIN(layout->checked_at, MAX_DELAY))
            layout->recent.items[kept++] = *span;
    }
    layout->recent.count = kept;
    for (size_t index = first_new; index < layout->spans.count; index++)
        array_push(&layout->recent, layout->spans.items[index]);
    array_sort(&layout->recent, compare_spans);
}

void kernel_layout_refresh(struct kernel_layout *layout)
{
    uint64_t before = layout->checked_at;
    uint64_t count_before = layout->event_count;
    layout->checked_at = os_monotonic_time();
    layout->event_count = read_event_count(layout);
    if (count_before && layout->event_count == count_before)
        return;
    size_t first_new = layout->spans.count;
    AUTO_ARRAY kernel_spans gone = {0};
    read_list(layout, &gone);
    size_t arrivals = layout->spans.count - first_new;
    /* Any further event may have been a module that came and went unseen. */
    bool is_certain = count_before && !(arrivals && gone.count) &&
                      read_event_count(layout) - count_before <= arrivals + gone.count;
    uint64_t now = os_monotonic_time();
    array_each (span, &gone)
        (*span)->until = is_certain ? now : before;
    for (size_t index = first_new; index < layout->spans.count; index++)
        layout->spans.items[index]->since = is_certain || !before ? before : now;
    update_recent(layout, first_new);
}

/* From Linux 6.4 a size includes data that lies elsewhere, so only the nearest module can hold it.
 */
const struct kernel_span *kernel_layout_find(const struct kernel_layout *layout, uint64_t address,
                                             uint64_t time)
{
    /* A module that starts nearer to the address, at another time, bounds the code of one that was
     * loaded alongside it. */
    const struct kernel_span *nearer = NULL;
    for (size_t index = count_up_to(&layout->recent, address); index--;) {
        const struct kernel_span *span = layout->recent.items[index];
        bool holds = address - span->base < span->size;
        if (span->since <= time && time <= span->until)
            return holds && !(nearer && nearer->since < span->until && span->since < nearer->until)
                       ? span
                       : NULL;
        nearer = span;
    }
    return NULL;
}

void kernel_layout_deinit(struct kernel_layout *layout)
{
    array_each (span, &layout->spans) {
        free((*span)->name);
        free(*span);
    }
    array_deinit(&layout->spans);
    array_deinit(&layout->recent);
}
