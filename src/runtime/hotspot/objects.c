/* Paths in comments are below OpenJDK's src/hotspot/share. */
#include "runtime/hotspot/objects.h"

#include "base/utf8.h"

enum {
    MAX_FIELDS = 256,
    OLD_FIELD_TAG_BITS = 2, /* FIELDINFO_TAG_SIZE, in oops/fieldInfo.hpp before JDK 21 */
    /* Initialized, generic and contended: a field in a stream has a further number for each. See
     * FieldFlags in oops/fieldInfo.hpp. */
    OPTIONAL_ITEM_FLAGS = 1 << 0 | 1 << 2 | 1 << 4,
    MAX_NAME_BYTES = 512,
    MARK_AGE_BITS = 15 << 3,           /* age_mask_in_place, in oops/markWord.hpp */
    FIRST_JDK_WITH_PACKED_ARRAYS = 23, /* elements need not start at a word; oops/arrayOop.hpp */
};

struct field {
    uint32_t name;
    uint32_t offset;
};

/* A field has a name, a signature, an offset, access flags and flags: see FieldInfoStream in
 * oops/fieldInfo.hpp. */
static struct field next_in_stream(const struct vm *vm, struct cursor *stream)
{
    struct field field = {vm_read_number(vm, stream), 0};
    vm_read_number(vm, stream);
    field.offset = vm_read_number(vm, stream);
    vm_read_number(vm, stream);
    for (uint32_t flags = vm_read_number(vm, stream) & OPTIONAL_ITEM_FLAGS; flags;
         flags &= flags - 1)
        vm_read_number(vm, stream);
    return field;
}

/* Before JDK 21 it has six shorts: access flags, name, signature, initial value, and two for the
 * tagged offset. */
static struct field next_in_array(struct cursor *array)
{
    cursor_u16(array);
    struct field field = {cursor_u16(array), 0};
    cursor_u32(array);
    field.offset = cursor_u32(array) >> OLD_FIELD_TAG_BITS;
    return field;
}

uint64_t objects_find_field(const struct vm *vm, uint64_t class, const char *name)
{
    const struct layout *layout = &vm->layout;
    bool is_stream = layout->class_field_stream.size;
    uint64_t array =
        vm_get(vm, class, is_stream ? layout->class_field_stream : layout->class_fields);
    uint64_t size = live_peek(vm->process, array, sizeof(uint32_t)) * (is_stream ? 1 : 2);
    CLEANUP(buffer_deinit) struct buffer copy = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct cursor fields = vm_copy(vm, array + layout->array_items.value, size, &copy);
    uint64_t count = is_stream ? vm_read_number(vm, &fields) : MAX_FIELDS;
    if (is_stream)
        vm_read_number(vm, &fields);
    uint64_t pool = vm_get(vm, class, layout->class_pool);
    for (count = MIN(count, MAX_FIELDS); count && fields.left; count--) {
        struct field field = is_stream ? next_in_stream(vm, &fields) : next_in_array(&fields);
        if (vm_read_pool_text(vm, pool, field.name, &text) && !strcmp(buffer_string(&text), name))
            return field.offset;
    }
    return 0;
}

bool objects_prepare(struct objects *objects)
{
    static const char *const flags[OBJECTS_FLAG_COUNT] = {
        "UseCompressedOops",       "UseCompressedClassPointers",
        "UseCompactObjectHeaders", "UseZGC",
        "ZGenerational",           "UseShenandoahGC"};
    const struct vm *vm = objects->vm;
    uint64_t thread_class = objects->string_class ? 0 : vm_get_static(vm, vm->layout.thread_class);
    if (thread_class) {
        objects->string_class = vm_get_static(vm, vm->layout.string_class);
        objects->thread_name = objects_find_field(vm, thread_class, "name");
        objects->string_value = objects_find_field(vm, objects->string_class, "value");
        objects->string_coder = objects_find_field(vm, objects->string_class, "coder");
        objects->reference_base = vm_get_static(vm, vm->layout.reference_base);
        objects->reference_shift = vm_get_static(vm, vm->layout.reference_shift);
        vm_read_flags(vm, flags, OBJECTS_FLAG_COUNT, objects->flags);
    }
    return objects->thread_name && objects->string_value;
}

static uint64_t widen(uint64_t narrow, uint64_t base, uint64_t shift)
{
    return narrow ? base + (narrow << shift % 64) : 0;
}

uint64_t objects_widen(const struct objects *objects, uint64_t narrow)
{
    return widen(narrow, objects->reference_base, objects->reference_shift);
}

/* The generational ZGC keeps flags in a pointer's low bits, and the one remap bit that is set gives
 * the shift that removes them. See ZPointerLoadShiftTable in gc/z/zAddress.hpp.
 */
static uint64_t read_wide_reference(const struct objects *objects, uint64_t address)
{
    uint64_t bits = live_peek_word(objects->vm->process, address);
    uint64_t remap = bits >> OBJECTS_ZGC_REMAP_SHIFT & 15;
    if (!objects->flags[OBJECTS_ZGC] || !remap || bits >> 48 == 0)
        return bits;
    return bits >> (OBJECTS_ZGC_REMAP_SHIFT + __builtin_ctzll(remap) + 1);
}

