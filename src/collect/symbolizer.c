#include "collect/symbolizer.h"

#include <time.h>

#include "base/wording.h"
#include "os/os.h"

struct request {
    struct symbol_provider *symbols;
    struct recording_writer *writer;
    uint64_t offset;
    uint32_t frame;
};

typedef ARRAY(struct request) request_list;

struct symbolizer {
    struct recording_output *output;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t is_idle;
    request_list waiting;
    request_list taken;     /* being named */
    request_list postponed; /* their providers do not know yet */
    size_t unnamed;         /* waiting, or being named */
    bool is_closing;
    bool is_urgent;
    uint32_t thread_id; /* 0 until it runs */
};

static void name_all(struct recording_output *output, const request_list *requests,
                     request_list *postponed)
{
    array_each (request, requests) {
        struct frame_name name;
        request->symbols->lookup(request->symbols, request->offset, &name);
        if (!name.count && name.cause == UNNAMED_PENDING) {
            array_push(postponed, *request);
            continue;
        }
        recording_output_lock(output);
        recording_writer_name_frame(request->writer, request->frame, &name);
        recording_output_unlock(output);
    }
}

static void *run(void *argument)
{
    struct symbolizer *symbolizer = argument;
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->thread_id = os_thread_id();
    bool is_urgent = symbolizer->is_urgent;
    pthread_mutex_unlock(&symbolizer->lock);
    os_thread_set_high_priority(os_thread_id(), is_urgent);
    pthread_mutex_lock(&symbolizer->lock);
    while (symbolizer->waiting.count || !symbolizer->is_closing) {
        if (!symbolizer->waiting.count) {
            pthread_cond_wait(&symbolizer->has_work, &symbolizer->lock);
            continue;
        }
        AUTO_ARRAY request_list taken = symbolizer->taken = symbolizer->waiting;
        symbolizer->waiting = (request_list){0};
        pthread_mutex_unlock(&symbolizer->lock);
        AUTO_ARRAY request_list postponed = {0};
        name_all(symbolizer->output, &taken, &postponed);
        pthread_mutex_lock(&symbolizer->lock);
        array_each (request, &postponed)
            array_push(&symbolizer->postponed, *request);
        symbolizer->taken = (request_list){0};
        symbolizer->unnamed -= taken.count;
        if (!symbolizer->unnamed)
            pthread_cond_signal(&symbolizer->is_idle);
    }
    pthread_mutex_unlock(&symbolizer->lock);
    return NULL;
}

struct error *symbolizer_create(struct recording_output *output, struct symbolizer **symbolizer)
{
    struct symbolizer *self = heap_allocate(1, sizeof(*self));
    *self = (struct symbolizer){
        .output = output,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .is_idle = PTHREAD_COND_INITIALIZER,
    };
    int code = pthread_create(&self->thread, NULL, run, self);
    if (code) {
        free(self);
        return error_add(error_wrap(error_system(code, "starting a thread"), "cannot record"), "%s",
                         wording_more_threads);
    }
    *symbolizer = self;
    return NULL;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    symbolizer_raise_priority(symbolizer);
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->is_closing = true;
    pthread_cond_signal(&symbolizer->has_work);
    pthread_mutex_unlock(&symbolizer->lock);
    pthread_join(symbolizer->thread, NULL);
    array_deinit(&symbolizer->postponed);
    free(symbolizer);
}

void symbolizer_submit(struct symbolizer *symbolizer, uint32_t frame, uint64_t offset,
                       struct symbol_provider *symbols)
{
    pthread_mutex_lock(&symbolizer->lock);
    array_push(&symbolizer->waiting,
               (struct request){symbols, symbolizer->output->file.writer, offset, frame});
    symbolizer->unnamed++;
    pthread_mutex_unlock(&symbolizer->lock);
}

static bool has_request_for(const request_list *requests, const struct recording_writer *writer)
{
    array_each (request, requests) {
        if (request->writer == writer)
            return true;
    }
    return false;
}

bool symbolizer_is_done_with(struct symbolizer *symbolizer, const struct recording_writer *writer,
                             bool gives_up)
{
    pthread_mutex_lock(&symbolizer->lock);
    size_t count = 0;
    array_each (request, &symbolizer->postponed) {
        if (!gives_up || request->writer != writer)
            symbolizer->postponed.items[count++] = *request;
    }
    symbolizer->postponed.count = count;
    bool is_done = !has_request_for(&symbolizer->waiting, writer) &&
                   !has_request_for(&symbolizer->taken, writer) &&
                   !has_request_for(&symbolizer->postponed, writer);
    pthread_mutex_unlock(&symbolizer->lock);
    return is_done;
}

void symbolizer_retry_pending(struct symbolizer *symbolizer)
{
    pthread_mutex_lock(&symbolizer->lock);
    array_each (request, &symbolizer->postponed)
        array_push(&symbolizer->waiting, *request);
    symbolizer->unnamed += symbolizer->postponed.count;
    symbolizer->postponed.count = 0;
    pthread_mutex_unlock(&symbolizer->lock);
}

void symbolizer_wake(struct symbolizer *symbolizer)
{
    pthread_mutex_lock(&symbolizer->lock);
    if (symbolizer->waiting.count)
        pthread_cond_signal(&symbolizer->has_work);
    pthread_mutex_unlock(&symbolizer->lock);
}

void symbolizer_raise_priority(struct symbolizer *symbolizer)
{
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->is_urgent = true;
    if (symbolizer->thread_id)
        os_thread_set_high_priority(symbolizer->thread_id, true);
    pthread_mutex_unlock(&symbolizer->lock);
}

bool symbolizer_wait(struct symbolizer *symbolizer, uint64_t timeout)
{
    symbolizer_wake(symbolizer);
    uint64_t end = os_monotonic_time() + timeout;
    struct timespec deadline = {(time_t)(end / SECOND), (long)(end % SECOND)};
    pthread_mutex_lock(&symbolizer->lock);
    while (symbolizer->unnamed && pthread_cond_clockwait(&symbolizer->is_idle, &symbolizer->lock,
                                                         CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    bool is_done = !symbolizer->unnamed;
    pthread_mutex_unlock(&symbolizer->lock);
    return is_done;
}
