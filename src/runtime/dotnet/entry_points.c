/* The structs are those of inc/readytorun.h, vm/readytoruninfo.h and vm/hash.h, in the runtime's
 * src/coreclr. The last two have fields whose size depends on the system, so they are searched. */
#include "runtime/dotnet/entry_points.h"

enum {
    IMPORT_SECTION_SIZE = 20,
    IMPORT_FLAGS = 8,
    IMPORT_SIGNATURES = 12,
    IMPORT_IS_EAGER = 1,
    SIGNATURE_OF_MODULE = 0x011a, /* READYTORUN_FIXUP_Helper, and READYTORUN_HELPER_Module */
    MAX_IMPORT_SECTIONS = 64,
    MAX_EAGER_IMPORTS = 1 << 14,
    /* In words: */
    MAX_INFO_OFFSET = 256,
    MAX_HEADER_OFFSET = 4,
    MAX_COMPOSITE_OFFSET = 8,
    MAX_TABLE_OFFSET = 96,
    BUCKET_SLOTS = 4, /* a bucket has that many keys, and then their values */
    BUCKET_WORDS = 2 * BUCKET_SLOTS,
    MAX_BUCKETS = 1 << 24,
    MAX_PROBES = 1024,
    BUCKETS_TO_RECOGNISE = 64,
    MAX_HANDLERS = 1024,
};

static uint64_t word_at(struct pages *pages, uint64_t address, uint64_t index)
{
    return address ? pages_word(pages, address + index * pages->process->word_size) : 0;
}

/* The runtime writes the Module into one of the cells that it fills when it loads the image. */
static uint64_t find_module(struct pages *pages, const struct precompiled_image *image)
{
    uint32_t count = MIN(image->imports.size / IMPORT_SECTION_SIZE, MAX_IMPORT_SECTIONS);
    for (uint64_t number = 0; number < count; number++) {
        uint64_t section = image->base + image->imports.address + number * IMPORT_SECTION_SIZE;
        if (!(pages_unsigned(pages, section + IMPORT_FLAGS, 2) & IMPORT_IS_EAGER))
            continue;
        uint64_t cells = image->base + pages_unsigned(pages, section, 4);
        uint64_t cell_count = pages_unsigned(pages, section + 4, 4) / pages->process->word_size;
        uint64_t signatures = image->base + pages_unsigned(pages, section + IMPORT_SIGNATURES, 4);
        for (uint64_t cell = 0; cell < MIN(cell_count, MAX_EAGER_IMPORTS); cell++) {
            uint64_t signature = image->base + pages_unsigned(pages, signatures + 4 * cell, 4);
            if (pages_unsigned(pages, signature, 2) == SIGNATURE_OF_MODULE)
                return word_at(pages, cells, cell);
        }
    }
    return 0;
}

/* The ReadyToRunInfo of a whole image has the image's header, and points to itself. */
static bool is_info_of_image(struct pages *pages, uint64_t info, uint64_t field, uint64_t header)
{
    for (uint64_t index = 1; index <= MAX_HEADER_OFFSET; index++) {
        if (word_at(pages, info, index) == header)
            return word_at(pages, info, field) == info;
    }
    return false;
}

/* A module's ReadyToRunInfo begins with the module, and points to that of the whole image, which is
 * another only in a composite one. */
static uint64_t find_info(struct pages *pages, uint64_t module, uint64_t header)
{
    for (uint64_t index = 0; module && index < MAX_INFO_OFFSET; index++) {
        uint64_t own = word_at(pages, module, index);
        if (live_peek_word(pages->process, own) != module)
            continue;
        for (uint64_t field = 1; field <= MAX_COMPOSITE_OFFSET; field++) {
            if (is_info_of_image(pages, word_at(pages, own, field), field, header))
                return word_at(pages, own, field);
        }
    }
    return 0;
}

