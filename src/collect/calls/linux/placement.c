#include "collect/calls/linux/placement.h"

#include <errno.h>
#include <string.h>

#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/proc.h"

#define YOUNG_PROCESS_TIME (500 * MILLISECOND)
#define PROBE_CHARGE (10 * MILLISECOND)
#define MAX_CREDIT (1000 * PROBE_CHARGE)

enum {
    /* From include/linux/errno.h. */
    KERNEL_ENOTSUPP = 524,
};

_Static_assert((int)PROBE_SET_LIMIT < (int)CALL_COUNTER_MAX_FUNCTIONS,
               "each function needs a switch");
_Static_assert((int)PROBE_PLAN_ALWAYS == (int)CALL_COUNTER_ALWAYS, "conditions pass unchanged");

struct probed_process *placement_add(struct placement *placement, uint32_t pid)
{
    struct probed_process *process = heap_allocate(1, sizeof(*process));
    *process = (struct probed_process){.pid = pid,
                                       .anchor = proc_live_thread(pid),
                                       .known_since = os_monotonic_time(),
                                       .is_due = true};
    map_put_pointer(&placement->processes, pid, 0, process);
    return process;
}

static void release_probes(struct placement *placement, struct probed_process *process)
{
    if (process->has_probes)
        call_counter_release(placement->counter, process->pid);
    process->has_probes = false;
}

static void destroy(struct placement *placement, struct probed_process *process)
{
    release_probes(placement, process);
    address_space_deinit(&process->code);
    free(process);
}

void placement_remove(struct placement *placement, struct probed_process *process)
{
    map_remove(&placement->processes, process->pid, 0);
    destroy(placement, process);
}

struct scan {
    struct mapping_visitor visitor;
    struct call_images *images;
    struct probed_process *process;
};

static void add_scanned(struct mapping_visitor *visitor, const struct mapping_event *mapping)
{
    struct scan *scan = CONTAINER_OF(visitor, struct scan, visitor);
    address_space_add(
        &scan->process->code,
        call_images_resolve(scan->images, mapping, scan->process->anchor, os_monotonic_time()));
}

void placement_scan(struct placement *placement, struct probed_process *process)
{
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    struct scan scan = {{add_scanned}, placement->probe_set->images, process};
    if (!descriptor_read_file(proc_path(process->anchor, "maps").text, &maps))
        proc_parse_maps(buffer_string(&maps), &scan.visitor);
    process->is_due = true;
}

/* Returns 0 or an errno. The entry comes last, so that no loop is ever taken for a call. */
static int attach_to_file(struct placement *placement, struct probed_process *process,
                          uint32_t number, int file)
{
    const struct counted_function *function = &placement->probe_set->functions.items[number];
    const struct probe_plan *plan = &function->plan;
    for (size_t index = plan->count; index-- > 0;) {
        const struct planned_probe *site = &plan->sites[index];
        unsigned entry_role = plan->count > 1 ? CALL_COUNTER_ENTRY_WITH_LOOPS : CALL_COUNTER_ENTRY;
        struct uprobe probe = {
            .file = file,
            .offset = call_image_file_offset(function->image, site->address),
            .cookie = {{.pid = process->pid,
                        .function = number,
                        .depth = site->depth,
                        .role = index ? site->condition : entry_role,
                        .is_stepped = !index && plan->is_stepped,
                        .is_32_bit = function->image->file->word_size == 4}},
            .tid = process->anchor,
        };
        int code = call_counter_attach(placement->counter, &probe);
        if (code)
            return code;
        process->has_probes = true;
    }
    return 0;
}

/* Whether other code lies where the rest of its binary says that the function should. A probe is
 * attached to the file, and so never sees a copy on huge pages. */
static bool is_displaced(const struct probed_process *process,
                         const struct counted_function *function)
{
    bool is_covered = false;
    array_each (mapping, &process->code.mappings) {
        if (mapping->owner != function->image)
            continue;
        const struct mapping *found =
            address_space_find(&process->code, function->address - mapping->bias);
        if (found && found->owner == function->image)
            return false;
        is_covered |= found && !found->owner;
    }
    return is_covered;
}

