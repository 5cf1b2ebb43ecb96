#include "symbol/linux/kernel.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "arch/linux/kernel_code.h"
#include "process/linux/sandbox.h"
#include "symbol/linux/kallsyms.h"
#include "symbol/linux/kernel_layout.h"
#include "symbol/linux/kernel_programs.h"

/* The main image, or a module from one load to its unload. */
struct part {
    struct kernel_module module;
    struct symbol_provider provider;
    struct kernel *kernel;
    const struct kernel_span *span; /* NULL for the image */
    struct location location;
    /* Under the kernel's lock until it is loaded, and constant after that: */
    struct kallsyms symbols;
    bool is_loaded;
};

struct kernel {
    struct log *log;
    char *kallsyms_path;
    uint64_t base;
    struct kernel_layout layout;
    struct kernel_programs programs;
    struct kernel_module programs_module;
    struct part image;
    size_t first_late; /* the number of the first module to be loaded after kernel_open */

    pthread_mutex_t lock;         /* for what follows */
    ARRAY(struct part *) modules; /* by the numbers of their spans */
    struct error *error;
};

struct load_state {
    struct kallsyms_sorter sorter;
    struct kernel *kernel;
    struct part *last; /* a module's symbols come together */
    char owner[64];
};

static struct kallsyms *table_for(struct kallsyms_sorter *sorter, const char *owner,
                                  uint64_t address)
{
    struct load_state *load_state = CONTAINER_OF(sorter, struct load_state, sorter);
    struct kernel *kernel = load_state->kernel;
    if (!*owner)
        return kernel->image.is_loaded ? NULL : &kernel->image.symbols;
    if (strcmp(owner, load_state->owner) != 0) {
        snprintf(load_state->owner, sizeof(load_state->owner), "%s", owner);
        load_state->last = NULL;
        array_each (part, &kernel->modules) {
            if (!(*part)->is_loaded && strcmp((*part)->span->name, owner) == 0)
                load_state->last = *part;
        }
    }
    struct part *part = load_state->last;
    return part && address - part->span->base < part->span->size ? &part->symbols : NULL;
}

/* Another build may have taken the module's name and place before we came to read its symbols. */
static void finish_module(struct kernel *kernel, struct part *part)
{
    struct build_id present = kernel_layout_build_id(&kernel->layout, part->span->name);
    if (present.size && memcmp(&present, &part->span->build_id, sizeof(present)) != 0)
        kallsyms_deinit(&part->symbols);
    kallsyms_finish(&part->symbols);
    part->is_loaded = true;
}

static void finish_image(struct kernel *kernel)
{
    kallsyms_finish(&kernel->image.symbols);
    kernel->image.is_loaded = true;
    if (kernel->error) {
        AUTO_FREE char *reason = error_flatten(kernel->error);
        log_warning(kernel->log, "kernel frames have no names: %s", reason);
    } else {
        log_info(kernel->log, "[kernel]: names from %s", kernel->kallsyms_path);
    }
}

/* The list can only be read whole, so each reading serves all the parts that lack symbols. Returns
 * whether the kernel shows them. */
static bool load_symbols(struct part *wanted)
{
    struct kernel *kernel = wanted->kernel;
    pthread_mutex_lock(&kernel->lock);
    if (!wanted->is_loaded) {
        struct load_state load_state = {{table_for}, .kernel = kernel};
        if (!kernel->error)
            kernel->error = kallsyms_read(kernel->kallsyms_path, &load_state.sorter);
        if (!kernel->image.is_loaded)
            finish_image(kernel);
        array_each (part, &kernel->modules) {
            if (!(*part)->is_loaded)
                finish_module(kernel, *part);
        }
    }
    bool is_shown = !kernel->error;
    pthread_mutex_unlock(&kernel->lock);
    return is_shown;
}

static void lookup(struct symbol_provider *provider, uint64_t offset, struct frame_name *name)
{
    struct part *part = CONTAINER_OF(provider, struct part, provider);
    *name = (struct frame_name){
        .cause = load_symbols(part) ? UNNAMED_NO_SYMBOL : UNNAMED_KERNEL_HIDDEN, .start = offset};
    uint64_t start;
    const char *function = kallsyms_find(&part->symbols, part->symbols.base + offset, &start);
    if (!function)
        return;
    part->location = (struct location){.function = function, .file = ""};
    *name = (struct frame_name){
        .locations = &part->location, .count = 1, .start = start - part->symbols.base};
}

