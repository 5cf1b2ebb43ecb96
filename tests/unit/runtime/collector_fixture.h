/* A made-up process with the counters of a JVM and the memstats of Go, and a clock that is set by
 * hand. It keeps the pauses that are reported about it. */
#pragma once

#include <stdio.h>

#include "model/gc.h"
#include "runtime/go/pauses.h"
#include "runtime/hotspot/counters/jvm_pauses.h"

#define JVM_START (500 * SECOND + 123456)

/* The positions of words in its memory. */
enum {
    MEMORY_ADDRESS = 1 << 20,
    INTERRUPT_TIME_ADDRESS = 0x7ffe0008,
    WORD_COUNTERS = 0, /* static variables first */
    WORD_HEAP,
    WORD_FLAGS,
    WORD_FLAG_COUNT,
    WORD_START_TIME,
    WORD_COLLECTIONS, /* the heap's fields */
    WORD_IS_IN_PAUSE,
    WORD_FLAG_NAME,
    WORD_FLAG_ADDRESS,
    WORD_FLAG_VALUE,
    WORD_FLAG_TEXT,
    WORD_PERF_DATA = 16,
    WORD_MEMSTATS = 512,
    WORD_GO_CYCLES = WORD_MEMSTATS + 2 + 2 * GO_PAUSE_RING_SIZE,
    WORD_GO_CLOCK,
    WORD_COUNT = 2048,
    ENTRY_WORDS = 16,
    ENTRY_VALUE = 8,
    MAX_KEPT_PAUSES = 512,
};

/* Each collector has these four, in this order. */
enum {
    BEGUN,
    TOTAL,
    ENTRY,
    EXIT
};

enum counter {
    FREQUENCY = 4 * JVM_COLLECTORS,
    STARTED,
    SAFEPOINTS,
    SAFEPOINT_TIME,
    SYNC_TIME,
    LAST_CAUSE,
    COUNTER_COUNT,
};

struct kept_pause {
    uint64_t end;
    struct gc_event gc;
    char label[80];
};

struct collector_fixture {
    struct live_process process;
    struct host clock;
    struct event_sink sink;
    struct runtime_host host;
    struct vm vm;
    uint64_t now;
    uint64_t interrupt_time; /* in Windows' KUSER_SHARED_DATA */
    uint64_t words[WORD_COUNT];
    struct kept_pause pauses[MAX_KEPT_PAUSES]; /* the first is the mark */
    size_t count;
};

static inline uint64_t address_of_word(size_t word)
{
    return MEMORY_ADDRESS + word * sizeof(uint64_t);
}

static inline uint64_t *counter_of(struct collector_fixture *self, size_t counter)
{
    return &self->words[WORD_PERF_DATA + (counter + 1) * ENTRY_WORDS + ENTRY_VALUE];
}

static inline enum memory_status read_words(struct target_memory *memory, uint64_t address,
                                            void *into, size_t size)
{
    struct collector_fixture *self = CONTAINER_OF(memory, struct collector_fixture, process.memory);
    if (address == INTERRUPT_TIME_ADDRESS && size == sizeof(self->interrupt_time)) {
        memcpy(into, &self->interrupt_time, size);
        return MEMORY_OK;
    }
    uint64_t offset = address - MEMORY_ADDRESS;
    if (offset > sizeof(self->words) || size > sizeof(self->words) - offset)
        return MEMORY_UNREADABLE;
    memcpy(into, (const uint8_t *)self->words + offset, size);
    return MEMORY_OK;
}

static inline uint64_t read_set_clock(struct host *host)
{
    return CONTAINER_OF(host, struct collector_fixture, clock)->now;
}

static inline void keep_pause(struct event_sink *sink, const struct event *event)
{
    struct collector_fixture *self = CONTAINER_OF(sink, struct collector_fixture, sink);
    struct kept_pause *kept = &self->pauses[self->count++ % MAX_KEPT_PAUSES];
    *kept = (struct kept_pause){event->time, event->gc, ""};
    snprintf(kept->label, sizeof(kept->label), "%s", event->gc.label ?: "");
}

