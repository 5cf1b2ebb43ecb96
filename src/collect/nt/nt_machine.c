#include "collect/nt/nt_machine.h"

#include <string.h>
#include <strings.h>

#include "collect/nt/system_walk.h"
#include "process/sparse_space.h"
#include "symbol/jit_symbols.h"

enum {
    ALLOCATION_GRANULARITY = 0x10000,
};

struct nt_thread {
    const char *name; /* NULL if it has none of its own */
    uint32_t number;  /* in the recording; 0 until it is sampled under this name */
};

/* In its address spaces, a mapping without an owner is code that was unloaded. */
struct nt_process {
    uint32_t pid;
    const char *name;
    uint8_t word_size;
    struct address_space images;
    struct sparse_space methods;
    struct map threads;
};

static const char *keep(struct nt_machine *machine, const char *name)
{
    return intern_get(&machine->names, intern_string(&machine->names, name));
}

static void empty(struct nt_process *process)
{
    map_each (entry, &process->threads)
        free(entry->pointer);
    map_deinit(&process->threads);
    address_space_deinit(&process->images);
    sparse_space_deinit(&process->methods);
}

static struct nt_process *process_of(struct nt_machine *machine, uint32_t pid)
{
    struct nt_process *process = map_get_pointer(&machine->processes, pid, 0);
    if (!process) {
        process = heap_allocate(1, sizeof(*process));
        *process = (struct nt_process){.pid = pid, .name = pid ? "[unknown]" : "Idle"};
        map_put_pointer(&machine->processes, pid, 0, process);
    }
    return process;
}

/* A NULL name leaves the thread's as it is. */
static struct nt_thread *name_thread(struct nt_machine *machine, struct nt_process *process,
                                     uint32_t tid, const char *name)
{
    struct nt_thread *thread = map_get_pointer(&process->threads, tid, 0);
    if (!thread) {
        thread = heap_allocate(1, sizeof(*thread));
        map_put_pointer(&process->threads, tid, 0, thread);
    }
    if (name && *name && (!thread->name || strcmp(thread->name, name) != 0))
        *thread = (struct nt_thread){.name = keep(machine, name)};
    return thread;
}

static void add_image(struct nt_machine *machine, struct nt_process *process,
                      const struct code_event *code)
{
    struct mapping mapping = {code->start, code->end, -code->start,
                              images_add(&machine->images, code->module)};
    address_space_add(code->module->kind == MODULE_KERNEL ? &machine->kernel : &process->images,
                      mapping);
    if (strcasecmp(module_name(code->module), "wow64.dll") == 0)
        process->word_size = 4;
}

static void add_method(struct nt_machine *machine, struct nt_process *process,
                       const struct code_event *code)
{
    struct loaded_module *assembly = images_assembly(&machine->images, code->module);
    uint64_t offset = jit_symbols_add_range(jit_symbols_from_provider(assembly->symbols),
                                            code->method, code->end - code->start);
    sparse_space_add(&process->methods,
                     (struct mapping){code->start, code->end, offset - code->start, assembly});
}

static bool starts_at(const struct mapping *mapping, uint64_t address)
{
    return mapping && mapping->owner && mapping->start == address;
}

static void unload(struct nt_machine *machine, struct nt_process *process, uint64_t start)
{
    const struct mapping *method = sparse_space_find(&process->methods, start);
    const struct mapping *image = address_space_find(&process->images, start);
    const struct mapping *driver = address_space_find(&machine->kernel, start);
    if (starts_at(method, start))
        sparse_space_add(&process->methods, (struct mapping){start, .end = method->end});
    else if (starts_at(image, start))
        address_space_add(&process->images, (struct mapping){start, .end = image->end});
    else if (starts_at(driver, start))
        address_space_add(&machine->kernel, (struct mapping){start, .end = driver->end});
}

static void apply(struct locator *locator, const struct event *event)
{
    struct nt_machine *machine = CONTAINER_OF(locator, struct nt_machine, locator);
    struct nt_process *process = process_of(machine, event->pid);
    switch (event->kind) {
    case EVENT_PROCESS:
        empty(process);
        process->name = keep(machine, event->process.name);
        process->word_size = event->process.word_size;
        break;
    case EVENT_PROCESS_EXIT:
        /* Its name stays, for the samples of its last moments in the kernel. */
        empty(process);
        break;
    case EVENT_IMAGE:
        add_image(machine, process, &event->code);
        break;
    case EVENT_METHOD:
        add_method(machine, process, &event->code);
        break;
    case EVENT_UNLOAD:
        unload(machine, process, event->code.start);
        break;
    case EVENT_RENAME:
        name_thread(machine, process, event->tid, event->name);
        break;
    case EVENT_START:
    case EVENT_EXIT:
        free(map_get_pointer(&process->threads, event->tid, 0));
        map_remove(&process->threads, event->tid, 0);
        break;
    default:
        break;
    }
}

