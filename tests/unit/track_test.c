#include <errno.h>

#include "allocated.h"
#include "collect/members/member_table.h"
#include "track/process_table.h"
#include "track/tracker.h"
#include "unit.h"

enum {
    SPACE_SIZE = 200,
    COPY_COUNT = 8,
};

/* The bias of each mapping is its number, and 0 stands for none. */
struct model {
    struct mapping_tree tree;
    uint64_t numbers[SPACE_SIZE];
};

static uint64_t number_of(const struct mapping *mapping)
{
    return mapping ? mapping->bias : 0;
}

static void assert_agrees(const struct model *model)
{
    size_t count = 0;
    uint64_t below = 0;
    for (uint64_t address = 0; address < SPACE_SIZE; address++) {
        uint64_t number = model->numbers[address];
        uint64_t previous = address ? model->numbers[address - 1] : 0;
        count += number && number != previous;
        below = previous && number != previous ? previous : below;
        uint64_t next = address;
        while (next < SPACE_SIZE - 1 && !model->numbers[next])
            next++;
        assert_int_equal(number_of(mapping_tree_find(model->tree, address)), number);
        assert_int_equal(number_of(mapping_tree_find_below(model->tree, address)), below);
        assert_int_equal(number_of(mapping_tree_find_from(model->tree, address)),
                         model->numbers[next]);
    }
    assert_int_equal(mapping_tree_count(model->tree), count);
}

UNIT_TEST(copies_of_a_tree_change_apart)
{
    struct model models[COPY_COUNT] = {0};
    uint64_t seed = 1;
    for (uint64_t number = 1; number < 1000; number++) {
        struct model *model = &models[unit_random(&seed) % COPY_COUNT];
        uint64_t start = unit_random(&seed) % SPACE_SIZE;
        uint64_t end = start + unit_random(&seed) % MIN(30, SPACE_SIZE - start + 1);
        bool removes = number % 4 == 0;
        if (removes)
            mapping_tree_remove(&model->tree, start, end);
        else
            mapping_tree_add(&model->tree, (struct mapping){start, end, .bias = number});
        for (uint64_t address = start; address < end; address++)
            model->numbers[address] = removes ? 0 : number;
        struct model copy = *model;
        copy.tree = mapping_tree_copy(model->tree);
        struct model *replaced = number % 3 ? model : &models[unit_random(&seed) % COPY_COUNT];
        mapping_tree_release(&replaced->tree);
        *replaced = copy;
        assert_agrees(&models[number % COPY_COUNT]);
    }
    for (size_t index = 0; index < COPY_COUNT; index++)
        mapping_tree_release(&models[index].tree);
}

UNIT_TEST(a_copy_after_each_mapping_is_not_quadratic)
{
    enum {
        COUNT = 4000,
        MAX_BYTES_PER_COPY = 4096
    };
    AUTO_FREE struct mapping_tree *copies = heap_allocate(COUNT, sizeof(*copies));
    struct mapping_tree tree = {0};
    size_t before = allocated_bytes();
    for (uint64_t index = 0; index < COUNT; index++) {
        mapping_tree_add(&tree, (struct mapping){COUNT - index, .end = COUNT - index + 1});
        copies[index] = mapping_tree_copy(tree);
    }
    assert_in_range(allocated_bytes() - before, 0, COUNT * MAX_BYTES_PER_COPY);
    for (size_t index = 0; index < COUNT; index++) {
        assert_int_equal(mapping_tree_count(copies[index]), index + 1);
        mapping_tree_release(&copies[index]);
    }
    mapping_tree_release(&tree);
}

static struct snapshot resolve(struct tracker *tracker, uint32_t tid)
{
    struct snapshot snapshot;
    assert_true(tracker_resolve(tracker, &(struct event){EVENT_CPU_SAMPLE, .pid = 4, .tid = tid},
                                &snapshot));
    return snapshot;
}

static void start_program(struct tracker *tracker, const char *name)
{
    struct module image = {.path = name, .stamp.size = 0x1000};
    tracker_apply(tracker, &(struct event){EVENT_PROCESS, .pid = 4, .process.name = name});
    tracker_apply(tracker, &(struct event){EVENT_IMAGE, .pid = 4,
                                           .code = {0x10000, 0x11000, .module = &image}});
}

UNIT_TEST(a_windows_snapshot_outlasts_its_process)
{
    struct symbol_search search = {.log = &(struct log){log_ignore}};
    struct tracker *tracker = tracker_create_for_trace(&search, 0);
    const char *const names[] = {"first.exe", "second.exe"};
    struct snapshot snapshots[COUNT_OF(names)];
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        start_program(tracker, names[index]);
        snapshots[index] = resolve(tracker, 8);
        tracker_apply(tracker, &(struct event){EVENT_PROCESS_EXIT, .pid = 4});
    }
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        struct frame_walker *walker;
        struct code_location found = snapshot_find_code(&snapshots[index], 0x10010, &walker);
        assert_string_equal(found.module->module.path, names[index]);
        assert_int_equal(found.offset, 0x10);
        assert_string_equal(snapshots[index].thread->thread.name, names[index]);
        snapshot_release(&snapshots[index]);
    }
    tracker_destroy(tracker);
}

