#include "track/nt/nt_machine.h"

#include <strings.h>

#include "symbol/jit_symbols.h"
#include "track/nt/system_walk.h"

enum {
    ALLOCATION_GRANULARITY = 0x10000, /* SYSTEM_INFO's dwAllocationGranularity, on x86 and x64 */
    BUILD_OF_24H2 = 26100,
    MAX_METHOD_BYTES = 16 << 20, /* so that a damaged event cannot hide every image */
};

struct nt_process {
    struct tracked_process tracked;
    uint8_t word_size;
    /* The images' `adopted_count` when its own were last searched, or 0 if it has new ones. */
    size_t searched_at;
};

static struct nt_machine *self_of(struct machine *machine)
{
    return CONTAINER_OF(machine, struct nt_machine, machine);
}

static struct nt_process *find_or_add(struct machine *machine, uint32_t pid)
{
    struct tracked_process *tracked =
        process_table_find(&machine->processes, pid)
            ?: process_table_add(&machine->processes, pid, pid ? "[unknown]" : "Idle");
    return CONTAINER_OF(tracked, struct nt_process, tracked);
}

/* An empty name leaves the thread's as it is. */
static struct thread_identity *name_thread(struct nt_process *process, uint32_t tid,
                                           const char *name)
{
    return tracked_process_name_thread(&process->tracked, tid, name && *name ? name : NULL);
}

static void add_image(struct nt_machine *self, struct nt_process *process,
                      const struct code_event *code)
{
    struct mapping mapping = {code->start, code->end, -code->start,
                              images_add(&self->images, code->module)};
    mapping_tree_add(code->module->kind == MODULE_KERNEL ? &self->drivers : &process->tracked.code,
                     mapping);
    process->searched_at = 0;
    if (strcasecmp(module_name(code->module), "wow64.dll") == 0)
        process->word_size = 4;
}

static void add_method(struct nt_machine *self, struct nt_process *process,
                       const struct code_event *code)
{
    struct loaded_module *assembly = images_assembly(&self->images, code->module);
    uint64_t size = code->end - code->start;
    uint64_t offset =
        jit_symbols_add_range(jit_symbols_from_provider(assembly->symbols), code->method, size);
    uint64_t end = MIN(code->end, code->start + MIN(size, MAX_METHOD_BYTES));
    mapping_tree_add(&process->tracked.methods,
                     (struct mapping){code->start, end, offset - code->start, assembly});
}

static void unload(struct nt_machine *self, struct nt_process *process, uint64_t start)
{
    struct mapping_tree *trees[] = {&process->tracked.methods, &process->tracked.code,
                                    &self->drivers};
    for (size_t index = 0; index < COUNT_OF(trees); index++) {
        const struct mapping *mapping = mapping_tree_find(*trees[index], start);
        if (mapping && mapping->start == start) {
            mapping_tree_remove(trees[index], start, mapping->end);
            return;
        }
    }
}

static void apply(struct machine *machine, const struct event *event)
{
    struct nt_machine *self = self_of(machine);
    struct nt_process *process = find_or_add(machine, event->pid);
    switch (event->kind) {
    case EVENT_PROCESS:
        tracked_process_clear(&process->tracked);
        tracked_process_rename(&process->tracked, event->process.name ?: "");
        process->word_size = event->process.word_size;
        break;
    case EVENT_PROCESS_EXIT:
        /* Its name stays, for the samples of its last moments in the kernel. */
        tracked_process_clear(&process->tracked);
        break;
    case EVENT_IMAGE:
        add_image(self, process, &event->code);
        break;
    case EVENT_METHOD:
        add_method(self, process, &event->code);
        break;
    case EVENT_UNLOAD:
        unload(self, process, event->code.start);
        break;
    case EVENT_RENAME:
        name_thread(process, event->tid, event->name);
        break;
    case EVENT_START:
    case EVENT_EXIT:
        thread_identities_remove(&process->tracked.threads, event->tid);
        break;
    default:
        break;
    }
}

/* An image is read only once a frame lies in it, perhaps one of another process. */
static void find_compiled_runtime(const struct nt_machine *self, struct nt_process *process)
{
    if (process->searched_at == self->images.adopted_count)
        return;
    process->searched_at = self->images.adopted_count;
    struct mapping_tree code = process->tracked.code;
    for (const struct mapping *mapping = mapping_tree_find_from(code, 0); mapping;
         mapping = mapping_tree_find_from(code, mapping->end))
        tracked_process_note_mapping(&process->tracked, mapping);
}

