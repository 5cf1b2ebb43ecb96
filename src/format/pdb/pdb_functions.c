/* The records are PROCSYM32, THUNKSYM32 and SEPCODESYM, in microsoft-pdb's include/cvinfo.h. */
#include "format/pdb/pdb_functions.h"

#include "format/pdb/codeview.h"

enum {
    S_THUNK32 = 0x1102,
    S_LPROC32 = 0x110f,
    S_GPROC32 = 0x1110,
    S_SEPCODE = 0x1132,
    S_LPROC32_ID = 0x1146,
    S_GPROC32_ID = 0x1147,
};

/* A record that stands for a run of code. */
struct code {
    uint64_t start;
    uint32_t size;
    uint32_t end;     /* the offset of the record that closes it */
    const char *name; /* NULL for separated code, which has a parent instead */
    uint64_t parent;
};

static bool read_code(struct cursor *records, struct code *code)
{
    struct codeview_record record = codeview_next(records);
    struct cursor *body = &record.body;
    cursor_u32(body); /* the enclosing record */
    *code = (struct code){.end = cursor_u32(body)};
    switch (record.kind) {
    case S_LPROC32:
    case S_GPROC32:
    case S_LPROC32_ID:
    case S_GPROC32_ID:
        cursor_u32(body); /* the next record */
        code->size = cursor_u32(body);
        cursor_bytes(body, 12); /* the prologue's end, the epilogue's start, and the type */
        code->start = codeview_read_address(body);
        break;
    case S_THUNK32:
        cursor_u32(body);
        code->start = codeview_read_address(body);
        code->size = cursor_u16(body);
        break;
    case S_SEPCODE: {
        code->size = cursor_u32(body);
        cursor_u32(body); /* flags */
        uint32_t offset = cursor_u32(body), parent_offset = cursor_u32(body);
        code->start = codeview_address(cursor_u16(body), offset);
        code->parent = codeview_address(cursor_u16(body), parent_offset);
        return !body->failed;
    }
    default:
        return false;
    }
    cursor_u8(body); /* flags, or the kind of thunk */
    code->name = cursor_string(body);
    return *code->name;
}

void pdb_functions_list(struct cursor symbols, struct pdb_extents *extents)
{
    size_t size = symbols.left;
    if (cursor_u32(&symbols) != CODEVIEW_SIGNATURE_C13)
        return;
    while (symbols.left) {
        uint32_t offset = (uint32_t)(size - symbols.left);
        struct code code;
        if (read_code(&symbols, &code))
            array_push(&extents->runs, (struct pdb_extent){code.start, code.size, .value = offset});
    }
}

const char *pdb_functions_name(struct cursor record)
{
    struct code code;
    return read_code(&record, &code) ? code.name : NULL;
}

void pdb_functions_init(struct pdb_functions *functions, struct cursor symbols)
{
    *functions = (struct pdb_functions){.symbols = symbols};
    pdb_functions_list(symbols, &functions->extents);
    pdb_extents_sort(&functions->extents);
}

void pdb_functions_deinit(struct pdb_functions *functions)
{
    array_deinit(&functions->extents.runs);
}

static bool find_code(const struct pdb_functions *functions, uint64_t cv_address, struct code *code,
                      struct cursor *body)
{
    const struct pdb_extent *run = pdb_extents_find(&functions->extents, cv_address);
    struct cursor records = functions->symbols;
    if (!run || !cursor_bytes(&records, run->value) || !read_code(&records, code))
        return false;
    *body = cursor_slice(&records, code->end - (functions->symbols.left - records.left));
    return true;
}

bool pdb_functions_find(const struct pdb_functions *functions, uint64_t cv_address,
                        struct pdb_function *function)
{
    struct code code;
    struct cursor parent_body;
    if (!find_code(functions, cv_address, &code, &function->body))
        return false;
    function->part = code.start;
    if (!code.name && !find_code(functions, code.parent, &code, &parent_body))
        return false;
    function->name = code.name;
    function->start = code.start;
    return code.name;
}
