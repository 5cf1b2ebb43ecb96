/* The header's layout is in section 6.2.4 of DWARF 4 and of DWARF 5. */
#include "symbol/elf/line_table.h"

#include <limits.h>

#include "base/buffer.h"
#include "symbol/elf/die.h"
#include "symbol/elf/line_program.h"

enum {
    MAX_HEADER_BYTES = 8 << 20,
    MAX_ROWS = 8 << 20,
    MAX_HEADING_LINES = 32, /* from a function's name to its body */
};

struct header_reader {
    const struct debug_view *view;
    struct cursor bytes;
    size_t offset_size;
};

/* The view's string sections end with a NUL. */
static const char *read_string_at(struct header_reader *reader, enum debug_section section)
{
    struct cursor strings = reader->view->sections[section];
    uint64_t offset = cursor_unsigned(&reader->bytes, reader->offset_size);
    return offset < strings.left ? (const char *)strings.next + offset : "";
}

static void read_field(struct header_reader *reader, uint64_t content, uint64_t form,
                       struct line_file *file)
{
    struct cursor *bytes = &reader->bytes;
    const char *text = "";
    uint64_t number = 0;
    if (form == DW_FORM_string)
        text = cursor_string(bytes);
    else if (form == DW_FORM_line_strp || form == DW_FORM_strp)
        text = read_string_at(reader, form == DW_FORM_strp ? DEBUG_STR : DEBUG_LINE_STR);
    else if (form == DW_FORM_udata)
        number = cursor_uleb128(bytes);
    else if (form == DW_FORM_data1 || form == DW_FORM_data2)
        number = cursor_unsigned(bytes, form == DW_FORM_data1 ? 1 : 2);
    else if (form == DW_FORM_data4 || form == DW_FORM_data8)
        number = cursor_unsigned(bytes, form == DW_FORM_data4 ? 4 : 8);
    else if (form == DW_FORM_data16 || form == DW_FORM_block)
        cursor_bytes(bytes, form == DW_FORM_data16 ? 16 : cursor_uleb128(bytes));
    else
        cursor_fail(bytes);
    if (content == DW_LNCT_path)
        file->name = text;
    else if (content == DW_LNCT_directory_index)
        file->folder = number;
}

/* From DWARF 5 on, a list first says which fields its entries have. */
static void read_described_list(struct header_reader *reader, struct line_file_list *list)
{
    uint64_t contents[UINT8_MAX], forms[UINT8_MAX];
    uint8_t field_count = cursor_u8(&reader->bytes);
    for (size_t field = 0; field < field_count; field++) {
        contents[field] = cursor_uleb128(&reader->bytes);
        forms[field] = cursor_uleb128(&reader->bytes);
    }
    uint64_t count = cursor_uleb128(&reader->bytes);
    while (field_count && count-- && !reader->bytes.failed) {
        struct line_file file = {.name = ""};
        for (size_t field = 0; field < field_count; field++)
            read_field(reader, contents[field], forms[field], &file);
        array_push(&list->entries, file);
    }
}

/* Before DWARF 5, both lists count from 1. */
static void read_fixed_lists(struct line_table *table, struct cursor *bytes,
                             const char *compile_folder)
{
    array_push(&table->folders.entries, (struct line_file){.name = compile_folder});
    for (const char *name; *(name = cursor_string(bytes));)
        array_push(&table->folders.entries, (struct line_file){.name = name});
    array_push(&table->files.entries, (struct line_file){.name = ""});
    for (const char *name; *(name = cursor_string(bytes));) {
        array_push(&table->files.entries, (struct line_file){name, cursor_uleb128(bytes)});
        cursor_uleb128(bytes); /* its time */
        cursor_uleb128(bytes); /* its size */
    }
}

static void read_sequences(struct line_table *table, struct line_program *program)
{
    size_t first = 0;
    uint32_t opening_line = 0;
    for (struct line_row row; table->rows.count < MAX_ROWS && line_program_next(program, &row);) {
        struct line_row *last =
            table->rows.count > first ? &table->rows.items[table->rows.count - 1] : NULL;
        opening_line = last ? opening_line : row.line;
        if (program->is_sequence_over) {
            uint64_t start = last ? table->rows.items[first].address : 0;
            if (die_is_live_range(start, row.address) &&
                range_index_add(&table->by_address, start, row.address,
                                (uint32_t)table->sequences.count)) {
                array_push(&table->sequences,
                           (struct line_sequence){table->rows.count, row.address, opening_line});
                first = table->rows.count;
            }
            table->rows.count = first;
        } else if (last && last->address == row.address) {
            *last = row;
        } else if (!last || last->file != row.file || last->line != row.line) {
            array_push(&table->rows, row);
        }
    }
    range_index_finish(&table->by_address);
}

