/* The subsections are DEBUG_S_SUBSECTION_TYPE, and their records CV_DebugSLinesHeader_t, CV_Line_t
 * and InlineeSourceLine, in microsoft-pdb's include/cvinfo.h. */
#include "format/pdb/pdb_lines.h"

#include "format/pdb/codeview.h"

enum {
    SUBSECTION_LINES = 0xf2,
    SUBSECTION_FILES = 0xf4,
    SUBSECTION_INLINEES = 0xf6,
    INLINEES_WITH_MORE_FILES = 1,
    BLOCK_HEADER_SIZE = 12,
    LINE_MASK = 0xffffff,
    /* These two tell a debugger how to step through code that has no line; see PDB/dbi/mod.cpp. */
    LINE_ALWAYS_STEP_INTO = 0xfeefee,
    LINE_NEVER_STEP_INTO = 0xf00f00,
};

static struct cursor next_subsection(struct cursor *subsections, uint32_t *kind)
{
    *kind = cursor_u32(subsections);
    struct cursor body = cursor_slice(subsections, cursor_u32(subsections));
    cursor_bytes(subsections, -body.left % 4);
    return body;
}

static struct pdb_extent read_table_header(struct cursor *table)
{
    struct pdb_extent run = {.start = codeview_read_address(table)};
    cursor_u16(table); /* flags */
    run.size = cursor_u32(table);
    return run;
}

static void read_inlinees(struct pdb_lines *lines, struct cursor list)
{
    bool has_more_files = cursor_u32(&list) == INLINEES_WITH_MORE_FILES;
    while (list.left) {
        uint32_t id = cursor_u32(&list), file = cursor_u32(&list), number = cursor_u32(&list);
        if (has_more_files)
            cursor_bytes(&list, cursor_u32(&list) * 4ULL);
        if (number)
            map_put(&lines->inlinees, id, 0, (uint64_t)file << 32 | number);
    }
}

void pdb_lines_init(struct pdb_lines *lines, struct cursor subsections)
{
    *lines = (struct pdb_lines){.subsections = subsections};
    while (subsections.left) {
        uint32_t offset = (uint32_t)(lines->subsections.left - subsections.left), kind;
        struct cursor body = next_subsection(&subsections, &kind);
        if (kind == SUBSECTION_FILES) {
            lines->files = body;
        } else if (kind == SUBSECTION_INLINEES) {
            read_inlinees(lines, body);
        } else if (kind == SUBSECTION_LINES) {
            struct pdb_extent run = read_table_header(&body);
            run.value = offset;
            array_push(&lines->tables.runs, run);
        }
    }
    pdb_extents_sort(&lines->tables);
}

void pdb_lines_deinit(struct pdb_lines *lines)
{
    array_deinit(&lines->tables.runs);
    map_deinit(&lines->inlinees);
}

struct pdb_line pdb_lines_find(const struct pdb_lines *lines, uint64_t cv_address)
{
    struct pdb_line line = {0};
    const struct pdb_extent *run = pdb_extents_find(&lines->tables, cv_address);
    if (!run)
        return line;
    struct cursor subsections = lines->subsections;
    cursor_bytes(&subsections, run->value);
    uint32_t kind, nearest = 0;
    struct cursor table = next_subsection(&subsections, &kind);
    read_table_header(&table);

    /* There is a block for each file, and their rows may interleave. */
    while (table.left) {
        uint32_t file = cursor_u32(&table), count = cursor_u32(&table);
        struct cursor rows = cursor_slice(&table, (uint64_t)cursor_u32(&table) - BLOCK_HEADER_SIZE);
        for (; count && rows.left; count--) {
            uint32_t offset = cursor_u32(&rows), number = cursor_u32(&rows) & LINE_MASK;
            if (offset < nearest || offset > cv_address - run->start)
                continue;
            nearest = offset;
            bool is_real = number != LINE_ALWAYS_STEP_INTO && number != LINE_NEVER_STEP_INTO;
            line = (struct pdb_line){file, is_real ? number : 0};
        }
    }
    return line;
}

struct pdb_line pdb_lines_inlinee(const struct pdb_lines *lines, uint32_t id)
{
    uint64_t packed = map_get(&lines->inlinees, id, 0);
    return (struct pdb_line){(uint32_t)(packed >> 32), (uint32_t)packed};
}

bool pdb_lines_file(const struct pdb_lines *lines, uint32_t file, uint32_t *path)
{
    struct cursor entry = lines->files;
    cursor_bytes(&entry, file);
    *path = cursor_u32(&entry);
    return !entry.failed;
}
