/* The format is that of readytorun-format.md, in the runtime's docs/design/coreclr/botr. */
#include "runtime/dotnet/precompiled.h"

#include "base/glob.h"
#include "runtime/dotnet/entry_points.h"

enum {
    PAGE_BYTES = 4096,
    DOS_MAGIC = 0x5a4d,
    MAX_SHIFT_OFFSET = 1 << 20,
    ALLOCATION_BYTES = 64 << 10, /* anonymous memory is reserved at multiples of this */
    MAX_ANONYMOUS_IMAGE = 64 << 20,
    BUNDLE_ALIGNMENT = 16,
    MAX_PAGES_KEPT = 128,
    CLR_NATIVE_HEADER = 64,
    EXPORT_ADDRESSES = 28,
    HEADER_MAGIC = 0x525452, /* "RTR" */
    MAX_SECTIONS = 64,
    SECTION_IMPORTS = 101,
    SECTION_FUNCTIONS = 102,
    SECTION_COLD_PARTS = 120,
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

uint32_t precompiled_function_start(struct pages *pages, const struct precompiled_image *image,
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

struct managed_code *precompiled_find(struct precompiled *precompiled,
                                      struct precompiled_image *image, uint64_t address)
{
    struct pages *pages = &precompiled->pages;
    uint64_t offset = address - image->base;
    uint32_t low = 0;
    for (uint32_t high = (uint32_t)(image->functions.size / entry_size(pages)); low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (precompiled_function_start(pages, image, middle) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    struct pe_function function =
        low ? read_function(pages, image, low - 1) : (struct pe_function){0};
    if (offset < function.start || offset >= function.end)
        return NULL;
    image->entry_points = image->entry_points ?: entry_points_locate(pages->process, image);
    struct managed_code *code = heap_allocate(1, sizeof(*code));
    *code =
        (struct managed_code){image->base + function.start, image->base + function.end, image->base,
                              .method = entry_points_method(pages->process, image, low - 1)};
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
