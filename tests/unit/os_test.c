/* Opening files whose names others chose, creating files that only their owner reads, and queues of
 * work. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "os/linux/descriptor.h"
#include "os/os.h"
#include "os/work_queue.h"
#include "unit.h"

static void write_file(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

/* The tests run in a new folder, where "root" stands for a container's file system. */
static int enter_folder(void **state)
{
    char *folder = heap_string("/tmp/stackout-test-XXXXXX");
    *state = folder;
    if (!mkdtemp(folder) || chdir(folder) != 0 || mkdir("root", 0755) != 0)
        return -1;
    write_file("file", "outside");
    write_file("root/file", "inside");
    AUTO_FREE char *outside = heap_format("%s/file", folder);
    return symlink("../file", "root/climbing") || symlink("/file", "root/absolute") ||
           symlink(outside, "root/escaping") || symlink(folder, "root/folder") ||
           mkfifo("root/fifo", 0644);
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int type, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

static int remove_folder(void **state)
{
    AUTO_FREE char *folder = *state;
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* Closes the descriptor. */
static void assert_holds(int opened, const char *expected)
{
    AUTO_CLOSE int fd = opened;
    char text[16] = "";
    assert_int_equal(read(fd, text, sizeof(text) - 1), strlen(expected));
    assert_string_equal(text, expected);
}

UNIT_TEST(links_resolve_inside_the_root)
{
    if (syscall(SYS_openat2, -1, "", NULL, 0) < 0 && errno != EINVAL) {
        print_message("skipped: this kernel or its sandbox has no openat2\n");
        skip();
    }
    AUTO_CLOSE int root = open("root", O_PATH | O_CLOEXEC);
    assert_holds(descriptor_open_in_root(root, "/file"), "inside");
    assert_holds(descriptor_open_in_root(root, "/absolute"), "inside");
    assert_holds(descriptor_open_in_root(root, "/climbing"), "inside");
    assert_holds(descriptor_open_in_root(root, "/../file"), "inside");
    assert_int_equal(descriptor_open_in_root(root, "/escaping"), -ENOENT);
    assert_int_equal(descriptor_open_in_root(root, "/folder/file"), -ENOENT);
}

/* A thread's body, so that the filter that hides openat2 ends with it. */
static void *open_without_openat2(void *path)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat2, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        return (void *)(intptr_t)-ENOSYS;
    AUTO_CLOSE int root = open("root", O_PATH | O_CLOEXEC);
    return (void *)(intptr_t)descriptor_open_in_root(root, path);
}

static int open_as_on_old_kernel(const char *path)
{
    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, open_without_openat2, (void *)path), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    return (int)(intptr_t)result;
}

UNIT_TEST(without_openat2_no_link_is_followed)
{
    assert_holds(open_as_on_old_kernel("/file"), "inside");
    assert_int_equal(open_as_on_old_kernel("/../file"), -EXDEV);
    assert_int_equal(open_as_on_old_kernel("/climbing"), -EINVAL);
    assert_int_equal(open_as_on_old_kernel("/escaping"), -EINVAL);
    assert_int_equal(open_as_on_old_kernel("/folder/file"), -ENOTDIR);
    assert_int_equal(open_as_on_old_kernel("/fifo"), -EINVAL);
}

UNIT_TEST(only_regular_files_open)
{
    AUTO_CLOSE int root = open("root", O_PATH | O_CLOEXEC);
    assert_int_equal(descriptor_open_in_root(root, "/fifo"), -EINVAL);
    assert_int_equal(descriptor_open_in_root(root, "/"), -EISDIR);
    assert_int_equal(descriptor_open_regular("root/fifo"), -EINVAL);
    assert_int_equal(descriptor_open_regular("/dev/null"), -EINVAL);
    assert_int_equal(descriptor_open_regular("missing"), -ENOENT);
    assert_holds(descriptor_open_regular("file"), "outside");
}

static struct stat create_private(const char *path, bool replace)
{
    AUTO_FCLOSE FILE *file = NULL;
    assert_no_error(os_file_create_private(path, replace, &file));
    fputs("new", file);
    /* Read before it is closed, since the stream must not buffer. */
    assert_holds(descriptor_open_regular(path), "new");
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    assert_int_equal(status.st_mode, S_IFREG | 0600);
    return status;
}

UNIT_TEST(a_private_file_replaces_only_when_told_and_follows_no_link)
{
    FILE *file;
    umask(0);
    write_file("old", "old");
    assert_error(os_file_create_private("old", false, &file), "File exists");
    assert_holds(descriptor_open_regular("old"), "old");
    create_private("old", true);

    assert_int_equal(symlink("nowhere", "dangling"), 0);
    assert_error(os_file_create_private("dangling", false, &file), "File exists");
    assert_int_equal(symlink("file", "link"), 0);
    create_private("link", true);
    assert_holds(descriptor_open_regular("file"), "outside");

    assert_error(os_file_create_private("root", true, &file), "Is a directory");
    assert_error(os_file_create_private("root/fifo", true, &file), "not a file");
}

UNIT_TEST(only_root_gives_a_private_file_to_the_user_of_sudo)
{
    setenv("SUDO_UID", "12345", true);
    setenv("SUDO_GID", "23456", true);
    struct stat status = create_private("given", false);
    assert_int_equal(status.st_uid, geteuid() == 0 ? 12345 : geteuid());
    assert_int_equal(status.st_gid, geteuid() == 0 ? 23456 : getegid());
    setenv("SUDO_UID", "12345x", true);
    assert_int_equal(create_private("kept", false).st_uid, geteuid());
}

struct numbered_work {
    struct work work;
    size_t number;
    size_t *next; /* advances only while work runs in order, and one at a time */
};

static void run_numbered(struct work *work)
{
    struct numbered_work *self = CONTAINER_OF(work, struct numbered_work, work);
    bool is_next = *self->next == self->number;
    os_sleep(MICROSECOND);
    *self->next += is_next;
}

static void *help_while_needed(void *queue)
{
    while (work_queue_backlog(queue))
        work_queue_help(queue);
    return NULL;
}

UNIT_TEST(a_threadless_queue_runs_in_order_when_helped_or_awaited)
{
    struct work_queue *queue = work_queue_create_threadless();
    size_t next = 0, count = 200;
    for (size_t number = 0; number < count; number++) {
        struct numbered_work *work = heap_allocate(1, sizeof(*work));
        *work = (struct numbered_work){{.run = run_numbered, .size = 1}, number, &next};
        work_queue_add(queue, &work->work);
    }
    assert_int_equal(next, 0);
    work_queue_help(queue);
    assert_int_equal(next, 1);

    pthread_t helper;
    assert_int_equal(pthread_create(&helper, NULL, help_while_needed, queue), 0);
    work_queue_wait(queue);
    assert_int_equal(next, count);
    pthread_join(helper, NULL);
    work_queue_destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_resolve_inside_the_root),
        cmocka_unit_test(without_openat2_no_link_is_followed),
        cmocka_unit_test(only_regular_files_open),
        cmocka_unit_test(a_private_file_replaces_only_when_told_and_follows_no_link),
        cmocka_unit_test(only_root_gives_a_private_file_to_the_user_of_sudo),
        cmocka_unit_test(a_threadless_queue_runs_in_order_when_helped_or_awaited),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
