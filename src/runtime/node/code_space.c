#include "runtime/node/code_space.h"

#include "runtime/node/deopt_points.h"
#include "runtime/perfmap/files.h"

#define FOREIGN_TIME SECOND
#define INDEX_INTERVAL (100 * MILLISECOND)

/* V8's src/base/build_config.h, src/objects/code.h and src/codegen/source-position.h. */
enum {
    HEAP_PAGE_BYTES = 256 << 10,
    CODE_ALIGNMENT = 32, /* or twice that */
    CODE_FIELDS_SIZE = 64,
    CODE_KIND_MASK = 15,
    STREAM_CODE = 8,
    WRAPPER_SHARED = 8,
    INLINING_SIZE = 16,
};

enum {
    BLOCK_BYTES = 4096,
    MAX_CODE_SIZE = 1 << 20,
    MAX_INLININGS = 4096,
    /* These keep the first index to about 100 ms. */
    MAX_EMPTY_PAGES = 16,
    MAX_FIRST_PAGES = 128,
    MAX_FIRST_CODES = 2000,
    MAX_FOREIGN_PAGES = 1 << 14,
    MAX_CACHED_BYTES = 32 << 20,
};

static enum v8_code_kind kind_of(const struct v8_layout *layout, int32_t kind)
{
    return kind > layout->baseline_kind    ? V8_CODE_OPTIMIZED
           : kind == layout->baseline_kind ? V8_CODE_BASELINE
           : kind == layout->regexp_kind   ? V8_CODE_REGEXP
                                           : V8_CODE_STUB;
}

static uint64_t field_of(const uint8_t *fields, int32_t offset, size_t size)
{
    struct cursor bytes = cursor_over(fields, CODE_FIELDS_SIZE);
    cursor_bytes(&bytes, (uint64_t)offset);
    return cursor_unsigned(&bytes, size);
}

static bool is_header(struct v8_heap *heap, uint64_t first_word)
{
    return v8_map_type(heap, first_word) == (heap->layout.stream_type ?: heap->layout.code_type);
}

enum reading {
    READ_CODE,
    READ_OTHER,
    READ_NOTHING,
};

/* Of the code whose instructions begin at `start`. */
static enum reading read_identity(struct v8_heap *heap, uint64_t start,
                                  struct v8_code_identity *identity)
{
    const struct v8_layout *layout = &heap->layout;
    uint64_t object = start - (uint64_t)layout->code_header + 1;
    uint8_t fields[CODE_FIELDS_SIZE];
    if (!v8_read(heap, object, 0, fields, sizeof(fields)))
        return READ_NOTHING;
    if (!is_header(heap, field_of(fields, 0, V8_WORD)))
        return READ_OTHER;
    if (layout->stream_type) {
        object = field_of(fields, STREAM_CODE, V8_WORD);
        if (!v8_read(heap, object, 0, fields, sizeof(fields)) ||
            field_of(fields, layout->code_start, V8_WORD) != start)
            return READ_OTHER;
    }
    int32_t kind = (int32_t)field_of(fields, layout->code_flags, 1) & CODE_KIND_MASK;
    *identity = (struct v8_code_identity){start,
                                          object,
                                          field_of(fields, layout->code_data, V8_WORD),
                                          (uint32_t)field_of(fields, layout->code_size, 4),
                                          .kind = kind_of(layout, kind),
                                          .is_from_maglev = kind == layout->baseline_kind + 1};
    if (identity->kind == V8_CODE_OPTIMIZED)
        identity->optimization_id =
            v8_smi(v8_field(heap, identity->data, V8_ARRAY_ITEMS + layout->deopt_id * V8_WORD));
    return identity->size && identity->size <= MAX_CODE_SIZE ? READ_CODE : READ_OTHER;
}

/* Optimised code has an id, so it stays the same when the collector moves what describes it. */
static bool is_same(const struct v8_code_identity *one, const struct v8_code_identity *other)
{
    return one->start == other->start && one->size == other->size && one->kind == other->kind &&
           one->optimization_id == other->optimization_id && one->object == other->object &&
           (one->kind == V8_CODE_OPTIMIZED || one->data == other->data);
}

/* src/objects/deoptimization-data.h. The literals start with the functions that are inlined. */
static void read_inlinings(struct v8_heap *heap, struct v8_code *code)
{
    uint64_t data = code->identity.data;
    uint64_t literals = v8_item(heap, data, heap->layout.deopt_literals);
    CLEANUP(buffer_deinit) struct buffer table = {0};
    CLEANUP(map_deinit) struct map ids = {0};
    v8_append_bytes(heap, v8_item(heap, data, heap->layout.deopt_inlinings), V8_ARRAY_ITEMS,
                    &table);
    struct cursor rest = cursor_over(table.bytes, MIN(table.size, MAX_INLININGS * INLINING_SIZE));
    while (rest.left >= INLINING_SIZE) {
        struct v8_position call = v8_position_unpack(cursor_u64(&rest));
        int32_t index = (int32_t)cursor_u64(&rest);
        v8_function_id id = index == V8_NOT_INLINED
                                ? code->function
                                : v8_read_literal_id(heap, literals, index, &ids);
        array_push(&code->inlinings, (struct v8_inlining){id, call});
    }
}

