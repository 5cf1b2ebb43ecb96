#include "runtime/php/frames.h"

#include "runtime/php/plan.h"

#define MISSING ((struct cursor){.failed = true})

struct last_text {
    uint64_t address;
    struct cursor text;
};

struct reader {
    struct copied_items items;
    const struct php_layout *layout;
    struct php_cache *cache;
    bool is_late; /* it reads a function that is never freed, and takes no items */
    /* What the plan does not copy twice in a row: */
    uint64_t last_address;
    struct php_function last_function;
    struct last_text last_class;
    struct last_text last_file;
};

static uint64_t field(struct cursor bytes, size_t offset, size_t size)
{
    cursor_bytes(&bytes, offset);
    return cursor_unsigned(&bytes, size);
}

static uint64_t word(const struct reader *reader, struct cursor bytes, size_t offset)
{
    return field(bytes, offset, reader->layout->word_size);
}

static bool is_read_late(const struct reader *reader, uint64_t address)
{
    return opcache_holds(&reader->cache->opcache, address) || (address && reader->is_late);
}

/* Takes the next item if it has that tag. Unlike an absent one, an unreadable one is only empty. */
static struct cursor take(struct reader *reader, enum php_tag tag)
{
    return copied_items_take(&reader->items, tag).bytes;
}

/* The allocator overwrites the start of what it frees, and a frame can outlast its strings by a few
 * instructions. */
struct cursor php_string_text(const struct php_layout *layout, struct cursor bytes)
{
    uint64_t type = field(bytes, layout->string_type, sizeof(uint32_t));
    uint64_t length = field(bytes, layout->string_length, layout->word_size);
    bool is_cut = bytes.left == PLAN_MAX_ITEM_SIZE;
    cursor_bytes(&bytes, layout->string_text);
    if ((type & PHP_GC_TYPE_MASK) != PHP_IS_STRING || type >> PHP_GC_INFO_SHIFT || !bytes.left)
        return MISSING;
    if (length >= bytes.left)
        return is_cut ? bytes : MISSING;
    return bytes.next[length] ? MISSING : cursor_slice(&bytes, length);
}

static struct cursor read_late_string(struct reader *reader, uint64_t address)
{
    const struct php_layout *layout = reader->layout;
    struct cursor header = php_cache_read(reader->cache, address, layout->string_text);
    uint64_t length = MIN(word(reader, header, layout->string_length), PLAN_MAX_ITEM_SIZE);
    size_t size = MIN(layout->string_text + length + 1, PLAN_MAX_ITEM_SIZE);
    return php_string_text(layout, php_cache_read(reader->cache, address, size));
}

static struct cursor read_string(struct reader *reader, enum php_tag tag, uint64_t address)
{
    if (is_read_late(reader, address))
        return read_late_string(reader, address);
    struct cursor bytes = take(reader, tag);
    return address ? php_string_text(reader->layout, bytes) : (struct cursor){0};
}

static struct cursor read_class_name(struct reader *reader, uint64_t address)
{
    if (!address)
        return (struct cursor){0};
    if (address == reader->last_class.address)
        return reader->last_class.text;
    const struct php_layout *layout = reader->layout;
    struct cursor bytes =
        is_read_late(reader, address)
            ? php_cache_read(reader->cache, address + layout->class_name, layout->word_size)
            : take(reader, PHP_TAG_CLASS);
    struct cursor text = read_string(reader, PHP_TAG_CLASS_NAME, word(reader, bytes, 0));
    text.failed |= !text.left;
    if (!is_read_late(reader, address))
        reader->last_class = (struct last_text){address, text};
    return text;
}

static struct cursor read_file_name(struct reader *reader, uint64_t address)
{
    struct cursor bytes = take(reader, PHP_TAG_FILE);
    if (is_read_late(reader, address))
        return read_late_string(reader, address);
    if (!bytes.failed)
        reader->last_file = (struct last_text){address, php_string_text(reader->layout, bytes)};
    return address && address == reader->last_file.address ? reader->last_file.text : MISSING;
}

static struct php_function parse_function(struct reader *reader, struct cursor bytes)
{
    const struct php_layout *layout = reader->layout;
    uint64_t type = field(bytes, 0, 1);
    struct cursor name =
        read_string(reader, PHP_TAG_NAME, word(reader, bytes, layout->function_name));
    struct cursor scope = read_class_name(reader, word(reader, bytes, layout->function_scope));
    struct cursor file = {0};
    struct php_function function = {PHP_FRAME_UNKNOWN, .number = 0};
    if (type == PHP_INTERNAL_FUNCTION) {
        function.kind = name.left || name.failed ? PHP_FRAME_INTERNAL : PHP_FRAME_NAMELESS;
    } else {
        file = read_file_name(reader, word(reader, bytes, layout->function_file));
        if (type != PHP_USER_FUNCTION && type != PHP_EVAL_CODE)
            return function;
        uint64_t flags = field(bytes, layout->function_flags, sizeof(uint32_t));
        uint64_t ops = word(reader, bytes, layout->function_ops);
        function = (struct php_function){
            .kind = PHP_FRAME_USER,
            /* In PHP 8.0, an attribute's lacks the flag. */
            .is_trampoline = (flags & PHP_ACC_CALL_VIA_TRAMPOLINE) || !ops,
            .is_file = !name.left,
            .op_count = (uint32_t)field(bytes, layout->function_op_count, sizeof(uint32_t)),
            .ops = ops,
        };
    }
    if (!name.failed && !scope.failed && !file.failed)
        function.number = php_names_number(&reader->cache->names, name, scope, file);
    return function;
}

/* For one in opcache, which points to nothing outside that, or one that is never freed. `copy` has
 * failed unless the plan copied it. */
