/* Reads .NET's GC pauses and its count of exceptions. The input has a byte for the bitness, and
 * then the process's memory at two times. Each starts with the headers of the runtime's binary, or
 * else is all taken for its constants and variables. */
#include "heap.h"
#include "os/os.h"
#include "runtime/dotnet/counters/counters.h"

enum {
    NOW = 100, /* seconds */
};

static uint64_t now(struct host *host)
{
    (void)host;
    return NOW * SECOND;
}

static void check_report(struct event_sink *sink, const struct event *event)
{
    (void)sink;
    if (event->kind == EVENT_GC_PAUSE && event->gc.since > event->time)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    uint8_t word_size = cursor_u8(&input) % 2 ? 8 : 4;
    struct cursor before = cursor_slice(&input, input.left / 2);
    struct fuzzed_heap heap = fuzz_heap(before, word_size);
    heap.process.host = &(struct host){.now = now};
    struct runtime_host host = {&heap.process, "dotnet",
                                .events = &(struct event_sink){check_report}};
    struct loaded_image image = loaded_image_at(&heap.process, HEAP_ADDRESS);
    struct image_part all = {HEAP_ADDRESS, before.left / 8 * 8};
    if (!image.all.size)
        image = (struct loaded_image){all, all, all};
    struct clr_counters counters;
    clr_counters_init_in(&counters, &host, &image, &image);
    for (int turn = 0; turn < 4; turn++) {
        heap.bytes = turn % 2 ? before : input;
        clr_counters_poll(&counters, false, turn % 2 == 0);
    }
    clr_counters_deinit(&counters);
    return 0;
}