static void read_optimized(struct v8_heap *heap, struct v8_code *code)
{
    const struct v8_layout *layout = &heap->layout;
    uint64_t data = code->identity.data;
    uint64_t shared = v8_item(heap, data, layout->deopt_id + 1);
    code->function = v8_read_function_id(heap, shared)
                         ?: v8_read_function_id(heap, v8_field(heap, shared, WRAPPER_SHARED));
    int32_t exits = v8_smi(v8_item(heap, data, layout->deopt_inlinings + 1));
    code->exits_offset = exits > 0 ? (uint32_t)exits : code->identity.size;
    CLEANUP(buffer_deinit) struct buffer table = {0};
    v8_append_bytes(heap, v8_field(heap, code->identity.object, layout->code_data + V8_WORD),
                    V8_ARRAY_ITEMS, &table);
    v8_positions_decode(cursor_over(table.bytes, table.size), layout->position_flag_bits,
                        &code->positions);
    code->has_deopt_points = layout->operand_counts && code->identity.is_from_maglev;
    if (code->has_deopt_points)
        v8_read_deopt_points(heap, code);
    else
        read_inlinings(heap, code);
}

static size_t size_of(const struct v8_code *code)
{
    return sizeof(*code) + code->positions.capacity * sizeof(*code->positions.items) +
           code->inlinings.capacity * sizeof(*code->inlinings.items) +
           code->spans.capacity * sizeof(*code->spans.items);
}

static void destroy_code(struct v8_code *code)
{
    array_deinit(&code->positions);
    array_deinit(&code->inlinings);
    array_deinit(&code->spans);
    free(code);
}

static uint64_t end_of(const struct v8_code *code)
{
    return code->identity.start + code->identity.size;
}

/* Takes the place of all that it overlaps. */
static void insert(struct v8_code_space *space, struct v8_code *code)
{
    size_t end = array_count_up_to(&space->codes, end_of(code) - 1);
    size_t first = end;
    while (first && end_of(space->codes.items[first - 1].code) > code->identity.start)
        destroy_code(space->codes.items[--first].code);
    array_reserve(&space->codes, space->codes.count + 1);
    struct v8_code_slot *slots = space->codes.items;
    memmove(slots + first + 1, slots + end, (space->codes.count - end) * sizeof(*slots));
    space->codes.count += first + 1 - end;
    slots[first] = (struct v8_code_slot){code->identity.start, code};
    space->size += size_of(code);
}

static struct v8_code *add(struct v8_code_space *space, const struct v8_code_identity *identity)
{
    struct v8_code *code = heap_allocate(1, sizeof(*code));
    *code = (struct v8_code){*identity, .serial = ++space->last_serial};
    space->heap->has_failed = false;
    if (identity->kind == V8_CODE_OPTIMIZED)
        read_optimized(space->heap, code);
    code->is_damaged = space->heap->has_failed;
    if (code->is_damaged)
        code->function = 0;
    code->first_seen = code->last_seen = code->checked_at = live_now(space->heap->process);
    insert(space, code);
    return code;
}

struct v8_code *v8_code_space_cached(const struct v8_code_space *space, uint64_t address)
{
    size_t count = array_count_up_to(&space->codes, address);
    struct v8_code *code = count ? space->codes.items[count - 1].code : NULL;
    return code && address < end_of(code) ? code : NULL;
}

/* False if something else is there, or if it is to be read anew. */
static bool check(struct v8_code_space *space, struct v8_code *code, uint64_t now)
{
    struct v8_code_identity present;
    enum reading reading = read_identity(space->heap, code->identity.start, &present);
    code->checked_at = now;
    if (reading != READ_CODE)
        return reading == READ_NOTHING;
    if (!is_same(&present, &code->identity))
        return false;
    code->last_seen = now;
    return !code->is_damaged;
}

/* It is the instructions after a header that are aligned. */
static size_t first_header_in_block(const struct v8_heap *heap)
{
    return (size_t)-heap->layout.code_header % CODE_ALIGNMENT;
}

static bool has_header_at(struct v8_heap *heap, const uint8_t *block, size_t offset)
{
    uint64_t word = 0;
    memcpy(&word, block + offset, MIN(sizeof(word), BLOCK_BYTES - offset));
    return is_header(heap, word);
}

/* Adds the optimised code of one page of the heap. False if the page has no code at all. */
static bool index_page(struct v8_code_space *space, uint64_t page)
{
    struct v8_heap *heap = space->heap;
    uint8_t block[BLOCK_BYTES];
    bool has_code = false;
    for (uint64_t at = page; at - page < HEAP_PAGE_BYTES; at += BLOCK_BYTES) {
        if (!live_read(heap->process, at, block, sizeof(block)))
            continue;
        for (size_t offset = first_header_in_block(heap); offset < BLOCK_BYTES;
             offset += CODE_ALIGNMENT) {
            if (!has_header_at(heap, block, offset))
                continue;
            has_code = true;
            uint64_t start = at + offset + (uint64_t)heap->layout.code_header;
            const struct v8_code *known = v8_code_space_cached(space, start);
            struct v8_code_identity identity;
            if ((!known || known->identity.start != start) && space->size < MAX_CACHED_BYTES &&
                read_identity(heap, start, &identity) == READ_CODE &&
                identity.kind == V8_CODE_OPTIMIZED)
                add(space, &identity);
        }
    }
    return has_code;
}

