#include "capture/suspend/snapshot.h"

#include <string.h>

enum {
    PAGE = 4096,
    /* Wine has it as teb_offset, in dlls/ntdll/unix/unix_private.h. */
    WOW64_TEB_OFFSET = 2 * PAGE, /* from a WoW64 thread's 64-bit block to its 32-bit one */
    UNKNOWN_STACK_LIMIT = 16 * PAGE,
    /* Runtimes commit whole stacks, and to read a page that was never used would allocate it. */
    DEPTH_MARGIN = 8 * PAGE,
};

bool snapshot_is_same_place(const struct snapshot *snapshot, const struct snapshot *other)
{
    return memcmp(snapshot->registers.values, other->registers.values,
                  sizeof(other->registers.values)) == 0;
}

static void set_bounds(struct snapshot_bounds *bounds, uint64_t teb, uint64_t low, uint64_t high)
{
    *bounds = (struct snapshot_bounds){teb, low, high, bounds->deepest};
}

static bool is_within(struct snapshot_bounds *bounds, uint64_t pointer)
{
    if (pointer < bounds->low || pointer >= bounds->high)
        return false;
    if (pointer < bounds->deepest || bounds->deepest < bounds->low)
        bounds->deepest = pointer;
    return true;
}

static void read_bounds(const struct remote *remote, struct snapshot_bounds *bounds)
{
    set_bounds(bounds, bounds->teb, 0, 0);
    NT_TIB64 wide;
    if (remote->word_size == 8 && remote_read(remote, bounds->teb, &wide, sizeof(wide)))
        set_bounds(bounds, bounds->teb, wide.StackLimit, wide.StackBase);
    /* Wine gives the address of the 32-bit block itself. */
    for (int tried = 0; remote->word_size == 4 && !bounds->high && tried < 2; tried++) {
        uint64_t teb = bounds->teb + (tried ? WOW64_TEB_OFFSET : 0);
        NT_TIB32 narrow;
        if (remote_read(remote, teb, &narrow, sizeof(narrow)) && narrow.Self == teb)
            set_bounds(bounds, teb, narrow.StackLimit, narrow.StackBase);
    }
}

static bool copy_within(struct snapshot *snapshot, const struct remote *remote,
                        struct snapshot_bounds *bounds, uint8_t *into, size_t limit)
{
    uint64_t pointer = snapshot->registers.values[REGISTER_SP];
    size_t size = MIN(bounds->high - pointer, limit);
    if (!is_within(bounds, pointer) || !remote_read(remote, pointer, into, size))
        return false;
    snapshot->size = size;
    snapshot->cut_at = pointer + size < bounds->high ? pointer + size : 0;
    return true;
}

/* A stack that Windows does not know of, as some coroutines have, ends where memory does. */
static void copy_unknown_stack(struct snapshot *snapshot, const struct remote *remote,
                               uint8_t *into, size_t limit)
{
    uint64_t pointer = snapshot->registers.values[REGISTER_SP];
    while (snapshot->size < limit) {
        uint64_t address = pointer + snapshot->size;
        size_t size = MIN(PAGE - address % PAGE, limit - snapshot->size);
        if (!remote_read(remote, address, into + snapshot->size, size))
            return;
        snapshot->size += size;
    }
    snapshot->cut_at = pointer + limit;
}

void snapshot_copy_stack(struct snapshot *snapshot, const struct remote *remote,
                         struct snapshot_bounds *bounds, uint8_t *into, size_t limit)
{
    if (copy_within(snapshot, remote, bounds, into, limit))
        return;
    /* The stack has grown, or the thread runs another fiber. */
    read_bounds(remote, bounds);
    if (!copy_within(snapshot, remote, bounds, into, limit))
        copy_unknown_stack(snapshot, remote, into, MIN(limit, UNKNOWN_STACK_LIMIT));
}

size_t snapshot_copy_ahead(const struct remote *remote, struct snapshot_bounds *bounds,
                           uint8_t *into, size_t limit)
{
    read_bounds(remote, bounds);
    if (bounds->high <= bounds->low)
        return 0;
    uint64_t depth = is_within(bounds, bounds->deepest) ? bounds->high - bounds->deepest : 0;
    size_t size = MIN(MIN(depth + DEPTH_MARGIN, bounds->high - bounds->low), limit);
    return remote_read(remote, bounds->high - size, into, size) ? size : 0;
}

bool snapshot_take_from(struct snapshot *snapshot, const struct early_copy *copy,
                        struct snapshot_bounds *bounds, uint8_t *into)
{
    uint64_t pointer = snapshot->registers.values[REGISTER_SP];
    if (!is_within(bounds, pointer) || pointer >= copy->end ||
        copy->end - pointer > copy->bytes.size)
        return false;
    snapshot->size = copy->end - pointer;
    memcpy(into, copy->bytes.bytes + copy->bytes.size - snapshot->size, snapshot->size);
    return true;
}
