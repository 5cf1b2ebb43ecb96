/* The structs are those of dotnet/runtime's src/coreclr/vm, and of System.Threading in its core
 * library. The Framework's are taken to be those of CoreCLR 1.0, which was forked from it. */
#include "runtime/dotnet/locks/locks.h"

#include <inttypes.h>

#include "base/glob.h"
#include "runtime/dotnet/detection.h"
#include "runtime/dotnet/locks/clr_thread.h"

#define LOCK "System.Threading.Lock"
#define READ_WRITE_LOCK "System.Threading.ReaderWriterLockSlim"
#define SYNC_BLOCK_PRECIOUS 0x80000000U /* in its index, once it has an event to wait on */

/* ObjHeader, which ends where its object begins, and AwareLock, which begins a SyncBlock. Both are
 * in syncblk.h. */
enum {
    HEADER_KIND_MASK = 0x0c000000,
    HEADER_HAS_INDEX = 0x08000000,
    HEADER_INDEX_MASK = 0x03ffffff,
    THIN_OWNER_MASK = 0xffff,
    OLD_THIN_OWNER_MASK = 0x3ff,
    STATE_IS_LOCKED = 1,     /* in Lock._state too */
    MONITOR_HOLDER = 8,      /* a Thread, or from .NET 10 a managed id */
    FIRST_OS_ID_VERSION = 8, /* m_HoldingOSThreadId follows that, and a thin lock's id is wider */
};

/* The kinds of DebugBlockingItem in threaddebugblockinginfo.h, and of ThreadBlockingInfo.cs. */
enum {
    BLOCKED_ON_MONITOR = 0,
    BLOCKED_ON_LOCK = 2,
    INFINITE_TIMEOUT = -1,
    FIRST_LOCK_VERSION = 9,
    LOCK_OWNER_WORD = 2, /* Lock._owningThreadId, which _state follows */
};

/* As the runtime orders the fields of ReaderWriterLockSlim in a 64-bit process. */
struct read_write_lock {
    uint64_t type;
    uint64_t events[4];
    uint64_t id;
    uint32_t waiter_counts[4];
    int32_t upgrader; /* managed ids, or -1 */
    int32_t writer;
};

enum {
    MAX_SCANNED_BYTES = 16 << 10,
    MAX_OBJECTS = 1024,
    MAX_LIBRARY_FRAMES = 8, /* between a lock's own method and the runtime */
};

struct waiter {
    struct clr_locks *locks;
    struct live_process *process;
    uint32_t version;
    uint8_t word_size;
    uint32_t tid;
    struct stack_segment stack; /* the copy, from the stack pointer on */
    struct pages pages;         /* for the present stack, whose references the GC keeps valid */
    struct clr_thread thread;
    bool has_sought_thread;
    uint32_t inner_tid;
    unsigned object_count;
    struct buffer type;
};

struct holder {
    bool is_known;
    uint32_t tid; /* as the process knows it; 0 if it has ended */
};

static void waiter_deinit(struct waiter *self)
{
    pages_deinit(&self->pages);
    buffer_deinit(&self->type);
}

static uint32_t peek_u32(const struct waiter *self, uint64_t address)
{
    return (uint32_t)live_peek(self->process, address, sizeof(uint32_t));
}

static bool is_pointer(const struct waiter *self, uint64_t word)
{
    return clr_is_pointer(word, self->word_size, self->stack);
}

static uint64_t scan_end(const struct waiter *self)
{
    return self->stack.address + MIN(self->stack.size, MAX_SCANNED_BYTES);
}

/* The runtime's own frames lie below the innermost method. */
static uint64_t native_end(const struct waiter *self)
{
    uint64_t method = self->locks->frames[0].start;
    return self->locks->frame_count && method >= self->stack.address ? MIN(method, scan_end(self))
                                                                     : scan_end(self);
}

static struct cursor copied_at(const struct waiter *self, uint64_t address)
{
    uint64_t offset = address - self->stack.address;
    return cursor_over(self->stack.bytes + offset, self->stack.size - offset);
}

static const struct clr_thread *own_thread(struct waiter *self)
{
    if (!self->has_sought_thread) {
        self->inner_tid = live_inner_tid(self->process, self->tid);
        self->thread = clr_thread_find(self->process, self->version, self->stack, self->inner_tid);
    }
    self->has_sought_thread = true;
    return &self->thread;
}

/* What a slot of the stack may refer to, or 0. */
static uint64_t object_in(struct waiter *self, uint64_t slot)
{
    uint64_t object = pages_word(&self->pages, slot);
    return is_pointer(self, object) && self->object_count++ < MAX_OBJECTS ? object : 0;
}

