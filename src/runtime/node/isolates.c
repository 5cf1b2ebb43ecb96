#include "runtime/node/isolates.h"

#include "os/os.h"
#include "runtime/node/tables.h"

#define SEARCH_INTERVAL (250 * MILLISECOND)

enum {
    MAX_ISOLATES = 4096,
    PAGE_WORDS = 512,
    MAX_SEARCHED_WORDS = 32 * PAGE_WORDS,
    MIN_BUILTINS = 1000,
    MAX_BUILTINS_SIZE = 8 << 20,
    BUILTIN_ALIGNMENT = 16,
    SCRIPTS_TRIED = 4,
};

/* On Windows, the builtins are aligned only relative to each other. */
static bool is_entry_near(uint64_t word, uint64_t other)
{
    return word && !v8_is_object(word) && (word - other) % BUILTIN_ALIGNMENT == 0 &&
           word - other + MAX_BUILTINS_SIZE < 2ULL * MAX_BUILTINS_SIZE;
}

/* In src/execution/isolate-data.h, builtin_entry_table_ has the address of each builtin, and
 * builtin_table_ after it the Code of each. This gives their number, if the latter starts here. */
static size_t count_builtins(const uint64_t *words, size_t total, size_t at)
{
    size_t count = 0;
    while (count < at && at + count < total && v8_is_object(words[at + count]) &&
           is_entry_near(words[at - 1 - count], words[at - 1]))
        count++;
    return count >= MIN_BUILTINS ? count : 0;
}

static bool lists_scripts(struct v8_heap *heap, uint64_t list)
{
    if (v8_type(heap, list) != heap->layout.weak_list_type)
        return false;
    int32_t length = v8_smi(v8_field(heap, list, V8_WEAK_LIST_LENGTH));
    for (int64_t index = 0; index < MIN(length, SCRIPTS_TRIED); index++) {
        uint64_t item = v8_field(heap, list, V8_WEAK_LIST_ITEMS + index * V8_WORD);
        if (v8_type(heap, v8_strong(item)) == heap->layout.script_type)
            return true;
    }
    return false;
}

static int by_offset(const void *one, const void *other)
{
    const struct v8_builtin *first = one;
    const struct v8_builtin *second = other;
    return (first->offset > second->offset) - (first->offset < second->offset);
}

/* Nothing gives the size of the last one, so it is left empty. */
static void list_builtins(struct v8_isolates *isolates, const uint64_t *entries, size_t count)
{
    uint64_t lowest = UINT64_MAX;
    for (size_t number = 0; number < count; number++)
        lowest = MIN(lowest, entries[number]);
    for (uint32_t number = 0; number < count; number++)
        array_push(&isolates->builtins,
                   (struct v8_builtin){entries[number] - lowest, .number = number});
    array_sort(&isolates->builtins, by_offset);
    for (struct v8_builtin *at = isolates->builtins.items; --count; at++)
        at->size = (uint32_t)(at[1].offset - at->offset);
    isolates->first_builtin = entries[0] - lowest;
}

static void search(struct v8_isolates *isolates, uint64_t address)
{
    struct v8_heap *heap = isolates->heap;
    AUTO_FREE uint64_t *words = heap_allocate(MAX_SEARCHED_WORDS, sizeof(*words));
    size_t total = 0;
    while (total < MAX_SEARCHED_WORDS && live_read(heap->process, address + total * V8_WORD,
                                                   words + total, PAGE_WORDS * sizeof(*words)))
        total += PAGE_WORDS;
    size_t at = 0;
    size_t count = 0;
    while (at < total && !(count = count_builtins(words, total, at)))
        at++;
    /* The roots come before the builtins: src/roots/roots.h. */
    for (size_t root = 0; count && root < at - count; root++) {
        if (lists_scripts(heap, words[root])) {
            isolates->scripts_offset = (int32_t)(root * V8_WORD);
            isolates->entries_offset = (int32_t)((at - count) * V8_WORD);
            isolates->names = v8_find_builtin_names(heap);
            list_builtins(isolates, words + at - count, count);
            return;
        }
    }
}

