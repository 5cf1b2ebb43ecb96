#include "analysis/waits/wait_locks.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* glibc's read-write lock waits on __wrphase_futex and __writers_futex, at offsets 8 and 12
     * (struct __pthread_rwlock_arch_t in bits/struct_rwlock.h). */
    READ_WRITE_WORDS = 8,
};

enum naming {
    BY_VARIABLE = 1,
    BY_NAME,
    BY_FILE,
    BY_ADDRESS,
    BY_SITE,
};

struct identity {
    uint64_t naming;
    uint64_t owner; /* the variable's function, the name, the file, the process or the site */
    uint64_t detail;
};

struct member_lock {
    uint32_t lock;
    uint32_t variable;
    uint64_t offset;
};

static uint64_t start_of_lock(uint64_t word, const struct wait_rule *rule)
{
    if (!rule || !(rule->flags & RULE_READ_WRITE) || word < READ_WRITE_WORDS)
        return word;
    return (word & ~(uint64_t)(READ_WRITE_WORDS - 1)) - READ_WRITE_WORDS;
}

static const char *noun_of(const struct wait_rule *rule)
{
    return rule && rule->noun ? rule->noun : "lock";
}

static struct identity identify(const struct waits *waits, const struct wait_item *item,
                                const struct wait_rule *rule)
{
    const struct recording *recording = waits->profile->recording;
    const struct sample_attributes *attributes = item->attributes;
    uint32_t number = recording->stacks.items[attributes->variable].frame;
    const struct recorded_frame *frame = &recording->frames.items[number];
    bool is_the_waiters = rule && rule->flags & RULE_BY_SITE;
    if (wait_is_for_named_lock(attributes))
        return (struct identity){BY_NAME, attributes->object,
                                 waits_thread(waits, item->key->thread)->pid};
    if (frame->name.count && !is_the_waiters)
        return (struct identity){BY_VARIABLE, waits->profile->catalog.frames[number].functions[0],
                                 start_of_lock(frame->frame.offset - frame->name.start, rule)};
    if (attributes->object)
        return (struct identity){BY_FILE, attributes->object, 0};
    if (attributes->address && !is_the_waiters)
        return (struct identity){BY_ADDRESS, waits_thread(waits, item->key->thread)->pid,
                                 start_of_lock(attributes->address, rule)};
    return (struct identity){BY_SITE, item->place.function, (uintptr_t)noun_of(rule)};
}

static char *name_of(const struct waits *waits, struct identity identity,
                     const struct wait_rule *rule)
{
    uint32_t owner = (uint32_t)identity.owner;
    switch (identity.naming) {
    case BY_VARIABLE:
        return heap_string(waits_function(waits, owner)->name);
    case BY_NAME:
        return heap_format("%s (pid %" PRIu64 ")", waits_text(waits, owner), identity.detail);
    case BY_FILE:
        return heap_format("lock on %s", waits_text(waits, owner));
    case BY_ADDRESS:
        return heap_format("0x%" PRIx64 " (pid %" PRIu32 ")", identity.detail, owner);
    default:
        return heap_format("%s in %s", noun_of(rule), waits_function(waits, owner)->name);
    }
}

uint32_t wait_locks_number(struct wait_locks *locks, const struct wait_item *item,
                           const struct wait_rule *rule)
{
    struct waits *waits = locks->waits;
    struct identity identity = identify(waits, item, rule);
    uint32_t number = intern_bytes(&locks->identities, &identity, sizeof(identity));
    if (number < waits->locks.count)
        return number;
    AUTO_FREE char *name = name_of(waits, identity, rule);
    uint64_t address =
        identity.naming == BY_SITE ? 0 : start_of_lock(item->attributes->address, rule);
    array_push(&waits->locks, (struct lock){arena_copy(&waits->storage, name, strlen(name)),
                                            waits_thread(waits, item->key->thread)->pid, address,
                                            identity.naming == BY_SITE});
    if (identity.naming == BY_VARIABLE) {
        map_put(&locks->members, identity.owner, 0,
                map_get(&locks->members, identity.owner, 0) + 1);
        array_push(&locks->in_variables,
                   (struct member_lock){number, (uint32_t)identity.owner, identity.detail});
    }
    return number;
}

void wait_locks_finish(struct wait_locks *locks)
{
    array_each (member, &locks->in_variables) {
        struct lock *lock = &locks->waits->locks.items[member->lock];
        if (map_get(&locks->members, member->variable, 0) == 1)
            continue;
        AUTO_FREE char *name = heap_format("%s+0x%" PRIx64, lock->name, member->offset);
        lock->name = arena_copy(&locks->waits->storage, name, strlen(name));
    }
}

void wait_locks_deinit(struct wait_locks *locks)
{
    intern_deinit(&locks->identities);
    map_deinit(&locks->members);
    array_deinit(&locks->in_variables);
}
