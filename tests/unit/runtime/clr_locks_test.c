/* The monitors of the .NET Framework, which cannot run here, in memory that is laid out as its
 * source has it. tests/live has those of .NET. */
#include "../unit.h"
#include "model/stack_copy.h"
#include "runtime/dotnet/locks/locks.h"

enum {
    BASE = 0x100000,
    STACK = BASE,
    STACK_SIZE = 0x400,
    OLD_ITEM = STACK + 0x80,
    ITEM = STACK + 0x100,
    METHOD = STACK + 0x200,
    /* Some engines copy past the top of the stack, and so these too. */
    MONITOR = BASE + 0x400,
    OLD_MONITOR = BASE + 0x440,
    DOMAIN = BASE + 0x480,
    HANDLES = BASE + 0x4c0,
    WAITER = BASE + 0x1000,
    OWNER = BASE + 0x2000,
    SIZE = 0x4000,
    OS_ID = 0x1c4,
    FIRST_ITEM = 0x5f0,
    PID = 40,
    WAITER_TID = 44,
    OWNER_TID = 48,
};

struct target {
    struct live_process process;
    uint8_t bytes[SIZE];
};

static enum memory_status read_memory(struct target_memory *memory, uint64_t address, void *into,
                                      size_t size)
{
    struct target *target = CONTAINER_OF(memory, struct target, process.memory);
    if (!stack_segment_holds(&(struct stack_segment){BASE, .size = SIZE}, address, size))
        return MEMORY_UNREADABLE;
    memcpy(into, target->bytes + (address - BASE), size);
    return MEMORY_OK;
}

static void put_u32(struct target *target, uint64_t address, uint32_t value)
{
    memcpy(target->bytes + (address - BASE), &value, sizeof(value));
}

static void put_thread(struct target *target, uint64_t thread, uint32_t tid)
{
    put_u32(target, thread + OS_ID, tid);
    put_u32(target, thread + OS_ID + 4, HANDLES);
    put_u32(target, thread + OS_ID + 4 + target->process.word_size, HANDLES + 8);
}

static void put_item(struct target *target, uint64_t item, uint32_t monitor)
{
    uint64_t word = target->process.word_size;
    put_u32(target, item, monitor);
    put_u32(target, item + word, DOMAIN);
    put_u32(target, item + 2 * word + 4, UINT32_MAX);
    put_u32(target, monitor, 3);
    put_u32(target, monitor + 4, 1);
    put_u32(target, monitor + 8, OWNER);
    put_u32(target, monitor + 8 + word + 4, 0x80000001);
}

static void lay_out(struct target *target, uint8_t word_size)
{
    *target = (struct target){.process = {{.read = read_memory}, PID, .word_size = word_size}};
    put_thread(target, WAITER, WAITER_TID);
    put_thread(target, OWNER, OWNER_TID);
    put_item(target, OLD_ITEM, OLD_MONITOR);
    put_item(target, ITEM, MONITOR);
    put_u32(target, STACK + 0x180, WAITER);
    put_u32(target, WAITER + word_size + 8, STACK + 0x190);
    put_u32(target, WAITER + FIRST_ITEM, ITEM);
}

static struct wait describe(struct target *target, unsigned flags)
{
    struct clr_locks locks = {.process = &target->process};
    clr_locks_add_frame(&locks, (struct managed_frame){METHOD, .end = STACK + STACK_SIZE});
    struct stack_segment segment = {BASE, SIZE, target->bytes};
    struct stack_copy copy = stack_copy_over(&segment, 1, 0);
    struct registers registers = {.values[REGISTER_SP] = STACK};
    struct event event = {.tid = WAITER_TID, .stack = {.registers = &registers, .copy = &copy}};
    struct wait wait = {WAIT_CONDITION, .flags = flags};
    clr_locks_describe(&locks, &event, &wait);
    wait.object = NULL;
    return wait;
}

UNIT_TEST(the_item_that_the_thread_lists_gives_the_owner)
{
    for (uint8_t word_size = 4; word_size <= 8; word_size += 4) {
        struct target target;
        lay_out(&target, word_size);
        struct wait wait = describe(&target, WAIT_UNFINISHED);
        assert_int_equal(wait.kind, WAIT_LOCK);
        assert_int_equal(wait.address, MONITOR);
        assert_int_equal(wait.owner_pid, PID);
        assert_int_equal(wait.owner_tid, OWNER_TID);
        assert_int_equal(describe(&target, 0).kind, WAIT_CONDITION);
        put_u32(&target, WAITER + FIRST_ITEM, 0);
        assert_int_equal(describe(&target, WAIT_UNFINISHED).kind, WAIT_CONDITION);
    }
}

UNIT_TEST(a_monitor_that_is_changing_hands_has_no_owner)
{
    const struct {
        uint64_t address;
        uint32_t value;
    } changes[] = {{MONITOR, 2}, {MONITOR + 4, 0}, {MONITOR + 8, 0}, {MONITOR + 8, WAITER}};
    for (size_t index = 0; index < COUNT_OF(changes); index++) {
        struct target target;
        lay_out(&target, 8);
        put_u32(&target, changes[index].address, changes[index].value);
        struct wait wait = describe(&target, WAIT_UNFINISHED);
        assert_int_equal(wait.address, MONITOR);
        assert_int_equal(wait.owner_tid, 0);
        assert_int_equal(wait.flags, WAIT_UNFINISHED);
    }
}

/* Only the id itself cannot be checked here. The caller looks it up among the threads. */
UNIT_TEST(garbage_gives_the_true_owner_or_none)
{
    uint64_t seed = 1;
    unsigned found_count = 0;
    for (unsigned round = 0; round < 300; round++) {
        struct target target;
        lay_out(&target, round % 2 ? 4 : 8);
        for (unsigned count = 0; count < round; count++) {
            uint64_t address = BASE + unit_random(&seed) % SIZE / 4 * 4;
            uint64_t value = unit_random(&seed);
            if (address != OWNER + OS_ID)
                put_u32(&target, address, (uint32_t)(count % 2 ? value : BASE + value % SIZE));
        }
        uint32_t owner = describe(&target, WAIT_UNFINISHED).owner_tid;
        assert_true(owner == OWNER_TID || !owner);
        found_count += owner > 0;
    }
    assert_in_range(found_count, 1, 299);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_item_that_the_thread_lists_gives_the_owner),
        cmocka_unit_test(a_monitor_that_is_changing_hands_has_no_owner),
        cmocka_unit_test(garbage_gives_the_true_owner_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
