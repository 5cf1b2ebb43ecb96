#include "runtime/go/binary.h"

#include "base/heap.h"

enum {
    MAX_CALLBACK_BYTES = 1024,
    MAX_RUNTIME_BYTES = 2 << 20, /* Go's linker puts the runtime's code first */
};

bool go_binary_code(const struct go_binary *binary, uint64_t address, struct code_span *span)
{
    struct image_segment segment;
    if (!binary_image_segment_at(binary->image, address, &segment))
        return false;
    *span = code_span_over(segment.bytes.next, segment.bytes.left, segment.address,
                           binary->image->word_size);
    return true;
}

static int32_t largest_frame_size(const struct go_table *table, const struct go_function *function)
{
    int32_t largest = 0, size;
    for (uint64_t offset = 0; offset < MAX_CALLBACK_BYTES &&
                              go_table_frame_size(table, function, function->start + offset, &size);
         offset++)
        largest = MAX(largest, size);
    return largest;
}

static void read_runtime(struct go_binary *self)
{
    struct go_function function, system = {0}, clock = {0}, callback = {0};
    for (uint32_t index = 0; index < self->table.count; index++) {
        if (!go_table_get(&self->table, index, &function) || !(function.flags & GO_ASSEMBLY))
            continue;
        const char *name = go_table_name(&self->table, &function);
        if (strcmp(name, "runtime.systemstack") == 0)
            system = function;
        else if (strcmp(name, "runtime.nanotime1") == 0)
            clock = function;
        else if (strcmp(name, "runtime.cgocallback") == 0)
            callback = function;
        else if (strcmp(name, "crosscall2") == 0)
            self->crosscall = function;
    }
    self->callback_frame_size = largest_frame_size(&self->table, &callback);
    struct code_span span;
    self->has_layout = system.end && go_binary_code(self, system.start, &span) &&
                       go_frames_read_layout(&span.code, system.start, system.end, &self->layout);
    /* 32-bit code names a variable by its whole address. */
    if (self->image->word_size == 4 && self->layout.thread_offset_at)
        self->layout.thread_offset_at -= self->image->pointer_base;
    if (self->has_layout)
        go_frames_read_vdso_field(&span.code, clock.start, clock.end, &self->layout);
}

/* Without a table, as before Go 1.18, the code may start any segment. */
static void find_memstats(struct go_binary *self)
{
    struct image_segment segment;
    for (size_t index = 0; self->image->get_segment(self->image, index, &segment); index++) {
        uint64_t start = self->table.text ?: segment.address;
        if (!cursor_bytes(&segment.bytes, start - segment.address) ||
            (segment.is_writable && !self->table.text))
            continue;
        struct code_span text =
            code_span_over(segment.bytes.next, MIN(segment.bytes.left, MAX_RUNTIME_BYTES), start,
                           self->image->word_size);
        if (!go_frames_find_memstats(&text, &self->memstats))
            continue;
        uint64_t base = self->image->word_size == 4 ? self->image->pointer_base : 0;
        self->memstats.last_gc_unix -= base;
        self->memstats.last_gc_nanotime -= base;
        return;
    }
}

void go_binary_load(struct go_binary *binary)
{
    if (binary->is_loaded)
        return;
    binary->is_loaded = true;
    if (!binary->image->open(binary->image)) {
        binary->table_error = heap_string("its file was overwritten or is out of reach");
        return;
    }
    struct error *error = go_table_init(&binary->table, binary->image);
    if (error)
        binary->table_error = error_flatten(error);
    error_free(error);
    read_runtime(binary);
    find_memstats(binary);
    binary->image->release_pages(binary->image);
}

void go_binary_deinit(struct go_binary *binary)
{
    free(binary->table_error);
}
