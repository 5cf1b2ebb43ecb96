/* Names .NET's methods. The input has a byte for the bitness, the offsets of some samples in two
 * bytes each, and then the process's memory. */
#include "heap.h"
#include "os/os.h"
#include "runtime/dotnet/dotnet.h"

enum {
    SAMPLES = 4,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    uint8_t word_size = cursor_u8(&input) % 2 ? 8 : 4;
    struct cursor offsets = cursor_slice(&input, SAMPLES * sizeof(uint16_t));
    struct fuzzed_heap heap = fuzz_heap(input, word_size);
    struct runtime_host host = {&heap.process, "dotnet", jit_symbols_create(),
                                .log = &(struct log){fuzz_log}};
    struct runtime *runtime = dotnet_create(&host);
    for (int batch = 0; batch < 2; batch++) {
        runtime->enter(runtime, os_monotonic_time());
        for (struct cursor rest = offsets; rest.left;) {
            struct code_site site = {HEAP_ADDRESS + cursor_u16(&rest),
                                     .module = &(struct module){MODULE_JIT, .path = "[jit]"}};
            uint64_t token = 0;
            runtime->claim(runtime, &site, &token);
            struct frame_name name;
            jit_symbols_look_up(host.names, token, &name);
            fuzz_check_name(&name);
        }
        runtime->poll(runtime);
    }
    runtime->finish(runtime);
    runtime->walker.destroy(&runtime->walker);
    jit_symbols_destroy(host.names);
    return 0;
}
