/* It walks the Java frames as the JVM would, from the thread's anchor. Paths in comments are below
 * OpenJDK's src/hotspot/share. */
#include "runtime/hotspot/locks/held_monitors.h"

#include "base/glob.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/hotspot/locks/monitors.h"
#include "runtime/hotspot/pc_info.h"
#include "runtime/hotspot/walker.h"
#include "runtime/pages.h"

enum {
    MAX_FRAMES = 4096,
    MAX_MONITORS_OF_A_METHOD = 64,
    /* The kinds of ScopeValue, in code/debugInfo.cpp, that a monitor's object can be: */
    VALUE_IN_FRAME = 0,
    VALUE_CONSTANT = 2,
    VALUE_NEVER_ALLOCATED = 6,
    STACK_SLOT_BYTES = 4, /* the unit of a Location's offset; code/location.hpp */
};

struct search {
    struct target_memory memory;
    struct pages pages;
    const struct java_walker *walker;
    const struct vm *vm;
    struct references *references;
    struct walk walk;
    uint64_t released; /* the monitor that the thread waits on, or 0 */
    uint64_t released_object;
};

static enum memory_status read_pages(struct target_memory *memory, uint64_t address, void *into,
                                     size_t size)
{
    struct cursor bytes = pages_at(&CONTAINER_OF(memory, struct search, memory)->pages, address);
    if (bytes.left < size)
        return MEMORY_UNREADABLE;
    memcpy(into, bytes.next, size);
    return MEMORY_OK;
}

static bool is_applications(const struct method *method)
{
    return method &&
           !glob_matches_any(hotspot_type.system_packages, method->location.module, false) &&
           !glob_matches_any(hotspot_type.installed_packages, method->location.module, false);
}

/* A frame may still refer to an old copy of the object, so its header is checked too. */
static bool is_held(struct search *self, uint64_t reference)
{
    const struct layout *layout = &self->vm->layout;
    if (!reference || !self->released)
        return reference;
    uint64_t object = references_follow_root(self->references, reference);
    uint64_t mark = live_peek_word(self->vm->process, object);
    return object && self->released_object && object != self->released_object &&
           mark != (self->released | layout->mark_inflated.value) &&
           (mark & layout->mark_lock_mask.value) != layout->mark_forwarded.value;
}

static bool interpreted_frame_holds(struct search *self)
{
    const struct layout *layout = &self->vm->layout;
    uint64_t frame = self->walk.registers.values[REGISTER_FP];
    uint64_t end = frame - interpreter_frame_size(self->vm);
    uint64_t lock = interpreter_first_monitor(self->vm, &self->walk, frame);
    if (lock >= end || end - lock > MAX_MONITORS_OF_A_METHOD * layout->frame_lock_size.value ||
        !is_applications(interpreter_method(self->walker->methods, &self->walk, frame)))
        return false;
    for (; lock < end; lock += layout->frame_lock_size.value) {
        if (is_held(self, pages_word(&self->pages, lock + layout->frame_lock_object.value)))
            return true;
    }
    return false;
}

/* Across a call, the only register that can hold a value is the frame pointer's. */
static uint64_t read_place(struct search *self, uint32_t place)
{
    const struct layout *layout = &self->vm->layout;
    const uint64_t *registers = self->walk.registers.values;
    uint64_t offset = (uint64_t)(place >> layout->place_offset_shift.value % 32) * STACK_SLOT_BYTES;
    uint64_t bits = place & layout->place_register_mask.value
                        ? registers[REGISTER_FP]
                        : pages_word(&self->pages, registers[REGISTER_SP] + offset);
    bool is_narrow = (place & layout->place_type_mask.value) == layout->place_narrow.value;
    return is_narrow ? objects_widen(self->references->objects, (uint32_t)bits) : bits;
}

/* Each entry has the place of its lock, its object, and whether the compiler has eliminated it. See
 * MonitorValue in code/debugInfo.cpp. */
