#include "runtime/pages.h"

enum {
    PAGE_BYTES = 4096,
    MAX_BLOCKS = 4096,
    MAX_STRING = 4096,
};

struct block {
    size_t size;
    uint8_t bytes[PAGE_BYTES + PAGES_REACH];
};

struct cursor pages_at(struct pages *pages, uint64_t address)
{
    uint64_t page = address - address % PAGE_BYTES;
    struct block *block = map_get_pointer(&pages->blocks, page, 0);
    if (!block && page && pages->blocks.count < MAX_BLOCKS) {
        block = heap_allocate(1, sizeof(*block));
        if (live_read(pages->process, page, block->bytes, sizeof(block->bytes)))
            block->size = sizeof(block->bytes);
        else if (live_read(pages->process, page, block->bytes, PAGE_BYTES))
            block->size = PAGE_BYTES;
        map_put_pointer(&pages->blocks, page, 0, block);
    }
    if (!block || !block->size)
        return (struct cursor){.failed = true};
    return cursor_over(block->bytes + (address - page), block->size - (address - page));
}

uint64_t pages_unsigned(struct pages *pages, uint64_t address, size_t size)
{
    struct cursor bytes = pages_at(pages, address);
    return cursor_unsigned(&bytes, size);
}

uint64_t pages_word(struct pages *pages, uint64_t address)
{
    return pages_unsigned(pages, address, pages->process->word_size);
}

const char *pages_string(struct pages *pages, uint64_t address)
{
    struct cursor bytes = pages_at(pages, address);
    return cursor_string(&bytes);
}

bool pages_append_string(struct pages *pages, uint64_t address, struct buffer *text)
{
    for (uint64_t at = address; at - address < MAX_STRING;) {
        struct cursor bytes = pages_at(pages, at);
        if (!bytes.left)
            return false;
        size_t length = strnlen((const char *)bytes.next, bytes.left);
        buffer_append(text, bytes.next, length);
        if (length < bytes.left)
            return true;
        at += length;
    }
    return false;
}

void pages_deinit(struct pages *pages)
{
    map_each (entry, &pages->blocks)
        free(entry->pointer);
    map_deinit(&pages->blocks);
}

static struct cursor code_at(struct code *code, uint64_t address)
{
    struct remote_code *self = CONTAINER_OF(code, struct remote_code, code);
    return pages_at(&self->pages, self->base + address);
}

struct remote_code remote_code_at(struct live_process *process, uint64_t base)
{
    return (struct remote_code){{process->word_size, .at = code_at}, {.process = process}, base};
}

void remote_code_deinit(struct remote_code *code)
{
    pages_deinit(&code->pages);
}
