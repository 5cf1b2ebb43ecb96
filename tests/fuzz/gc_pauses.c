/* Polls the GC counters of a JVM and of Go. The first byte chooses the collector. Each step then
 * stores a value in one of the counters or in any word, and may let time pass and poll. */
#include "../unit/runtime/collector_fixture.h"
#include "fuzz.h"

enum {
    STEP_POLLS = 1,
    STEP_IS_COUNTER = 2,
};

static void check_pauses(struct collector_fixture *made)
{
    for (size_t index = 0; index < MIN(made->count, MAX_KEPT_PAUSES); index++) {
        const struct kept_pause *pause = &made->pauses[index];
        assert(pause->gc.since <= pause->end && pause->end <= made->now);
        assert(pause->gc.weight <= pause->end - pause->gc.since);
    }
    made->count = 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const flags[] = {"UseG1GC", "UseG1GC", "UseZGC", "UseSerialGC"};
    struct cursor input = cursor_over(data, size);
    uint8_t choice = cursor_u8(&input) % COUNT_OF(flags);
    AUTO_FREE struct collector_fixture *made = heap_allocate(1, sizeof(*made));
    collector_fixture_init(made, flags[choice], 3 - choice % 2);
    struct jvm_pauses jvm;
    struct go_pauses go;
    jvm_pauses_init(&jvm, &made->host, &made->vm);
    collector_fixture_attach_go(made, &go);
    while (input.left && !input.failed) {
        uint8_t step = cursor_u8(&input);
        uint16_t place = cursor_u16(&input);
        *(step & STEP_IS_COUNTER ? counter_of(made, place % COUNTER_COUNT)
                                 : &made->words[place % WORD_COUNT]) = cursor_u64(&input);
        if (!(step & STEP_POLLS))
            continue;
        made->now += step * MILLISECOND;
        jvm_pauses_poll(&jvm);
        go_pauses_poll(&go);
        check_pauses(made);
    }
    jvm_pauses_finish(&jvm);
    check_pauses(made);
    return 0;
}