static bool scope_holds(struct search *self, const struct blob *blob, struct scope scope)
{
    const struct vm *vm = self->vm;
    if (!scope.monitors || !is_applications(methods_find(self->walker->methods, scope.method, 0)))
        return false;
    struct cursor list = cursor_over(blob->scopes.bytes, blob->scopes.size);
    cursor_bytes(&list, scope.monitors);
    uint32_t count = vm_read_number(vm, &list);
    for (count = MIN(count, MAX_MONITORS_OF_A_METHOD); count; count--) {
        vm_read_number(vm, &list);
        uint32_t kind = vm_read_number(vm, &list);
        uint32_t value = vm_read_number(vm, &list);
        bool is_eliminated = cursor_u8(&list);
        if (list.failed ||
            (kind != VALUE_IN_FRAME && kind != VALUE_CONSTANT && kind != VALUE_NEVER_ALLOCATED))
            return false;
        if (is_eliminated || kind == VALUE_NEVER_ALLOCATED)
            continue;
        uint64_t constant = blob->constants + (value - 1ULL) * vm->word_size;
        if (is_held(self, kind == VALUE_CONSTANT ? live_peek_word(vm->process, constant)
                                                 : read_place(self, value)))
            return true;
    }
    return false;
}

static bool compiled_frame_holds(struct search *self, const struct blob *blob, uint64_t address)
{
    struct scope scope = {.caller = pc_info_first_scope(self->vm, blob, address - 1)};
    for (size_t depth = 0; scope.caller && depth < FRAME_MAX_LOCATIONS; depth++) {
        scope = pc_info_read_scope(self->vm, blob, scope.caller);
        if (scope_holds(self, blob, scope))
            return true;
    }
    return false;
}

/* A JavaFrameAnchor has the last Java frame before native code. False if there is none. */
static bool move_to_anchor(struct search *self, uint64_t anchor)
{
    const struct vm *vm = self->vm;
    struct java_frame frame = {vm_get(vm, anchor, vm->layout.anchor_address),
                               vm_get(vm, anchor, vm->layout.anchor_pointer),
                               vm_get(vm, anchor, vm->layout.anchor_frame)};
    if (frame.sp <= self->walk.registers.values[REGISTER_SP])
        return false;
    uint64_t return_address = frame.sp - (uint64_t)HOTSPOT_RETURN_ADDRESS_DEPTH * vm->word_size;
    frame.ip = frame.ip ?: pages_word(&self->pages, return_address);
    frames_move_to(&self->walk, frame, false);
    return true;
}

/* The frame through which native code called Java leads to the anchor of the frames before. */
static bool cross_native_frames(struct search *self)
{
    const struct layout *layout = &self->vm->layout;
    uint64_t slot = self->walk.registers.values[REGISTER_FP] +
                    layout->entry_wrapper.value * self->vm->word_size;
    uint64_t wrapper = pages_word(&self->pages, slot);
    return wrapper && move_to_anchor(self, wrapper + layout->wrapper_anchor.value);
}

static bool search_frames(struct search *self)
{
    const struct java_walker *walker = self->walker;
    struct walk *walk = &self->walk;
    const uint64_t *registers = walk->registers.values;
    for (size_t count = 0; count < MAX_FRAMES; count++) {
        struct java_frame frame = {registers[REGISTER_IP], registers[REGISTER_SP], 0};
        const struct blob *blob = NULL;
        if (frame.ip == walker->call_stub_return) {
            if (!cross_native_frames(self))
                return false;
            continue;
        }
        if (interpreter_holds(walker->interpreter, frame.ip)) {
            if (interpreted_frame_holds(self))
                return true;
        } else {
            blob = code_cache_find(walker->cache, frame.ip - 1);
            if (!blob || !blob->frame_size)
                return false;
            if (blob->kind == BLOB_METHOD &&
                compiled_frame_holds(self, blob, frames_true_return_address(walk, blob, frame)))
                return true;
        }
        if (java_walker_leave_whole_frame(walker, blob, walk) != STEP_TO_CALLER)
            return false;
    }
    return false;
}

bool held_monitors_has_any(const struct java_walker *walker, struct references *references,
                           uint64_t thread)
{
    const struct vm *vm = walker->vm;
    struct search self = {
        .memory = {.read = read_pages},
        .pages = {.process = vm->process},
        .walker = walker,
        .vm = vm,
        .references = references,
        .walk = {.registers = {.word_size = vm->word_size}, .memory = &self.memory},
        .released = vm_get(vm, thread, vm->layout.thread_waiting),
    };
    self.released_object = monitors_object(references, self.released);
    bool has_any =
        move_to_anchor(&self, thread + vm->layout.thread_anchor.value) && search_frames(&self);
    pages_deinit(&self.pages);
    return has_any;
}