/* PerfDataPrologue and PerfDataEntry, in OpenJDK's src/hotspot/share/runtime/perfMemory.hpp. */
static inline void write_perf_data(struct collector_fixture *self, size_t collectors)
{
    static const char *const parts[] = {"invocations", "time", "lastEntryTime", "lastExitTime"};
    static const char *const others[] = {"sun.os.hrt.frequency",     "sun.rt.vmInitDoneTime",
                                         "sun.rt.safepoints",        "sun.rt.safepointTime",
                                         "sun.rt.safepointSyncTime", "sun.gc.lastCause"};
    enum {
        ENTRY_BYTES = ENTRY_WORDS * 8,
        NAME_OFFSET = 24,
        NAME_BYTES = 40
    };
    uint64_t *prologue = &self->words[WORD_PERF_DATA];
    prologue[1] = (uint64_t)(COUNTER_COUNT + 1) * ENTRY_BYTES;
    prologue[3] = ENTRY_BYTES;
    for (size_t counter = 0; counter < COUNTER_COUNT; counter++) {
        uint64_t *entry = counter_of(self, counter) - ENTRY_VALUE;
        entry[0] = (uint64_t)NAME_OFFSET << 32 | ENTRY_BYTES;
        entry[2] = (uint64_t)ENTRY_VALUE * 8;
        char *name = (char *)entry + NAME_OFFSET;
        if (counter >= FREQUENCY)
            snprintf(name, NAME_BYTES, "%s", others[counter - FREQUENCY]);
        else if (counter / 4 < collectors)
            snprintf(name, NAME_BYTES, "sun.gc.collector.%zu.%s", counter / 4, parts[counter % 4]);
    }
    *counter_of(self, FREQUENCY) = SECOND;
    *counter_of(self, STARTED) = 1;
    snprintf((char *)counter_of(self, LAST_CAUSE), NAME_BYTES, "Allocation Failure");
}

/* The JVM has run for ten seconds, with that flag on and that many collectors. */
static inline void collector_fixture_init(struct collector_fixture *self, const char *flag,
                                          size_t collectors)
{
    memset(self, 0, sizeof(*self));
    self->process =
        (struct live_process){{.read = read_words}, .word_size = 8, .host = &self->clock};
    self->clock.now = read_set_clock;
    self->sink.on_event = keep_pause;
    self->host = (struct runtime_host){&self->process, .events = &self->sink, .pid = 7};
    self->now = JVM_START + 10 * SECOND;
#define STATIC(word) {address_of_word(word), 8}
    self->vm = (struct vm){&self->process, .word_size = 8,
                           .layout = {.interpreter = STATIC(WORD_COUNTERS),
                                      .counters = STATIC(WORD_COUNTERS),
                                      .java_heap = STATIC(WORD_HEAP),
                                      .collections = {0, 4},
                                      .is_in_pause = {8, 1},
                                      .flags = STATIC(WORD_FLAGS),
                                      .flag_count = STATIC(WORD_FLAG_COUNT),
                                      .flag_name = {0, 8},
                                      .flag_address = {8, 8}}};
#undef STATIC
    self->words[WORD_COUNTERS] = address_of_word(WORD_PERF_DATA);
    self->words[WORD_HEAP] = address_of_word(WORD_COLLECTIONS);
    self->words[WORD_FLAGS] = address_of_word(WORD_FLAG_NAME);
    self->words[WORD_FLAG_COUNT] = self->words[WORD_FLAG_VALUE] = 1;
    self->words[WORD_START_TIME] = JVM_START;
    self->words[WORD_FLAG_NAME] = address_of_word(WORD_FLAG_TEXT);
    self->words[WORD_FLAG_ADDRESS] = address_of_word(WORD_FLAG_VALUE);
    snprintf((char *)&self->words[WORD_FLAG_TEXT], 32, "%s", flag);
    write_perf_data(self, collectors);
}

static inline void collector_fixture_attach_go(struct collector_fixture *self,
                                               struct go_pauses *pauses)
{
    struct go_binary binary = {
        .memstats = {address_of_word(WORD_MEMSTATS), address_of_word(WORD_GO_CLOCK)}};
    go_pauses_init(pauses, &self->host, &binary);
}
