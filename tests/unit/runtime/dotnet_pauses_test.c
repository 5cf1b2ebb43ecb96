/* .NET's pauses, from a model of the collector whose steps are those of gc.cpp. */
#include "../unit.h"
#include "model/gc.h"
#include "os/os.h"
#include "runtime/dotnet/counters/gc_pauses.h"

enum {
    BASE = 0x10000,
    SIZE = 0x4000,
    /* Offsets, in an order that no linker has: */
    TOTAL = 0x1008,
    START = 0x1100,
    END = 0x1210,
    SUSPENDED = 0x1218,
    EPHEMERAL = 0x3000,
    FULL = 0x200,
    BACKGROUND = 0x2000,
    MAX_EVENTS = 16,
};

struct collector {
    struct live_process process;
    struct host clock;
    struct event_sink sink;
    struct runtime_host host;
    struct gc_pauses pauses;
    uint8_t memory[SIZE];
    uint64_t now; /* microseconds */
    uint64_t index;
    struct event events[MAX_EVENTS];
    size_t count;
    bool is_unreadable;
};

static enum memory_status read_memory(struct target_memory *memory, uint64_t address, void *into,
                                      size_t size)
{
    memcpy(into, CONTAINER_OF(memory, struct collector, process.memory)->memory + (address - BASE),
           size);
    return MEMORY_OK;
}

static uint64_t now(struct host *host)
{
    return CONTAINER_OF(host, struct collector, clock)->now * MICROSECOND;
}

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct collector *self = CONTAINER_OF(sink, struct collector, sink);
    self->is_unreadable |= event->gc.flags & GC_IS_UNREADABLE;
    assert_true(self->count < MAX_EVENTS);
    if (!(event->gc.flags & GC_IS_MARK))
        self->events[self->count++] = *event;
}

static uint64_t get(const struct collector *self, size_t offset)
{
    uint64_t value;
    memcpy(&value, self->memory + offset, sizeof(value));
    return value;
}

static void set(struct collector *self, size_t offset, uint64_t value)
{
    memcpy(self->memory + offset, &value, sizeof(value));
}

static void set_field(struct collector *self, size_t record, size_t field, uint64_t value)
{
    memcpy(self->memory + record + field * self->process.word_size, &value,
           self->process.word_size);
}

static void end_pause(struct collector *self, size_t record, size_t which)
{
    uint64_t length = self->now - get(self, SUSPENDED);
    set_field(self, record, 5 + which, length);
    set(self, TOTAL, get(self, TOTAL) + length);
}

static void end_collection(struct collector *self, size_t record, uint8_t generation)
{
    set(self, END, self->now);
    float percentage =
        (float)((double)get(self, TOTAL) / (double)(self->now - get(self, START)) * 100);
    size_t word_size = self->process.word_size;
    memcpy(self->memory + record + 7 * word_size, &percentage, sizeof(percentage));
    set_field(self, record, 10, 5000);
    set_field(self, record, 18, 70000);
    set_field(self, record, 28, 75000);
    self->memory[record + 30 * word_size + 4] = generation;
    self->memory[record + 30 * word_size + 6] = record == BACKGROUND;
}

/* Returns the pause's start. */
static uint64_t suspend(struct collector *self, uint64_t length)
{
    set(self, SUSPENDED, self->now += 100);
    self->now += length;
    return self->now - length;
}

static void finish_blocking(struct collector *self, uint8_t generation)
{
    size_t record = generation == 2 ? FULL : EPHEMERAL;
    set_field(self, record, 0, ++self->index);
    end_pause(self, record, 0);
    end_collection(self, record, generation);
}

static uint64_t collect(struct collector *self, uint8_t generation, uint64_t length)
{
    uint64_t start = suspend(self, length);
    finish_blocking(self, generation);
    return start;
}

static size_t poll_pauses(struct collector *self)
{
    self->count = 0;
    self->now += 50000;
    gc_pauses_poll(&self->pauses, false, false);
    return self->count;
}

/* The process has run for 100 days, and has collected before if it is `used`. */
static void start(struct collector *self, uint8_t word_size, bool is_used)
{
    *self =
        (struct collector){{{.read = read_memory}, .word_size = word_size, .host = &self->clock},
                           {.now = now},
                           {on_event},
                           {&self->process, .events = &self->sink},
                           .now = 7000000};
    for (size_t offset = 0x800; offset < 0x1800; offset += 16)
        set(self, offset, offset * offset);
    set(self, END, 0);
    set(self, START, self->now);
    self->now += 100ULL * 24 * 3600 * 1000000;
    if (is_used) {
        set(self, TOTAL, 90000000000);
        collect(self, 0, 777);
    }
    self->now += 1000000;
    gc_pauses_init(&self->pauses, &self->host, (struct image_part){BASE, SIZE});
}

