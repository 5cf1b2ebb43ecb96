#include "runtime/ruby/symbols.h"

#include <string.h>

#include "os/os.h"

/* symbol.c and symbol.h. The table is an array of arrays, with a string and a symbol for each ID.
 * The third word of ruby_global_symbols points to it, and the first counts the IDs. */
enum {
    IDS_PER_ARRAY = 512,
    ITEMS_PER_ID = 2,
    ID_SCOPE_BITS = 4,
    TABLE_WORD = 2,
};

enum {
    PAGE_WORDS = 4096 / RUBY_WORD,
    MAX_SEARCHED_PAGES = 256,
    MAX_CANDIDATES = 1024,
    MAX_IDS = 1 << 28,
};

#define SEARCH_INTERVAL SECOND

static uint64_t find_string(const struct ruby_heap *heap, uint64_t table, uint64_t id)
{
    uint64_t serial = id > heap->layout->symbols.last_operator ? id >> ID_SCOPE_BITS : id;
    uint64_t array =
        ruby_read_item(heap, live_peek_word(heap->process, table), serial / IDS_PER_ARRAY);
    return ruby_read_item(heap, array, serial % IDS_PER_ARRAY * ITEMS_PER_ID);
}

static bool read_name(const struct ruby_heap *heap, uint64_t table, uint64_t id,
                      struct ruby_text *text)
{
    uint64_t string = find_string(heap, table, id);
    /* Compaction may have moved it in between. */
    return ruby_read_string(heap, string, false, text) && find_string(heap, table, id) == string;
}

static bool is_like_pointer(uint64_t word)
{
    return word > UINT16_MAX && word % RUBY_WORD == 0;
}

static bool is_like_globals(const struct ruby_layout *layout, const uint64_t *words)
{
    uint32_t count = (uint32_t)words[0];
    return count > layout->symbols.last_operator && count < MAX_IDS && is_like_pointer(words[1]) &&
           is_like_pointer(words[TABLE_WORD]);
}

/* No build exports it. It is among the initialised data, which lies below the landmark, and it is
 * known by the text of an operator, whose ID is its character. */
static uint64_t search(const struct ruby_heap *heap, uint64_t landmark)
{
    uint64_t words[PAGE_WORDS + TABLE_WORD] = {0};
    const size_t page_size = PAGE_WORDS * sizeof(*words);
    uint64_t page = landmark - landmark % page_size;
    unsigned candidates = 0;
    for (int count = 0; count < MAX_SEARCHED_PAGES; count++, page -= page_size) {
        memcpy(words + PAGE_WORDS, words, TABLE_WORD * sizeof(*words));
        if (!live_read(heap->process, page, words, page_size))
            break;
        for (size_t index = 0; index < PAGE_WORDS && candidates < MAX_CANDIDATES; index++) {
            if (!is_like_globals(heap->layout, words + index))
                continue;
            candidates++;
            uint64_t table = page + (index + TABLE_WORD) * RUBY_WORD;
            struct ruby_text text;
            if (read_name(heap, table, '+', &text) && strcmp(text.text, "+") == 0)
                return table;
        }
    }
    return 0;
}

bool ruby_symbols_name(struct ruby_symbols *symbols, const struct ruby_heap *heap, uint64_t id,
                       struct ruby_text *text)
{
    if (!symbols->table && live_now(heap->process) >= symbols->next_search) {
        symbols->table = search(heap, symbols->landmark);
        symbols->next_search = live_now(heap->process) + SEARCH_INTERVAL;
    }
    return symbols->table && read_name(heap, symbols->table, id, text);
}
