#include "collect/walk/workers.h"

#include <stdatomic.h>

#include "base/buffer.h"
#include "os/os.h"
#include "os/thread.h"

enum {
    MAX_JOBS = 96,
    /* Waking a worker costs as much as several walks, so it waits until there are this many. */
    BACKLOG_PER_WORKER = 8,
    MAX_JOB_FRAMES = 8192, /* a deeper stack is left to the main thread */
    CACHE_LINE = 64,
};

struct slot {
    struct walk_job job;
    struct registers registers;
    struct stack_copy copy;
    ARRAY(struct stack_segment) segments;
    struct buffer copied; /* for the main thread, if it has to repeat the walk */
    atomic_bool is_done;
    char gap[CACHE_LINE]; /* so that two threads' writes never meet in one line */
};

/* A ring of jobs. Its positions only grow: taken_back <= claimed <= added. */
struct workers {
    struct slot slots[MAX_JOBS];
    size_t max_count;
    size_t max_frames;
    struct work_queue *side_work;
    char first_gap[CACHE_LINE];

    /* The main thread's own: */
    uint64_t taken_back;
    ARRAY(pthread_t) threads;
    struct walk_log log;
    char second_gap[CACHE_LINE];

    _Atomic uint64_t added;
    _Atomic uint64_t claimed;
    char third_gap[CACHE_LINE];

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t has_result;
    atomic_bool is_awaited; /* the main thread sleeps until the oldest job is done */
    /* These change under the lock. */
    _Atomic size_t awake_count; /* with those that have been told to wake */
    size_t wakeups;             /* that no worker has acted on yet */
    uint64_t cpu_time;
    bool is_closing;
};

static struct slot *claim(struct workers *workers)
{
    uint64_t position = workers->claimed;
    while (position < workers->added) {
        if (atomic_compare_exchange_weak(&workers->claimed, &position, position + 1))
            return &workers->slots[position % MAX_JOBS];
    }
    return NULL;
}

static void walk(const struct workers *workers, struct slot *slot, struct walk_log *log)
{
    struct walk_job *job = &slot->job;
    struct sample_code code = sample_code_read_only(&job->snapshot, job->file);
    job->walked =
        unwind_stack_again(&code.map, &slot->registers, &slot->copy.memory, job->frames,
                           workers->max_frames, job->thread ? &job->thread->last : NULL, log);
    job->needs_owner = code.map.needs_owner || job->walked.end == STACK_CUT_FRAME_LIMIT;
    slot->is_done = true;
}

/* False if the workers are to end. */
static bool sleep_until_needed(struct workers *workers, uint64_t *counted_time)
{
    uint64_t cpu_time = os_thread_cpu_time();
    pthread_mutex_lock(&workers->lock);
    workers->cpu_time += cpu_time - *counted_time;
    *counted_time = cpu_time;
    workers->awake_count--;
    while (!workers->wakeups && !workers->is_closing)
        pthread_cond_wait(&workers->has_work, &workers->lock);
    bool goes_on = !workers->is_closing;
    workers->wakeups -= goes_on;
    pthread_mutex_unlock(&workers->lock);
    return goes_on;
}

static void *serve(void *argument)
{
    struct workers *workers = argument;
    /* The main thread waits for a job that a worker has begun. */
    os_thread_set_high_priority(os_thread_id(), true);
    CLEANUP(walk_log_deinit) struct walk_log log = {0};
    uint64_t counted_time = 0;
    do {
        for (struct slot *slot; (slot = claim(workers));) {
            walk(workers, slot, &log);
            if (workers->is_awaited) {
                pthread_mutex_lock(&workers->lock);
                pthread_cond_signal(&workers->has_result);
                pthread_mutex_unlock(&workers->lock);
            }
            /* A thread of its own would preempt a worker in a job, and so stall the main one. */
            work_queue_help(workers->side_work);
        }
    } while (sleep_until_needed(workers, &counted_time));
    return NULL;
}

/* If no thread can be started, the main one goes on doing the work. */
static void wake_another(struct workers *workers)
{
    pthread_t thread;
    pthread_mutex_lock(&workers->lock);
    if (workers->awake_count < workers->threads.count) {
        workers->awake_count++;
        workers->wakeups++;
        pthread_cond_signal(&workers->has_work);
    } else if (thread_create_background(&thread, serve, workers) == 0) {
        workers->awake_count++;
        array_push(&workers->threads, thread);
    } else {
        workers->max_count = workers->threads.count;
    }
    pthread_mutex_unlock(&workers->lock);
}

