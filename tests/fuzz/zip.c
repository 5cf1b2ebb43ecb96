/* Unpacks every file of an archive. */
#include "format/zip/zip_file.h"
#include "fuzz.h"
#include "os/os.h"

struct counter {
    struct zip_sink sink;
    uint64_t size;
};

static struct error *count(struct zip_sink *sink, const uint8_t *bytes, size_t size)
{
    (void)bytes;
    CONTAINER_OF(sink, struct counter, sink)->size += size;
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FCLOSE FILE *stream = fopen(fuzz_file(data, size), "rb");
    CLEANUP(zip_file_deinit) struct zip_file zip;
    zip_file_has_magic(stream);
    if (!fuzz_succeeds(zip_file_init(&zip, stream)))
        return 0;
    array_each (entry, &zip.entries) {
        struct counter counter = {{count}, 0};
        fuzz_touch(entry->name);
        bool is_unpacked = fuzz_succeeds(zip_file_unpack(&zip, entry, &counter.sink));
        assert(is_unpacked ? counter.size == entry->size : counter.size <= entry->size);
    }
    return 0;
}
