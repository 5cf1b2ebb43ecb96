/* Paths in comments are below OpenJDK's src/hotspot/share. */
#include "runtime/hotspot/continuations.h"

#include "runtime/pages.h"

enum {
    MAX_CLASSES_AFTER_THREAD = 64,
    MAX_METHODS = 256,
    MAX_THREADS_TRIED = 8,
    MAX_THREAD_BLOCK_BYTES = 4096,
    /* TlsSlots and TLS_MINIMUM_AVAILABLE, in the 64-bit TEB of Windows' winternl.h: */
    TEB_SLOTS = 0x1480,
    TEB_SLOT_COUNT = 64,
};

/* The JVM loads these as it starts, and lists them soon after Thread, whose place in the list it
 * exports. See classfile/vmClassMacros.hpp. */
static bool find_classes(struct continuations *self)
{
    const struct vm *vm = self->objects->vm;
    CLEANUP(buffer_deinit) struct buffer name = {0};
    for (size_t index = 0; index < MAX_CLASSES_AFTER_THREAD && !self->chunk_class; index++) {
        uint64_t class =
            live_peek_word(vm->process, vm->layout.thread_class.value + index * vm->word_size);
        if (!vm_read_symbol(vm, vm_get(vm, class, vm->layout.class_name), &name))
            break;
        if (strcmp(buffer_string(&name), "java/lang/VirtualThread") == 0)
            self->virtual_thread_class = class;
        else if (strcmp(buffer_string(&name), "jdk/internal/vm/Continuation") == 0)
            self->continuation_class = class;
        else if (strcmp(buffer_string(&name), "jdk/internal/vm/StackChunk") == 0)
            self->chunk_class = class;
    }
    return self->chunk_class;
}

bool continuations_are_used(struct continuations *continuations)
{
    const struct vm *vm = continuations->objects->vm;
    return find_classes(continuations) && vm->layout.class_initializing.size &&
           vm_get(vm, continuations->virtual_thread_class, vm->layout.class_state) >=
               vm->layout.class_initializing.value;
}

static void find_methods(struct continuations *self)
{
    const struct vm *vm = self->objects->vm;
    const struct layout *layout = &vm->layout;
    uint64_t pool = vm_get(vm, self->continuation_class, layout->class_pool);
    uint64_t array = vm_get(vm, self->continuation_class, layout->class_methods);
    uint64_t count = live_peek(vm->process, array, sizeof(uint32_t));
    CLEANUP(buffer_deinit) struct buffer copy = {0};
    CLEANUP(buffer_deinit) struct buffer name = {0};
    struct cursor items = vm_copy(vm, array + layout->method_items.value,
                                  MIN(count, MAX_METHODS) * vm->word_size, &copy);
    while (items.left) {
        uint64_t method = cursor_unsigned(&items, vm->word_size);
        uint64_t constant = vm_get(vm, method, layout->method_constant);
        if (!vm_read_pool_text(vm, pool, vm_get(vm, constant, layout->constant_name), &name))
            continue;
        if (strcmp(buffer_string(&name), "enterSpecial") == 0)
            self->enter_method = method;
        else if (strcmp(buffer_string(&name), "doYield") == 0)
            self->yield_method = method;
    }
    self->has_searched_methods = true;
}

/* Where compiled code calls it, or 0 unless that is in code of its own. */
static uint64_t find_entry(const struct vm *vm, uint64_t method, uint64_t *end)
{
    uint64_t blob = vm_get(vm, method, vm->layout.method_code);
    uint64_t entry = blob ? vm_get(vm, method, vm->layout.method_entry) : 0;
    *end = blob + vm_get(vm, blob, vm->layout.blob_size);
    return entry > blob && entry < *end ? entry : 0;
}

bool continuations_find_code(struct continuations *continuations)
{
    struct continuations *self = continuations;
    const struct vm *vm = self->objects->vm;
    if (!self->has_searched_methods && find_classes(self))
        find_methods(self);
    uint64_t yield_end;
    uint64_t enter_end;
    uint64_t yield = find_entry(vm, self->yield_method, &yield_end);
    uint64_t enter = yield ? find_entry(vm, self->enter_method, &enter_end) : 0;
    if (!enter)
        return false;
    CLEANUP(remote_code_deinit) struct remote_code code = remote_code_at(vm->process, 0);
    self->enter_return = hotspot_find_enter_return(&code.code, enter);
    self->yield_exit = hotspot_find_yield_exit(&code.code, yield);
    self->yield_start = yield;
    self->yield_end = yield_end;
    return true;
}