static bool locate(struct locator *locator, const struct event *event,
                   struct sample_context *context)
{
    struct nt_machine *machine = CONTAINER_OF(locator, struct nt_machine, locator);
    struct nt_process *process = machine->sampled = process_of(machine, event->pid);
    struct nt_thread *thread = name_thread(machine, process, event->tid, event->thread_name);
    if (!thread->number) {
        struct thread added = {event->pid, event->tid, thread->name ? thread->name : process->name,
                               process->name};
        thread->number =
            recording_writer_add_thread(recording_output_lock(machine->output), &added);
        recording_output_unlock(machine->output);
    }
    machine->is_walked = !event->stack.registers;
    *context = (struct sample_context){
        .thread = thread->number,
        .process_name = process->name,
        .has_user_stack = !machine->is_walked,
    };
    system_walk_judge(&process->images, process->word_size == 4, &event->stack, context);
    return true;
}

static struct loaded_module *find_in(struct nt_machine *machine, const struct mapping *mapping,
                                     uint32_t pid, uint64_t address, uint64_t *offset)
{
    if (!mapping || !mapping->owner)
        return NULL;
    *offset = address + mapping->bias;
    images_open(&machine->images, mapping->owner, (struct image_site){pid, -mapping->bias});
    return mapping->owner;
}

/* Events leave the page after an image out of its size. Nothing else can be there, unless the image
 * ends where an allocation may start. */
static const struct mapping *find_extended_image(const struct nt_machine *machine, uint64_t address)
{
    const struct mapping *image = address_space_find_below(&machine->sampled->images, address);
    const struct loaded_module *entry = image ? image->owner : NULL;
    if (!entry || machine->sampled->word_size == 4 ||
        !image_is_cfg_dispatch(entry->module.stamp.size, address + image->bias))
        return NULL;
    return image->end % ALLOCATION_GRANULARITY || machine->extends_images ? image : NULL;
}

static struct loaded_module *find(struct locator *locator, uint64_t address, uint64_t *offset)
{
    struct nt_machine *machine = CONTAINER_OF(locator, struct nt_machine, locator);
    struct nt_process *process = machine->sampled;
    *offset = address;
    struct loaded_module *entry = find_in(machine, sparse_space_find(&process->methods, address),
                                          process->pid, address, offset);
    if (!entry)
        entry = find_in(machine, address_space_find(&process->images, address), process->pid,
                        address, offset);
    if (!entry)
        entry =
            find_in(machine, find_extended_image(machine, address), process->pid, address, offset);
    /* A callback from the kernel puts its frames between two runs of user frames. */
    if (!entry && machine->is_walked)
        entry = find_in(machine, address_space_find(&machine->kernel, address), 0, address, offset);
    return entry || !machine->is_walked ? entry : machine->unknown_user;
}

static struct loaded_module *find_in_kernel(struct locator *locator, uint64_t address,
                                            uint64_t *offset)
{
    struct nt_machine *machine = CONTAINER_OF(locator, struct nt_machine, locator);
    *offset = address;
    struct loaded_module *entry =
        find_in(machine, address_space_find(&machine->kernel, address), 0, address, offset);
    return entry ? entry : machine->unknown_kernel;
}

static struct loaded_module *find_data(struct locator *locator, uint64_t address, uint64_t *offset)
{
    struct nt_machine *machine = CONTAINER_OF(locator, struct nt_machine, locator);
    struct nt_process *process = machine->sampled;
    return find_in(machine, address_space_find(&process->images, address), process->pid, address,
                   offset);
}

void nt_machine_init(struct nt_machine *machine, struct recording_output *output,
                     const struct symbol_search *search, struct image_loader *loader)
{
    *machine = (struct nt_machine){
        .locator = {apply, locate, find, find_in_kernel, find_data},
        .output = output,
        .images = {.search = search, .loader = loader},
    };
    machine->unknown_user =
        images_nameless(&machine->images, MODULE_NATIVE, "[unknown]", UNNAMED_NO_MAPPING);
    machine->unknown_kernel =
        images_nameless(&machine->images, MODULE_KERNEL, "[kernel]", UNNAMED_NO_MAPPING);
}

void nt_machine_forget_numbers(struct nt_machine *machine)
{
    map_each (process, &machine->processes) {
        map_each (thread, &((struct nt_process *)process->pointer)->threads)
            ((struct nt_thread *)thread->pointer)->number = 0;
    }
}

void nt_machine_deinit(struct nt_machine *machine)
{
    map_each (entry, &machine->processes) {
        empty(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&machine->processes);
    address_space_deinit(&machine->kernel);
    images_deinit(&machine->images);
    intern_deinit(&machine->names);
}
