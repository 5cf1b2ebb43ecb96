#include "runtime/hotspot/locks/locks.h"

#include <inttypes.h>

#include "base/glob.h"
#include "base/utf8.h"
#include "os/os.h"
#include "runtime/hotspot/locks/held_monitors.h"
#include "runtime/hotspot/locks/monitors.h"

#define ROUND_TIME SECOND
#define PATIENCE (200 * MILLISECOND)
#define PAUSE_POLL_INTERVAL (MILLISECOND / 4)
#define JDK_LOCKS "java.util.concurrent.locks."

enum {
    SEARCH_STEPS = 1 << 17,
    MAX_NAME_BYTES = 256,
    SEARCHED_STACK_WORDS = 512,
};

/* What one reading of a thread found. */
struct reading {
    uint64_t lock;  /* the ObjectMonitor or the synchronizer that it waits for, or 0 */
    uint64_t owner; /* a JavaThread, or 0 */
    unsigned flags;
    bool is_monitor;
};

static const struct vm *vm_of(const struct java_locks *self)
{
    return self->walker->vm;
}

static bool prepare(struct java_locks *self)
{
    const struct layout *layout = &vm_of(self)->layout;
    if (!layout->thread_entering.size || !layout->monitor_owner.size ||
        !layout->frame_lock_size.size || !objects_prepare(&self->threads->objects))
        return false;
    if (!self->references.objects) {
        /* If this fails, fewer references can be followed. */
        references_init(&self->references, &self->threads->objects);
        self->synchronizers.references = &self->references;
    }
    uint64_t now = live_now(vm_of(self)->process);
    if (now >= self->round_ends) {
        self->round_ends = now + ROUND_TIME;
        self->patience = PATIENCE;
        self->search_steps = SEARCH_STEPS;
        map_deinit(&self->owners);
    }
    return true;
}

/* With dots, or "" if it cannot be read. */
static const char *name_class(struct java_locks *self, uint64_t class)
{
    const struct vm *vm = vm_of(self);
    if (!vm_read_symbol(vm, vm_get(vm, class, vm->layout.class_name), &self->class_name))
        return "";
    char *name = buffer_string(&self->class_name);
    for (char *at = name; (at = strchr(at, '/'));)
        *at = '.';
    utf8_cut(name, MAX_NAME_BYTES);
    return name;
}

/* A static synchronized method locks its class's mirror, which is named as in Java: Shop.class. */
static void name_monitor(struct java_locks *self, uint64_t monitor, uint64_t object)
{
    const struct vm *vm = vm_of(self);
    uint64_t class = objects_class_of(self->references.objects, object);
    uint64_t mirrored = 0;
    if (strcmp(name_class(self, class), "java.lang.Class") == 0)
        mirrored = live_peek_word(vm->process, object + vm_get_static(vm, vm->layout.mirror_class));
    const char *name = name_class(self, mirrored ?: class);
    self->name.size = 0;
    buffer_format(&self->name, "monitor 0x%" PRIx64, monitor);
    if (*name == '[')
        buffer_format(&self->name, " of an array");
    else if (*name)
        buffer_format(&self->name, " of %s%s", name, mirrored ? ".class" : "");
}

static uint64_t find_owner(struct java_locks *self, uint64_t monitor, struct monitor_owner owner)
{
    uint64_t last = map_get(&self->owners, monitor, 0);
    if (!owner.address && !owner.id && !owner.object)
        return 0;
    if (last && monitors_is_owner(&self->references, owner, last))
        return last;
    array_each (thread, java_threads_list(self->threads)) {
        if (!self->search_steps)
            break;
        self->search_steps--;
        if (monitors_is_owner(&self->references, owner, *thread)) {
            map_put(&self->owners, monitor, 0, *thread);
            return *thread;
        }
    }
    return 0;
}

/* Without the heap, an anonymous owner and the object's class stay unknown. */
static struct reading read_monitor(struct java_locks *self, uint64_t thread, uint64_t monitor,
                                   bool uses_heap)
{
    struct monitor_owner owner = monitors_owner(&self->references, monitor);
    owner.object = uses_heap ? owner.object : 0;
    /* A thread that has just taken the monitor may be stopped before it notes that. */
    if (monitors_is_owner(&self->references, owner, thread))
        return (struct reading){0};
    name_monitor(self, monitor, uses_heap ? monitors_object(&self->references, monitor) : 0);
    return (struct reading){monitor, find_owner(self, monitor, owner), .is_monitor = true};
}

/* A thread that has been notified or signalled must take its lock again, and stays parked until
 * then. Its wait began long before, so it counts only while the owner is blocked too. */
static struct reading if_held_up(const struct vm *vm, struct reading found)
{
    uint64_t anchor = found.owner ? found.owner + vm->layout.thread_anchor.value : 0;
    return vm_get(vm, anchor, vm->layout.anchor_pointer) ? found : (struct reading){0};
}