static uint64_t read_reference(const struct objects *objects, uint64_t object, uint64_t offset)
{
    const struct vm *vm = objects->vm;
    if (!object || !objects->flags[OBJECTS_NARROW_REFERENCES])
        return object ? read_wide_reference(objects, object + offset) : 0;
    return objects_widen(objects, live_peek(vm->process, object + offset, sizeof(uint32_t)));
}

uint64_t objects_class_bits(const struct objects *objects, uint64_t class)
{
    const struct vm *vm = objects->vm;
    if (!objects->flags[OBJECTS_NARROW_CLASSES])
        return class;
    return (class - vm_get_static(vm, vm->layout.class_base)) >>
           vm_get_static(vm, vm->layout.class_shift) % 64;
}

uint64_t objects_class_bits_in(const struct objects *objects, struct cursor header)
{
    const struct layout *layout = &objects->vm->layout;
    uint64_t bits = objects->flags[OBJECTS_COMPACT_HEADERS]
                        ? cursor_u64(&header) >> layout->mark_class_shift.value % 64
                        : vm_field_of(header, layout->object_class);
    return objects->flags[OBJECTS_NARROW_CLASSES] ? (uint32_t)bits : bits;
}

uint64_t objects_class_of(const struct objects *objects, uint64_t object)
{
    const struct vm *vm = objects->vm;
    uint64_t header[2];
    size_t size = 2UL * vm->word_size;
    if (!object || !live_read(vm->process, object, header, size))
        return 0;
    uint64_t bits = objects_class_bits_in(objects, cursor_over(header, size));
    if (!objects->flags[OBJECTS_NARROW_CLASSES])
        return bits;
    return widen(bits, vm_get_static(vm, vm->layout.class_base),
                 vm_get_static(vm, vm->layout.class_shift));
}

/* Appends the characters of a String, which are Latin-1 or UTF-16, as modified UTF-8. So a name
 * reads the same whether it came from here or from the system. */
static void append_characters(struct cursor items, bool is_latin, struct buffer *text)
{
    while (items.left && !items.failed) {
        uint32_t unit = is_latin ? cursor_u8(&items) : cursor_u16(&items);
        unsigned more = unit >= 0x800 ? 2 : unit >= 0x80 || !unit;
        buffer_append_byte(text, (uint8_t)((more ? 0xff80 >> more : 0) | unit >> 6 * more));
        while (more--)
            buffer_append_byte(text, 0x80 | (unit >> 6 * more & 0x3f));
    }
}

static bool read_string(const struct objects *objects, uint64_t string, struct buffer *text)
{
    const struct vm *vm = objects->vm;
    uint64_t array = read_reference(objects, string, objects->string_value);
    if (!array || objects_class_of(objects, string) != objects->string_class)
        return false;
    uint64_t class_size = objects->flags[OBJECTS_NARROW_CLASSES] ? sizeof(uint32_t) : vm->word_size;
    uint64_t length_at = vm->word_size + (objects->flags[OBJECTS_COMPACT_HEADERS] ? 0 : class_size);
    uint64_t items_at = length_at + sizeof(uint32_t);
    items_at += vm->version < FIRST_JDK_WITH_PACKED_ARRAYS ? items_at % vm->word_size : 0;
    uint64_t length = live_peek(vm->process, array + length_at, sizeof(uint32_t));
    uint64_t size = MIN(objects->string_coder ? length : 2 * length, 2ULL * (MAX_NAME_BYTES + 1));
    CLEANUP(buffer_deinit) struct buffer copy = {0};
    struct cursor items = vm_copy(vm, array + items_at, size, &copy);
    bool is_latin =
        objects->string_coder && !live_peek(vm->process, string + objects->string_coder, 1);
    text->size = 0;
    append_characters(items, is_latin, text);
    utf8_from_modified(buffer_string(text));
    utf8_cut(buffer_string(text), MAX_NAME_BYTES);
    text->size = strlen(buffer_string(text));
    return text->size && array == read_reference(objects, string, objects->string_value);
}

uint64_t objects_thread_handle(const struct vm *vm, uint64_t thread)
{
    uint64_t slot = thread + vm->layout.thread_object.value;
    if (vm->layout.handle_object.size && vm->layout.threads.size && !vm->layout.first_thread.size)
        return vm_get(vm, slot, vm->layout.handle_object);
    return slot;
}

static uint64_t name_at(const struct objects *objects, uint64_t handle)
{
    return read_reference(objects, read_wide_reference(objects, handle), objects->thread_name);
}

bool objects_has_same_thread_name(const struct objects *objects, struct thread_name_place place)
{
    return place.string && place.string == name_at(objects, place.handle);
}

bool objects_has_aged(const struct objects *objects, uint64_t object)
{
    return live_peek_word(objects->vm->process, object) & MARK_AGE_BITS;
}

bool objects_read_thread_name(struct objects *objects, uint64_t thread, struct buffer *name,
                              struct thread_name_place *place)
{
    *place = (struct thread_name_place){0};
    if (!objects_prepare(objects))
        return false;
    struct thread_name_place found = {.handle = objects_thread_handle(objects->vm, thread)};
    found.object = read_wide_reference(objects, found.handle);
    found.string = read_reference(objects, found.object, objects->thread_name);
    if (!read_string(objects, found.string, name) || !objects_has_same_thread_name(objects, found))
        return false;
    *place = found;
    return true;
}
