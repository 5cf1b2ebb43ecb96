/* Gives a recording to a command. The input has a byte that chooses the command and one for the
 * filter. Then come chunks, each as a kind, a size and a payload, which get their checksums here;
 * or after a zero, a file as it is. */
#include "agent/upload_batch.h"
#include "cli/commands/commands.h"
#include "fuzz.h"
#include "recording/chunk.h"
#include "recording/layout.h"

static const struct {
    struct error *(*run)(int argc, char **argv);
    const char *flags;
} commands[] = {
    {command_report, "--view=summary"},
    {command_report, "--view=summary --format=json"},
    {command_report, "--view=bottom-up"},
    {command_report, "--view=bottom-up --metric=page-faults --format=csv"},
    {command_report, "--view=top-down --metric=wait --no-idle"},
    {command_report, "--view=callers"},
    {command_report, "--view=modules"},
    {command_report, "--view=threads"},
    {command_report, "--view=lines"},
    {command_report, "--view=shared"},
    {command_report, "--view=waits"},
    {command_report, "--view=locks"},
    {command_report, "--view=io"},
    {command_report, "--view=events"},
    {command_report, "--view=calls"},
    {command_report, "--view=log"},
    {command_export, "--format=folded"},
    {command_export, "--format=folded --metric=calls"},
    {command_export, "--format=pprof"},
    {command_export, "--format=firefox"},
    {command_export, "--format=chrome"},
    {command_export, "--format=callgrind"},
    {command_view, "--no-open"},
    {command_diff, "--all"},
    {command_diff, "--metric=wait --format=html"},
    {command_report, "--view=states"},
    {command_report, "--view=states --format=json"},
    {command_report, "--view=gc"},
    {command_report, "--view=exceptions"},
    {command_report, "--view=bursts"},
    {command_report, "--view=quality"},
    {command_report, "--since=@1700000002"},
};

static const char *const filters[] = {
    "", "--frames=user", "--time=1:3", "--thread=*r*", "--module=libc*", "--function=serve",
};

static void pack(struct cursor input, struct buffer *file)
{
    CLEANUP(chunk_packer_deinit) struct chunk_packer packer = {0};
    buffer_append(file, RECORDING_MAGIC, RECORDING_MAGIC_SIZE);
    buffer_append_u32(file, RECORDING_VERSION);
    for (uint8_t kind; (kind = cursor_u8(&input));) {
        size_t size = cursor_u16(&input);
        size = MIN(size, input.left);
        struct buffer payload = {(uint8_t *)cursor_bytes(&input, size), size, size};
        bool is_packed = chunk_pack(&packer, kind, &payload, 1, file);
        assert(is_packed);
    }
    buffer_append(file, input.next, input.left);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    size_t command = cursor_u8(&input) % COUNT_OF(commands);
    const char *filter = filters[cursor_u8(&input) % COUNT_OF(filters)];
    CLEANUP(buffer_deinit) struct buffer file = {0};
    pack(input, &file);
    char *path = fuzz_file(file.bytes, file.size);
    CLEANUP(upload_batch_deinit) struct upload_batch batch = {0};
    if (commands[command].run == command_export)
        fuzz_succeeds(upload_batch_pack(path, 0, &batch));
    AUTO_FREE char *line = heap_format("fuzz %s %s %s %s --output=/dev/null", path,
                                       commands[command].run == command_diff ? path : "",
                                       commands[command].flags, filter);
    char *words[16] = {0};
    int count = 0;
    for (char *word = strtok(line, " "); word; word = strtok(NULL, " "))
        words[count++] = word;
    fuzz_succeeds(commands[command].run(count, words));
    return 0;
}
