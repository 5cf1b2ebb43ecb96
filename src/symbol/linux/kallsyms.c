/* A line reads "ADDRESS TYPE NAME [MODULE]", as s_show writes it in the kernel's
 * kernel/kallsyms.c. */
#include "symbol/linux/kallsyms.h"

#include <errno.h>
#include <string.h>

#include "os/memory.h"
#include "os/os.h"
#include "symbol/spelling.h"

enum {
    MAX_LINE_LENGTH = 1024,
    READ_BYTES = 32 * 1024,
    TABLE_BYTES = 3 << 20, /* for a distribution's kernel */
    /* The list gives no sizes. Outside the main text there are holes, so a symbol reaches the next
     * only if that is near, and is otherwise taken to be short. */
    NEAR_BYTES = 64 * 1024,
    SHORT_FUNCTION_BYTES = 4096,
    /* The name of an entry that only ends the function before it. */
    NO_NAME = 0,
};

/* On x86-64, all of the kernel's code lies in the 2 GB above _stext. */
struct kallsyms_entry {
    uint32_t offset;
    uint32_t name : 31;
    uint32_t is_global : 1;
};

struct line {
    char text[MAX_LINE_LENGTH];
    uint64_t address;
    char type;
    const char *name;
    const char *owner; /* such as "ext4", or "" */
};

static bool read_line(FILE *file, struct line *line)
{
    while (fgets(line->text, sizeof(line->text), file)) {
        char *rest;
        line->address = strtoull(line->text, &rest, 16);
        if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
            continue;
        line->type = rest[1];
        line->name = rest + 3;
        char *end = rest + 3 + strcspn(line->name, " \t\n");
        char *bracket = strchr(end, '[');
        if (bracket)
            bracket[strcspn(bracket, "]")] = '\0';
        line->owner = bracket ? bracket + 1 : "";
        *end = '\0';
        return true;
    }
    return false;
}

static struct error *hidden_error(const char *path)
{
    return error_new("%s hides the kernel's addresses; run stackout as root, with CAP_SYSLOG and "
                     "with the sysctl kernel.kptr_restrict at 0 or 1",
                     path);
}

static struct error *open_list(const char *path, FILE **file)
{
    *file = fopen(path, "re");
    if (*file)
        return NULL;
    return error_add(error_system(errno, "opening %s", path),
                     "run stackout as root, outside any container that masks that file, on a "
                     "kernel with CONFIG_KALLSYMS");
}

struct error *kallsyms_read_base(const char *path, uint64_t *base)
{
    AUTO_FCLOSE FILE *file = NULL;
    TRY(open_list(path, &file));
    *base = 0;
    for (struct line line; read_line(file, &line);) {
        if (strcmp(line.name, "_stext") == 0) {
            *base = line.address;
            break;
        }
    }
    return *base ? NULL : hidden_error(path);
}

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool names_a_function(const struct line *line)
{
    const char *name = line->name;
    bool is_end = name[0] == '_' && (strstr(name, "_text_end") || strcmp(name, "_etext") == 0);
    return strchr("tTwW", line->type) && *name && !is_end && !starts_with(name, "__pfx_") &&
           !starts_with(name, "__cfi_");
}

static void add_line(struct kallsyms *table, const struct line *line)
{
    uint64_t offset = line->address - table->base;
    /* Past the main text lie data, and the code that the kernel freed once it had booted. */
    if (line->address < table->base || offset > UINT32_MAX ||
        (table->text_end && line->address >= table->text_end))
        return;
    if (!table->names.size)
        buffer_append_byte(&table->names, 0);
    if (!*line->owner && strcmp(line->name, "_etext") == 0)
        table->text_end = line->address;
    struct kallsyms_entry entry = {.offset = (uint32_t)offset, .is_global = line->type == 'T'};
    if (names_a_function(line)) {
        entry.name = (uint32_t)table->names.size;
        buffer_append(&table->names, line->name,
                      spelling_without_clone_suffix(line->name, strlen(line->name)));
        buffer_append_byte(&table->names, 0);
    }
    array_push(&table->entries, entry);
}

static int compare_entries(const void *left, const void *right)
{
    const struct kallsyms_entry *a = left, *b = right;
    return COMPARE(a->offset, b->offset);
}

struct error *kallsyms_read(const char *path, struct kallsyms_sorter *sorter)
{
    TRY(memory_check(TABLE_BYTES));
    AUTO_FREE char *storage = heap_allocate(READ_BYTES, 1);
    AUTO_FCLOSE FILE *file = NULL;
    TRY(open_list(path, &file));
    setvbuf(file, storage, _IOFBF, READ_BYTES);
    bool has_addresses = false;
    for (struct line line; read_line(file, &line);) {
        struct kallsyms *table = sorter->table_for(sorter, line.owner, line.address);
        if (table)
            add_line(table, &line);
        has_addresses |= line.address != 0;
    }
    return has_addresses ? NULL : hidden_error(path);
}

void kallsyms_finish(struct kallsyms *table)
{
    array_sort(&table->entries, compare_entries);
}

/* A section's start, or a second entry point, that shares its address with a better name. */
static bool is_last_resort(const char *name)
{
    return strstr(name, "_text_start") || strcmp(name, "_stext") == 0 ||
           strcmp(name, "_text") == 0 || starts_with(name, "__pi_") || starts_with(name, "__ia32_");
}

static const char *name_of(const struct kallsyms *table, const struct kallsyms_entry *entry)
{
    return (const char *)table->names.bytes + entry->name;
}

static bool is_better(const struct kallsyms *table, const struct kallsyms_entry *entry,
                      const struct kallsyms_entry *other)
{
    if (entry->name == NO_NAME || other->name == NO_NAME)
        return other->name == NO_NAME;
    const char *name = name_of(table, entry), *other_name = name_of(table, other);
    if (is_last_resort(name) != is_last_resort(other_name))
        return is_last_resort(other_name);
    return spelling_compare_aliases(name, other_name, other->is_global - entry->is_global) < 0;
}

const char *kallsyms_find(const struct kallsyms *table, uint64_t address, uint64_t *start)
{
    const struct kallsyms_entry *entries = table->entries.items;
    size_t next = 0;
    for (size_t high = table->entries.count; next < high;) {
        size_t middle = next + (high - next) / 2;
        if (table->base + entries[middle].offset <= address)
            next = middle + 1;
        else
            high = middle;
    }
    if (!next)
        return NULL;
    const struct kallsyms_entry *best = &entries[next - 1];
    for (size_t index = next - 1; index-- && entries[index].offset == best->offset;) {
        if (is_better(table, &entries[index], best))
            best = &entries[index];
    }
    *start = table->base + best->offset;
    bool reaches_next =
        address < table->text_end ||
        (next < table->entries.count && entries[next].offset - best->offset <= NEAR_BYTES);
    if (best->name == NO_NAME || (!reaches_next && address - *start >= SHORT_FUNCTION_BYTES))
        return NULL;
    return name_of(table, best);
}

void kallsyms_deinit(struct kallsyms *table)
{
    array_deinit(&table->entries);
    buffer_deinit(&table->names);
}