static void expect(const struct collector *self, size_t index, uint64_t start, uint64_t length,
                   const char *label)
{
    const struct gc_event *pause = &self->events[index].gc;
    assert_int_equal(pause->weight, length * MICROSECOND);
    assert_int_equal(pause->flags, start ? 0 : GC_IS_SUM);
    assert_string_equal(pause->label ?: "", label);
    if (start)
        assert_int_equal(pause->since, start * MICROSECOND);
}

UNIT_TEST(the_first_pause_after_the_attach_is_exact)
{
    for (int variant = 0; variant < 4; variant++) {
        struct collector self;
        start(&self, variant % 2 ? 4 : 8, variant / 2);
        assert_int_equal(poll_pauses(&self), 0);
        uint64_t began = collect(&self, 1, 1234);
        assert_int_equal(poll_pauses(&self), 1);
        expect(&self, 0, began, 1234, "gen 1");
        began = collect(&self, 2, 20000);
        assert_int_equal(poll_pauses(&self), 1);
        expect(&self, 0, began, 20000, "gen 2");
        assert_int_equal(poll_pauses(&self), 0);
        gc_pauses_deinit(&self.pauses);
    }
}

UNIT_TEST(collections_whose_records_were_replaced_become_a_sum)
{
    struct collector self;
    start(&self, 8, true);
    collect(&self, 0, 100);
    collect(&self, 1, 200);
    collect(&self, 0, 300);
    uint64_t began = collect(&self, 0, 400);
    assert_int_equal(poll_pauses(&self), 2);
    expect(&self, 0, began, 400, "gen 0");
    expect(&self, 1, 0, 600, "");
    assert_int_equal(self.events[1].gc.count, 3);
    gc_pauses_deinit(&self.pauses);
}

UNIT_TEST(a_pause_that_spans_a_poll_keeps_its_start)
{
    struct collector self;
    start(&self, 8, true);
    collect(&self, 2, 100);
    poll_pauses(&self);
    uint64_t first = suspend(&self, 10);
    assert_int_equal(poll_pauses(&self), 0);
    finish_blocking(&self, 2);
    uint64_t second = collect(&self, 0, 300);
    assert_int_equal(poll_pauses(&self), 2);
    expect(&self, 0, second, 300, "gen 0");
    expect(&self, 1, first, 50010, "gen 2");
    gc_pauses_deinit(&self.pauses);
}

UNIT_TEST(each_pause_of_a_background_collection_is_reported_once)
{
    struct collector self;
    start(&self, 8, true);
    collect(&self, 0, 100);
    poll_pauses(&self);
    for (uint64_t round = 0; round < 2; round++) {
        const char *label = round ? "gen 2, background" : "";
        set_field(&self, BACKGROUND, 0, ++self.index);
        uint64_t began = suspend(&self, 500 + round);
        end_pause(&self, BACKGROUND, 0);
        assert_int_equal(poll_pauses(&self), 1);
        expect(&self, 0, began, 500 + round, label);
        began = suspend(&self, 60 + round);
        end_pause(&self, BACKGROUND, 1);
        assert_int_equal(poll_pauses(&self), 1);
        expect(&self, 0, began, 60 + round, label);
        end_collection(&self, BACKGROUND, 2);
        assert_int_equal(poll_pauses(&self), 0);
    }
    gc_pauses_deinit(&self.pauses);
}

UNIT_TEST(a_collector_on_another_clock_is_said_to_be_unreadable)
{
    struct collector self;
    start(&self, 8, true);
    self.now += 9000000;
    collect(&self, 0, 100);
    self.now -= 9000000;
    for (int turn = 0; turn < 100; turn++)
        assert_int_equal(poll_pauses(&self), 0);
    assert_true(self.is_unreadable);
    gc_pauses_deinit(&self.pauses);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_pause_after_the_attach_is_exact),
        cmocka_unit_test(collections_whose_records_were_replaced_become_a_sum),
        cmocka_unit_test(a_pause_that_spans_a_poll_keeps_its_start),
        cmocka_unit_test(each_pause_of_a_background_collection_is_reported_once),
        cmocka_unit_test(a_collector_on_another_clock_is_said_to_be_unreadable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