struct workers *workers_create(size_t max_count, size_t max_frames, struct work_queue *side_work)
{
    struct workers *workers = heap_allocate(1, sizeof(*workers));
    workers->max_count = max_count;
    workers->side_work = side_work;
    workers->max_frames = MIN(max_frames, (size_t)MAX_JOB_FRAMES);
    workers->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    workers->has_work = workers->has_result = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    for (struct slot *slot = workers->slots; slot < workers->slots + MAX_JOBS; slot++) {
        struct frame *room =
            heap_resize(NULL, MAX_KERNEL_FRAMES + workers->max_frames, sizeof(*room));
        slot->job.frames = room + MAX_KERNEL_FRAMES;
    }
    return workers;
}

void workers_destroy(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->is_closing = true;
    pthread_cond_broadcast(&workers->has_work);
    pthread_mutex_unlock(&workers->lock);
    array_each (thread, &workers->threads)
        pthread_join(*thread, NULL);
    array_deinit(&workers->threads);
    for (struct slot *slot = workers->slots; slot < workers->slots + MAX_JOBS; slot++) {
        free(slot->job.frames - MAX_KERNEL_FRAMES);
        array_deinit(&slot->segments);
        buffer_deinit(&slot->copied);
    }
    walk_log_deinit(&workers->log);
    free(workers);
}

bool workers_have_room(const struct workers *workers)
{
    return workers->added - workers->taken_back < MAX_JOBS;
}

static void copy_stack(struct slot *slot, struct event_stack *stack)
{
    slot->registers = *stack->registers;
    slot->segments.count = 0;
    for (size_t index = 0; index < stack->copy->count; index++)
        array_push(&slot->segments, stack->copy->segments[index]);
    slot->copy = *stack->copy;
    slot->copy.segments = slot->segments.items;
    slot->copied.size = 0;
    buffer_append(&slot->copied, stack->copied.next, stack->copied.left);
    slot->job.snapshot.copied = stack->copied = cursor_over(slot->copied.bytes, slot->copied.size);
    stack->registers = &slot->registers;
    stack->copy = &slot->copy;
    stack->loan->is_held = true;
}

void workers_add(struct workers *workers, const struct event *event,
                 const struct snapshot *snapshot, const struct sample *sample,
                 struct thread_walk *thread, uint64_t file)
{
    uint64_t position = workers->added;
    struct slot *slot = &workers->slots[position % MAX_JOBS];
    struct walk_job *job = &slot->job;
    job->event = *event;
    job->event.thread_name = NULL;
    job->snapshot = *snapshot;
    job->sample = *sample;
    job->thread = thread;
    if (thread)
        thread->is_queued = true;
    job->file = file;
    copy_stack(slot, &job->event.stack);
    atomic_store_explicit(&slot->is_done, false, memory_order_relaxed);
    atomic_store_explicit(&workers->added, position + 1, memory_order_release);
    size_t awake = workers->awake_count;
    if (awake < workers->max_count &&
        position - workers->claimed + 1 >= (awake + 1) * BACKLOG_PER_WORKER)
        wake_another(workers);
}

static void wait_for(struct workers *workers, const struct slot *oldest)
{
    for (struct slot *slot; !oldest->is_done && (slot = claim(workers));)
        walk(workers, slot, &workers->log);
    if (oldest->is_done)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->is_awaited = true;
    while (!oldest->is_done)
        pthread_cond_wait(&workers->has_result, &workers->lock);
    workers->is_awaited = false;
    pthread_mutex_unlock(&workers->lock);
}

struct walk_job *workers_take_back(struct workers *workers, bool wait)
{
    struct slot *oldest = &workers->slots[workers->taken_back % MAX_JOBS];
    if (workers->taken_back == workers->added || (!wait && !oldest->is_done))
        return NULL;
    wait_for(workers, oldest);
    workers->taken_back++;
    return &oldest->job;
}

uint64_t workers_cpu_time(struct workers *workers)
{
    if (!workers)
        return 0;
    pthread_mutex_lock(&workers->lock);
    uint64_t time = workers->cpu_time;
    pthread_mutex_unlock(&workers->lock);
    return time;
}

size_t workers_count(const struct workers *workers)
{
    return workers ? workers->threads.count : 0;
}
