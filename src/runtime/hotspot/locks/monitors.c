/* See OpenJDK's src/hotspot/share/runtime/objectMonitor.hpp, and owning_thread_from_monitor in
 * threads.cpp there. */
#include "runtime/hotspot/locks/monitors.h"

enum {
    FIRST_JDK_WITH_WEAK_HANDLES = 16, /* for a monitor's object */
    MAX_LOCK_STACK_ITEMS = 16,
};

uint64_t monitors_object(struct references *references, uint64_t monitor)
{
    const struct vm *vm = references->objects->vm;
    uint64_t field = vm_get(vm, monitor, vm->layout.monitor_object);
    return vm->version >= FIRST_JDK_WITH_WEAK_HANDLES ? references_follow_handle(references, field)
                                                      : references_follow_root(references, field);
}

struct monitor_owner monitors_owner(struct references *references, uint64_t monitor)
{
    const struct vm *vm = references->objects->vm;
    const struct layout *layout = &vm->layout;
    uint64_t owner = vm_get(vm, monitor, layout->monitor_owner);
    if (!layout->anonymous_owner.size || owner != layout->anonymous_owner.value)
        return layout->thread_owner_id.size ? (struct monitor_owner){.id = owner}
                                            : (struct monitor_owner){.address = owner};
    uint64_t stack_lock = vm_get(vm, monitor, layout->monitor_stack_lock);
    return stack_lock ? (struct monitor_owner){.address = stack_lock}
                      : (struct monitor_owner){.object = monitors_object(references, monitor)};
}

/* Its top is an offset in the JavaThread. See runtime/lockStack.hpp. */
static bool has_in_lock_stack(struct references *references, uint64_t thread, uint64_t object)
{
    const struct vm *vm = references->objects->vm;
    const struct layout *layout = &vm->layout;
    uint64_t stack = thread + layout->thread_lock_stack.value;
    uint64_t top = thread + (uint32_t)vm_get(vm, stack, layout->lock_stack_top);
    uint64_t item = stack + layout->lock_stack_items.value;
    for (size_t count = 0; item < top && count < MAX_LOCK_STACK_ITEMS; count++) {
        if (references_follow_root(references, live_peek_word(vm->process, item)) == object)
            return true;
        item += vm->word_size;
    }
    return false;
}

bool monitors_is_owner(struct references *references, struct monitor_owner owner, uint64_t thread)
{
    const struct vm *vm = references->objects->vm;
    if (owner.id)
        return vm_get(vm, thread, vm->layout.thread_owner_id) == owner.id;
    if (owner.object)
        return has_in_lock_stack(references, thread, owner.object);
    if (!owner.address || owner.address == thread)
        return owner.address;
    uint64_t base = vm_get(vm, thread, vm->layout.thread_stack_base);
    return owner.address < base &&
           base - owner.address <= vm_get(vm, thread, vm->layout.thread_stack_size);
}
