#include "runtime/node/heap.h"

#include "base/utf16.h"

/* V8's src/objects/instance-type.h and src/objects/string.tq. */
enum {
    FIRST_NONSTRING_TYPE = 128,
    ODDBALL_TYPE = 131,          /* as of undefined */
    FIRST_JS_OBJECT_TYPE = 1024, /* or a little higher. The maps of the types below never move. */
    STRING_FORM_MASK = 7,
    STRING_SEQUENTIAL = 0,
    STRING_CONS = 1,
    STRING_EXTERNAL = 2,
    STRING_SLICED = 3,
    STRING_THIN = 5,
    STRING_ONE_BYTE = 8,
    STRING_UNCACHED = 16,
    STRING_LENGTH = 12,
    STRING_FIRST = 16,  /* its characters, or the string that it refers to */
    STRING_SECOND = 24, /* its second half, its offset, or its external characters */
};

enum {
    MAX_TYPES = 4096,
    MAX_ARRAY_BYTES = 4 << 20,
    MAX_NAME_LENGTH = 1024,
    MAX_STRING_PARTS = 256,
    PIECE_BYTES = 32 << 10,
};

bool v8_read(struct v8_heap *heap, uint64_t object, int64_t offset, void *into, size_t size)
{
    if (!v8_is_object(object))
        return false;
    bool is_read = live_read(heap->process, object - 1 + (uint64_t)offset, into, size);
    heap->has_failed |= !is_read;
    return is_read;
}

uint64_t v8_field(struct v8_heap *heap, uint64_t object, int64_t offset)
{
    uint64_t word;
    return v8_read(heap, object, offset, &word, sizeof(word)) ? word : 0;
}

uint64_t v8_item(struct v8_heap *heap, uint64_t array, int64_t index)
{
    bool is_inside = index >= 0 && index < v8_smi(v8_field(heap, array, V8_ARRAY_LENGTH));
    return is_inside ? v8_field(heap, array, V8_ARRAY_ITEMS + index * V8_WORD) : 0;
}

int v8_map_type(struct v8_heap *heap, uint64_t map)
{
    if (!v8_is_object(map))
        return V8_NO_TYPE;
    uint64_t known = map_get(&heap->types, map, 0);
    if (known)
        return (int)known - 1;
    /* The map of a map is its own map. */
    uint64_t meta_map = v8_field(heap, map, 0);
    uint16_t type;
    if (!v8_is_object(meta_map) || v8_field(heap, meta_map, 0) != meta_map ||
        !v8_read(heap, map, V8_MAP_TYPE, &type, sizeof(type)))
        return V8_NO_TYPE;
    if (heap->types.count >= MAX_TYPES)
        map_deinit(&heap->types);
    if (type < FIRST_JS_OBJECT_TYPE)
        map_put(&heap->types, map, 0, type + 1U);
    return type;
}

/* An object that is being moved has its new address in place of its map, and is otherwise intact.
 */
int v8_type(struct v8_heap *heap, uint64_t object)
{
    uint64_t map = v8_field(heap, object, 0);
    int type = v8_map_type(heap, v8_is_object(map + 1) ? v8_field(heap, map + 1, 0) : map);
    heap->has_failed |= type == V8_NO_TYPE && v8_is_object(object);
    return type;
}

bool v8_append_bytes(struct v8_heap *heap, uint64_t array, int32_t offset, struct buffer *bytes)
{
    uint64_t length = v8_field(heap, array, V8_ARRAY_LENGTH);
    size_t size = (uint32_t)v8_smi(length);
    if ((uint32_t)length || !size || size > MAX_ARRAY_BYTES)
        return false;
    if (v8_read(heap, array, offset, buffer_extend(bytes, size), size))
        return true;
    bytes->size -= size;
    return false;
}

struct string_part {
    uint64_t string;
    size_t skipped;
    size_t limit;
};

static bool read_characters(struct v8_heap *heap, uint64_t address, size_t count, size_t width,
                            struct v8_text_sink *sink)
{
    uint8_t piece[PIECE_BYTES];
    while (count) {
        size_t taken = MIN(count, sizeof(piece) / width);
        if (!live_read(heap->process, address, piece, taken * width)) {
            heap->has_failed = true;
            return false;
        }
        sink->take(sink, piece, taken, width);
        address += taken * width;
        count -= taken;
    }
    return true;
}

bool v8_read_string(struct v8_heap *heap, uint64_t string, size_t limit, struct v8_text_sink *sink)
{
    struct string_part pending[MAX_STRING_PARTS + 2] = {{string, 0, limit}};
    size_t count = 1;
    for (int step = 0; count && limit && step < MAX_STRING_PARTS; step++) {
        struct string_part part = pending[--count];
        int type = v8_type(heap, part.string);
        uint32_t length;
        if (type == V8_NO_TYPE || type >= FIRST_NONSTRING_TYPE ||
            !v8_read(heap, part.string, STRING_LENGTH, &length, sizeof(length)) ||
            part.skipped > length)
            return false;
        size_t wanted = MIN(MIN(part.limit, limit), length - part.skipped);
        size_t width = type & STRING_ONE_BYTE ? 1 : 2;
        int form = type & STRING_FORM_MASK;
        if (form == STRING_SEQUENTIAL || (form == STRING_EXTERNAL && !(type & STRING_UNCACHED))) {
            uint64_t characters = form == STRING_SEQUENTIAL
                                      ? part.string - 1 + STRING_FIRST
                                      : v8_field(heap, part.string, STRING_SECOND);
            if (!read_characters(heap, characters + part.skipped * width, wanted, width, sink))
                return false;
            limit -= wanted;
            continue;
        }
        /* A slice is never of a concatenation. */
        if (form == STRING_CONS && !part.skipped)
            pending[count++] =
                (struct string_part){v8_field(heap, part.string, STRING_SECOND), 0, wanted};
        else if (form == STRING_SLICED)
            part.skipped += (uint32_t)v8_smi(v8_field(heap, part.string, STRING_SECOND));
        else if (form != STRING_THIN)
            return false;
        pending[count++] =
            (struct string_part){v8_field(heap, part.string, STRING_FIRST), part.skipped, wanted};
    }
    return !count || !limit;
}

struct name_sink {
    struct v8_text_sink sink;
    struct buffer units;
};

static void take_name(struct v8_text_sink *sink, const uint8_t *bytes, size_t count, size_t width)
{
    struct buffer *units = &CONTAINER_OF(sink, struct name_sink, sink)->units;
    for (size_t index = 0; index < count; index++) {
        buffer_append_byte(units, bytes[index * width]);
        buffer_append_byte(units, width == 2 ? bytes[2 * index + 1] : 0);
    }
}

void v8_append_name(struct v8_heap *heap, uint64_t string, struct buffer *text)
{
    struct name_sink name = {.sink.take = take_name};
    bool is_read = v8_read_string(heap, string, MAX_NAME_LENGTH, &name.sink);
    heap->has_failed |= !is_read && v8_is_object(string) && v8_type(heap, string) != ODDBALL_TYPE;
    struct cursor units = cursor_over(name.units.bytes, is_read ? name.units.size : 0);
    utf16_append(&units, text);
    buffer_deinit(&name.units);
}

void v8_heap_deinit(struct v8_heap *heap)
{
    map_deinit(&heap->types);
}
