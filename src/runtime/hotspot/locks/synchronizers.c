/* The fields are those of OpenJDK's src/java.base/share/classes. */
#include "runtime/hotspot/locks/synchronizers.h"

#include "base/glob.h"

#define LOCKS "java/util/concurrent/locks/"
#define QUEUED LOCKS "AbstractQueuedSynchronizer " LOCKS "AbstractQueuedLongSynchronizer"

enum {
    MAX_SUPERCLASSES = 32,
    MAX_QUEUE_LENGTH = 1024,
    MAX_KNOWN_FIELDS = 256,
};

enum field {
    THREAD_BLOCKER,
    THREAD_JAVA_THREAD,
    THREAD_STATUS,
    THREAD_HOLDER,
    HOLDER_STATUS,
    VIRTUAL_CARRIER,
    OWNABLE_OWNER,
    QUEUE_TAIL,
    CONDITION_LOCK,
    NODE_PREVIOUS,
    NODE_WAITER,
    NODE_THREAD,
};

static const struct {
    const char *classes; /* patterns for the one that declares it */
    const char *name;
} fields[] = {
    [THREAD_BLOCKER] = {"java/lang/Thread", "parkBlocker"},
    [THREAD_JAVA_THREAD] = {"java/lang/Thread", "eetop"},
    [THREAD_STATUS] = {"java/lang/Thread", "threadStatus"}, /* in its holder from JDK 19 */
    [THREAD_HOLDER] = {"java/lang/Thread", "holder"},
    [HOLDER_STATUS] = {"java/lang/Thread$FieldHolder", "threadStatus"},
    [VIRTUAL_CARRIER] = {"java/lang/VirtualThread", "carrierThread"},
    [OWNABLE_OWNER] = {LOCKS "AbstractOwnableSynchronizer", "exclusiveOwnerThread"},
    [QUEUE_TAIL] = {QUEUED, "tail"},
    [CONDITION_LOCK] = {LOCKS "AbstractQueued*$ConditionObject", "this$0"},
    [NODE_PREVIOUS] = {LOCKS "AbstractQueued*$Node", "prev"},
    [NODE_WAITER] = {LOCKS "AbstractQueued*$Node", "waiter"},
    [NODE_THREAD] = {LOCKS "AbstractQueued*$Node", "thread"}, /* its name before JDK 14 */
};

void synchronizers_deinit(struct synchronizers *synchronizers)
{
    map_deinit(&synchronizers->fields);
    buffer_deinit(&synchronizers->text);
}

static bool declares(struct synchronizers *self, uint64_t class, enum field field)
{
    const struct vm *vm = self->references->objects->vm;
    return vm_read_symbol(vm, vm_get(vm, class, vm->layout.class_name), &self->text) &&
           glob_matches_any(fields[field].classes, buffer_string(&self->text), false);
}

/* 0 unless the object is of a class that has the field. So each read checks the object's class. */
static uint64_t offset_in(struct synchronizers *self, uint64_t object, enum field field)
{
    const struct vm *vm = self->references->objects->vm;
    uint64_t class = objects_class_of(self->references->objects, object);
    for (size_t depth = 0; class && depth < MAX_SUPERCLASSES; depth++) {
        uint64_t known = map_get(&self->fields, class, field);
        if (known)
            return known - 1;
        if (declares(self, class, field)) {
            uint64_t offset = objects_find_field(vm, class, fields[field].name);
            if (self->fields.count < MAX_KNOWN_FIELDS)
                map_put(&self->fields, class, field, offset + 1);
            return offset;
        }
        class = vm_get(vm, class, vm->layout.class_super);
    }
    return 0;
}

static uint64_t object_in(struct synchronizers *self, uint64_t object, enum field field)
{
    return references_follow_field(self->references, object, offset_in(self, object, field));
}

static uint64_t number_in(struct synchronizers *self, uint64_t object, enum field field,
                          size_t size)
{
    uint64_t offset = offset_in(self, object, field);
    return offset ? live_peek(self->references->objects->vm->process, object + offset, size) : 0;
}

uint64_t synchronizers_running_thread(struct synchronizers *synchronizers, uint64_t java_thread)
{
    const struct vm *vm = synchronizers->references->objects->vm;
    struct vm_field mounted = vm->layout.thread_mounted;
    uint64_t handle = mounted.size
                          ? vm_get(vm, java_thread + mounted.value, vm->layout.handle_object)
                          : objects_thread_handle(vm, java_thread);
    return references_follow_handle(synchronizers->references, handle);
}

uint64_t synchronizers_java_thread(struct synchronizers *synchronizers, uint64_t thread)
{
    uint64_t carrier = object_in(synchronizers, thread, VIRTUAL_CARRIER) ?: thread;
    uint64_t found = number_in(synchronizers, carrier, THREAD_JAVA_THREAD, sizeof(uint64_t));
    return found && synchronizers_running_thread(synchronizers, found) == thread ? found : 0;
}

bool synchronizers_has_status(struct synchronizers *synchronizers, uint64_t thread,
                              struct vm_field status)
{
    uint64_t holder = object_in(synchronizers, thread, THREAD_HOLDER);
    return status.size &&
           number_in(synchronizers, holder ?: thread, holder ? HOLDER_STATUS : THREAD_STATUS,
                     sizeof(uint32_t)) == status.value;
}

static bool is_queued_for(struct synchronizers *self, uint64_t lock, uint64_t thread)
{
    uint64_t node = object_in(self, lock, QUEUE_TAIL);
    uint64_t previous = offset_in(self, node, NODE_PREVIOUS);
    uint64_t waiter = offset_in(self, node, NODE_WAITER) ?: offset_in(self, node, NODE_THREAD);
    for (size_t count = 0; node && count < MAX_QUEUE_LENGTH; count++) {
        if (references_follow_field(self->references, node, waiter) == thread)
            return true;
        node = references_follow_field(self->references, node, previous);
    }
    return false;
}

struct synchronizer synchronizers_awaited(struct synchronizers *synchronizers, uint64_t thread)
{
    uint64_t blocker = object_in(synchronizers, thread, THREAD_BLOCKER);
    /* A signal moves the waiter to the lock's queue, and leaves it parked. */
    uint64_t of_condition = object_in(synchronizers, blocker, CONDITION_LOCK);
    uint64_t lock = of_condition ?: blocker;
    uint64_t offset = offset_in(synchronizers, lock, OWNABLE_OWNER);
    uint64_t owner = references_follow_field(synchronizers->references, lock, offset);
    if (!offset || (of_condition && !(owner && is_queued_for(synchronizers, lock, thread))))
        return (struct synchronizer){0};
    return (struct synchronizer){lock, owner, of_condition};
}