static uint32_t header_of(const struct waiter *self, uint64_t object)
{
    return object ? peek_u32(self, object - sizeof(uint32_t)) : 0;
}

/* "" if it is no object, or an array. It lasts until the next call. */
static const char *type_of(struct waiter *self, uint64_t object)
{
    struct core_names *names = self->locks->names;
    self->type.size = 0;
    if (!names || !method_table_append_name(&names->layout, &names->reader,
                                            live_peek_word(self->process, object), &self->type))
        self->type.size = 0;
    return buffer_string(&self->type);
}

static void name_lock(struct waiter *self, struct wait *wait, const char *noun, uint64_t address,
                      const char *type)
{
    snprintf(self->locks->name, sizeof(self->locks->name), "%s 0x%" PRIx64 "%s%s", noun, address,
             *type ? " of " : "", type);
    wait->kind = WAIT_LOCK;
    wait->address = address;
    wait->object = self->locks->name;
}

/* A thread that has ended may have released the lock first, so that is read again. */
static void set_owner(struct waiter *self, struct wait *wait, uint64_t lock,
                      struct holder (*read_holder)(struct waiter *self, uint64_t lock))
{
    struct holder holder = read_holder(self, lock);
    uint32_t tid = holder.is_known && holder.tid ? live_outer_tid(self->process, holder.tid) : 0;
    if (tid && tid != self->tid) {
        wait->owner_pid = self->process->pid;
        wait->owner_tid = tid;
    } else if (holder.is_known && !tid) {
        struct holder again = read_holder(self, lock);
        wait->flags |= again.is_known && again.tid == holder.tid ? WAIT_OWNER_EXITED : 0;
    }
}

/* m_dwSyncIndex follows the holder and m_TransientPrecious. */
static uint64_t sync_index_at(const struct waiter *self, uint64_t monitor)
{
    uint64_t holder_words = self->version < FIRST_OS_ID_VERSION ? 1 : 2;
    return monitor + MONITOR_HOLDER + holder_words * self->word_size + sizeof(uint32_t);
}

/* A DebugBlockingItem has the monitor, its domain, the kind, a timeout and the next item. Gives the
 * monitor if the copy has one there, for a thread that enters it. Other words can pass for these,
 * so the monitor must show that it has been contended, unless the process has gone. */
static uint64_t monitor_of_item(const struct waiter *self, uint64_t address)
{
    struct cursor item = copied_at(self, address);
    uint64_t monitor = cursor_unsigned(&item, self->word_size);
    uint64_t domain = cursor_unsigned(&item, self->word_size);
    uint32_t kind = cursor_u32(&item);
    int32_t timeout = (int32_t)cursor_u32(&item);
    uint64_t next = cursor_unsigned(&item, self->word_size);
    if (item.failed || kind != BLOCKED_ON_MONITOR ||
        (timeout <= 0 && timeout != INFINITE_TIMEOUT) || !is_pointer(self, monitor) ||
        !is_pointer(self, domain) ||
        (next && (next <= address || !stack_segment_holds(&self->stack, next, 1))))
        return 0;
    uint32_t index;
    bool is_plausible =
        live_read(self->process, sync_index_at(self, monitor), &index, sizeof(index))
            ? (index & ~HEADER_INDEX_MASK) == SYNC_BLOCK_PRECIOUS
            : timeout == INFINITE_TIMEOUT;
    return is_plausible ? monitor : 0;
}

/* The address of the first from there on, or 0. */
static uint64_t next_item(const struct waiter *self, uint64_t from)
{
    for (uint64_t address = from, end = native_end(self); address < end;
         address += self->word_size) {
        if (monitor_of_item(self, address))
            return address;
    }
    return 0;
}

/* The count of recursions is set last and cleared first, so with it the holder is complete. */
static struct holder holder_of_monitor(struct waiter *self, uint64_t monitor)
{
    uint8_t bytes[MONITOR_HOLDER + 2 * sizeof(uint64_t)];
    if (!live_read(self->process, monitor, bytes, sizeof(bytes)))
        return (struct holder){0};
    struct cursor fields = cursor_over(bytes, sizeof(bytes));
    bool is_locked = cursor_u32(&fields) & STATE_IS_LOCKED;
    uint32_t recursion = cursor_u32(&fields);
    uint64_t thread = cursor_unsigned(&fields, self->word_size);
    struct holder holder = {is_locked && recursion && thread, cursor_u32(&fields)};
    if (holder.is_known && self->version < FIRST_OS_ID_VERSION)
        holder.is_known =
            clr_thread_read_os_id(self->process, own_thread(self), thread, &holder.tid);
    return holder;
}

