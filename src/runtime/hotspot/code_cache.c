/* Paths in comments are below OpenJDK's src/hotspot/share. */
#include "runtime/hotspot/code_cache.h"

#include "os/os.h"

/* Before JDK 20 a sweeper thread frees code, and no counter shows when. It does so only after
 * several sweeps have found the code on no stack. So we assume at least this long between a
 * method's last run and its freeing, unless the code cache is small or we observe less. */
#define MIN_FREE_DELAY (200 * MILLISECOND)
#define CHURN_WINDOW (5 * SECOND)

enum {
    MAX_HEAPS = 16,
    SMALL_CACHE_BYTES = 16 << 20,
    FREE_SEGMENT = 0xff, /* in a CodeHeap's segment map; see memory/heap.cpp */
    MAP_WINDOW_BYTES = 512,
    MAX_HOPS = 4096,
    MAX_NAME_BYTES = 64,
    MAX_FRAME_BYTES = 16 << 20,
    NOT_INSTALLED = 0xff, /* the state of an nmethod that is being built; see code/nmethod.hpp */
};

static void add_heap(struct code_cache *cache, uint64_t address)
{
    const struct vm *vm = cache->vm;
    const struct layout *layout = &vm->layout;
    struct code_heap heap = {
        vm_get(vm, address + layout->heap_memory.value, layout->space_low),
        vm_get(vm, address + layout->heap_memory.value, layout->space_high),
        vm_get(vm, address + layout->heap_map.value, layout->space_low),
        (unsigned)vm_get(vm, address, layout->heap_shift),
    };
    if (heap.low && heap.map && heap.shift < 16)
        array_push(&cache->heaps, heap);
}

bool code_cache_init(struct code_cache *cache, const struct vm *vm, struct unloading *unloading)
{
    *cache = (struct code_cache){.vm = vm, .unloading = unloading};
    uint64_t heaps = vm_get_static(vm, vm->layout.heaps);
    if (vm->layout.only_heap.size) {
        add_heap(cache, heaps);
    } else {
        uint64_t count = vm_get(vm, heaps, vm->layout.list_length);
        uint64_t items = vm_get(vm, heaps, vm->layout.list_items);
        for (size_t index = 0; index < MIN(count, MAX_HEAPS); index++)
            add_heap(cache, live_peek_word(vm->process, items + index * vm->word_size));
    }
    uint64_t capacity = 0;
    array_each (heap, &cache->heaps)
        capacity += heap->high - heap->low;
    if (unloading->has_sweeper && capacity < SMALL_CACHE_BYTES)
        cache->churn_until = UINT64_MAX;
    return cache->heaps.count;
}

static void destroy(struct blob *blob)
{
    buffer_deinit(&blob->pcs);
    buffer_deinit(&blob->scopes);
    buffer_deinit(&blob->metadata);
    map_deinit(&blob->pc_infos);
    free(blob);
}

static size_t size_of(const struct blob *blob)
{
    return sizeof(*blob) + blob->pcs.size + blob->scopes.size + blob->metadata.size;
}

void code_cache_clear(struct code_cache *cache)
{
    array_each (blob, &cache->blobs)
        destroy(*blob);
    array_deinit(&cache->blobs);
    sparse_space_deinit(&cache->space);
    intern_deinit(&cache->names);
    cache->size = 0;
}

void code_cache_deinit(struct code_cache *cache)
{
    code_cache_clear(cache);
    array_deinit(&cache->heaps);
}

static const struct code_heap *heap_of(const struct code_cache *cache, uint64_t address)
{
    array_each (heap, &cache->heaps) {
        if (address >= heap->low && address < heap->high)
            return heap;
    }
    return NULL;
}

bool code_cache_holds(const struct code_cache *cache, uint64_t address)
{
    return heap_of(cache, address);
}

/* Each byte of the segment map tells how many segments to go back, and is 0 at a block's first. See
 * CodeHeap::find_start in memory/heap.cpp. */
static uint64_t find_block(const struct vm *vm, const struct code_heap *heap, uint64_t address)
{
    uint8_t window[MAP_WINDOW_BYTES] = {0};
    uint64_t first = UINT64_MAX;
    uint64_t segment = (address - heap->low) >> heap->shift;
    for (unsigned hop = 0; hop < MAX_HOPS; hop++) {
        if (segment < first) {
            first = segment - MIN(segment, MAP_WINDOW_BYTES - 1);
            if (!live_read(vm->process, heap->map + first, window, segment - first + 1))
                return 0;
        }
        uint8_t step = window[segment - first];
        if (!step)
            return heap->low + (segment << heap->shift);
        if (step == FREE_SEGMENT || step > segment)
            return 0;
        segment -= step;
    }
    return 0;
}

/* A blob's header, after that of its block. The cursor has failed if the block is free. */
static struct cursor read_header(const struct vm *vm, uint64_t start, bool is_method,
                                 struct buffer *storage)
{
    const struct layout *layout = &vm->layout;
    uint64_t before = layout->block_size.value;
    uint64_t size = (is_method ? layout->nmethod_header_size : layout->blob_header_size).value;
    struct cursor bytes = vm_copy(vm, start - before, before + size, storage);
    if (!vm_field_of(bytes, layout->block_is_used))
        cursor_fail(&bytes);
    cursor_bytes(&bytes, before);
    return bytes;
}

