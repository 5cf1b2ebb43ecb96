#include "capture/suspend/context_reader.h"

#include <pthread.h>

#include "arch/windows/thread_context.h"

enum {
    EXTRA_READERS = 2,
};

enum {
    STAGE_IDLE,
    STAGE_OPEN,
    STAGE_REQUESTED,
    STAGE_READING,
    STAGE_REPLIED,
};

struct reader {
    struct reader_slot *slot;
    HANDLE replied;
};

static void *read_contexts(void *argument)
{
    AUTO_FREE struct reader *self = argument;
    struct reader_slot *slot = self->slot;
    while (WaitForSingleObject(slot->requested, INFINITE) == WAIT_OBJECT_0) {
        if (!atomic_compare_exchange_strong(&slot->stage, &(unsigned){STAGE_REQUESTED},
                                            STAGE_READING))
            continue;
        AUTO_HANDLE HANDLE thread = slot->thread;
        slot->registers = thread_context_read(thread, slot->registers.word_size);
        slot->stage = STAGE_REPLIED;
        SetEvent(self->replied);
    }
    return NULL;
}

static bool add_reader(struct reader_table *table)
{
    struct reader_slot *slot = &table->slots[table->count];
    struct reader *reader = heap_allocate(1, sizeof(*reader));
    *reader = (struct reader){slot, table->replied};
    slot->requested = slot->requested ?: CreateEventW(NULL, FALSE, FALSE, NULL);
    if (!slot->requested || pthread_create(&slot->reader, NULL, read_contexts, reader)) {
        free(reader);
        return false;
    }
    /* A suspended thread waits for as long as its reader does. */
    SetThreadPriority(slot->reader, THREAD_PRIORITY_TIME_CRITICAL);
    table->count++;
    return true;
}

static bool add_wanted(struct reader_table *table)
{
    while (table->count < MIN(table->wanted, (unsigned)MAX_READERS)) {
        if (!add_reader(table))
            return false;
    }
    return true;
}

static void *add_on_demand(void *argument)
{
    struct reader_table *table = argument;
    while (WaitForSingleObject(table->needs_more, INFINITE) == WAIT_OBJECT_0)
        add_wanted(table);
    return NULL;
}

bool context_readers_serve(struct reader_table *table)
{
    table->replied = CreateEventW(NULL, FALSE, FALSE, NULL);
    table->needs_more = CreateEventW(NULL, FALSE, FALSE, NULL);
    table->wanted = 1 + EXTRA_READERS;
    AUTO_HANDLE pthread_t thread = NULL;
    return table->replied && table->needs_more && add_wanted(table) &&
           pthread_create(&thread, NULL, add_on_demand, table) == 0;
}

void context_readers_connect(struct context_readers *readers, HANDLE process,
                             struct reader_table *table)
{
    readers->process = process;
    readers->table = table;
    readers->replied = native_take_handle(readers->process, table->replied);
    readers->needs_more = native_take_handle(readers->process, table->needs_more);
}

void context_readers_disconnect(struct context_readers *readers)
{
    array_each (reader, &readers->readers) {
        api_close_pointer(&reader->thread);
        api_close_pointer(&reader->requested);
    }
    array_deinit(&readers->readers);
    api_close_pointer(&readers->replied);
    api_close_pointer(&readers->needs_more);
    *readers = (struct context_readers){.serial = readers->serial};
}

bool context_readers_are_reading(const struct context_readers *readers)
{
    for (size_t index = 0; index < readers->readers.count; index++) {
        if (readers->table->slots[index].stage == STAGE_READING)
            return true;
    }
    return false;
}

static bool is_free(const struct context_readers *readers, size_t index)
{
    return !readers->readers.items[index].request &&
           readers->table->slots[index].stage != STAGE_READING;
}

static bool find_free(struct context_readers *readers, size_t *index)
{
    struct reader_table *table = readers->table;
    for (*index = 0; *index < readers->readers.count; ++*index) {
        if (is_free(readers, *index))
            return true;
    }
    table->wanted = *index + 1 + EXTRA_READERS;
    SetEvent(readers->needs_more);
    if (*index >= MIN(table->count, (unsigned)MAX_READERS))
        return false;
    const struct reader_slot *slot = &table->slots[*index];
    array_push(&readers->readers,
               (struct context_reader){native_take_handle(readers->process, slot->reader),
                                       .requested =
                                           native_take_handle(readers->process, slot->requested)});
    return true;
}

static void pin(struct context_reader *reader, DWORD_PTR affinity)
{
    if (reader->affinity != affinity)
        SetThreadAffinityMask(reader->thread, affinity ?: native_own_cpus());
    reader->affinity = affinity;
}

bool context_request_open(struct context_readers *readers, struct context_request *request,
                          HANDLE thread, uint8_t word_size, DWORD_PTR affinity)
{
    size_t index;
    if (!readers->table || !find_free(readers, &index))
        return false;
    struct reader_slot *slot = &readers->table->slots[index];
    if (!DuplicateHandle(GetCurrentProcess(), thread, readers->process, &slot->thread,
                         THREAD_GET_CONTEXT | THREAD_QUERY_INFORMATION, FALSE, 0))
        return false;
    slot->registers.word_size = word_size;
    slot->stage = STAGE_OPEN;
    struct context_reader *reader = &readers->readers.items[index];
    pin(reader, affinity);
    reader->request = ++readers->serial;
    readers->outstanding++;
    *request = (struct context_request){reader->request, index};
    return true;
}

/* NULL if the request was made of a process that has gone. */
static struct reader_slot *slot_of(const struct context_readers *readers,
                                   struct context_request request)
{
    bool is_current = request.serial && request.reader < readers->readers.count &&
                      readers->readers.items[request.reader].request == request.serial;
    return is_current ? &readers->table->slots[request.reader] : NULL;
}

void context_request_send(struct context_readers *readers, struct context_request request)
{
    readers->table->slots[request.reader].stage = STAGE_REQUESTED;
    SetEvent(readers->readers.items[request.reader].requested);
}

enum context_reply context_request_poll(const struct context_readers *readers,
                                        struct context_request request, struct registers *registers)
{
    const struct reader_slot *slot = slot_of(readers, request);
    if (slot && slot->stage != STAGE_REPLIED)
        return CONTEXT_PENDING;
    if (!slot || !slot->registers.known)
        return CONTEXT_FAILED;
    *registers = slot->registers;
    return CONTEXT_READ;
}

bool context_request_leave_pending(struct context_readers *readers, const struct native *native,
                                   struct context_request request)
{
    const struct reader_slot *slot = &readers->table->slots[request.reader];
    struct context_reader *reader = &readers->readers.items[request.reader];
    pin(reader, 0);
    return slot->stage == STAGE_REPLIED ||
           (slot->stage == STAGE_READING &&
            native_is_blocked_on(native, reader->thread, slot->thread));
}

void context_request_close(struct context_readers *readers, struct context_request *request)
{
    struct reader_slot *slot = slot_of(readers, *request);
    if (slot) {
        /* A reader closes the handle of each request that it takes up. */
        if (slot->stage == STAGE_OPEN ||
            atomic_compare_exchange_strong(&slot->stage, &(unsigned){STAGE_REQUESTED}, STAGE_IDLE))
            DuplicateHandle(readers->process, slot->thread, NULL, NULL, 0, FALSE,
                            DUPLICATE_CLOSE_SOURCE);
        readers->readers.items[request->reader].request = 0;
        readers->outstanding--;
    }
    *request = (struct context_request){0};
}
