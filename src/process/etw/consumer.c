#include "process/etw/consumer.h"

#include <pthread.h>

enum {
    WAKEUP_BYTES = 1 << 20,
    MAX_QUEUE_BYTES = 32 << 20,
};

struct etw_consumer {
    const struct etw_calls *calls;
    EVENT_TRACE_LOGFILEW source;
    TRACEHANDLE trace;
    pthread_t thread;
    SRWLOCK lock;
    CONDITION_VARIABLE changed;
    struct buffer queue; /* each record, and then its payload */
    bool is_unlimited;
    bool has_ended;
    ULONG status;
};

static void WINAPI on_record(EVENT_RECORD *event)
{
    struct etw_consumer *self = event->UserContext;
    const EVENT_HEADER *header = &event->EventHeader;
    struct etw_record record = {
        .id = header->Flags & EVENT_HEADER_FLAG_CLASSIC_HEADER ? 0 : header->EventDescriptor.Id,
        .opcode = header->EventDescriptor.Opcode,
        .version = header->EventDescriptor.Version,
        .pointer_size = header->Flags & EVENT_HEADER_FLAG_32_BIT_HEADER ? 4 : 8,
        .cpu = (uint16_t)GetEventProcessorIndex(event),
        .pid = header->ProcessId,
        .tid = header->ThreadId,
        .timestamp = (uint64_t)header->TimeStamp.QuadPart,
        .size = event->UserDataLength,
    };
    memcpy(&record.provider, &header->ProviderId, sizeof(record.provider));

    AcquireSRWLockExclusive(&self->lock);
    while (self->queue.size >= MAX_QUEUE_BYTES && !self->is_unlimited)
        SleepConditionVariableSRW(&self->changed, &self->lock, INFINITE, 0);
    buffer_append(&self->queue, &record, sizeof(record));
    buffer_append(&self->queue, event->UserData, record.size);
    if (self->queue.size >= WAKEUP_BYTES)
        WakeAllConditionVariable(&self->changed);
    ReleaseSRWLockExclusive(&self->lock);
}

static void *consume(void *argument)
{
    struct etw_consumer *self = argument;
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_HIGHEST);
    ULONG status = self->calls->process(&self->trace, 1, NULL, NULL);
    AcquireSRWLockExclusive(&self->lock);
    self->status = status;
    self->has_ended = true;
    WakeAllConditionVariable(&self->changed);
    ReleaseSRWLockExclusive(&self->lock);
    return NULL;
}

static void release(struct etw_consumer *self)
{
    buffer_deinit(&self->queue);
    free(self->source.LoggerName);
    free(self);
}

struct error *etw_consumer_create(const struct etw_calls *calls, const wchar_t *session,
                                  struct etw_consumer **consumer)
{
    struct etw_consumer *self = heap_allocate(1, sizeof(*self));
    self->calls = calls;
    self->source.LoggerName = heap_allocate(wcslen(session) + 1, sizeof(*session));
    memcpy(self->source.LoggerName, session, wcslen(session) * sizeof(*session));
    self->source.ProcessTraceMode = PROCESS_TRACE_MODE_REAL_TIME | PROCESS_TRACE_MODE_EVENT_RECORD |
                                    PROCESS_TRACE_MODE_RAW_TIMESTAMP;
    self->source.EventRecordCallback = on_record;
    self->source.Context = self;
    self->trace = calls->open(&self->source);
    bool is_open = self->trace != UINT64_MAX;
    if (is_open && !pthread_create(&self->thread, NULL, consume, self)) {
        *consumer = self;
        return NULL;
    }
    struct error *error = api_error(GetLastError(), "listening to the trace session");
    if (is_open)
        calls->close(self->trace);
    release(self);
    return error;
}

void etw_consumer_destroy(struct etw_consumer *self)
{
    if (!self)
        return;
    etw_consumer_prepare_stop(self);
    self->calls->close(self->trace);
    pthread_join(self->thread, NULL);
    release(self);
}

bool etw_consumer_take(struct etw_consumer *self, uint64_t timeout, struct buffer *batch,
                       ULONG *status)
{
    AcquireSRWLockExclusive(&self->lock);
    if (self->queue.size < WAKEUP_BYTES && !self->has_ended)
        SleepConditionVariableSRW(&self->changed, &self->lock, api_milliseconds(timeout), 0);
    buffer_append(batch, self->queue.bytes, self->queue.size);
    self->queue.size = 0;
    *status = self->status;
    bool is_running = !self->has_ended;
    WakeAllConditionVariable(&self->changed);
    ReleaseSRWLockExclusive(&self->lock);
    return is_running;
}

void etw_consumer_prepare_stop(struct etw_consumer *self)
{
    AcquireSRWLockExclusive(&self->lock);
    self->is_unlimited = true;
    WakeAllConditionVariable(&self->changed);
    ReleaseSRWLockExclusive(&self->lock);
}

bool etw_batch_next(struct cursor *batch, struct etw_record *record)
{
    const uint8_t *bytes = cursor_bytes(batch, sizeof(*record));
    if (!bytes)
        return false;
    memcpy(record, bytes, sizeof(*record));
    record->payload = cursor_bytes(batch, record->size);
    return true;
}

size_t etw_batch_decode(const struct buffer *batch, struct etw_decoder *decoder)
{
    size_t count = 0;
    struct cursor rest = cursor_over(batch->bytes, batch->size);
    for (struct etw_record record; etw_batch_next(&rest, &record); count++)
        etw_decoder_feed(decoder, &record);
    return count;
}

struct etw_clock etw_live_clock(void)
{
    LARGE_INTEGER frequency;
    QueryPerformanceFrequency(&frequency);
    return (struct etw_clock){.ticks_per_second = (uint64_t)frequency.QuadPart};
}

uint64_t etw_live_ticks(void)
{
    LARGE_INTEGER ticks;
    QueryPerformanceCounter(&ticks);
    return (uint64_t)ticks.QuadPart;
}
