/* In microsoft-pdb, a stream starts with HDR (PDB/dbi/tpi.h), and the records are lfFuncId,
 * lfMFuncId, lfStringId, lfClass and lfUnion (include/cvinfo.h). That release predates LF_CLASS2
 * and the three kinds after it, which are in microsoft/pdb-rs, codeview/src/types/kind.rs. */
#include "format/pdb/pdb_types.h"

#include "format/pdb/codeview.h"

enum {
    HEADER_SIZE = 56,
    MAX_STEPS_FROM_HINT = 4096,
    MAX_SUBSTRINGS = 64,
    LF_CLASS = 0x1504,
    LF_STRUCTURE = 0x1505,
    LF_UNION = 0x1506,
    LF_INTERFACE = 0x1519,
    LF_FUNC_ID = 0x1601,
    LF_MFUNC_ID = 0x1602,
    LF_SUBSTR_LIST = 0x1604,
    LF_STRING_ID = 0x1605,
    LF_CLASS2 = 0x1608,
    LF_STRUCTURE2 = 0x1609,
    LF_UNION2 = 0x160a,
    LF_INTERFACE2 = 0x160b,
    LF_CHAR = 0x8000,
};

static void open_stream(struct pdb_types *types, struct pdb_type_stream *stream, uint32_t number)
{
    struct cursor header = pdb_file_read(types->file, number, 0, HEADER_SIZE, &types->scratch);
    stream->number = number;
    cursor_u32(&header); /* version */
    stream->header_size = cursor_u32(&header);
    stream->first_index = cursor_u32(&header);
    cursor_u64(&header); /* the last index, and the records' size */
    uint16_t hash_stream = cursor_u16(&header);
    cursor_bytes(&header, 18);
    uint32_t offset = cursor_u32(&header), size = cursor_u32(&header);
    stream->hints = pdb_file_read(types->file, hash_stream, offset, size, &stream->storage);
    array_push(&stream->offsets, stream->header_size);
}

void pdb_types_init(struct pdb_types *types, const struct pdb_file *file)
{
    *types = (struct pdb_types){.file = file};
    open_stream(types, &types->types, PDB_STREAM_TYPES);
    open_stream(types, &types->ids, PDB_STREAM_IDS);
}

static void close_stream(struct pdb_type_stream *stream)
{
    buffer_deinit(&stream->storage);
    array_deinit(&stream->offsets);
}

void pdb_types_deinit(struct pdb_types *types)
{
    close_stream(&types->types);
    close_stream(&types->ids);
    buffer_deinit(&types->scratch);
}

static bool step(struct pdb_types *types, const struct pdb_type_stream *stream, uint32_t *offset)
{
    struct cursor head = pdb_file_read(types->file, stream->number, *offset, 2, &types->scratch);
    uint32_t size = 2 + cursor_u16(&head);
    return size > 2 && !__builtin_add_overflow(*offset, size, offset);
}

static bool find_offset(struct pdb_types *types, struct pdb_type_stream *stream, uint32_t index,
                        uint32_t *offset)
{
    if (index < stream->first_index)
        return false;
    uint32_t at = stream->first_index;
    *offset = stream->header_size;
    for (size_t low = 0, high = stream->hints.left / 8; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct cursor hint = cursor_over(stream->hints.next + middle * 8, 8);
        uint32_t hinted = cursor_u32(&hint);
        if (hinted > index) {
            high = middle;
            continue;
        }
        at = hinted;
        *offset = stream->header_size + cursor_u32(&hint);
        low = middle + 1;
    }
    if (index - at <= MAX_STEPS_FROM_HINT) {
        while (at < index && step(types, stream, offset))
            at++;
        return at == index;
    }
    while (stream->offsets.count <= index - stream->first_index) {
        *offset = stream->offsets.items[stream->offsets.count - 1];
        if (!step(types, stream, offset))
            return false;
        array_push(&stream->offsets, *offset);
    }
    *offset = stream->offsets.items[index - stream->first_index];
    return true;
}

static struct codeview_record find(struct pdb_types *types, struct pdb_type_stream *stream,
                                   uint32_t index, struct buffer *storage)
{
    uint32_t offset;
    if (!find_offset(types, stream, index, &offset))
        return (struct codeview_record){0};
    return codeview_read(types->file, stream->number, offset, storage);
}

/* A long string begins with a list of other strings. */
static void append_string(struct pdb_types *types, uint32_t id, struct buffer *name)
{
    CLEANUP(buffer_deinit) struct buffer string_storage = {0}, list_storage = {0};
    struct codeview_record string = find(types, &types->ids, id, &string_storage);
    if (string.kind != LF_STRING_ID)
        return;
    struct codeview_record list = find(types, &types->ids, cursor_u32(&string.body), &list_storage);
    uint32_t count = list.kind == LF_SUBSTR_LIST ? cursor_u32(&list.body) : 0;
    for (count = MIN(count, MAX_SUBSTRINGS); count; count--) {
        struct cursor part = find(types, &types->ids, cursor_u32(&list.body), &types->scratch).body;
        cursor_u32(&part);
        buffer_append_text(name, cursor_string(&part));
    }
    buffer_append_text(name, cursor_string(&string.body));
}

static void skip_number(struct cursor *body)
{
    static const uint8_t sizes[] = {1, 2, 2, 4, 4, 4, 8, 10, 16, 8, 8};
    size_t kind = (size_t)cursor_u16(body) - LF_CHAR;
    cursor_bytes(body, kind < COUNT_OF(sizes) ? sizes[kind] : 0);
}

static void append_class(struct pdb_types *types, uint32_t index, struct buffer *name)
{
    struct codeview_record type = find(types, &types->types, index, &types->scratch);
    bool is_newer = type.kind >= LF_CLASS2 && type.kind <= LF_INTERFACE2;
    if (type.kind == LF_UNION || type.kind == LF_UNION2)
        cursor_bytes(&type.body, 8);
    else if (is_newer || type.kind == LF_CLASS || type.kind == LF_STRUCTURE ||
             type.kind == LF_INTERFACE)
        cursor_bytes(&type.body, 16);
    else
        return;
    if (is_newer)
        skip_number(&type.body); /* of members */
    skip_number(&type.body);     /* of bytes */
    buffer_append_text(name, cursor_string(&type.body));
}

bool pdb_types_function_name(struct pdb_types *types, uint32_t id, struct buffer *name)
{
    CLEANUP(buffer_deinit) struct buffer storage = {0};
    struct codeview_record function = find(types, &types->ids, id, &storage);
    uint32_t scope = cursor_u32(&function.body);
    cursor_u32(&function.body); /* its type */
    const char *own_name = cursor_string(&function.body);
    if ((function.kind != LF_FUNC_ID && function.kind != LF_MFUNC_ID) || !*own_name)
        return false;
    size_t before = name->size;
    (function.kind == LF_FUNC_ID ? append_string : append_class)(types, scope, name);
    buffer_format(name, "%s%s", name->size > before ? "::" : "", own_name);
    return true;
}