/* Returns 0 or an errno. */
static int attach(struct placement *placement, struct probed_process *process, uint32_t number)
{
    const struct counted_function *function = &placement->probe_set->functions.items[number];
    if (is_displaced(process, function))
        return EXDEV;
    struct call_image *image = function->image;
    int code = elf_file_is_intact(image->file) ? 0 : ESTALE;
    int files[MAX_INODES + 1];
    size_t count = inode_set_list(&image->inodes, image->path, process->anchor, files);
    /* A lower file comes last, and is the likeliest to run. Only the first probe has a trial. */
    while (count && !code)
        code = attach_to_file(placement, process, number, files[--count]);
    return code;
}

static const char *explain(int code)
{
    if (code == KERNEL_ENOTSUPP || code == ENOEXEC)
        return "the kernel refuses to probe its instructions";
    if (code == EXDEV)
        return "its code has been copied out of its file, as to huge pages, where no probe reaches";
    if (code == EMFILE)
        return "there are too many probes; choose fewer functions or processes";
    return code == ESTALE ? "its file was overwritten" : strerror(code);
}

void placement_cover_image(struct placement *placement, struct probed_process *process,
                           const struct call_image *image)
{
    array_each (number, &image->chosen) {
        struct counted_function *function = &placement->probe_set->functions.items[*number];
        if (process->is_placed[*number] || function->until || !function->plan.count)
            continue;
        function->flags |= function->since ? CALL_LATE : 0;
        int code = attach(placement, process, *number);
        process->is_placed[*number] = code != EBUSY;
        process->is_due |= code == EBUSY;
        placement->spent_until += function->since && code != EBUSY ? PROBE_CHARGE : 0;
        if (!code || code == ESRCH || code == EAGAIN || code == EBUSY || code == EPIPE ||
            (function->flags & CALL_REFUSED))
            continue;
        function->flags |= CALL_REFUSED;
        log_warning(placement->probe_set->log, CALL_LOG_PREFIX "%s in pid %u: %s", function->name,
                    process->pid, explain(code));
    }
}

static void mark_late(struct placement *placement, const struct probed_process *process,
                      const struct call_image *image)
{
    array_each (number, &image->chosen) {
        struct counted_function *function = &placement->probe_set->functions.items[*number];
        if (!process->is_placed[*number] && !function->until)
            function->flags |= CALL_LATE;
    }
}

void placement_cover(struct placement *placement, struct probed_process *process)
{
    uint64_t now = os_monotonic_time();
    placement->spent_until = MAX(placement->spent_until, now);
    bool must_wait = process->is_due = now - process->known_since < YOUNG_PROCESS_TIME &&
                                       placement->spent_until - now > MAX_CREDIT;
    array_each (mapping, &process->code.mappings) {
        if (mapping->owner && (must_wait || process->has_exited))
            mark_late(placement, process, mapping->owner);
        else if (mapping->owner)
            placement_cover_image(placement, process, mapping->owner);
    }
}

void placement_move_anchor(struct placement *placement, struct probed_process *process)
{
    struct proc_status status;
    uint32_t old = process->anchor;
    process->has_exited = !proc_read_status(process->pid, &status) || !proc_is_running(&status);
    if (process->has_exited)
        return;
    process->anchor = proc_live_thread(process->pid);
    struct proc_status anchor;
    bool is_alive = process->anchor != old && proc_read_status(process->anchor, &anchor);
    if (!is_alive || call_counter_outlives_thread(placement->counter, process->pid, old))
        return;
    /* The old probes do nothing any more, so no call is counted twice. */
    release_probes(placement, process);
    memset(process->is_placed, 0, sizeof(process->is_placed));
    process->is_due = true;
}

static bool has_mapped(const struct probed_process *process, const struct call_image *image)
{
    array_each (mapping, &process->code.mappings) {
        if (mapping->owner == image)
            return true;
    }
    return false;
}

bool placement_open_window(struct placement *placement, struct probed_process *process,
                           const id_list *functions)
{
    array_each (number, functions) {
        if (has_mapped(process, placement->probe_set->functions.items[*number].image) &&
            attach(placement, process, *number))
            return false;
    }
    return true;
}

void placement_deinit(struct placement *placement)
{
    map_each (entry, &placement->processes)
        destroy(placement, entry->pointer);
    map_deinit(&placement->processes);
}
