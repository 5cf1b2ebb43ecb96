/* Reads the lock of a blocked .NET thread. The input has a byte for the bitness and one for the
 * version. Two bytes each then give the offsets of a MethodDesc, the stack, the start and the end
 * of a method's frame, and g_dacTable. The process's memory follows. */
#include "heap.h"
#include "model/stack_copy.h"
#include "runtime/dotnet/locks/locks.h"

enum {
    TID = 44,
};

static uint64_t next_address(struct cursor *input)
{
    return HEAP_ADDRESS + cursor_u16(input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    uint8_t word_size = cursor_u8(&input) % 2 ? 8 : 4;
    uint32_t version = cursor_u8(&input) % (DOTNET_NEWEST_VERSION + 2);
    uint64_t method = next_address(&input);
    struct registers registers = {.values[REGISTER_SP] = next_address(&input)};
    struct managed_code code = {.parts.count = 2, .identity.name.module = "Shop.dll"};
    struct managed_frame frame = {next_address(&input), .code = &code};
    frame.end = next_address(&input);
    struct dac_table globals = {.address = next_address(&input), .is_looked_up = true};

    struct fuzzed_heap heap = fuzz_heap(input, word_size);
    struct core_names names = {.reader.pages.process = &heap.process};
    clr_layout_detect(&names.layout, &names.reader, method);
    names.layout.version = version;
    struct clr_locks locks = {&heap.process, version ? &names : NULL, .globals = globals};
    code.identity.name.function = "System.Threading.ReaderWriterLockSlim.WaitOnEvent";
    clr_locks_add_frame(&locks, frame);

    struct stack_segment segment = {HEAP_ADDRESS, input.left, input.next};
    struct stack_copy copy = stack_copy_over(&segment, input.left > 0, 0);
    struct event event = {.tid = TID, .stack = {.registers = &registers, .copy = &copy}};
    struct wait wait = {WAIT_CONDITION, .flags = WAIT_UNFINISHED};
    clr_locks_describe(&locks, &event, &wait);
    assert(wait.owner_tid != TID && (!wait.owner_tid || wait.object));
    fuzz_touch(wait.object ?: "");
    core_names_deinit(&names);
    return 0;
}