/* A PtrHashMap uses double hashing. Its first bucket holds only the number of the others. Values
 * are stored halved, and the top bit of a bucket's first says that the search goes on. False if the
 * table cannot be read. */
static bool look_up(struct pages *pages, uint64_t buckets, uint64_t key, uint64_t *value)
{
    uint64_t word_size = pages->process->word_size;
    uint64_t top_bit = 1ULL << (8 * word_size - 1);
    uint64_t count = word_at(pages, buckets, 0);
    *value = 0;
    if (count < 2 || count > MAX_BUCKETS)
        return false;
    uint32_t seed = (uint32_t)(key >> 2);
    uint32_t increment = 1 + ((uint32_t)(key >> 5) + 1) % (uint32_t)(count - 1);
    for (uint64_t probe = 0; probe < count; probe++, seed += increment) {
        uint64_t bucket = buckets + (1 + seed % count) * BUCKET_WORDS * word_size;
        if (probe == MAX_PROBES || pages_at(pages, bucket).left < BUCKET_WORDS * word_size)
            return false;
        for (uint64_t slot = 0; slot < BUCKET_SLOTS; slot++) {
            if (word_at(pages, bucket, slot) == key) {
                *value = (word_at(pages, bucket, BUCKET_SLOTS + slot) & ~top_bit) << 1;
                return *value;
            }
        }
        if (!(word_at(pages, bucket, BUCKET_SLOTS) & top_bit))
            break;
    }
    return true;
}

/* Its first key must lie in the image, and where a search finds it. */
static bool is_table(struct pages *pages, uint64_t buckets, const struct precompiled_image *image)
{
    uint64_t count = live_peek_word(pages->process, buckets);
    if (count > MAX_BUCKETS)
        return false;
    for (uint64_t bucket = 1; bucket <= MIN(count, BUCKETS_TO_RECOGNISE); bucket++) {
        uint64_t key = word_at(pages, buckets, bucket * BUCKET_WORDS);
        uint64_t value;
        if (key)
            return key - image->base < image->size && look_up(pages, buckets, key, &value) && value;
    }
    return false;
}

uint64_t entry_points_locate(struct live_process *process, const struct precompiled_image *image)
{
    CLEANUP(pages_deinit) struct pages pages = {.process = process};
    uint64_t info = find_info(&pages, find_module(&pages, image), image->header);
    for (uint64_t index = MAX_COMPOSITE_OFFSET; info && index < MAX_TABLE_OFFSET; index++) {
        if (is_table(&pages, word_at(&pages, info, index), image))
            return info + index * process->word_size;
    }
    return 0;
}

/* The cold parts of methods come after all others. Sorted pairs give the first cold function of a
 * method, and its hot one. */
static uint32_t hot_part_of(struct pages *pages, const struct precompiled_image *image,
                            uint32_t function)
{
    uint64_t pairs = image->base + image->cold_parts.address;
    uint64_t low = 0;
    for (uint64_t high = image->cold_parts.size / 8; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (pages_unsigned(pages, pairs + 8 * middle, 4) <= function)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (uint32_t)pages_unsigned(pages, pairs + 8 * (low - 1) + 4, 4) : function;
}

/* A method's handlers follow its body, and have no entries. The runtime searches back likewise. */
uint64_t entry_points_method(struct live_process *process, const struct precompiled_image *image,
                             uint32_t function)
{
    CLEANUP(pages_deinit) struct pages pages = {.process = process};
    uint64_t buckets = live_peek_word(process, image->entry_points);
    function = hot_part_of(&pages, image, function);
    uint64_t method = 0;
    for (uint32_t back = 0; !method && back <= MIN(function, MAX_HANDLERS); back++) {
        uint32_t start = precompiled_function_start(&pages, image, function - back);
        if (!start || !look_up(&pages, buckets, image->base + start, &method))
            return 0;
    }
    /* A table that has been replaced by a larger one may have been freed while we read it. */
    return live_peek_word(process, image->entry_points) == buckets ? method : 0;
}