static struct tracked_process *resolve(struct machine *machine, const struct event *sample,
                                       struct snapshot *snapshot)
{
    struct nt_process *process = find_or_add(machine, sample->pid);
    find_compiled_runtime(self_of(machine), process);
    snapshot->thread = name_thread(process, sample->tid, sample->thread_name);
    snapshot->has_user_stack = sample->stack.registers;
    snapshot->word_size = process->word_size;
    snapshot->drivers = mapping_tree_copy(self_of(machine)->drivers);
    system_walk_check(process->tracked.code, &sample->stack, snapshot);
    return &process->tracked;
}

/* `mapping` may be NULL, and `pid` is 0 for the kernel. */
static struct code_location open_at(struct nt_machine *self, const struct mapping *mapping,
                                    uint32_t pid, uint64_t address, bool is_unwound)
{
    if (mapping)
        images_open(&self->images, mapping->owner, (struct image_site){pid, -mapping->bias},
                    is_unwound);
    return code_location_in(mapping, address);
}

/* Events leave the page after an image out of its size. Nothing else can be there, unless the image
 * ends where an allocation may start. */
static const struct mapping *find_extended_image(const struct nt_machine *self,
                                                 const struct snapshot *snapshot, uint64_t address)
{
    const struct mapping *image = mapping_tree_find_below(snapshot->code, address);
    const struct loaded_module *entry = image ? image->owner : NULL;
    if (!entry || snapshot->word_size == 4 ||
        !image_is_cfg_dispatch(entry->module.stamp.size, address + image->bias))
        return NULL;
    return image->end % ALLOCATION_GRANULARITY || self->extends_images ? image : NULL;
}

static struct code_location find_code(struct machine *machine, const struct snapshot *snapshot,
                                      uint64_t address)
{
    struct nt_machine *self = self_of(machine);
    const struct mapping *mapping =
        mapping_tree_find(snapshot->methods, address) ?: mapping_tree_find(snapshot->code, address);
    mapping = mapping ?: find_extended_image(self, snapshot, address);
    if (mapping || snapshot->has_user_stack)
        return open_at(self, mapping, snapshot->thread->thread.pid, address,
                       snapshot->has_user_stack);
    /* A callback from the kernel puts its frames between two runs of user frames. */
    mapping = mapping_tree_find(snapshot->drivers, address);
    return mapping ? open_at(self, mapping, 0, address, false)
                   : (struct code_location){self->unknown_user, address};
}

static struct code_location find_kernel_code(struct machine *machine,
                                             const struct snapshot *snapshot, uint64_t address)
{
    struct nt_machine *self = self_of(machine);
    const struct mapping *mapping = mapping_tree_find(snapshot->drivers, address);
    return mapping ? open_at(self, mapping, 0, address, false)
                   : (struct code_location){self->unknown_kernel, address};
}

static struct code_location find_variable(struct machine *machine, const struct snapshot *snapshot,
                                          uint64_t address)
{
    return open_at(self_of(machine), mapping_tree_find(snapshot->code, address),
                   snapshot->thread->thread.pid, address, false);
}

static void sweep(struct machine *machine, uint64_t closed_files)
{
    images_sweep(&self_of(machine)->images, closed_files);
}

void nt_machine_init(struct nt_machine *machine, struct images images)
{
    *machine = (struct nt_machine){
        {{.process_size = sizeof(struct nt_process)},
         apply,
         resolve,
         find_code,
         find_kernel_code,
         find_variable,
         .sweep = sweep},
        .images = images,
    };
    machine->unknown_user =
        images_unnamed(&machine->images, MODULE_NATIVE, "[unknown]", UNNAMED_NO_MAPPING);
    machine->unknown_kernel =
        images_unnamed(&machine->images, MODULE_KERNEL, "[kernel]", UNNAMED_NO_MAPPING);
}

void nt_machine_deinit(struct nt_machine *machine)
{
    process_table_deinit(&machine->machine.processes);
    mapping_tree_release(&machine->drivers);
    images_deinit(&machine->images);
}

static void destroy(struct machine *machine)
{
    nt_machine_deinit(self_of(machine));
    free(self_of(machine));
}

struct machine *nt_machine_create(const struct symbol_search *search, uint32_t windows_build)
{
    struct nt_machine *self = heap_allocate(1, sizeof(*self));
    nt_machine_init(self, (struct images){.search = search});
    self->machine.destroy = destroy;
    self->extends_images = windows_build >= BUILD_OF_24H2;
    return &self->machine;
}