/* A latch or a semaphore is a synchronizer too, but never has an owner. */
static struct reading read_synchronizer(struct java_locks *self, uint64_t running)
{
    struct synchronizers *synchronizers = &self->synchronizers;
    struct synchronizer lock = synchronizers_awaited(synchronizers, running);
    const char *class = name_class(self, objects_class_of(self->references.objects, lock.object));
    bool is_jdks = glob_matches(JDK_LOCKS "Reentrant*", class, false);
    if (!*class || (!lock.owner && !is_jdks))
        return (struct reading){0};
    class += is_jdks ? strlen(JDK_LOCKS) : 0;
    self->name.size = 0;
    buffer_format(&self->name, "%.*s 0x%" PRIx64, (int)strcspn(class, is_jdks ? "$" : ""), class,
                  lock.object);
    struct reading found = {lock.object,
                            .owner = synchronizers_java_thread(synchronizers, lock.owner)};
    if (synchronizers_has_status(synchronizers, lock.owner, vm_of(self)->layout.status_ended))
        found = (struct reading){lock.object, .flags = WAIT_OWNER_EXITED};
    return lock.was_signalled ? if_held_up(vm_of(self), found) : found;
}

static struct reading read_thread(struct java_locks *self, uint64_t thread, bool uses_heap)
{
    const struct vm *vm = vm_of(self);
    uint64_t entering = vm_get(vm, thread, vm->layout.thread_entering);
    if (entering)
        return read_monitor(self, thread, entering, uses_heap);
    if (!uses_heap)
        return (struct reading){0};
    uint64_t running = synchronizers_running_thread(&self->synchronizers, thread);
    uint64_t waiting = vm_get(vm, thread, vm->layout.thread_waiting);
    /* Only its status shows that a thread in Object.wait has been notified. */
    if (waiting &&
        synchronizers_has_status(&self->synchronizers, running, vm->layout.status_blocked))
        return if_held_up(vm, read_monitor(self, thread, waiting, uses_heap));
    struct reading found = waiting ? (struct reading){0} : read_synchronizer(self, running);
    if (!found.lock && held_monitors_has_any(self->walker, &self->references, thread))
        found.flags |= WAIT_HOLDS_LOCK;
    return found;
}

/* How many collections have begun, or UINT64_MAX during a pause. */
static uint64_t count_collections(const struct vm *vm)
{
    uint64_t heap = vm_get_static(vm, vm->layout.java_heap);
    return vm_get(vm, heap, vm->layout.is_in_pause) ? UINT64_MAX
                                                    : vm_get(vm, heap, vm->layout.collections);
}

/* An object that moves outside a pause leaves a copy of itself behind. A stale address then makes
 * a comparison fail, and never succeed. */
static struct reading read_between_pauses(struct java_locks *self, uint64_t thread)
{
    const struct vm *vm = vm_of(self);
    for (;;) {
        uint64_t began = live_now(vm->process);
        uint64_t collections = count_collections(vm);
        if (collections != UINT64_MAX) {
            struct reading found = read_thread(self, thread, true);
            if (count_collections(vm) == collections)
                return found;
        }
        if (!self->patience)
            return read_thread(self, thread, false);
        os_sleep(PAUSE_POLL_INTERVAL);
        self->patience -=
            MIN(self->patience, MAX(live_now(vm->process) - began, PAUSE_POLL_INTERVAL));
    }
}

/* The JVM's own frames keep the address of the monitor that they are entering. */
static bool was_entering(const struct vm *vm, const struct event_stack *stack, uint64_t monitor)
{
    if (!stack->registers || !stack->copy->count)
        return true;
    struct cursor words =
        cursor_over(stack->copy->segments[0].bytes, stack->copy->segments[0].size);
    for (size_t count = 0; count < SEARCHED_STACK_WORDS && words.left >= vm->word_size; count++) {
        if (cursor_unsigned(&words, vm->word_size) == monitor)
            return true;
    }
    return false;
}

void java_locks_describe(struct java_locks *locks, const struct event *event, struct wait *wait)
{
    const struct vm *vm = vm_of(locks);
    uint64_t thread = prepare(locks) ? java_threads_address(locks->threads, event->tid) : 0;
    if (!thread)
        return;
    struct reading found = read_between_pauses(locks, thread);
    bool is_parked = wait->kind == WAIT_CONDITION || wait->kind == WAIT_LOCK ||
                     wait->kind == WAIT_OTHER || wait->kind == WAIT_POLL;
    if (found.lock && !is_parked)
        return;
    wait->flags |= found.flags;
    if (!found.lock)
        return;
    wait->kind = WAIT_LOCK;
    wait->address = found.lock;
    wait->object = buffer_string(&locks->name);
    wait->owner_tid = found.owner ? java_threads_tid(locks->threads, found.owner) : 0;
    wait->owner_pid = wait->owner_tid ? vm->process->pid : 0;
    /* One of a monitor's waiters parks with a timeout of up to a second: see _Responsible in
     * OpenJDK's src/hotspot/share/runtime/objectMonitor.cpp, up to JDK 23. */
    if (found.is_monitor && was_entering(vm, &event->stack, found.lock))
        wait->flags |= WAIT_RETRIES;
}

void java_locks_deinit(struct java_locks *locks)
{
    references_deinit(&locks->references);
    synchronizers_deinit(&locks->synchronizers);
    buffer_deinit(&locks->name);
    buffer_deinit(&locks->class_name);
    map_deinit(&locks->owners);
}
