#include "export/page/names.h"

#include "base/text.h"

uint32_t page_string(struct page_names *names, const char *text)
{
    return intern_string(&names->strings, text);
}

uint32_t page_thread(struct page_names *names, uint32_t thread)
{
    const struct thread *known = &names->profile->recording->threads.items[thread];
    if (thread && !names->thread_numbers[thread])
        names->thread_numbers[thread] =
            PAGE_ADD(&names->threads, known->pid, known->tid, page_string(names, known->name),
                     page_string(names, known->process_name), thread);
    return names->thread_numbers[thread];
}

static unsigned code_kind_of(const struct catalog_module *module)
{
    if (module->runtime || module->kind == MODULE_JIT)
        return PAGE_CODE_GENERATED + module->runtime;
    if (module->kind == MODULE_NATIVE)
        return module->system ? PAGE_CODE_SYSTEM : PAGE_CODE_USER;
    return module->kind == MODULE_KERNEL ? PAGE_CODE_KERNEL : PAGE_CODE_LABEL;
}

static uint32_t add_module(struct page_names *names, uint32_t module)
{
    const struct catalog_module *known = &names->profile->catalog.modules.items[module];
    if (module && !names->module_numbers[module])
        names->module_numbers[module] = PAGE_ADD(&names->modules, page_string(names, known->name),
                                                 page_string(names, known->path),
                                                 code_kind_of(known), known->system, known->advice);
    return names->module_numbers[module];
}

uint32_t page_function(struct page_names *names, uint32_t function)
{
    const struct catalog *catalog = &names->profile->catalog;
    if (!names->function_numbers[function] && (function || !names->functions.rows))
        names->function_numbers[function] =
            PAGE_ADD(&names->functions, page_string(names, catalog->functions.items[function].name),
                     add_module(names, catalog_module_of(catalog, function)));
    return names->function_numbers[function];
}

static uint32_t add_place(struct page_names *names, uint32_t function,
                          const struct location *location, bool inlined)
{
    uint32_t place[] = {page_function(names, function),
                        location ? page_string(names, location->file) : 0,
                        location ? location->line : 0, inlined};
    uint32_t number = intern_bytes(&names->known_places, place, sizeof(place));
    if (number == names->places.rows)
        PAGE_ADD(&names->places, place[0], place[1], place[2], place[3]);
    if (place[1] && place[2] && !map_get(&names->known_files, place[1], 0)) {
        map_put(&names->known_files, place[1], 0, 1);
        array_push(
            &names->files,
            (struct page_file){place[1], &names->profile->catalog.functions.items[function]});
    }
    return number;
}

static uint32_t add_node(struct page_names *names, uint32_t parent, uint32_t place, unsigned flags)
{
    return PAGE_ADD(&names->nodes, names->nodes.rows - parent, place, flags);
}

static uint32_t add_frame(struct page_names *names, uint32_t node, uint32_t number)
{
    const struct catalog_frame *frame = &names->profile->catalog.frames[number];
    const struct recorded_frame *recorded = &names->profile->recording->frames.items[number];
    const struct frame_name *name = &recorded->name;
    unsigned flags =
        PAGE_NODE_IS_FRAME | (recorded->frame.guessed ? PAGE_NODE_IS_GUESSED : 0) |
        (name->count ? 0 : PAGE_NODE_IS_UNNAMED | name->cause << PAGE_NODE_CAUSE_SHIFT);
    for (uint32_t index = frame->count; index-- > 0;) {
        bool is_inlined = index + 1 < frame->count;
        uint32_t place = add_place(names, frame->functions[index],
                                   name->count ? &name->locations[index] : NULL, is_inlined);
        node = add_node(names, node, place, is_inlined ? 0 : flags);
    }
    return node;
}

uint32_t page_stack(struct page_names *names, uint32_t stack, enum stack_end end)
{
    const struct stack_node *nodes = names->profile->recording->stacks.items;
    uint32_t *numbers = names->node_numbers[end != STACK_WHOLE];
    AUTO_ARRAY ARRAY(uint32_t) missing = {0};
    for (uint32_t node = stack; node && !numbers[node]; node = nodes[node].parent)
        array_push(&missing, node);
    while (missing.count) {
        uint32_t node = missing.items[--missing.count];
        numbers[node] = add_frame(names, numbers[nodes[node].parent], nodes[node].frame);
    }
    return numbers[stack];
}

void page_names_init(struct page_names *names, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    *names = (struct page_names){
        .profile = profile,
        .thread_numbers = heap_allocate(recording->threads.count, sizeof(uint32_t)),
        .module_numbers = heap_allocate(profile->catalog.modules.count, sizeof(uint32_t)),
        .function_numbers = heap_allocate(profile->catalog.functions.count, sizeof(uint32_t)),
        .node_numbers = {heap_allocate(recording->stacks.count, sizeof(uint32_t)),
                         heap_allocate(recording->stacks.count, sizeof(uint32_t))},
        .threads = {.name = "threads", {"pid", "tid", "name", "process", "order"}},
        .modules = {.name = "modules", {"name", "path", "kind", "system", "advice"}},
        .functions = {.name = "functions", {"+name", "module"}},
        .places = {.name = "places", {"+function", "+file", "line", "inlined"}},
        .nodes = {.name = "nodes", {"back", "place", "flags"}},
    };
    PAGE_ADD(&names->threads, 0);
    PAGE_ADD(&names->modules, 0);
    PAGE_ADD(&names->places, 0);
    PAGE_ADD(&names->nodes, 0);
    for (uint32_t label = 0; label < FUNCTION_LABEL_COUNT; label++)
        page_function(names, label);
    names->node_numbers[true][0] =
        add_node(names, 0, add_place(names, FUNCTION_TRUNCATED, NULL, false), 0);
}

void page_names_finish(struct page_names *names, struct json *json, struct buffer *tables)
{
    CLEANUP(buffer_deinit) struct buffer visible = {0};
    json_open(json, "strings", '[');
    json_string(json, NULL, "");
    array_each (string, &names->strings.entries) {
        visible.size = 0;
        text_append_visible(&visible, string->bytes);
        json_string(json, NULL, buffer_string(&visible));
    }
    json_close(json, ']');
    page_table_finish(&names->threads, tables);
    page_table_finish(&names->modules, tables);
    page_table_finish(&names->functions, tables);
    page_table_finish(&names->places, tables);
    page_table_finish(&names->nodes, tables);
    array_deinit(&names->files);
    intern_deinit(&names->strings);
    intern_deinit(&names->known_places);
    map_deinit(&names->known_files);
    free(names->thread_numbers);
    free(names->module_numbers);
    free(names->function_numbers);
    free(names->node_numbers[false]);
    free(names->node_numbers[true]);
}