static struct php_function read_late_function(struct reader *reader, uint64_t address,
                                              struct cursor copy)
{
    struct php_cache *cache = reader->cache;
    const struct php_function *known = map_get_pointer(&cache->functions, address, 0);
    if (known && cache->is_usable)
        return *known;
    struct reader late = {.layout = reader->layout, .cache = cache, .is_late = cache->is_private};
    struct php_function function = parse_function(
        &late, copy.failed ? php_cache_read(cache, address, php_function_size(late.layout)) : copy);
    function.is_lasting = cache->is_private;
    if (function.number)
        map_put_pointer(&cache->functions, address, 0,
                        arena_copy(&cache->storage, &function, sizeof(function)));
    return function;
}

static struct php_function read_function(struct reader *reader, uint64_t address, bool is_entry)
{
    const struct php_layout *layout = reader->layout;
    if (opcache_holds(&reader->cache->opcache, address))
        return read_late_function(reader, address, MISSING);
    if (address == reader->last_address)
        return reader->last_function;
    struct cursor bytes = take(reader, PHP_TAG_FUNCTION);
    if (reader->cache->is_private && !is_entry && word(reader, bytes, layout->function_name) &&
        !(field(bytes, layout->function_flags, sizeof(uint32_t)) & php_transient_flags(layout)))
        return read_late_function(reader, address, bytes);
    reader->last_address = address;
    return reader->last_function = parse_function(reader, bytes);
}

static bool holds_op(const struct php_layout *layout, const struct php_function *function,
                     uint64_t opline)
{
    uint64_t offset = opline - function->ops;
    return offset < (uint64_t)function->op_count * layout->op_size &&
           (uint32_t)offset % layout->op_size == 0;
}

/* `copy` serves if the op cannot be read later. */
static struct php_op read_op(const struct php_layout *layout, struct php_cache *cache,
                             const struct php_function *function, uint64_t opline,
                             struct cursor copy)
{
    bool is_late = opcache_holds(&cache->opcache, opline) || (function->is_lasting && !copy.left);
    struct cursor bytes = is_late ? php_cache_read(cache, opline, layout->op_size) : copy;
    return (struct php_op){
        .line = (uint32_t)field(bytes, layout->op_line, sizeof(uint32_t)),
        .extended_value = (uint32_t)field(bytes, layout->op_extended_value, sizeof(uint32_t)),
        .opcode = (uint8_t)field(bytes, layout->op_opcode, 1),
    };
}

static struct php_frame read_frame(struct reader *reader, struct cursor bytes, uint64_t address)
{
    const struct php_layout *layout = reader->layout;
    uint64_t call_info = field(bytes, layout->frame_call_info, sizeof(uint32_t));
    uint64_t function = word(reader, bytes, layout->frame_function);
    struct php_frame frame = {
        .address = address,
        .function_address = function,
        .function = read_function(reader, function, call_info & PHP_CALL_TOP),
        .opline = word(reader, bytes, layout->frame_opline),
        .has_object = (uint8_t)call_info == PHP_IS_OBJECT,
        .is_entry = call_info & PHP_CALL_TOP,
    };
    struct cursor copy = take(reader, PHP_TAG_OP);
    /* A function that has just been called still has the opline of an earlier frame. */
    if (holds_op(layout, &frame.function, frame.opline))
        frame.op = read_op(layout, reader->cache, &frame.function, frame.opline, copy);
    return frame;
}

/* They run in the same call of the interpreter as the generator before them, if there is one. */
static void read_delegators(struct reader *reader, struct php_frames *frames)
{
    size_t first = frames->list.count;
    for (struct cursor bytes; !(bytes = take(reader, PHP_TAG_DELEGATOR)).failed;) {
        struct php_frame frame = read_frame(reader, bytes, 0);
        frame.is_entry = frames->list.count == first;
        array_push(&frames->list, frame);
    }
    struct php_frame *list = frames->list.items;
    if (first && first < frames->list.count)
        list[first - 1].is_entry = false;
    for (size_t low = first, high = frames->list.count; low + 1 < high; low++, high--) {
        struct php_frame outer = list[low];
        list[low] = list[high - 1];
        list[high - 1] = outer;
    }
}

void php_frames_read(struct php_frames *frames, struct copied_items items,
                     const struct php_layout *layout, struct php_cache *cache)
{
    struct reader reader = {items, layout, .cache = cache};
    frames->list.count = 0;
    uint64_t address = word(&reader, take(&reader, PHP_TAG_TOP), 0);
    frames->opline_register = word(&reader, take(&reader, PHP_TAG_OPLINE), 0);
    frames->op_at_register = take(&reader, PHP_TAG_OP);
    for (struct cursor bytes; (bytes = take(&reader, PHP_TAG_FRAME)).left;) {
        if (word(&reader, bytes, layout->frame_function))
            array_push(&frames->list, read_frame(&reader, bytes, address));
        else
            read_delegators(&reader, frames);
        address = word(&reader, bytes, layout->frame_previous);
    }
    frames->is_cut = items.is_cut || address;
    /* The plan may have ended among that frame's items. */
    if (items.is_cut && frames->list.count)
        frames->list.count--;
    while (items.is_cut && frames->list.count &&
           !frames->list.items[frames->list.count - 1].address)
        frames->list.count--;
}

bool php_frames_move_innermost(struct php_frames *frames, uint64_t opline,
                               const struct php_layout *layout, struct php_cache *cache)
{
    struct php_frame *frame = frames->list.items;
    if (!holds_op(layout, &frame->function, opline))
        return false;
    if (opline != frame->opline)
        frame->op = read_op(layout, cache, &frame->function, opline,
                            opline == frames->opline_register ? frames->op_at_register : MISSING);
    frame->opline = opline;
    return true;
}