/* The frames that wait protect the monitor's object, whose header has the same index. */
static const char *type_of_monitor(struct waiter *self, uint64_t monitor)
{
    uint32_t index = peek_u32(self, sync_index_at(self, monitor));
    uint32_t wanted = HEADER_HAS_INDEX | (index & HEADER_INDEX_MASK);
    for (uint64_t slot = self->stack.address; self->locks->names && slot < native_end(self);
         slot += self->word_size) {
        uint64_t object = object_in(self, slot);
        if ((header_of(self, object) & (HEADER_KIND_MASK | HEADER_INDEX_MASK)) == wanted &&
            *type_of(self, object))
            return buffer_string(&self->type);
    }
    return "";
}

static bool describe_monitor(struct waiter *self, struct wait *wait)
{
    uint64_t item = next_item(self, self->stack.address);
    while (item && !clr_thread_points_to(&self->pages, own_thread(self), item))
        item = next_item(self, item + self->word_size);
    uint64_t monitor = item ? monitor_of_item(self, item) : 0;
    if (!monitor || monitor != pages_word(&self->pages, item))
        return false;
    name_lock(self, wait, "monitor", monitor, type_of_monitor(self, monitor));
    set_owner(self, wait, monitor, holder_of_monitor);
    return true;
}

static struct holder holder_of_lock(struct waiter *self, uint64_t lock)
{
    uint64_t fields = live_peek(self->process, lock + (uint64_t)LOCK_OWNER_WORD * self->word_size,
                                sizeof(fields));
    return (struct holder){(uint32_t)fields && fields >> 32 & STATE_IS_LOCKED, (uint32_t)fields};
}

/* A ThreadBlockingInfo.Scope has the Lock, a pointer to that field, and the kind. The pointer is
 * cleared when the wait ends. */
static bool describe_lock(struct waiter *self, struct wait *wait)
{
    for (uint64_t slot = native_end(self);
         self->version >= FIRST_LOCK_VERSION && slot < scan_end(self); slot += self->word_size) {
        struct cursor scope = copied_at(self, slot);
        cursor_slice(&scope, self->word_size);
        if (cursor_unsigned(&scope, self->word_size) != slot ||
            cursor_u32(&scope) != BLOCKED_ON_LOCK)
            continue;
        uint64_t lock = object_in(self, slot);
        if (strcmp(type_of(self, lock), LOCK) != 0)
            continue;
        name_lock(self, wait, "Lock", lock, "");
        set_owner(self, wait, lock, holder_of_lock);
        return true;
    }
    return false;
}

static struct holder writer_of(struct waiter *self, uint64_t address)
{
    const struct clr_thread *own = own_thread(self);
    struct read_write_lock lock;
    struct holder holder = {0};
    if (!live_read(self->process, address, &lock, sizeof(lock)) || lock.writer <= 0)
        return holder;
    uint64_t thread = dac_thread(&self->locks->globals, self->process, (uint32_t)lock.writer,
                                 own->managed_id, own->address);
    holder.is_known = clr_thread_read_os_id(self->process, own, thread, &holder.tid);
    return holder;
}

static const char *function_of(const struct managed_frame *frame)
{
    return frame->code && frame->code->identity.name.function ? frame->code->identity.name.function
                                                              : "";
}

static uint64_t frame_end(const struct managed_frame *frame)
{
    return MIN(frame->end, frame->start + MAX_SCANNED_BYTES);
}

/* The handler of WaitOnEvent needs `this`, which is therefore in its frame. 0 if another is too. */
static uint64_t read_write_lock_in(struct waiter *self, const struct managed_frame *frame)
{
    uint64_t found = 0;
    for (uint64_t slot = frame->start; slot < frame_end(frame); slot += self->word_size) {
        uint64_t object = object_in(self, slot);
        if (!object || object == found || strcmp(type_of(self, object), READ_WRITE_LOCK) != 0)
            continue;
        if (found)
            return 0;
        found = object;
    }
    return found;
}