static bool is_alive(struct v8_heap *heap, uint64_t address, uint32_t thread_id)
{
    return thread_id && live_peek(heap->process, address + (uint64_t)heap->layout.thread_id,
                                  sizeof(thread_id)) == thread_id;
}

static void forget_isolates(struct v8_isolates *isolates)
{
    map_each (entry, &isolates->known)
        free(entry->pointer);
    map_deinit(&isolates->known);
}

/* The Code of a builtin may be shared by all isolates, and then leads to the binary's own copy. */
static bool find_copies(struct v8_isolates *isolates, struct v8_isolate *isolate)
{
    struct v8_heap *heap = isolates->heap;
    uint64_t entries = isolate->address + (uint64_t)isolates->entries_offset;
    uint64_t code = live_peek_word(heap->process, entries + isolates->builtins.count * V8_WORD);
    uint64_t starts[] = {live_peek_word(heap->process, entries),
                         heap->layout.code_start ? v8_field(heap, code, heap->layout.code_start)
                                                 : 0};
    for (size_t index = 0; index < COUNT_OF(starts); index++)
        isolate->copies[index] = starts[index] ? starts[index] - isolates->first_builtin : 0;
    return starts[0] && is_alive(heap, isolate->address, isolate->thread_id);
}

const struct v8_isolate *v8_isolates_find(struct v8_isolates *isolates, uint64_t address,
                                          uint32_t thread_id)
{
    struct v8_isolate *isolate = map_get_pointer(&isolates->known, address, thread_id);
    if (isolate || !address)
        return isolate;
    struct live_process *process = isolates->heap->process;
    if (!isolates->builtins.count && live_now(process) >= isolates->next_search) {
        search(isolates, address);
        isolates->next_search = live_now(process) + SEARCH_INTERVAL;
    }
    struct v8_isolate found = {address, thread_id, .serial = isolates->last_serial + 1};
    if (!isolates->builtins.count || !find_copies(isolates, &found))
        return NULL;
    if (isolates->known.count >= MAX_ISOLATES)
        forget_isolates(isolates);
    isolates->last_serial++;
    isolate = heap_allocate(1, sizeof(*isolate));
    *isolate = found;
    map_put_pointer(&isolates->known, address, thread_id, isolate);
    return isolate;
}

static void name_builtin(struct v8_isolates *isolates, struct v8_builtin *builtin)
{
    AUTO_FREE char *name =
        isolates->names ? v8_read_builtin_name(isolates->heap, isolates->names, builtin->number)
                        : NULL;
    builtin->name = name ? heap_format("Builtins_%s", name) : heap_string("");
}

struct v8_builtin *v8_isolates_find_builtin(struct v8_isolates *isolates,
                                            const struct v8_isolate *isolate, uint64_t address,
                                            uint64_t *start)
{
    uint64_t size = isolates->builtins.items[isolates->builtins.count - 1].offset;
    for (size_t index = 0; index < COUNT_OF(isolate->copies); index++) {
        uint64_t offset = address - isolate->copies[index];
        if (!isolate->copies[index] || offset >= size)
            continue;
        struct v8_builtin *builtin =
            &isolates->builtins.items[array_count_up_to(&isolates->builtins, offset) - 1];
        if (!builtin->name)
            name_builtin(isolates, builtin);
        *start = isolate->copies[index] + builtin->offset;
        return builtin;
    }
    return NULL;
}

uint64_t v8_isolates_scripts(struct v8_isolates *isolates, const struct v8_isolate *isolate)
{
    struct v8_heap *heap = isolates->heap;
    uint64_t list =
        live_peek_word(heap->process, isolate->address + (uint64_t)isolates->scripts_offset);
    return is_alive(heap, isolate->address, isolate->thread_id) ? list : 0;
}

void v8_isolates_deinit(struct v8_isolates *isolates)
{
    forget_isolates(isolates);
    array_each (builtin, &isolates->builtins) {
        free(builtin->name);
        array_deinit(&builtin->spans);
    }
    array_deinit(&isolates->builtins);
}
