#include "runtime/hotspot/tables.h"

#include <errno.h>

#include "runtime/pages.h"

enum {
    MAX_ENTRIES = 20000,
};

/* The library exports where each table is, and where in an entry each of its columns lies. See
 * OpenJDK's src/hotspot/share/runtime/vmStructs.cpp. */
enum export {
    FIELDS,
    FIELD_STRIDE,
    FIELD_OWNER,
    FIELD_NAME,
    FIELD_TYPE,
    FIELD_IS_STATIC,
    FIELD_OFFSET,
    FIELD_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
    CONSTANTS,
    CONSTANT_STRIDE,
    CONSTANT_NAME,
    CONSTANT_VALUE,
    LONG_CONSTANTS,
    LONG_CONSTANT_STRIDE,
    LONG_CONSTANT_NAME,
    LONG_CONSTANT_VALUE,
    EXPORT_COUNT,
};

static const char *const export_names[EXPORT_COUNT] = {
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryTypeStringOffset",
    "gHotSpotVMStructEntryIsStaticOffset",
    "gHotSpotVMStructEntryOffsetOffset",
    "gHotSpotVMStructEntryAddressOffset",
    "gHotSpotVMTypes",
    "gHotSpotVMTypeEntryArrayStride",
    "gHotSpotVMTypeEntryTypeNameOffset",
    "gHotSpotVMTypeEntrySizeOffset",
    "gHotSpotVMIntConstants",
    "gHotSpotVMIntConstantEntryArrayStride",
    "gHotSpotVMIntConstantEntryNameOffset",
    "gHotSpotVMIntConstantEntryValueOffset",
    "gHotSpotVMLongConstants",
    "gHotSpotVMLongConstantEntryArrayStride",
    "gHotSpotVMLongConstantEntryNameOffset",
    "gHotSpotVMLongConstantEntryValueOffset",
};

struct table_reader {
    struct vm_tables *tables;
    struct pages pages;
    uint64_t exports[EXPORT_COUNT];
    uint64_t entry;
};

static struct vm_field *slot_for(struct vm_tables *tables, const char *key, size_t length)
{
    uint32_t number = intern_bytes(&tables->keys, key, length);
    while (number >= tables->entries.count)
        array_push(&tables->entries, (struct vm_field){0});
    return &tables->entries.items[number];
}

struct vm_field vm_tables_find(struct vm_tables *tables, const char *keys)
{
    for (size_t length;; keys += length + 1) {
        length = strcspn(keys, "|");
        struct vm_field field = *slot_for(tables, keys, length);
        if (field.size || !keys[length])
            return field;
    }
}

static uint64_t number_in(struct table_reader *self, enum export column, size_t size)
{
    return pages_unsigned(&self->pages, self->entry + self->exports[column], size);
}

static const char *text_in(struct table_reader *self, enum export column)
{
    return pages_string(&self->pages,
                        pages_word(&self->pages, self->entry + self->exports[column]));
}

static void add(struct table_reader *self, char *key, struct vm_field field)
{
    *slot_for(self->tables, key, strlen(key)) = field;
    free(key);
}

static void read_type(struct table_reader *self)
{
    add(self, heap_format("sizeof %s", text_in(self, TYPE_NAME)),
        (struct vm_field){number_in(self, TYPE_SIZE, sizeof(uint64_t)), sizeof(uint64_t)});
}

static void read_constant(struct table_reader *self)
{
    int32_t value = (int32_t)number_in(self, CONSTANT_VALUE, sizeof(value));
    add(self, heap_string(text_in(self, CONSTANT_NAME)),
        (struct vm_field){(uint64_t)(int64_t)value, sizeof(value)});
}

static void read_long_constant(struct table_reader *self)
{
    uint64_t value = number_in(self, LONG_CONSTANT_VALUE, sizeof(value));
    add(self, heap_string(text_in(self, LONG_CONSTANT_NAME)),
        (struct vm_field){value, sizeof(value)});
}

static void read_field(struct table_reader *self)
{
    uint8_t word_size = self->pages.process->word_size;
    const char *type = text_in(self, FIELD_TYPE);
    AUTO_FREE char *key = heap_format("sizeof %s", strncmp(type, "const ", 6) ? type : type + 6);
    uint64_t size = vm_tables_find(self->tables, key).value;
    struct vm_field field = {
        number_in(self, FIELD_IS_STATIC, sizeof(int32_t))
            ? number_in(self, FIELD_ADDRESS, word_size)
            : number_in(self, FIELD_OFFSET, sizeof(uint64_t)),
        size && size <= sizeof(uint64_t) ? (uint8_t)size : word_size,
    };
    add(self, heap_format("%s::%s", text_in(self, FIELD_OWNER), text_in(self, FIELD_NAME)), field);
}

/* A table's stride and its first column follow it among the exports. */
static void read_table(struct table_reader *self, enum export table,
                       void (*read)(struct table_reader *))
{
    self->entry = self->exports[table];
    for (size_t count = 0; count < MAX_ENTRIES && *text_in(self, table + 2); count++) {
        read(self);
        self->entry += self->exports[table + 1];
    }
}

struct error *vm_tables_read(struct vm_tables *tables, struct live_process *process,
                             const char *library)
{
    *tables = (struct vm_tables){0};
    struct table_reader self = {tables, {.process = process}, .entry = 0};
    TRY(live_find_exports(process, library, export_names, EXPORT_COUNT, self.exports));
    for (size_t index = 0; index < EXPORT_COUNT; index++) {
        if (!self.exports[index])
            return error_new("its %s does not export %s", library, export_names[index]);
    }
    if (!live_read(process, self.exports[0], &(uint8_t){0}, 1))
        return error_system(ESRCH, "reading its tables");
    for (size_t index = 0; index < EXPORT_COUNT; index++)
        self.exports[index] = pages_word(&self.pages, self.exports[index]);
    if (self.exports[FIELD_STRIDE] && self.exports[TYPE_STRIDE] && self.exports[CONSTANT_STRIDE] &&
        self.exports[LONG_CONSTANT_STRIDE]) {
        read_table(&self, TYPES, read_type);
        read_table(&self, CONSTANTS, read_constant);
        read_table(&self, LONG_CONSTANTS, read_long_constant);
        read_table(&self, FIELDS, read_field);
    }
    pages_deinit(&self.pages);
    return NULL;
}

void vm_tables_deinit(struct vm_tables *tables)
{
    intern_deinit(&tables->keys);
    array_deinit(&tables->entries);
}
