#include "capture/suspend/awaited_lock.h"

#include "arch/registers.h"
#include "base/cursor.h"

enum {
    SEARCHED_BYTES = 512, /* from the stack pointer */
    MAX_RECURSION = 0xffff,
    SECTION_BYTES = 32,
    WINE_SLIM_OWNERS = 2,
};

/* The start of RTL_CRITICAL_SECTION, from winnt.h. */
struct section {
    uint64_t debug_record;
    uint32_t recursion;
    uint64_t owner;
};

static uint64_t next_word(struct cursor *bytes, const struct remote *remote)
{
    return remote->word_size == 4 ? cursor_u32(bytes) : cursor_u64(bytes);
}

/* 0 if it cannot be read. */
static uint64_t read_word(const struct remote *remote, uint64_t address)
{
    uint64_t word = 0;
    return remote_read(remote, address, &word, remote->word_size) ? word : 0;
}

static bool read_section(const struct remote *remote, uint64_t address, struct section *section)
{
    uint8_t copy[SECTION_BYTES];
    struct cursor bytes = cursor_over(copy, 2 * remote->word_size + 2 * sizeof(uint32_t));
    if (!remote_read(remote, address, copy, bytes.left))
        return false;
    section->debug_record = next_word(&bytes, remote);
    cursor_u32(&bytes); /* the count of waiters, which each version keeps in its own way */
    section->recursion = cursor_u32(&bytes);
    section->owner = next_word(&bytes, remote);
    return section->recursion <= MAX_RECURSION && section->owner <= UINT32_MAX &&
           section->owner % 4 == 0;
}

/* A section has a debug record that points back at it, or all ones in place of one. */
bool awaited_lock_is_section(const struct remote *remote, uint64_t address)
{
    struct section section;
    if (address % sizeof(uint32_t) || !read_section(remote, address, &section))
        return false;
    uint64_t ones = remote->word_size == 4 ? UINT32_MAX : UINT64_MAX;
    uint64_t pointer = section.debug_record + remote->word_size;
    return section.debug_record == ones ||
           (section.debug_record && read_word(remote, pointer) == address);
}

uint32_t awaited_lock_owner(const struct remote *remote, uint64_t section)
{
    struct section read;
    return read_section(remote, section, &read) ? (uint32_t)read.owner : 0;
}

/* A waiter has an entry on its stack: two links, the address and its own id (struct futex_entry in
 * Wine's dlls/ntdll/sync.c). Only a live one is linked to from the next in the list. The wait may
 * be over before we can check that, so the offset of one that passed is trusted from then on. */
uint64_t awaited_lock_search(struct awaited_layout *layout, const struct remote *remote,
                             uint32_t tid, const struct snapshot *snapshot, const uint8_t *stack)
{
    const uint64_t *registers = snapshot->registers.values;
    size_t word = remote->word_size;
    size_t size = MIN(snapshot->size - snapshot->items_size, SEARCHED_BYTES);
    for (size_t offset = 0; offset + 4 * word <= size; offset += word) {
        struct cursor entry = cursor_over(stack + offset, 4 * word);
        uint64_t next = next_word(&entry, remote);
        uint64_t previous = next_word(&entry, remote);
        uint64_t address = next_word(&entry, remote);
        if (cursor_u32(&entry) != tid || !next || !previous || !address)
            continue;
        if ((layout->syscall_site == registers[REGISTER_IP] && layout->offset == offset) ||
            read_word(remote, next + word) == registers[REGISTER_SP] + offset) {
            *layout = (struct awaited_layout){registers[REGISTER_IP], offset};
            return address;
        }
    }
    return 0;
}

struct awaited_lock awaited_lock_at(const struct native *native, const struct remote *remote,
                                    uint64_t address)
{
    if (!address)
        return (struct awaited_lock){0};
    /* Windows waits on a section's LockCount, and Wine on its LockSemaphore. */
    uint64_t field = native->is_wine ? 2U * remote->word_size + 8 : remote->word_size;
    if (awaited_lock_is_section(remote, address - field))
        return (struct awaited_lock){address - field, true};
    if (native->is_wine && address % sizeof(uint32_t) == WINE_SLIM_OWNERS)
        address -= WINE_SLIM_OWNERS;
    return (struct awaited_lock){address, false};
}
