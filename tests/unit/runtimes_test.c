/* How the tracker runs a runtime. This program lists a type of its own in place of the real ones.
 */
#include "track/runtimes.h"

#include "allocated.h"
#include "runtime/runtime_type.h"
#include "unit.h"

enum {
    PID = 4,
    GENERATED_CODE = 0x5000,
    TOKEN = 7,
};

static bool claim(struct runtime *runtime, const struct code_site *site, uint64_t *token)
{
    (void)runtime;
    *token = TOKEN;
    return site->address == GENERATED_CODE;
}

static const char *name_thread(struct runtime *runtime, const struct thread *thread, uint64_t time)
{
    (void)runtime;
    (void)thread;
    (void)time;
    return "interpreter";
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    (void)walker;
    (void)frame;
    return walk_end(walk, STACK_WHOLE);
}

static void destroy_runtime(struct frame_walker *walker)
{
    free(CONTAINER_OF(walker, struct runtime, walker));
}

static struct error *attach(const struct runtime_host *host, struct runtime **runtime)
{
    (void)host;
    *runtime = heap_allocate(1, sizeof(**runtime));
    **runtime = (struct runtime){
        .walker = {step, .destroy = destroy_runtime}, .claim = claim, .name_thread = name_thread};
    return NULL;
}

static const struct runtime_type toy_type = {
    "Toy", {MODULE_JIT, .path = "[toy]"}, .attach = attach};

const struct runtime_type *const runtime_types[] = {&toy_type, NULL};

const struct runtime_type *runtime_type_by_library(const char *name)
{
    return strcmp(name, "libtoy.so") == 0 ? &toy_type : NULL;
}

static void close_process(struct live_process *process)
{
    free(process);
}

static struct error *open_process(struct host *host, uint32_t pid, struct live_process **process)
{
    static const struct live_operations operations = {.close = close_process};
    *process = heap_allocate(1, sizeof(**process));
    **process = (struct live_process){.pid = pid, .operations = &operations, .host = host};
    return NULL;
}

static uint64_t now(struct host *host)
{
    (void)host;
    return SECOND;
}

struct fixture {
    struct host host;
    struct log log;
    struct loaded_module library;
    struct runtimes *runtimes;
};

static void fixture_init(struct fixture *self)
{
    *self = (struct fixture){.host = {.now = now, .open_process = open_process},
                             .log = {log_ignore},
                             .library.module.path = "/lib/libtoy.so"};
    self->runtimes = runtimes_create(&(struct tracker_options){
        .host = &self->host, .search = &(struct symbol_search){.log = &self->log}});
}

static struct snapshot begin_sample(struct fixture *self, uint32_t tid)
{
    struct thread thread = {.pid = PID, .tid = tid, .name = "service", .process_name = "service"};
    struct snapshot snapshot = {.thread = thread_identity_create(thread), .time = SECOND};
    runtimes_begin_walk(self->runtimes, &snapshot);
    return snapshot;
}

static void walk_through_library(struct fixture *self, struct snapshot *snapshot)
{
    struct frame_walker *walker = NULL;
    struct code_location found = runtimes_claim(
        self->runtimes, snapshot, 0x1010, (struct code_location){&self->library, 0x10}, &walker);
    assert_ptr_equal(found.module, &self->library);
    assert_int_equal(found.offset, 0x10);
    assert_null(walker);
}

UNIT_TEST(a_frame_in_its_library_attaches_a_runtime_until_the_next_exec)
{
    struct fixture self;
    fixture_init(&self);
    struct snapshot snapshot = begin_sample(&self, PID);
    assert_string_equal(snapshot.thread->thread.name, "service");
    walk_through_library(&self, &snapshot);
    assert_string_equal(snapshot.thread->thread.name, "interpreter");
    struct frame_walker *walker = NULL;
    struct code_location found = runtimes_claim(self.runtimes, &snapshot, GENERATED_CODE,
                                                (struct code_location){0}, &walker);
    assert_string_equal(found.module->module.path, "[toy]");
    assert_int_equal(found.offset, TOKEN);
    assert_ptr_equal(walker->destroy, destroy_runtime);
    thread_identity_release(snapshot.thread);

    runtimes_apply(self.runtimes, &(struct event){EVENT_EXEC, .pid = PID});
    snapshot = begin_sample(&self, PID);
    assert_string_equal(snapshot.thread->thread.name, "service");
    thread_identity_release(snapshot.thread);
    runtimes_destroy(self.runtimes);
}

UNIT_TEST(threads_whose_exits_are_not_reported_are_freed_with_each_recording)
{
    struct fixture self;
    fixture_init(&self);
    size_t before = allocated_bytes();
    for (uint32_t tid = 1; tid <= 10000; tid++) {
        struct snapshot snapshot = begin_sample(&self, tid);
        walk_through_library(&self, &snapshot);
        thread_identity_release(snapshot.thread);
    }
    runtimes_begin_file(self.runtimes);
    assert_in_range(allocated_bytes() - before, 0, 1 << 16);
    runtimes_destroy(self.runtimes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_in_its_library_attaches_a_runtime_until_the_next_exec),
        cmocka_unit_test(threads_whose_exits_are_not_reported_are_freed_with_each_recording),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