static bool is_unchanged(const struct code_cache *cache, const struct blob *blob)
{
    const struct vm *vm = cache->vm;
    CLEANUP(buffer_deinit) struct buffer storage = {0};
    struct cursor header = read_header(vm, blob->start, blob->kind != BLOB_STUB, &storage);
    /* If the process has exited, the last value of the counter of frees decides. */
    if (!storage.size)
        return blob->validity.frees == cache->unloading->code.frees.value;
    return vm_field_of(header, vm->layout.blob_size) == blob->end - blob->start &&
           (blob->kind == BLOB_STUB ||
            vm_field_of(header, vm->layout.nmethod_id) == blob->compile_id);
}

static void read_debug_information(const struct vm *vm, struct cursor header, struct blob *blob)
{
    const struct layout *layout = &vm->layout;
    uint64_t base = vm_field_of(header, layout->nmethod_immutable) ?: blob->start;
    uint64_t pcs = base + vm_field_of(header, layout->nmethod_pcs);
    uint64_t end = base + vm_field_of(header, layout->nmethod_end);
    uint64_t scopes = vm_field_of(header, layout->nmethod_scopes);
    scopes += layout->nmethod_scopes_address.size ? 0 : base;
    uint64_t metadata = blob->start + vm_field_of(header, layout->nmethod_metadata);
    uint64_t metadata_end = scopes;
    if (layout->blob_mutable.size) {
        uint64_t data = vm_field_of(header, layout->blob_mutable);
        metadata = data + vm_field_of(header, layout->blob_relocation_size);
        metadata_end = data + vm_field_of(header, layout->blob_mutable_size);
    } else if (layout->nmethod_immutable.size) {
        metadata += vm_field_of(header, layout->blob_data);
        metadata_end = blob->end;
    }
    blob->constants = blob->start + vm_field_of(header, layout->blob_data);
    /* JDK 23 moved the PcDescs and the scopes out of the blob, and swapped their order. See
     * code/nmethod.hpp. */
    bool is_swapped = layout->nmethod_immutable.size;
    vm_copy(vm, pcs, (is_swapped ? scopes : end) - pcs, &blob->pcs);
    vm_copy(vm, scopes, (is_swapped ? end : pcs) - scopes, &blob->scopes);
    vm_copy(vm, metadata, metadata_end - metadata, &blob->metadata);
}

static void read_name(struct code_cache *cache, uint64_t address, struct blob *blob)
{
    char name[MAX_NAME_BYTES + 1] = "";
    for (size_t size = MAX_NAME_BYTES; size && !live_read(cache->vm->process, address, name, size);)
        size /= 2;
    blob->name = intern_get(&cache->names, intern_string(&cache->names, name));
    if (strcmp(name, "nmethod") == 0)
        blob->kind = BLOB_METHOD;
    else if (strcmp(name, "native nmethod") == 0)
        blob->kind = BLOB_NATIVE_METHOD;
}

static bool read_blob(struct code_cache *cache, uint64_t address, struct blob *blob)
{
    const struct vm *vm = cache->vm;
    const struct layout *layout = &vm->layout;
    CLEANUP(buffer_deinit) struct buffer storage = {0};
    struct cursor header = read_header(vm, blob->start, false, &storage);
    read_name(cache, vm_field_of(header, layout->blob_name), blob);
    if (blob->kind != BLOB_STUB)
        header = read_header(vm, blob->start, true, &storage);
    blob->end = blob->stubs = blob->start + vm_field_of(header, layout->blob_size);
    blob->code = vm_field_of(header, layout->blob_code);
    blob->code += layout->blob_code_address.size ? 0 : blob->start;
    /* Both are -1 where they do not apply, which puts them out of range. */
    blob->frame_complete = blob->code + vm_field_of(header, layout->blob_frame_complete);
    uint64_t frame_size = vm_field_of(header, layout->blob_frame_size) * vm->word_size;
    blob->frame_size = frame_size <= MAX_FRAME_BYTES ? (uint32_t)frame_size : 0;
    if (header.failed || !*blob->name || blob->code < blob->start || address < blob->code ||
        address >= blob->end || blob->end - blob->start > SPARSE_SPACE_MAX_MAPPING)
        return false;
    if (blob->kind == BLOB_STUB)
        return true;
    blob->method = vm_field_of(header, layout->nmethod_method);
    blob->compile_id = (uint32_t)vm_field_of(header, layout->nmethod_id);
    if (blob->kind == BLOB_METHOD) {
        struct vm_field state = {layout->nmethod_state.value, !!layout->nmethod_state.size};
        if (vm_field_of(header, state) == NOT_INSTALLED)
            return false;
        blob->stubs = blob->start + vm_field_of(header, layout->nmethod_stubs);
        blob->original_pc = (uint32_t)vm_field_of(header, layout->nmethod_original_pc);
        read_debug_information(vm, header, blob);
    }
    return is_unchanged(cache, blob);
}

