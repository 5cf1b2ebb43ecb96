/* The records are LABELSYM32 and TRAMPOLINESYM of Microsoft's cvinfo.h. */
#include "format/pdb/pdb_labels.h"

#include "format/pdb/codeview.h"

enum {
    S_LABEL32 = 0x1105,
    S_TRAMPOLINE = 0x112c,
    FUNCTION_ALIGNMENT = 16,
    MAX_PROLOGUE_SIZE = 64,
};

struct trampoline {
    uint64_t start;
    uint64_t target;
    uint16_t size;
};

static struct pdb_label read_label(struct cursor body)
{
    uint64_t cv_address = codeview_read_address(&body);
    cursor_u8(&body); /* flags */
    return (struct pdb_label){cv_address, cursor_string(&body)};
}

static struct trampoline read_trampoline(struct cursor body)
{
    cursor_u16(&body); /* an incremental thunk, or a branch island */
    struct trampoline trampoline = {.size = cursor_u16(&body)};
    uint32_t start = cursor_u32(&body), target = cursor_u32(&body);
    trampoline.start = codeview_address(cursor_u16(&body), start);
    trampoline.target = codeview_address(cursor_u16(&body), target);
    return body.failed ? (struct trampoline){0} : trampoline;
}

/* An unaligned label just behind another is a way into that function which skips its prologue. */
static void extend_labels(struct pdb_extents *labels)
{
    pdb_extents_sort(labels);
    size_t kept = 0;
    array_each (label, &labels->runs) {
        struct pdb_extent *last = kept ? &labels->runs.items[kept - 1] : NULL;
        if (last && label->start % FUNCTION_ALIGNMENT &&
            label->start - last->start < MAX_PROLOGUE_SIZE)
            continue;
        if (last)
            last->size = (uint32_t)MIN(last->size, label->start - last->start);
        labels->runs.items[kept++] = *label;
    }
    labels->runs.count = kept;
}

void pdb_labels_init(struct pdb_labels *labels, struct cursor symbols)
{
    *labels = (struct pdb_labels){.symbols = symbols};
    if (cursor_u32(&symbols) != CODEVIEW_SIGNATURE_C13)
        return;
    while (symbols.left) {
        uint32_t offset = (uint32_t)(labels->symbols.left - symbols.left);
        struct codeview_record record = codeview_next(&symbols);
        if (record.kind == S_TRAMPOLINE) {
            struct trampoline trampoline = read_trampoline(record.body);
            array_push(&labels->trampolines.runs,
                       (struct pdb_extent){trampoline.start, trampoline.size, .value = offset});
        } else if (record.kind == S_LABEL32) {
            struct pdb_label label = read_label(record.body);
            if (*label.name && (*label.name == '?' || !strpbrk(label.name, "$.")))
                array_push(&labels->labels.runs,
                           (struct pdb_extent){label.cv_address, ~(uint32_t)label.cv_address,
                                               .value = offset});
        }
    }
    pdb_extents_sort(&labels->trampolines);
    extend_labels(&labels->labels);
}

void pdb_labels_deinit(struct pdb_labels *labels)
{
    array_deinit(&labels->labels.runs);
    array_deinit(&labels->trampolines.runs);
}

static struct cursor body_of(const struct pdb_labels *labels, const struct pdb_extent *run)
{
    struct cursor records = labels->symbols;
    cursor_bytes(&records, run->value);
    return codeview_next(&records).body;
}

struct pdb_label pdb_labels_find(const struct pdb_labels *labels, uint64_t cv_address)
{
    const struct pdb_extent *run = pdb_extents_find(&labels->labels, cv_address);
    return run ? read_label(body_of(labels, run)) : (struct pdb_label){0};
}

bool pdb_labels_find_trampoline(const struct pdb_labels *labels, uint64_t cv_address,
                                uint64_t *start, uint64_t *target)
{
    const struct pdb_extent *run = pdb_extents_find(&labels->trampolines, cv_address);
    if (!run)
        return false;
    *start = run->start;
    *target = read_trampoline(body_of(labels, run)).target;
    return true;
}