UNIT_TEST(windows_threads_whose_exits_are_not_reported_do_not_pile_up)
{
    struct symbol_search search = {.log = &(struct log){log_ignore}};
    struct tracker *tracker = tracker_create_for_trace(&search, 0);
    size_t before = allocated_bytes();
    for (uint32_t tid = 0; tid < (1 << 16) + 10; tid++) {
        struct snapshot snapshot = resolve(tracker, tid);
        snapshot_release(&snapshot);
    }
    assert_in_range(allocated_bytes() - before, 0, 1 << 16);
    tracker_destroy(tracker);
}

UNIT_TEST(a_thread_has_a_new_identity_only_after_a_rename)
{
    CLEANUP(process_table_deinit)
    struct process_table table = {.process_size = sizeof(struct tracked_process)};
    struct tracked_process *process = process_table_add(&table, 1, "service");
    struct thread_identity *first = tracked_process_name_thread(process, 2, "worker");
    assert_ptr_equal(tracked_process_name_thread(process, 2, NULL), first);
    assert_ptr_equal(tracked_process_name_thread(process, 2, "worker"), first);
    assert_string_equal(tracked_process_name_thread(process, 3, NULL)->thread.name, "service");
    thread_identity_retain(first);
    tracked_process_rename(process, "renamed");
    const struct thread *second = &tracked_process_name_thread(process, 2, NULL)->thread;
    assert_string_equal(second->name, "worker");
    assert_string_equal(second->process_name, "renamed");
    assert_string_equal(first->thread.process_name, "service");
    assert_string_equal(tracked_process_name_thread(process, 3, NULL)->thread.name, "renamed");
    thread_identity_release(first);
}

/* A system on which every process refuses us. */
struct refusing {
    struct member_table table;
    struct target_request request;
    struct target target;
    struct log log;
    unsigned attempts;
    unsigned warnings;
};

static struct error *refuse(struct member_table *table, uint32_t pid)
{
    CONTAINER_OF(table, struct refusing, table)->attempts++;
    return error_system(EACCES, "attaching to %u", pid);
}

static void count_warning(struct log *log, enum log_level level, const char *message)
{
    (void)message;
    CONTAINER_OF(log, struct refusing, log)->warnings += level == LOG_LEVEL_WARNING;
}

static uint64_t identify_early(uint32_t pid)
{
    return pid;
}

static uint64_t identify_late(uint32_t pid)
{
    return pid == 5 ? 1000 : pid;
}

static struct error *list(struct refusing *self, size_t count, bool may_fail)
{
    self->target.request = &self->request;
    self->log.write = count_warning;
    self->table.setup = (struct members_setup){&self->target, .log = &self->log};
    self->table.adopt = refuse;
    return member_table_adopt_listed(&self->table, &(id_list){(uint32_t[]){5, 6}, .count = count},
                                     may_fail);
}

UNIT_TEST(each_refusal_is_warned_of_once_and_ends_with_its_process)
{
    struct refusing self = {.table.identify = identify_early};
    for (int round = 0; round < 3; round++)
        assert_no_error(list(&self, 2, false));
    assert_int_equal(self.attempts, 2);
    assert_int_equal(self.warnings, 2);
    /* 6 exits, and its id returns. */
    assert_no_error(list(&self, 1, false));
    assert_no_error(list(&self, 2, false));
    assert_int_equal(self.attempts, 3);
    /* 5 is another process's between two listings. */
    self.table.identify = identify_late;
    assert_no_error(list(&self, 2, false));
    assert_int_equal(self.attempts, 4);
    assert_int_equal(self.warnings, 4);
    member_table_deinit(&self.table);
}

UNIT_TEST(a_retry_asks_each_refusing_process_once_and_warns_of_none_again)
{
    struct refusing self = {.table.identify = identify_early};
    assert_no_error(list(&self, 2, false));
    self.table.retries_refused = true;
    for (int round = 0; round < 3; round++)
        assert_no_error(list(&self, 2, false));
    assert_int_equal(self.attempts, 4);
    assert_int_equal(self.warnings, 2);
    member_table_deinit(&self.table);
}

UNIT_TEST(without_any_member_the_first_refusal_fails_the_attach)
{
    struct refusing self = {0};
    assert_error(list(&self, 2, true), "attaching to 5");
    assert_int_equal(self.warnings, 0);
    member_table_deinit(&self.table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_of_a_tree_change_apart),
        cmocka_unit_test(a_copy_after_each_mapping_is_not_quadratic),
        cmocka_unit_test(a_windows_snapshot_outlasts_its_process),
        cmocka_unit_test(windows_threads_whose_exits_are_not_reported_do_not_pile_up),
        cmocka_unit_test(a_thread_has_a_new_identity_only_after_a_rename),
        cmocka_unit_test(each_refusal_is_warned_of_once_and_ends_with_its_process),
        cmocka_unit_test(a_retry_asks_each_refusing_process_once_and_warns_of_none_again),
        cmocka_unit_test(without_any_member_the_first_refusal_fails_the_attach),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