static void describe_read_write_lock(struct waiter *self, struct wait *wait)
{
    size_t count = MIN(self->locks->frame_count, MAX_LIBRARY_FRAMES);
    for (size_t index = 0; self->word_size == sizeof(uint64_t) && index < count; index++) {
        const struct managed_frame *frame = &self->locks->frames[index];
        if (strcmp(function_of(frame), READ_WRITE_LOCK ".WaitOnEvent") != 0)
            continue;
        uint64_t lock = read_write_lock_in(self, frame);
        if (lock) {
            name_lock(self, wait, "ReaderWriterLockSlim", lock, "");
            set_owner(self, wait, lock, writer_of);
        }
        return;
    }
}

static bool is_this_thread(struct waiter *self, struct holder holder)
{
    return holder.is_known && own_thread(self)->address && holder.tid == self->inner_tid;
}

/* A monitor that nobody has contended is a thin lock, which is the owner's id in the header. */
static bool owns(struct waiter *self, uint64_t object)
{
    if (self->version >= FIRST_LOCK_VERSION && is_this_thread(self, holder_of_lock(self, object)))
        return strcmp(type_of(self, object), LOCK) == 0;
    uint32_t header = header_of(self, object);
    uint32_t id =
        header & (self->version < FIRST_OS_ID_VERSION ? OLD_THIN_OWNER_MASK : THIN_OWNER_MASK);
    if (!(header & HEADER_KIND_MASK))
        return id && id == own_thread(self)->managed_id && *type_of(self, object);
    if ((header & HEADER_KIND_MASK) != HEADER_HAS_INDEX || !*type_of(self, object))
        return false;
    uint64_t monitor =
        dac_sync_block(&self->locks->globals, self->process, header & HEADER_INDEX_MASK, object);
    return monitor && is_this_thread(self, holder_of_monitor(self, monitor));
}

/* A `lock` statement keeps its object in the frame, for its handler. The libraries are left out,
 * since some wait for work under a lock of their own, as Console.ReadLine does. */
static bool holds_lock(struct waiter *self)
{
    for (size_t index = 0; index < self->locks->frame_count; index++) {
        const struct managed_frame *frame = &self->locks->frames[index];
        if (!*function_of(frame) || frame->code->parts.count < 2 ||
            glob_matches_any(DOTNET_SYSTEM_PACKAGES, frame->code->identity.name.module, true))
            continue;
        for (uint64_t slot = frame->start; slot < frame_end(frame); slot += self->word_size) {
            uint64_t object = object_in(self, slot);
            if (object && owns(self, object))
                return true;
        }
    }
    return false;
}

/* Up to the outermost method, since a copy can run past the stack's top and into a heap. */
static struct stack_segment copied_stack(const struct clr_locks *locks,
                                         const struct event_stack *stack)
{
    if (!stack->registers)
        return (struct stack_segment){0};
    uint64_t pointer = stack->registers->values[REGISTER_SP];
    struct stack_segment copy = stack->copy->memory.find_segment(&stack->copy->memory, pointer);
    if (!stack_segment_holds(&copy, pointer, 1))
        return (struct stack_segment){0};
    uint64_t offset = pointer - copy.address;
    uint64_t size = copy.size - offset;
    const struct managed_frame *last = &locks->frames[MAX(locks->frame_count, 1) - 1];
    if (locks->frame_count && last->end > last->start)
        size = MIN(size, last->end - pointer);
    return (struct stack_segment){pointer, size, copy.bytes + offset};
}

/* For a wait that has ended, the copy is all that there is. It can only rule a monitor out. */
static bool enters_no_monitor(const struct waiter *self)
{
    return self->locks->names && self->locks->frame_count && self->stack.size &&
           !next_item(self, self->stack.address);
}

void clr_locks_describe(struct clr_locks *locks, const struct event *event, struct wait *wait)
{
    if (wait_is_for_cpu(wait->kind) || wait->flags & WAIT_IS_RUNNING ||
        (locks->names && !clr_layout_is_supported(&locks->names->layout)))
        return;
    CLEANUP(waiter_deinit)
    struct waiter self = {
        .locks = locks,
        .process = locks->process,
        .version = locks->names ? locks->names->layout.version : CLR_FRAMEWORK_VERSION,
        .word_size = locks->process->word_size,
        .tid = event->tid,
        .stack = copied_stack(locks, &event->stack),
        .pages.process = locks->process,
    };
    if (enters_no_monitor(&self))
        wait->flags |= WAIT_NO_MONITOR;
    if (!(wait->flags & WAIT_UNFINISHED) || !self.stack.size)
        return;
    if (!describe_monitor(&self, wait) && !describe_lock(&self, wait))
        describe_read_write_lock(&self, wait);
    if (holds_lock(&self))
        wait->flags |= WAIT_HOLDS_LOCK;
}