/* The kernel owns its providers. */
static void destroy_nothing(struct symbol_provider *provider)
{
    (void)provider;
}

static void init_part(struct kernel *kernel, struct part *part, const struct kernel_span *span)
{
    *part = (struct part){
        .module.module.kind = MODULE_KERNEL,
        .module.module.path = span ? span->name : "[kernel]",
        .module.module.build_id =
            span ? span->build_id : kernel_layout_build_id(&kernel->layout, NULL),
        .module.symbols = &part->provider,
        .provider = {.lookup = lookup, .destroy = destroy_nothing},
        .kernel = kernel,
        .span = span,
        .symbols.base = span ? span->base : kernel->base,
    };
}

void kernel_refresh(struct kernel *kernel)
{
    if (kernel_is_hidden(kernel))
        return;
    kernel_layout_refresh(&kernel->layout);
    while (kernel->modules.count < kernel->layout.spans.count) {
        struct part *part = heap_allocate(1, sizeof(*part));
        init_part(kernel, part, kernel->layout.spans.items[kernel->modules.count]);
        pthread_mutex_lock(&kernel->lock);
        array_push(&kernel->modules, part);
        pthread_mutex_unlock(&kernel->lock);
    }
}

struct kernel *kernel_open(const char *proc, const char *sys, struct log *log)
{
    struct kernel *kernel = heap_allocate(1, sizeof(*kernel));
    *kernel = (struct kernel){.log = log,
                              .kallsyms_path = heap_format("%s/kallsyms", proc),
                              .layout = {.proc = proc, .sys = sys},
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    kernel->error = kallsyms_read_base(kernel->kallsyms_path, &kernel->base);
    init_part(kernel, &kernel->image, NULL);
    kernel_programs_init(&kernel->programs);
    kernel->programs_module = (struct kernel_module){
        {.kind = MODULE_KERNEL, .path = "[bpf]"}, jit_symbols_provider(kernel->programs.symbols)};
    kernel_refresh(kernel);
    kernel->first_late = kernel->modules.count;
    return kernel;
}

bool kernel_is_hidden(const struct kernel *kernel)
{
    return !kernel->base;
}

const struct kernel_module *kernel_find(struct kernel *kernel, uint64_t address, uint64_t time,
                                        uint64_t *offset)
{
    /* The recording must not give away what the kernel hides. */
    *offset = kernel_is_hidden(kernel) ? 0 : address - kernel->base;
    if (kernel_is_hidden(kernel) || kernel_code_is_in_image(kernel->base, address))
        return &kernel->image.module;
    if (kernel_programs_find(&kernel->programs, address, offset))
        return &kernel->programs_module;
    if (time > kernel->layout.checked_at)
        kernel_refresh(kernel);
    const struct kernel_span *span = kernel_layout_find(&kernel->layout, address, time);
    if (!span)
        return &kernel->image.module;
    struct part *part = kernel->modules.items[span->number];
    /* A module that was just loaded may be unloaded before the symbolizer's thread gets to it. */
    if (span->number >= kernel->first_late) {
        load_symbols(part);
        kernel->first_late = kernel->modules.count;
    }
    *offset = address - span->base;
    return &part->module;
}

void kernel_load_symbols(struct kernel *kernel)
{
    load_symbols(&kernel->image);
}

void kernel_list_programs(struct kernel *kernel)
{
    if (!kernel_is_hidden(kernel) && !sandbox_filters(SANDBOX_BPF))
        kernel_programs_list(&kernel->programs);
}

void kernel_apply(struct kernel *kernel, const struct code_event *code)
{
    kernel_programs_apply(&kernel->programs, code);
}

bool kernel_is_in_interrupt(struct kernel *kernel, const uint64_t *frames, size_t count)
{
    kernel_load_symbols(kernel);
    for (size_t index = 0; index < count; index++) {
        uint64_t start;
        const char *function =
            kallsyms_find(&kernel->image.symbols, frames[index] - (index > 0), &start);
        if (function && kernel_code_starts_interrupt(function))
            return true;
    }
    return false;
}

void kernel_close(struct kernel *kernel)
{
    if (!kernel)
        return;
    array_each (part, &kernel->modules) {
        kallsyms_deinit(&(*part)->symbols);
        free(*part);
    }
    array_deinit(&kernel->modules);
    kallsyms_deinit(&kernel->image.symbols);
    kernel_programs_deinit(&kernel->programs);
    kernel_layout_deinit(&kernel->layout);
    error_free(kernel->error);
    free(kernel->kallsyms_path);
    free(kernel);
}
