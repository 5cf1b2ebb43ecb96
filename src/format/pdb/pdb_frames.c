/* The records are FRAMEDATA, in microsoft-pdb's include/cvinfo.h, and FPO_DATA, in winnt.h. */
#include "format/pdb/pdb_frames.h"

enum {
    FRAME_DATA_SIZE = 32,
    FRAME_DATA_STARTS_FUNCTION = 4,
    FPO_SIZE = 16,
    FPO_USES_BP = 0x10,
    FPO_TYPE_OMITTED = 0,
    FPO_TYPE_STANDARD = 3,
    MAX_NESTED = 256, /* records within one function */
};

static void read_frame_data(struct pdb_frames *frames, struct cursor bytes)
{
    /* Some writers keep the relocation that heads these records in an object file. */
    cursor_bytes(&bytes, bytes.left % FRAME_DATA_SIZE == 4 ? 4 : 0);
    while (bytes.left >= FRAME_DATA_SIZE) {
        struct pdb_frame frame = {.start = cursor_u32(&bytes)};
        frame.size = cursor_u32(&bytes);
        frame.locals_size = cursor_u32(&bytes);
        frame.parameters_size = cursor_u32(&bytes);
        cursor_u32(&bytes); /* the most that it pushes */
        frame.program = cursor_u32(&bytes);
        frame.prologue_size = cursor_u16(&bytes);
        frame.saved_size = cursor_u16(&bytes);
        frame.starts_function = cursor_u32(&bytes) & FRAME_DATA_STARTS_FUNCTION;
        array_push(&frames->records, frame);
    }
}

static void read_fpo(struct pdb_frames *frames, struct cursor bytes)
{
    while (bytes.left >= FPO_SIZE) {
        struct pdb_frame frame = {.start = cursor_u32(&bytes), .starts_function = true};
        frame.size = cursor_u32(&bytes);
        frame.locals_size = 4 * cursor_u32(&bytes);
        frame.parameters_size = 4U * cursor_u16(&bytes);
        frame.prologue_size = cursor_u8(&bytes);
        unsigned bits = cursor_u8(&bytes);
        frame.saved_size = 4 * (bits & 7);
        frame.uses_bp = bits & FPO_USES_BP;
        frame.kind = bits >> 6 == FPO_TYPE_STANDARD ? PDB_FRAME_STANDARD : PDB_FRAME_FPO;
        /* The other types are the kernel's trap frames and task switches. */
        if (bits >> 6 == FPO_TYPE_OMITTED || bits >> 6 == FPO_TYPE_STANDARD)
            array_push(&frames->records, frame);
    }
}

/* Of the records with one start, the last is preferred. */
static int compare_frames(const void *first, const void *second)
{
    const struct pdb_frame *a = first, *b = second;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->kind != b->kind ? COMPARE(b->kind, a->kind) : COMPARE(b->size, a->size);
}

void pdb_frames_read(struct pdb_frames *frames, struct pdb_file *file)
{
    read_frame_data(frames, pdb_file_debug_stream(file, PDB_DEBUG_FRAME_DATA));
    read_fpo(frames, pdb_file_debug_stream(file, PDB_DEBUG_FPO));
    array_sort(&frames->records, compare_frames);
}

void pdb_frames_deinit(struct pdb_frames *frames)
{
    array_deinit(&frames->records);
}

const struct pdb_frame *pdb_frames_find(const struct pdb_frames *frames, uint32_t address,
                                        const struct pdb_frame **function)
{
    size_t end = 0;
    for (size_t high = frames->records.count; end < high;) {
        size_t middle = end + (high - end) / 2;
        if (frames->records.items[middle].start <= address)
            end = middle + 1;
        else
            high = middle;
    }
    const struct pdb_frame *innermost = NULL;
    *function = NULL;
    for (size_t back = 1; back <= MIN(end, (size_t)MAX_NESTED); back++) {
        const struct pdb_frame *frame = &frames->records.items[end - back];
        bool holds = address - frame->start < frame->size;
        if (holds && !innermost)
            innermost = frame;
        if (frame->starts_function) {
            *function = holds ? frame : NULL;
            break;
        }
    }
    return innermost;
}