/* The start of the code whose header is the nearest below the address, or 0. Large code runs on
 * through several pages. */
static uint64_t search_back(struct v8_heap *heap, uint64_t address)
{
    uint8_t block[BLOCK_BYTES];
    for (uint64_t at = address - address % BLOCK_BYTES;
         address - at <= MAX_CODE_SIZE && live_read(heap->process, at, block, sizeof(block));
         at -= BLOCK_BYTES) {
        for (size_t step = BLOCK_BYTES / CODE_ALIGNMENT; step--;) {
            size_t offset = first_header_in_block(heap) + step * CODE_ALIGNMENT;
            uint64_t start = at + offset + (uint64_t)heap->layout.code_header;
            if (start <= address && has_header_at(heap, block, offset))
                return start;
        }
    }
    return 0;
}

static void remove_code(struct v8_code_space *space, uint64_t address)
{
    size_t index = array_count_up_to(&space->codes, address) - 1;
    struct v8_code_slot *slot = &space->codes.items[index];
    destroy_code(slot->code);
    memmove(slot, slot + 1, (--space->codes.count - index) * sizeof(*slot));
}

struct v8_code *v8_code_space_find(struct v8_code_space *space, uint64_t address, uint64_t time)
{
    struct v8_code *code = v8_code_space_cached(space, address);
    if (code && time <= code->checked_at)
        return code;
    uint64_t page = address - address % HEAP_PAGE_BYTES;
    if (!code && time < map_get(&space->foreign, page, 0))
        return NULL;
    uint64_t now = live_now(space->heap->process);
    if (code && check(space, code, now))
        return code;
    if (code)
        remove_code(space, address);
    uint64_t start = search_back(space->heap, address);
    struct v8_code_identity identity;
    if (!start || read_identity(space->heap, start, &identity) != READ_CODE ||
        address - start >= identity.size) {
        if (start < page)
            map_put(&space->foreign, page, 0, now + FOREIGN_TIME);
        return NULL;
    }
    /* Its neighbours are as new, and many are sampled only now and then. */
    if (identity.kind == V8_CODE_OPTIMIZED && now >= space->next_index) {
        index_page(space, page);
        space->next_index = now + INDEX_INTERVAL;
    }
    return add(space, &identity);
}

/* A page starts with its size or its flags, unlike the code of a binary or unused memory. */
static bool is_heap_page(struct v8_heap *heap, uint64_t page)
{
    uint64_t word = live_peek_word(heap->process, page);
    return word && word <= UINT32_MAX;
}

/* V8 may map all of its range for code as executable, and takes pages from the start of that. */
void v8_code_space_index(struct v8_code_space *space)
{
    struct live_process *process = space->heap->process;
    CLEANUP(address_space_deinit) struct address_space all = {0};
    CLEANUP(address_space_deinit) struct address_space executable = {0};
    code_files_list_mappings(process, &all, &executable);
    size_t pages = 0;
    array_each (mapping, &executable.mappings) {
        uint64_t page = mapping->start - mapping->start % HEAP_PAGE_BYTES;
        for (int empty = 0; page < mapping->end && empty < MAX_EMPTY_PAGES;
             page += HEAP_PAGE_BYTES) {
            if (pages == MAX_FIRST_PAGES || space->codes.count >= MAX_FIRST_CODES)
                return;
            bool is_in_heap = is_heap_page(space->heap, page);
            pages += is_in_heap;
            empty = is_in_heap && index_page(space, page) ? 0 : empty + 1;
        }
    }
}

void v8_code_space_poll(struct v8_code_space *space)
{
    uint64_t now = live_now(space->heap->process);
    if (space->foreign.count > MAX_FOREIGN_PAGES)
        map_deinit(&space->foreign);
    if (!sweep_is_due(&space->sweep, space->codes.count, now) && space->size < MAX_CACHED_BYTES)
        return;
    size_t kept = 0;
    space->size = 0;
    array_each (slot, &space->codes) {
        struct v8_code *code = slot->code;
        bool is_recent = now - code->last_seen < SECOND;
        if (space->size < MAX_CACHED_BYTES / 2 &&
            (is_recent || (check(space, code, now) && code->last_seen == now))) {
            space->size += size_of(code);
            space->codes.items[kept++] = *slot;
        } else {
            destroy_code(code);
        }
    }
    space->codes.count = kept;
    sweep_note_done(&space->sweep, kept, now);
}

void v8_code_space_deinit(struct v8_code_space *space)
{
    array_each (slot, &space->codes)
        destroy_code(slot->code);
    array_deinit(&space->codes);
    map_deinit(&space->foreign);
}
