/* The format is that of readytorun-format.md, in dotnet/runtime's docs/design/coreclr/botr. */
#include "runtime/dotnet/precompiled.h"

#include "base/glob.h"

enum {
    PAGE_BYTES = 4096,
    DOS_MAGIC = 0x5a4d,
    MAX_SHIFT_OFFSET = 1 << 20,
    ALLOCATION_BYTES = 64 << 10, /* anonymous memory is reserved at multiples of this */
    MAX_ANONYMOUS_IMAGE = 64 << 20,
    BUNDLE_ALIGNMENT = 16,
    MAX_PAGES_KEPT = 128,
    CLR_NATIVE_HEADER = 64,  /* ManagedNativeHeader, in the CLI header: ECMA-335, II.25.3.3 */
    EXPORT_ADDRESSES = 28,   /* AddressOfFunctions, in IMAGE_EXPORT_DIRECTORY */
    HEADER_MAGIC = 0x525452, /* "RTR" */
    MAX_SECTIONS = 64,
    /* ImportSections, RuntimeFunctions and HotColdMap, in src/coreclr/inc/readytorun.h: */
    SECTION_IMPORTS = 101,
    SECTION_FUNCTIONS = 102,
    SECTION_COLD_PARTS = 120,
};

/* For the table of entry points. The structs are those of inc/readytorun.h, vm/readytoruninfo.h and
 * vm/hash.h, in src/coreclr. The last two have fields whose size depends on the system, so they are
 * searched. */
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

/* A composite image holds the code of many assemblies and is none itself. It exports its header. */
static uint64_t find_header(struct pages *pages, uint64_t base, const struct pe_file *file)
{
    struct pe_range clr = file->directories[PE_DIRECTORY_CLR];
    struct pe_range exports = file->directories[PE_DIRECTORY_EXPORT];
    if (clr.size)
        return base + pages_unsigned(pages, base + clr.address + CLR_NATIVE_HEADER, 4);
    if (!exports.size)
        return 0;
    uint64_t addresses = pages_unsigned(pages, base + exports.address + EXPORT_ADDRESSES, 4);
    return base + pages_unsigned(pages, base + addresses, 4);
}

static struct precompiled_image read_sections(struct pages *pages, uint64_t base,
                                              const struct pe_file *file)
{
    struct precompiled_image image = {base, file->stamp.size,
                                      .header = find_header(pages, base, file)};
    struct cursor header = pages_at(pages, image.header);
    if (cursor_u32(&header) != HEADER_MAGIC)
        return (struct precompiled_image){0};
    cursor_u64(&header);
    for (uint32_t left = MIN(cursor_u32(&header), MAX_SECTIONS); left; left--) {
        uint32_t kind = cursor_u32(&header);
        struct pe_range range = {.address = cursor_u32(&header)};
        range.size = cursor_u32(&header);
        if (kind == SECTION_IMPORTS)
            image.imports = range;
        else if (kind == SECTION_FUNCTIONS)
            image.functions = range;
        else if (kind == SECTION_COLD_PARTS)
            image.cold_parts = range;
    }
    return image;
}

static bool read_headers(struct live_process *process, uint64_t base, struct pe_file *file)
{
    uint8_t bytes[PAGE_BYTES];
    if (live_peek(process, base, sizeof(uint16_t)) != DOS_MAGIC ||
        !live_read(process, base, bytes, sizeof(bytes)))
        return false;
    struct error *error = pe_file_parse(bytes, sizeof(bytes), PE_LAYOUT_MEMORY, file);
    error_free(error);
    file->bytes = NULL;
    file->pdb_path = NULL;
    return !error;
}

/* On Linux the offset is one in the file, whose sections the runtime maps further apart. */
static struct precompiled_image read_mapped(struct pages *pages, const struct code_site *site)
{
    bool is_file_offset = !module_is_pe(site->module);
    uint64_t highest = site->address - site->offset;
    for (uint64_t shift = 0; shift <= (is_file_offset ? MAX_SHIFT_OFFSET : 0);
         shift += PAGE_BYTES) {
        uint64_t base = highest - shift;
        struct pe_file file;
        if (!read_headers(pages->process, base, &file))
            continue;
        uint32_t address = (uint32_t)(site->address - base);
        const struct pe_section *section = pe_file_section(&file, address);
        /* The mapping of the first section starts with the headers too. */
        if (!section || (is_file_offset &&
                         address - section->range.address + section->file_offset != site->offset))
            continue;
        struct precompiled_image image = read_sections(pages, base, &file);
        if (image.base)
            return image;
    }
    return (struct precompiled_image){0};
}

/* An image from a single-file bundle keeps the place in a page that it has in the file: see
 * LoadImageByMappingParts in vm/peimagelayout.cpp, and MAPmapPEFile in pal/src/map/map.cpp. */
static struct precompiled_image read_in_page(struct pages *pages, uint64_t page,
                                             const uint8_t *bytes)
{
    for (size_t at = 0; at < PAGE_BYTES; at += BUNDLE_ALIGNMENT) {
        struct pe_file file;
        if ((bytes[at] | bytes[at + 1] << 8) != DOS_MAGIC ||
            !read_headers(pages->process, page + at, &file))
            continue;
        struct precompiled_image image = read_sections(pages, page + at, &file);
        if (image.base)
            return image;
    }
    return (struct precompiled_image){0};
}

/* There an image may start at any page, and has unreadable gaps between its sections. */
static bool is_in_linux_bundle(const struct code_site *site)
{
    return site->module->path[0] == '/' && !glob_matches("/memfd:*", site->module->path, false);
}

static uint64_t step_of(const struct code_site *site)
{
    return is_in_linux_bundle(site) ? PAGE_BYTES : ALLOCATION_BYTES;
}

