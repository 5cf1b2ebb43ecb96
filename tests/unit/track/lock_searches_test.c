/* What the search for a lock's holder costs on a large machine, in files read from /proc. */
#include "../unit.h"
#include "os/os.h"
#include "track/linux/locks/native_locks.h"

enum {
    PROCESSES = 3000,
    DESCRIPTORS = 10,
    WAITERS = 50,
    FIRST_WAITER = 100,
    READ_TIME = 20 * MICROSECOND,
};

struct fake {
    struct linux_host host;
    uint64_t reads;
    bool has_lock_for_each_waiter;
    const char *held; /* by each descriptor */
};

static uint64_t now(struct host *host)
{
    return SECOND + CONTAINER_OF(host, struct fake, host.host)->reads * READ_TIME;
}

static bool read_proc(struct linux_host *host, const char *path, struct buffer *text)
{
    struct fake *fake = CONTAINER_OF(host, struct fake, host);
    fake->reads++;
    for (int index = 0; strstr(path, "locks") && index < WAITERS; index++) {
        int inode = 99 + (fake->has_lock_for_each_waiter ? index : 0);
        if (!index || fake->has_lock_for_each_waiter)
            buffer_format(text, "1: FLOCK ADVISORY WRITE 0 fe:00:%d 0 EOF\n", inode);
        buffer_format(text, "1: -> FLOCK ADVISORY WRITE %d fe:00:%d 0 EOF\n", FIRST_WAITER + index,
                      inode);
    }
    if (strstr(path, "fdinfo"))
        buffer_format(text, "pos:\t0\nino:\t99\n%s", fake->held ?: "");
    if (strstr(path, "status"))
        buffer_append_text(text, "Name:\tshop\nThreads:\t1\n");
    if (strstr(path, "maps"))
        buffer_append_text(text, "1000-2000 rw-s 0 00:01 5 /shared\n");
    return true;
}

static void list_proc(struct linux_host *host, const char *path, id_list *ids)
{
    (void)host;
    for (uint32_t id = 1; id < (strcmp(path, "/proc") ? DESCRIPTORS : PROCESSES); id++)
        array_push(ids, id);
}

static uint32_t no_thread(struct live_process *process, uint32_t inner)
{
    (void)process;
    (void)inner;
    return 0;
}

static struct fake machine(void)
{
    return (struct fake){.host = {{.now = now}, .read_proc = read_proc, .list_proc = list_proc}};
}

UNIT_TEST(a_process_is_read_once_however_many_locks_are_contended)
{
    struct fake fake = machine();
    fake.has_lock_for_each_waiter = true;
    CLEANUP(file_locks_deinit) struct file_locks locks = {0};
    assert_false(file_locks_blocks_others(&locks, &fake.host, 1));
    assert_in_range(fake.reads, DESCRIPTORS, 2 * DESCRIPTORS);
    fake.held = "lock:\t1: FLOCK ADVISORY WRITE 0 fe:00:120 0 EOF\n";
    assert_true(file_locks_blocks_others(&locks, &fake.host, 1));
}

UNIT_TEST(the_waiters_of_a_file_share_a_slow_search)
{
    struct fake fake = machine();
    CLEANUP(file_locks_deinit) struct file_locks locks = {0};
    for (uint32_t pid = FIRST_WAITER; pid < FIRST_WAITER + WAITERS; pid++) {
        struct live_process waiter = {.pid = pid, .word_size = 8};
        struct proc_syscall call = {.arguments = {3, 2}};
        assert_int_equal(file_locks_find_holder(&locks, &fake.host, &waiter, pid, &call).pid, 0);
    }
    assert_in_range(fake.reads, PROCESSES * DESCRIPTORS / 2, 2 * PROCESSES * DESCRIPTORS);
}

UNIT_TEST(the_waiters_of_a_shared_mutex_share_a_search_that_finds_nobody)
{
    static const struct live_operations operations = {.outer_tid = no_thread};
    struct fake fake = machine();
    struct owner_ids ids = {0};
    for (uint32_t pid = FIRST_WAITER; pid < FIRST_WAITER + WAITERS; pid++) {
        struct live_process waiter = {.pid = pid, .operations = &operations};
        struct pthread_lock lock = {PROCESSES + 1, 0x1000, true};
        assert_int_equal(owner_ids_find(&ids, &fake.host, &waiter, &lock).pid, 0);
    }
    assert_in_range(fake.reads, PROCESSES, 2 * PROCESSES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_is_read_once_however_many_locks_are_contended),
        cmocka_unit_test(the_waiters_of_a_file_share_a_slow_search),
        cmocka_unit_test(the_waiters_of_a_shared_mutex_share_a_search_that_finds_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
