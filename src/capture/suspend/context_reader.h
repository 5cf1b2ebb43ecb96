/* Gets a thread's registers without waiting for that thread.
 *
 * GetThreadContext queues an APC and waits, without a limit, until the thread has run it. Nothing
 * ends that wait, and a process cannot exit while one of its threads is in it. So the calls are
 * made by threads of another process, the readers: one for each request that is outstanding. */
#pragma once

#include <stdatomic.h>

#include "arch/registers.h"
#include "base/array.h"
#include "capture/suspend/native.h"

enum {
    MAX_READERS = 1024,
};

/* What one reader shares with the sampler. Its handles are those of the readers' process. */
struct reader_slot {
    _Atomic unsigned stage;
    HANDLE reader;
    HANDLE requested;
    HANDLE thread;
    struct registers registers; /* the request sets the word size, and the reply the rest */
};

/* It lies in memory that both processes share. */
struct reader_table {
    HANDLE replied; /* these two events are the readers' handles */
    HANDLE needs_more;
    _Atomic unsigned wanted;
    _Atomic unsigned count;
    struct reader_slot slots[MAX_READERS];
};

/* The readers' process calls this once, on a zeroed table. */
MUST_CHECK bool context_readers_serve(struct reader_table *table);

struct context_reader {
    HANDLE thread;
    HANDLE requested;
    DWORD_PTR affinity; /* 0 for any CPU */
    uint64_t request;   /* the serial number of the one that it serves, or 0 */
};

/* The sampler's side. A zeroed one has no readers. */
struct context_readers {
    HANDLE process; /* borrowed, as the table is */
    struct reader_table *table;
    HANDLE replied; /* is set after each reply */
    HANDLE needs_more;
    ARRAY(struct context_reader) readers;
    size_t outstanding;
    uint64_t serial;
};

struct context_request {
    uint64_t serial; /* 0 if there is none */
    size_t reader;
};

enum context_reply {
    CONTEXT_PENDING,
    CONTEXT_READ,
    CONTEXT_FAILED,
};

void context_readers_connect(struct context_readers *readers, HANDLE process,
                             struct reader_table *table);

/* Every request fails from then on. */
void context_readers_disconnect(struct context_readers *readers);

bool context_readers_are_reading(const struct context_readers *readers);

/* Does all that can be done before the thread is suspended. The reader will run on the CPUs in
 * `affinity`, or with 0 on any. False if none is free. */
MUST_CHECK bool context_request_open(struct context_readers *readers,
                                     struct context_request *request, HANDLE thread,
                                     uint8_t word_size, DWORD_PTR affinity);

void context_request_send(struct context_readers *readers, struct context_request request);

enum context_reply context_request_poll(const struct context_readers *readers,
                                        struct context_request request,
                                        struct registers *registers);

/* Lets the reader of a request that stays pending run on any CPU. True if Windows has queued the
 * request, so that the thread will run its APC before it runs any more of its own code. */
bool context_request_leave_pending(struct context_readers *readers, const struct native *native,
                                   struct context_request request);

/* Accepts a zeroed one, and one that is pending. */
void context_request_close(struct context_readers *readers, struct context_request *request);