/* A thread has its JavaThread under a key: runtime/threadLocalStorage.hpp. Neither the key nor the
 * place of its value is exported, but that place is the same in the block of every thread. */
static void find_thread_slot(struct continuations *self)
{
    const struct vm *vm = self->objects->vm;
    const struct layout *layout = &vm->layout;
    if (!layout->thread_pointer.size) {
        self->first_thread_slot = TEB_SLOTS;
        self->thread_slot_count = TEB_SLOT_COUNT;
        return;
    }
    CLEANUP(pages_deinit) struct pages pages = {.process = vm->process};
    uint64_t list = vm_get_static(vm, layout->threads);
    uint64_t count = vm_get(vm, list, layout->threads_length);
    uint64_t items = vm_get(vm, list, layout->threads_items);
    for (size_t index = 0; index < MIN(count, MAX_THREADS_TRIED); index++) {
        uint64_t thread = live_peek_word(vm->process, items + index * vm->word_size);
        uint64_t block =
            vm_get(vm, vm_get(vm, thread, layout->thread_system), layout->thread_pointer);
        for (uint64_t slot = 0; block && slot < MAX_THREAD_BLOCK_BYTES; slot += vm->word_size) {
            if (pages_word(&pages, block + slot) == thread) {
                self->first_thread_slot = slot;
                self->thread_slot_count = 1;
                return;
            }
        }
    }
}

static bool read_fields(struct continuations *self)
{
    const struct vm *vm = self->objects->vm;
    uint64_t chunk = self->chunk_class;
    self->thread_continuation =
        objects_find_field(vm, vm_get_static(vm, vm->layout.thread_class), "cont");
    self->continuation_parent = objects_find_field(vm, self->continuation_class, "parent");
    self->continuation_tail = objects_find_field(vm, self->continuation_class, "tail");
    self->chunk_parent = objects_find_field(vm, chunk, "parent");
    self->chunk_top = objects_find_field(vm, chunk, "sp");
    self->chunk_arguments = objects_find_field(vm, chunk, "argsize");
    self->chunk_bottom = objects_find_field(vm, chunk, self->chunk_arguments ? "size" : "bottom");
    /* The stack follows the fields: init_offset_of_stack in oops/instanceStackChunkKlass.hpp. The
     * low bits of their size are flags. */
    self->chunk_stack = vm_get(vm, chunk, vm->layout.class_size) & -(uint64_t)vm->word_size;
    self->chunk_class_bits = objects_class_bits(self->objects, chunk);
    return self->thread_continuation && self->continuation_parent && self->continuation_tail &&
           self->chunk_parent && self->chunk_top && self->chunk_bottom && self->chunk_stack &&
           self->chunk_stack <= PLAN_MAX_ITEM_SIZE;
}

static bool has_needed_exports(const struct layout *layout)
{
    const struct vm_field needed[] = {
        layout->thread_stack_base, layout->thread_stack_size, layout->thread_state,
        layout->thread_in_vm,      layout->thread_entering,   layout->thread_waiting,
        layout->thread_anchor,     layout->anchor_pointer,    layout->thread_object,
        layout->handle_object,     layout->java_heap,         layout->collections,
        layout->is_in_pause,
    };
    for (size_t index = 0; index < COUNT_OF(needed); index++) {
        if (!needed[index].size)
            return false;
    }
    return true;
}

struct error *continuations_read_layout(struct continuations *continuations)
{
    struct continuations *self = continuations;
    if (self->objects->vm->word_size != sizeof(uint64_t))
        return error_new("it is a 32-bit JVM");
    if (!self->enter_return || !self->yield_exit.end)
        return error_new("its code for Continuation has an unknown form");
    if (!has_needed_exports(&self->objects->vm->layout))
        return error_new("its tables lack fields of JavaThread or CollectedHeap");
    if (!objects_prepare(self->objects) || !read_fields(self))
        return error_new("its Continuation or StackChunk has unknown fields");
    if (!references_init(&self->references, self->objects))
        return error_new("its collector's forwarding of objects is unknown");
    find_thread_slot(self);
    return self->thread_slot_count ? NULL : error_new("its threads' local storage is unknown");
}