void line_table_read(struct line_table *table, const struct debug_view *view, uint64_t offset,
                     const char *compile_folder)
{
    struct header_reader reader = {.view = view, .offset_size = 4};
    struct cursor section = view->sections[DEBUG_LINE];
    cursor_bytes(&section, offset);
    uint64_t size = cursor_u32(&section);
    if (size == UINT32_MAX) {
        reader.offset_size = 8;
        size = cursor_u64(&section);
    }
    struct cursor unit = cursor_slice(&section, size);
    uint16_t version = cursor_u16(&unit);
    if (version < 2 || version > 5)
        return;
    if (version == 5)
        cursor_u16(&unit); /* the sizes of an address and of a segment selector */
    reader.bytes = cursor_slice(&unit, cursor_unsigned(&unit, reader.offset_size));
    struct line_program program;
    if (reader.bytes.left > MAX_HEADER_BYTES ||
        !line_program_init(&program, version, &reader.bytes, unit))
        return;
    if (version == 5) {
        read_described_list(&reader, &table->folders);
        read_described_list(&reader, &table->files);
    } else {
        read_fixed_lists(table, &reader.bytes, compile_folder ? compile_folder : "");
    }
    read_sequences(table, &program);
}

static size_t first_row_of(const struct line_table *table, size_t sequence)
{
    return sequence ? table->sequences.items[sequence - 1].end_row : 0;
}

static void find_in_sequence(const struct line_table *table, size_t sequence, uint64_t address,
                             struct arena *arena, struct location *location)
{
    size_t first = first_row_of(table, sequence);
    const struct line_row *rows = table->rows.items + first;
    size_t count = array_items_up_to(rows, table->sequences.items[sequence].end_row - first,
                                     sizeof(*rows), address);
    if (count) {
        location->file = line_table_path(table, rows[count - 1].file, arena);
        location->line = rows[count - 1].line;
    }
}

void line_table_find(const struct line_table *table, uint64_t address, struct arena *arena,
                     struct location *location)
{
    uint32_t sequence;
    if (range_index_find(&table->by_address, address, &sequence))
        find_in_sequence(table, sequence, address, arena, location);
}

static bool has_address(const struct line_table *table, size_t sequence, uint64_t address)
{
    return address >= table->rows.items[first_row_of(table, sequence)].address &&
           address < table->sequences.items[sequence].end_address;
}

void line_table_find_declared_at(const struct line_table *table, uint64_t address,
                                 uint64_t declaration_line, struct arena *arena,
                                 struct location *location)
{
    size_t best = 0;
    uint64_t nearest = MAX_HEADING_LINES;
    for (size_t sequence = 0; sequence < table->sequences.count; sequence++) {
        uint64_t distance = table->sequences.items[sequence].opening_line - declaration_line;
        if (distance < nearest && has_address(table, sequence, address)) {
            best = sequence;
            nearest = distance;
        }
    }
    if (nearest < MAX_HEADING_LINES)
        find_in_sequence(table, best, address, arena, location);
}

size_t line_table_count_sequences(const struct line_table *table, uint64_t address)
{
    size_t count = 0;
    for (size_t sequence = 0; sequence < table->sequences.count; sequence++)
        count += has_address(table, sequence, address);
    return count;
}

/* Removes the path's last name for a "..", unless there is none to remove. */
static bool go_up(struct buffer *path)
{
    const char *text = buffer_string(path), *slash = strrchr(text, '/');
    const char *last = slash ? slash + 1 : text;
    if (!*last || strcmp(last, "..") == 0)
        return false;
    path->size = slash ? (size_t)MAX(slash - text, 1) : 0;
    return true;
}

/* Resolves "." and "..", so that a header has one path whichever unit included it. */
static void extend_path(struct buffer *path, const char *more)
{
    AUTO_FREE char *names = heap_format("%.*s", PATH_MAX, more);
    if (names[0] == '/') {
        path->size = 0;
        buffer_append_byte(path, '/');
    }
    char *rest;
    for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        if (strcmp(name, ".") == 0 || (strcmp(name, "..") == 0 && go_up(path)))
            continue;
        if (path->size && path->bytes[path->size - 1] != '/')
            buffer_append_byte(path, '/');
        buffer_append_text(path, name);
    }
}

const char *line_table_path(const struct line_table *table, uint64_t number, struct arena *arena)
{
    if (number >= table->files.entries.count || !*table->files.entries.items[number].name)
        return "";
    const struct line_file *file = &table->files.entries.items[number];
    struct buffer path = {0};
    if (file->folder < table->folders.entries.count) {
        extend_path(&path, table->folders.entries.items[0].name);
        if (file->folder)
            extend_path(&path, table->folders.entries.items[file->folder].name);
    }
    extend_path(&path, file->name);
    const char *text = arena_copy(arena, path.bytes, path.size);
    buffer_deinit(&path);
    return text;
}

void line_table_deinit(struct line_table *table)
{
    array_deinit(&table->folders.entries);
    array_deinit(&table->files.entries);
    array_deinit(&table->rows);
    array_deinit(&table->sequences);
    range_index_deinit(&table->by_address);
}