static struct precompiled_image search_back(struct pages *pages, const struct code_site *site)
{
    uint64_t address = site->address;
    uint64_t step = step_of(site);
    uint64_t max_gap = is_in_linux_bundle(site) ? MAX_SHIFT_OFFSET : 0;
    struct precompiled_image image = {0};
    uint64_t gap = 0;
    for (uint64_t page = address - address % step;
         !image.base && address - page < MAX_ANONYMOUS_IMAGE && gap <= max_gap; page -= step) {
        uint8_t bytes[PAGE_BYTES];
        gap = live_read(pages->process, page, bytes, sizeof(bytes)) ? 0 : gap + step;
        if (!gap)
            image = read_in_page(pages, page, bytes);
    }
    return image;
}

static struct precompiled_image *find_known(const struct precompiled *precompiled, uint64_t address)
{
    map_each (entry, &precompiled->images) {
        struct precompiled_image *image = entry->pointer;
        if (address - image->base < image->size)
            return image;
    }
    return NULL;
}

struct precompiled_image *precompiled_image_at(struct precompiled *precompiled,
                                               const struct code_site *site, bool may_search)
{
    bool is_pe = module_is_pe(site->module);
    if (!is_pe && site->module->kind != MODULE_JIT)
        return NULL;
    if (precompiled->pages.blocks.count > MAX_PAGES_KEPT)
        pages_deinit(&precompiled->pages);
    const char *path = site->module->path;
    size_t length = strlen(path);
    bool is_mapped = is_pe || (length > 4 && glob_matches(".dll", path + length - 4, true));
    uint64_t owner = is_mapped ? (uintptr_t)site->module : 0;
    uint64_t place = is_mapped ? site->address - site->offset : site->address / step_of(site);
    struct precompiled_image *image = map_get_pointer(&precompiled->images, owner, place);
    /* The search through a large image is long, and a bundled one is never unloaded. */
    if (!image && !is_mapped && is_in_linux_bundle(site))
        image = find_known(precompiled, site->address);
    if (!image && (is_mapped || may_search)) {
        CLEANUP(pages_deinit) struct pages pages = {.process = precompiled->pages.process};
        image = heap_allocate(1, sizeof(*image));
        *image = is_mapped ? read_mapped(&pages, site) : search_back(&pages, site);
        map_put_pointer(&precompiled->images, owner, place, image);
    }
    return image && site->address - image->base < image->size ? image : NULL;
}

/* A 32-bit entry has no end. */
static uint64_t entry_size(const struct pages *pages)
{
    return pages->process->word_size == 8 ? sizeof(struct pe_function) : 8;
}

static uint64_t entry_of(const struct pages *pages, const struct precompiled_image *image,
                         uint32_t function)
{
    return image->base + image->functions.address + function * entry_size(pages);
}

/* It counts from the image's base, and is 0 if it cannot be read. */
static uint32_t function_start(struct pages *pages, const struct precompiled_image *image,
                               uint32_t function)
{
    return (uint32_t)pages_unsigned(pages, entry_of(pages, image, function), 4);
}

static struct pe_function read_function(struct pages *pages, const struct precompiled_image *image,
                                        uint32_t function)
{
    struct cursor entry = pages_at(pages, entry_of(pages, image, function));
    if (pages->process->word_size == 8)
        return pe_function_read(&entry);
    uint32_t start = cursor_u32(&entry);
    uint32_t info = cursor_u32(&entry);
    return (struct pe_function){
        start, start + managed_code_x86_size(pages->process, image->base + info), info};
}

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

/* The runtime enters each method of an image in a table before it first runs, which maps its entry
 * point to its MethodDesc. Returns the address of the pointer to that table, or 0. */
static uint64_t find_entry_points(struct live_process *process,
                                  const struct precompiled_image *image)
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

/* The MethodDesc whose body or handler is that function, or 0. A method's handlers follow its body,
 * and have no entries. The runtime searches back likewise. */
static uint64_t find_method_desc(struct live_process *process,
                                 const struct precompiled_image *image, uint32_t function)
{
    CLEANUP(pages_deinit) struct pages pages = {.process = process};
    uint64_t buckets = live_peek_word(process, image->entry_points);
    function = hot_part_of(&pages, image, function);
    uint64_t method = 0;
    for (uint32_t back = 0; !method && back <= MIN(function, MAX_HANDLERS); back++) {
        uint32_t start = function_start(&pages, image, function - back);
        if (!start || !look_up(&pages, buckets, image->base + start, &method))
            return 0;
    }
    /* A table that has been replaced by a larger one may have been freed while we read it. */
    return live_peek_word(process, image->entry_points) == buckets ? method : 0;
}

struct managed_code *precompiled_find(struct precompiled *precompiled,
                                      struct precompiled_image *image, uint64_t address)
{
    struct pages *pages = &precompiled->pages;
    uint64_t offset = address - image->base;
    uint32_t low = 0;
    for (uint32_t high = (uint32_t)(image->functions.size / entry_size(pages)); low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (function_start(pages, image, middle) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    struct pe_function function =
        low ? read_function(pages, image, low - 1) : (struct pe_function){0};
    if (offset < function.start || offset >= function.end)
        return NULL;
    image->entry_points = image->entry_points ?: find_entry_points(pages->process, image);
    struct managed_code *code = heap_allocate(1, sizeof(*code));
    *code =
        (struct managed_code){image->base + function.start, image->base + function.end, image->base,
                              .method = find_method_desc(pages->process, image, low - 1)};
    managed_code_allocate_parts(code, 1)[0] = function;
    return code;
}

void precompiled_deinit(struct precompiled *precompiled)
{
    map_each (entry, &precompiled->images)
        free(entry->pointer);
    map_deinit(&precompiled->images);
    pages_deinit(&precompiled->pages);
}
