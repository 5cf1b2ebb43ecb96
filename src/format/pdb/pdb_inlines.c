/* The records are INLINESITESYM and INLINESITESYM2, and the operations BinaryAnnotationOpcode, in
 * microsoft-pdb's include/cvinfo.h. */
#include "format/pdb/pdb_inlines.h"

#include "format/pdb/codeview.h"

enum {
    S_INLINESITE = 0x114d,
    S_INLINESITE_END = 0x114e,
    S_INLINESITE2 = 0x115d,
};

/* A site's "binary annotations" are a program that gives its runs of code and their lines. */
enum operation {
    OPERATION_END = 0,
    OPERATION_SET_OFFSET = 1,
    OPERATION_SET_PART = 2,
    OPERATION_ADD_OFFSET = 3,
    OPERATION_LENGTH = 4,
    OPERATION_SET_FILE = 5,
    OPERATION_ADD_LINE = 6,
    OPERATION_ADD_OFFSET_AND_LINE = 11,
    OPERATION_LENGTH_AND_ADD_OFFSET = 12,
};

static uint32_t read_number(struct cursor *program)
{
    uint32_t value = cursor_u8(program);
    if (value < 0x80)
        return value;
    int more = value < 0xc0 ? 1 : 3;
    for (value &= 0x3f; more; more--)
        value = value << 8 | cursor_u8(program);
    return value;
}

static uint32_t as_signed(uint32_t number)
{
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* `line` starts as the function's first, and ends as that of `target` if the site covers it. */
static bool site_covers(struct cursor program, uint32_t target, struct pdb_line *line)
{
    struct pdb_line next = *line;
    uint32_t offset = 0;
    /* A run has begun at or before the target, and its end is not yet known. */
    bool is_open = false;
    for (uint32_t operation; (operation = read_number(&program)) != OPERATION_END;) {
        uint32_t operand = read_number(&program), length = 0;
        switch (operation) {
        case OPERATION_SET_OFFSET:
            offset = operand;
            continue;
        case OPERATION_SET_PART:
            if (operand)
                return false;
            continue;
        case OPERATION_SET_FILE:
            next.file = operand;
            continue;
        case OPERATION_ADD_LINE:
            next.number += as_signed(operand);
            continue;
        case OPERATION_LENGTH:
            offset += operand;
            if (is_open && target < offset)
                return true;
            is_open = false;
            continue;
        case OPERATION_ADD_OFFSET:
            offset += operand;
            break;
        case OPERATION_ADD_OFFSET_AND_LINE:
            offset += operand & 0xf;
            next.number += as_signed(operand >> 4);
            break;
        case OPERATION_LENGTH_AND_ADD_OFFSET:
            length = operand;
            offset += read_number(&program);
            break;
        default: /* columns */
            continue;
        }
        if (is_open && target < offset)
            return true;
        *line = next;
        if (offset <= target && target - offset < length)
            return true;
        is_open = offset <= target && operation != OPERATION_LENGTH_AND_ADD_OFFSET;
    }
    return false;
}

bool pdb_inlines_next(struct pdb_function *function, const struct pdb_lines *lines,
                      uint64_t cv_address, struct pdb_inline *call)
{
    /* The depth is that within a site that does not cover the address. */
    for (size_t depth = 0; function->body.left;) {
        struct codeview_record record = codeview_next(&function->body);
        if (record.kind == S_INLINESITE_END && !depth--)
            break;
        if ((record.kind != S_INLINESITE && record.kind != S_INLINESITE2) || depth++)
            continue;
        cursor_u64(&record.body); /* the enclosing and the closing record */
        call->id = cursor_u32(&record.body);
        if (record.kind == S_INLINESITE2)
            cursor_u32(&record.body); /* how often it ran in training */
        call->line = pdb_lines_inlinee(lines, call->id);
        bool has_line = call->line.number;
        if (site_covers(record.body, (uint32_t)(cv_address - function->part), &call->line)) {
            call->line.number = has_line ? call->line.number : 0;
            return true;
        }
    }
    return false;
}