const char *code_cache_name_at(struct code_cache *cache, uint64_t address)
{
    const struct vm *vm = cache->vm;
    const struct code_heap *heap = heap_of(cache, address);
    uint64_t block = heap ? find_block(vm, heap, address) : 0;
    if (!block)
        return "";
    struct blob blob = {0};
    read_name(cache, vm_get(vm, block + vm->layout.block_size.value, vm->layout.blob_name), &blob);
    return blob.name;
}

static struct blob *load(struct code_cache *cache, uint64_t address)
{
    const struct code_heap *heap = heap_of(cache, address);
    uint64_t block = heap ? find_block(cache->vm, heap, address) : 0;
    if (!block)
        return NULL;
    struct blob *blob = heap_allocate(1, sizeof(*blob));
    array_push(&cache->blobs, blob);
    blob->start = block + cache->vm->layout.block_size.value;
    validity_extend(&blob->validity, &cache->unloading->code, cache->vm,
                    live_now(cache->vm->process));
    bool is_read = read_blob(cache, address, blob);
    cache->size += size_of(blob);
    if (!is_read)
        return NULL;
    blob->validity.since = reuse_poll_frees(&cache->unloading->code, cache->vm);
    if (blob->validity.until < cache->churn_until)
        blob->validity.since =
            MAX(blob->validity.since, live_now(cache->vm->process) - cache->free_delay);
    sparse_space_add(&cache->space, (struct mapping){blob->code, blob->end, .owner = blob});
    return blob;
}

/* Lowers the assumed delay between a method's last run and its freeing to half of what was just
 * observed, and not to 0: any JVM that is warming up frees a few methods early, and code that we
 * read promptly should keep its name. */
static void note_replaced(struct code_cache *cache, const struct blob *blob, uint64_t now)
{
    uint64_t age = now - blob->ran_at;
    if (!cache->unloading->has_sweeper || cache->churn_until == UINT64_MAX || age >= MIN_FREE_DELAY)
        return;
    cache->free_delay = now < cache->churn_until ? MIN(cache->free_delay, age / 2) : age / 2;
    cache->churn_until = now + CHURN_WINDOW;
}

/* The counters miss the sweeper and the stubs, so code is checked now and then regardless. */
static bool is_still_there(struct code_cache *cache, struct blob *blob)
{
    const struct reuse_counters *counters = &cache->unloading->code;
    uint64_t time = cache->vm->time;
    bool is_stable = time >= cache->churn_until && validity_is_current(&blob->validity, counters);
    if (time < blob->validity.until + (is_stable ? MIN_FREE_DELAY : 0))
        return true;
    uint64_t now = live_now(cache->vm->process);
    if (is_unchanged(cache, blob)) {
        validity_extend(&blob->validity, counters, cache->vm, now);
        return true;
    }
    note_replaced(cache, blob, now);
    return false;
}

struct blob *code_cache_find(struct code_cache *cache, uint64_t address)
{
    const struct mapping *known = sparse_space_find(&cache->space, address);
    struct blob *blob = known ? known->owner : NULL;
    if (blob && !is_still_there(cache, blob)) {
        sparse_space_add(&cache->space, (struct mapping){known->start, .end = known->end});
        blob = NULL;
    }
    if (!blob)
        blob = load(cache, address);
    if (blob)
        blob->found_at = cache->vm->time;
    return blob && blob->validity.since <= cache->vm->time ? blob : NULL;
}

bool code_cache_may_have_lost(const struct code_cache *cache, uint64_t address)
{
    uint64_t time = cache->vm->time;
    return heap_of(cache, address) &&
           (time < cache->unloading->code.frees.changed_by || time < cache->churn_until);
}

static bool is_worth_keeping(const struct code_cache *cache, const struct blob *blob, uint64_t now)
{
    const struct mapping *known = sparse_space_find(&cache->space, blob->code);
    if (!known || known->owner != blob || known->end != blob->end ||
        now > blob->found_at + SWEEP_IDLE_TIME)
        return false;
    return validity_is_current(&blob->validity, &cache->unloading->code) ||
           is_unchanged(cache, blob);
}

void code_cache_sweep(struct code_cache *cache)
{
    uint64_t now = live_now(cache->vm->process);
    if (!sweep_is_due(&cache->sweeps, cache->blobs.count, now))
        return;
    struct sparse_space space = {0};
    size_t kept = 0;
    array_each (item, &cache->blobs) {
        struct blob *blob = *item;
        if (is_worth_keeping(cache, blob, now)) {
            sparse_space_add(&space, (struct mapping){blob->code, blob->end, .owner = blob});
            cache->blobs.items[kept++] = blob;
        } else {
            cache->size -= size_of(blob);
            destroy(blob);
        }
    }
    sparse_space_deinit(&cache->space);
    cache->space = space;
    cache->blobs.count = kept;
    sweep_note_done(&cache->sweeps, kept, now);
}
