/* The formats are those of jit-interface.txt and jitdump-specification.txt, in Linux's
 * tools/perf/Documentation. */
#include "runtime/perfmap/listing.h"

#include "base/glob.h"

enum {
    MAX_NAME_BYTES = 4096,
    /* The specification's "Jitdump file header format" and "Record header": */
    DUMP_MAGIC = 0x4a695444, /* "JiTD" */
    DUMP_HEADER_SIZE = 40,
    DUMP_FLAG_ARCH_TIMESTAMP = 1, /* its times are not CLOCK_MONOTONIC's */
    RECORD_HEADER_SIZE = 16,
    RECORD_LOAD = 0, /* JIT_CODE_LOAD */
    RECORD_MOVE = 1, /* JIT_CODE_MOVE */
};

static void drop_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")])
        *colon = '\0';
}

/* V8 writes "JS:*parse /srv/app.js:12:5", with a mark for the tier, and CPython
 * "py::parse:/app.py". */
static void parse_name(char *text, struct jit_record *code)
{
    code->function = text;
    code->kind = CODE_COMPILED;
    char *file = NULL;
    if (glob_matches("JS:* *", text, false) || glob_matches("LazyCompile:* *", text, false)) {
        char *function = strchr(text, ':') + 1;
        code->kind = *function == '~' ? CODE_INTERPRETED : CODE_COMPILED;
        function += strspn(function, "~^+*'");
        file = strstr(function, " /") ?: strstr(function, " file:") ?: strrchr(function, ' ');
        code->function = file == function ? "(anonymous)" : function;
        drop_number(file);
        drop_number(file);
    } else if (glob_matches("py::*:*", text, false)) {
        code->kind = CODE_INTERPRETED;
        code->function = text + strlen("py::");
        file = strchr(code->function, ':');
    }
    if (file) {
        *file++ = '\0';
        code->module = file;
        code->is_module_a_script = true;
    }
}

static void add_code(struct listing *listing, uint64_t start, uint64_t size, char *name)
{
    if (!*name)
        return;
    struct jit_record code = {start, start + size, listing->earliest, listing->latest,
                              .module = NULL};
    parse_name(name, &code);
    jit_map_add(listing->names, code);
}

/* START SIZE NAME */
static void read_line(struct listing *listing, char *line)
{
    /* A writer that opens the file for each line may put UTF-8's byte order mark before each. */
    static const char mark[] = "\xef\xbb\xbf";
    if (strncmp(line, mark, strlen(mark)) == 0)
        line += strlen(mark);
    line[strcspn(line, "\r")] = '\0';
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    uint64_t size = strtoull(rest, &rest, 16);
    size_t space = strspn(rest, " \t");
    if (space)
        add_code(listing, start, size, rest + space);
}

void listing_read_map(struct listing *listing, struct cursor *bytes)
{
    for (;;) {
        /* A writer whose file is truncated goes on at its old offset, and so leaves a hole. */
        while (bytes->left && !*bytes->next)
            cursor_u8(bytes);
        const uint8_t *end = bytes->left ? memchr(bytes->next, '\n', bytes->left) : NULL;
        if (!end)
            return;
        size_t length = (size_t)(end - bytes->next);
        AUTO_FREE char *line = heap_format("%.*s", (int)MIN(length, MAX_NAME_BYTES), bytes->next);
        cursor_bytes(bytes, length + 1);
        read_line(listing, line);
    }
}

/* JIT_CODE_LOAD has pid, tid, vma, code_addr, code_size, code_index, the name and the code. */
static void read_load(struct listing *listing, struct cursor record)
{
    cursor_bytes(&record, 16);
    uint64_t start = cursor_u64(&record);
    uint64_t size = cursor_u64(&record);
    cursor_u64(&record);
    AUTO_FREE char *name = heap_format("%.*s", (int)MIN(record.left, MAX_NAME_BYTES),
                                       record.left ? (const char *)record.next : "");
    add_code(listing, start, size, name);
}

/* JIT_CODE_MOVE has pid, tid, vma, old_code_addr, new_code_addr, code_size and code_index. */
static void read_move(struct listing *listing, struct cursor record)
{
    cursor_bytes(&record, 16);
    uint64_t from = cursor_u64(&record);
    uint64_t start = cursor_u64(&record);
    struct jit_record moved = {start, start + cursor_u64(&record), listing->earliest,
                               listing->latest, .module = NULL};
    if (!record.failed)
        jit_map_move(listing->names, from, moved);
}

/* It has magic, version, total_size, elf_mach, pad1, pid, timestamp and flags. */
static void read_dump_header(struct listing *listing, struct cursor header)
{
    listing->is_damaged = cursor_u32(&header) != DUMP_MAGIC;
    cursor_u32(&header);
    listing->skipping = cursor_u32(&header);
    cursor_bytes(&header, 20);
    listing->has_times = !(cursor_u64(&header) & DUMP_FLAG_ARCH_TIMESTAMP);
    listing->has_header = true;
}

void listing_read_dump(struct listing *listing, struct cursor *bytes)
{
    if (!listing->has_header && bytes->left >= DUMP_HEADER_SIZE)
        read_dump_header(listing, *bytes);
    while (listing->has_header && !listing->is_damaged) {
        uint64_t skipped = MIN(listing->skipping, bytes->left);
        cursor_bytes(bytes, skipped);
        listing->skipping -= skipped;
        struct cursor record = *bytes;
        uint32_t kind = cursor_u32(&record);
        uint32_t size = cursor_u32(&record);
        uint64_t time = cursor_u64(&record);
        /* The code itself follows the name, and need not be waited for. */
        if (record.failed || bytes->left < MIN(size, 2 * MAX_NAME_BYTES))
            return;
        listing->is_damaged = size < RECORD_HEADER_SIZE;
        listing->skipping = size;
        record.left = MIN(record.left, size - RECORD_HEADER_SIZE);
        if (listing->has_times)
            listing->earliest = listing->latest = listing->names->known_until = time;
        if (kind == RECORD_LOAD && !listing->is_damaged)
            read_load(listing, record);
        if (kind == RECORD_MOVE && !listing->is_damaged)
            read_move(listing, record);
    }
}
