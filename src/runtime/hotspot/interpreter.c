#include "runtime/hotspot/interpreter.h"

#include "runtime/hotspot/pc_info.h"
#include "runtime/pages.h"

#define ENTRY_DESCRIPTION "method entry point"    /* which may follow "native" */
#define RETURNS_DESCRIPTION "return entry points" /* of two codelets in a row */

enum {
    MAX_CODELETS = 2048,
};

static struct method_entry read_entry(const struct vm *vm, uint64_t start, uint64_t size)
{
    CLEANUP(buffer_deinit) struct buffer copy = {0};
    struct cursor code = vm_copy(vm, start, size, &copy);
    struct frame_push none = {start + size, start + size};
    return (struct method_entry){
        start, code.left ? hotspot_find_frame_push(code, start, vm->word_size) : none,
        start + size};
}

bool interpreter_init(struct interpreter *interpreter, const struct vm *vm)
{
    const struct layout *layout = &vm->layout;
    uint64_t queue = vm_get_static(vm, layout->interpreter);
    uint64_t start = vm_get(vm, queue, layout->queue_buffer);
    uint64_t end = start + vm_get(vm, queue, layout->queue_end);
    *interpreter =
        (struct interpreter){.start = start, .end = start + vm_get(vm, queue, layout->queue_limit)};
    CLEANUP(pages_deinit) struct pages pages = {.process = vm->process};

    for (unsigned count = 0; start < end && count < MAX_CODELETS; count++) {
        struct cursor codelet = pages_at(&pages, start);
        uint64_t size = vm_field_of(codelet, layout->codelet_size);
        const char *description =
            pages_string(&pages, vm_field_of(codelet, layout->codelet_description));
        if (!size)
            break;
        if (strstr(description, ENTRY_DESCRIPTION))
            array_push(&interpreter->entries, read_entry(vm, start, size));
        if (strstr(description, RETURNS_DESCRIPTION)) {
            interpreter->returns_start = interpreter->returns_start ?: start;
            interpreter->returns_end = start + size;
        }
        start += size;
        /* The bytecodes come after all the entries. */
        if (strcmp(description, "nop") == 0)
            return true;
    }
    return false;
}

void interpreter_deinit(struct interpreter *interpreter)
{
    array_deinit(&interpreter->entries);
    map_deinit(&interpreter->rules);
}

const struct method_entry *interpreter_entry_at(const struct interpreter *interpreter,
                                                uint64_t address)
{
    array_each (entry, &interpreter->entries) {
        if (address >= entry->start && address < entry->end)
            return entry;
    }
    return NULL;
}

static uint64_t depth_of(const struct vm *vm, enum interpreter_slot slot)
{
    return (uint64_t)hotspot_slot_depth(slot, vm->version) * vm->word_size;
}

uint64_t interpreter_frame_size(const struct vm *vm)
{
    return depth_of(vm, INTERPRETER_SLOT_LAST);
}

static uint64_t read_slot(const struct vm *vm, struct walk *walk, uint64_t frame,
                          enum interpreter_slot slot)
{
    uint64_t value;
    walk_read_word(walk, frame - depth_of(vm, slot), &value);
    return value;
}

struct method *interpreter_method(struct methods *methods, struct walk *walk, uint64_t frame)
{
    uint64_t pool_cache = read_slot(methods->vm, walk, frame, INTERPRETER_SLOT_POOL_CACHE);
    uint64_t address = read_slot(methods->vm, walk, frame, INTERPRETER_SLOT_METHOD);
    return pool_cache ? methods_find(methods, address, pool_cache) : NULL;
}

/* Newer JDKs keep it as a negative count of words from the frame pointer. See
 * interpreter_frame_monitor_end in OpenJDK's src/hotspot/cpu/x86/frame_x86.cpp. */
uint64_t interpreter_first_monitor(const struct vm *vm, struct walk *walk, uint64_t frame)
{
    uint64_t top = read_slot(vm, walk, frame, INTERPRETER_SLOT_LAST);
    return (int64_t)top < 0 ? frame + top * vm->word_size : top;
}

uint64_t interpreter_token(const struct vm *vm, struct method *method, uint64_t address)
{
    uint32_t bytecode = (uint32_t)MIN(address - method->bytecodes, method->bytecode_size);
    uint64_t token = map_get(&method->tokens, bytecode, 0);
    if (jit_symbols_is_current(vm->names, token))
        return token;
    struct location location = method_location(method, bytecode);
    enum code_kind kind = method->bytecode_size ? CODE_INTERPRETED : CODE_NATIVE_METHOD;
    token = jit_symbols_add(vm->names, &(struct frame_name){&location, 1, .kind = kind});
    map_put(&method->tokens, bytecode, 0, token);
    return token;
}

static uint64_t position_of(const struct vm *vm, struct walk *walk, const struct method *method)
{
    /* The frame has it only as of the last call. */
    uint64_t live = walk->registers.values[hotspot_conventions(vm->word_size)->bytecode];
    if (walk->interrupted && live - method->bytecodes < method->bytecode_size)
        return live;
    return read_slot(vm, walk, walk->registers.values[REGISTER_FP], INTERPRETER_SLOT_BYTECODE);
}

uint64_t interpreter_frame_token(const struct vm *vm, struct walk *walk, struct method *method)
{
    return method ? interpreter_token(vm, method, position_of(vm, walk, method))
                  : pc_info_unnamed_token(vm);
}
