/* Imports a trace. Whatever comes of it must be a whole recording. */
#include "fuzz.h"
#include "import/import.h"
#include "os/os.h"
#include "recording/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *name = heap_format("fuzz-%d.stackout", getpid());
    AUTO_FREE char *path = os_temporary_path(name);
    const char *trace = fuzz_file(data, size);
    struct import_options options = {&trace, 1, .path = path, .replace = true};
    if (fuzz_succeeds(import_run(&options, &(struct log){fuzz_log}, &(bool){false}))) {
        CLEANUP(recording_deinit) struct recording recording;
        bool is_read = fuzz_succeeds(recording_read(path, NULL, &recording));
        assert(is_read && !recording.damage);
    }
    os_file_remove(path);
    return 0;
}
