#include "runtime/dotnet/jit_header.h"

/* The header is RealCodeHeader, in the runtime's codeman.h. */
enum {
    HEADER_METHOD = 24,
    CODE_ALIGNMENT = 4,
    MAX_METHOD = 1 << 20,
    MAX_PARTS = 8192,
    MAX_CANDIDATES = 4096,
    MAX_RUN_OF_POINTERS = 4, /* more are a table of the runtime's, and not code */
    MIN_POINTER = 0x10000,
    MAX_INFORMATION_OFFSET = 64 << 10,
    MAX_OWN_HEADER_OFFSET = 64,
};

struct header {
    uint64_t method;
    uint32_t count;
    struct pe_function first;
};

struct x86_header {
    uint32_t debug_information;
    uint32_t handlers;
    uint32_t gc_information;
    uint32_t method;
};

static bool read_header(struct live_process *process, uint64_t address, struct header *header)
{
    return live_read(process, address + HEADER_METHOD, header, sizeof(*header));
}

/* The unwind information follows the code. */
static bool is_plausible(struct live_process *process, uint64_t start, struct header header)
{
    struct pe_function first = header.first;
    return header.method >= MIN_POINTER && header.count && header.count <= MAX_PARTS &&
           first.start < first.end && first.end <= first.unwind_info &&
           first.unwind_info - first.start < MAX_METHOD &&
           (live_peek(process, start + first.unwind_info - first.start, 1) & 7) == 1;
}

static struct managed_code *read_code(struct live_process *process, uint64_t start,
                                      uint64_t address, struct header header)
{
    struct managed_code *code = heap_allocate(1, sizeof(*code));
    *code = (struct managed_code){start, start, start - header.first.start, .header = address,
                                  .method = header.method};
    if (!live_read(process, address + HEADER_METHOD + offsetof(struct header, first),
                   managed_code_allocate_parts(code, header.count),
                   header.count * sizeof(header.first)))
        code->parts.count = 0;
    array_each (part, &code->parts) {
        if (part->end - header.first.start < MAX_METHOD)
            code->end = MAX(code->end, code->base + part->end);
    }
    return code;
}

static bool is_pointer(uint64_t word)
{
    return word >= MIN_POINTER && word < USER_ADDRESS_END && word % sizeof(word) == 0;
}

/* The size of the code, or 0 if that is no header. A dynamic method's header follows its code. Any
 * other is allocated shortly before the method's GC information. */
static uint32_t read_x86_header(struct live_process *process, uint64_t start, uint64_t address,
                                struct x86_header *header)
{
    if (!live_read(process, address, header, sizeof(*header)) || header->method < MIN_POINTER ||
        header->method % sizeof(header->method) || header->gc_information < MIN_POINTER)
        return 0;
    uint32_t size = managed_code_x86_size(process, header->gc_information);
    bool is_plausible = address - (start + size) < MAX_OWN_HEADER_OFFSET ||
                        header->gc_information - address < MAX_INFORMATION_OFFSET;
    return is_plausible && size < MAX_METHOD ? size : 0;
}

/* A 32-bit header says little, so an operand may seem to point to one. The search therefore goes on
 * to the method before, and takes the earliest that holds the address. */
static struct managed_code *find_x86(struct live_process *process, uint64_t address)
{
    CLEANUP(pages_deinit) struct pages pages = {.process = process};
    struct managed_code found = {0};
    unsigned candidates = 0;
    for (uint64_t start = address - address % CODE_ALIGNMENT;
         candidates < MAX_CANDIDATES && address - start < MAX_METHOD; start -= CODE_ALIGNMENT) {
        struct cursor bytes = pages_at(&pages, start - sizeof(uint32_t));
        uint32_t word = cursor_u32(&bytes);
        if (bytes.failed)
            break;
        if (word < MIN_POINTER || word % sizeof(word))
            continue;
        candidates++;
        struct x86_header header;
        uint32_t size = read_x86_header(process, start, word, &header);
        if (size && address >= start + size)
            break;
        if (size)
            found =
                (struct managed_code){start, start + size, .header = word, .method = header.method};
    }
    return found.start ? memcpy(heap_allocate(1, sizeof(found)), &found, sizeof(found)) : NULL;
}

static bool x86_header_holds(struct live_process *process, const struct managed_code *code)
{
    struct x86_header header;
    return live_peek(process, code->start - sizeof(uint32_t), sizeof(uint32_t)) == code->header &&
           read_x86_header(process, code->start, code->header, &header) ==
               code->end - code->start &&
           header.method == code->method;
}

struct managed_code *jit_header_find(struct live_process *process, uint64_t address)
{
    if (process->word_size == 4)
        return find_x86(process, address);
    CLEANUP(pages_deinit) struct pages pages = {.process = process};
    unsigned candidates = 0;
    unsigned run = 0;
    uint64_t start = address - address % CODE_ALIGNMENT;
    for (; address - start < MAX_METHOD && candidates < MAX_CANDIDATES; start -= CODE_ALIGNMENT) {
        struct cursor bytes = pages_at(&pages, start - sizeof(uint64_t));
        uint64_t word = cursor_u64(&bytes);
        if (start % sizeof(word) == 0)
            run = is_pointer(word) ? run + 1 : 0;
        if (bytes.failed || run > MAX_RUN_OF_POINTERS)
            return NULL;
        struct header header;
        candidates += is_pointer(word);
        if (!is_pointer(word) || !read_header(process, word, &header) ||
            !is_plausible(process, start, header))
            continue;
        struct managed_code *code = read_code(process, start, word, header);
        if (address < code->end)
            return code;
        managed_code_destroy(code);
        return NULL;
    }
    return NULL;
}

bool jit_header_holds(struct live_process *process, const struct managed_code *code)
{
    if (process->word_size == 4)
        return x86_header_holds(process, code);
    uint64_t address;
    struct header header;
    /* A process that has gone replaces nothing. */
    return !live_read(process, code->start - sizeof(address), &address, sizeof(address)) ||
           (address == code->header && read_header(process, address, &header) &&
            header.method == code->method && header.count == code->parts.count &&
            memcmp(&header.first, code->parts.items, sizeof(header.first)) == 0);
}
