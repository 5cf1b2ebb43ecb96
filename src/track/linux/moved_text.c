#include "track/linux/moved_text.h"

#include <string.h>

#include "process/live.h"

#define FIRST_RECHECK (10 * MILLISECOND)
#define LAST_RECHECK (3 * SECOND)
/* For one process, which could otherwise keep us comparing. */
#define BUDGET (4ULL << 30)

enum {
    PAGE_BYTES = 4096,
    CHUNK_BYTES = 64 * PAGE_BYTES,
    MIN_COST = 1 << 20, /* opening the process takes about as long as comparing so much */
};

typedef ARRAY(struct mapping) mapping_list;

static struct mapping clipped(struct mapping mapping, uint64_t start, uint64_t end)
{
    mapping.start = MAX(mapping.start, start);
    mapping.end = MIN(mapping.end, end);
    return mapping;
}

static void add_page(mapping_list *runs, struct mapping page)
{
    if (runs->count && runs->items[runs->count - 1].end == page.start)
        runs->items[runs->count - 1].end = page.end;
    else
        array_push(runs, page);
}

/* Lists the pages of the range that hold `expected`, and returns their size. It gives up on what is
 * plainly other code. */
static uint64_t find_equal_pages(struct moved_text *self, struct live_process *live,
                                 struct mapping range, const uint8_t *expected, mapping_list *runs)
{
    AUTO_FREE uint8_t *found = heap_allocate(1, CHUNK_BYTES);
    uint64_t equal = 0;
    for (uint64_t at = range.start; at < range.end && at - range.start < 2 * equal + CHUNK_BYTES;) {
        struct mapping chunk = clipped(range, at, at - at % PAGE_BYTES + CHUNK_BYTES);
        self->spent += chunk.end - at;
        if (!live_read(live, at, found, chunk.end - at))
            break;
        while (at < chunk.end) {
            struct mapping page = clipped(chunk, at, at - at % PAGE_BYTES + PAGE_BYTES);
            if (!memcmp(found + (at - chunk.start), expected + (at - range.start), page.end - at)) {
                add_page(runs, page);
                equal += page.end - at;
            }
            at = page.end;
        }
    }
    return equal;
}

enum match {
    MATCH_NOTHING_TO_COMPARE,
    MATCH_NONE,
    MATCH_MOST,
    MATCH_ALL,
};

/* `range` lies within one segment. Code that took the place of an unloaded library can equal a few
 * of its pages by chance, such as those of padding. */
static enum match restore_segment(struct moved_text *self, struct tracked_process *process,
                                  struct linux_host *host, struct mapping range)
{
    struct elf_file *file = binaries_file_of(range.owner);
    struct cursor segment;
    uint64_t start;
    if (self->spent > BUDGET || !elf_file_resume(file) ||
        !elf_file_code(file, range.start + range.bias, &segment, &start))
        return MATCH_NONE;
    self->spent += MIN_COST;
    struct live_process *live = NULL;
    error_free(host->host.open_process(&host->host, process->pid, &live));
    if (!live)
        return MATCH_NONE;
    AUTO_ARRAY mapping_list runs = {0};
    const uint8_t *expected = segment.next + (range.start + range.bias - start);
    uint64_t equal = find_equal_pages(self, live, range, expected, &runs);
    live_close(live);
    if (2 * equal < range.end - range.start)
        return MATCH_NONE;
    array_each (run, &runs)
        mapping_tree_add(&process->code, *run);
    return equal == range.end - range.start ? MATCH_ALL : MATCH_MOST;
}

/* Gives the binary that owns `range` the pages there that are its own. Of several segments, the
 * worst match counts. */
static enum match restore(struct moved_text *self, struct tracked_process *process,
                          struct linux_host *host, struct mapping range)
{
    enum match worst = MATCH_NOTHING_TO_COMPARE;
    array_each (segment, &binaries_file_of(range.owner)->code_segments) {
        uint64_t start = segment->p_vaddr - range.bias;
        struct mapping part = clipped(range, start, start + segment->p_filesz);
        if (part.start < part.end) {
            enum match match = restore_segment(self, process, host, part);
            worst = worst ? MIN(worst, match) : match;
        }
    }
    return worst;
}

/* False if some of the displaced code in the range is not there. */
static bool restore_displaced(struct moved_text *self, struct tracked_process *process,
                              struct linux_host *host, uint64_t start, uint64_t end)
{
    bool is_complete = true;
    for (const struct mapping *old = mapping_tree_find_from(process->displaced, start);
         old && old->start < end; old = mapping_tree_find_from(process->displaced, old->end)) {
        enum match match = restore(self, process, host, clipped(*old, start, end));
        is_complete &= match == MATCH_ALL || match == MATCH_NOTHING_TO_COMPARE;
    }
    return is_complete;
}

/* Memory that is writable and executable is reported before it is filled, and never again. */
static void plan_recheck(struct moved_text *self, struct linux_host *host, struct mapping range)
{
    self->recheck_start = self->recheck_at ? MIN(self->recheck_start, range.start) : range.start;
    self->recheck_end = self->recheck_at ? MAX(self->recheck_end, range.end) : range.end;
    self->recheck_at = host_now(&host->host);
    self->recheck_interval = FIRST_RECHECK;
}

void moved_text_add_mapping(struct moved_text *self, struct tracked_process *process,
                            struct linux_host *host, struct mapping mapping)
{
    if (((struct loaded_module *)mapping.owner)->module.kind != MODULE_JIT) {
        mapping_tree_remove(&process->displaced, mapping.start, mapping.end);
        mapping_tree_add(&process->code, mapping);
        return;
    }
    for (const struct mapping *old = mapping_tree_find_from(process->code, mapping.start);
         old && old->start < mapping.end; old = mapping_tree_find_from(process->code, old->end)) {
        if (binaries_file_of(old->owner))
            mapping_tree_add(&process->displaced, clipped(*old, mapping.start, mapping.end));
    }
    mapping_tree_add(&process->code, mapping);
    if (!restore_displaced(self, process, host, mapping.start, mapping.end))
        plan_recheck(self, host, mapping);
}

void moved_text_search(struct moved_text *self, struct tracked_process *process,
                       struct linux_host *host, struct mapping range,
                       const struct mapping_event *neighbour, struct loaded_module *owner)
{
    const struct elf_file *file = binaries_file_of(owner);
    range.owner = owner;
    /* A page of the file can belong to several segments, so the bytes must tell which this is. */
    for (size_t index = 0; file && index < file->load_bias_count; index++) {
        range.bias = neighbour->file_offset + file->load_biases[index] - neighbour->start;
        enum match match = restore(self, process, host, range);
        /* The scan may have come while the copy was being made. */
        if (match == MATCH_MOST ||
            (match == MATCH_NONE && !mapping_tree_find(process->displaced, range.start))) {
            mapping_tree_add(&process->displaced, range);
            plan_recheck(self, host, range);
        }
        if (match >= MATCH_MOST)
            return;
    }
}

void moved_text_recheck(struct moved_text *self, struct tracked_process *process,
                        struct linux_host *host, uint64_t time)
{
    if (!self->recheck_at || time <= self->recheck_at)
        return;
    bool is_done = restore_displaced(self, process, host, self->recheck_start, self->recheck_end) ||
                   self->recheck_interval > LAST_RECHECK;
    self->recheck_at = is_done ? 0 : host_now(&host->host) + self->recheck_interval;
    self->recheck_interval *= 4;
}
