/* A frozen frame is complete, and stands at a call of Java code, so nothing is guessed here. The
 * rules are those of StackChunkFrameStream, in OpenJDK's
 * src/hotspot/share/runtime/stackChunkFrameStream.inline.hpp. */
#include "runtime/hotspot/chunk_walker.h"

#include "runtime/hotspot/pc_info.h"

enum {
    WORD = sizeof(uint64_t),
    /* The outermost thawed frame has its arguments, at most 255, between it and the entry. */
    MAX_BYTES_BELOW_ENTRY = 260 * WORD,
};

/* The plan may have run out of room, which a larger copy of the stack would not change. */
static bool read_word(struct walk *walk, uint64_t address, uint64_t *value)
{
    if (walk_read_word(walk, address, value))
        return true;
    walk->end = STACK_CUT_RUNTIME_FRAMES;
    return false;
}

/* A slot of the interpreted frame at hand that holds a count of words from its frame pointer. */
static bool read_relative(const struct vm *vm, struct walk *walk, enum interpreter_slot slot,
                          uint64_t *address)
{
    uint64_t frame = walk->registers.values[REGISTER_FP];
    if (!read_word(walk, frame - (uint64_t)hotspot_slot_depth(slot, vm->version) * WORD, address))
        return false;
    *address = frame + *address * WORD;
    return true;
}

/* A compiled frame must stand at a safepoint, and an interpreted one after an invocation. That also
 * rules out the top frame of a thread that has just been frozen at a monitor, and is still here. */
static bool is_calling_java(const struct java_walker *walker, struct walk *walk,
                            struct java_frame frame)
{
    walk->end = STACK_CUT_RUNTIME_FRAMES;
    if (interpreter_holds(walker->interpreter, frame.ip))
        return interpreter_returns_at(walker->interpreter, frame.ip);
    struct blob *blob = code_cache_find(walker->cache, frame.ip - 1);
    if (!blob && code_cache_holds(walker->cache, frame.ip))
        walk->end = STACK_CUT_REPLACED;
    if (!blob || blob->kind != BLOB_METHOD || !blob->frame_size)
        return false;
    uint64_t address = frames_true_return_address(walk, blob, frame) - 1;
    walk->end = STACK_CUT_RUNTIME_FRAMES;
    return pc_info_find(walker->cache, walker->methods, blob, address).ends_at_safepoint;
}

/* Its callee's frame ends at `callee_end`. An interpreted callee puts its locals between there and
 * the frame's own stack pointer. */
static enum step move_to_frame(const struct java_walker *walker, const struct chunk *chunk,
                               struct walk *walk, uint64_t callee_end, uint64_t pointer)
{
    struct java_frame frame = {.sp = pointer};
    uint64_t link = callee_end - (uint64_t)HOTSPOT_FRAME_POINTER_DEPTH * WORD;
    if (!read_word(walk, callee_end - (uint64_t)HOTSPOT_RETURN_ADDRESS_DEPTH * WORD, &frame.ip) ||
        !read_word(walk, link, &frame.fp) || !is_calling_java(walker, walk, frame))
        return STEP_LAST;
    bool is_interpreted = interpreter_holds(walker->interpreter, frame.ip);
    frame.fp = is_interpreted ? link + frame.fp * WORD : 0;
    uint64_t last = frame.fp - interpreter_frame_size(walker->vm);
    if (pointer < callee_end || pointer >= chunk->bottom ||
        (is_interpreted && (last < callee_end || last > frame.fp || frame.fp >= chunk->bottom)))
        return walk_end(walk, STACK_CUT_BAD_UNWIND_INFO);
    if (is_interpreted && !read_word(walk, frame.fp, &link))
        return STEP_LAST;
    return frames_move_to(walk, frame, false);
}

static enum step move_to_chunk(const struct java_walker *walker, const struct chunk *chunk,
                               struct walk *walk)
{
    return move_to_frame(walker, chunk, walk, chunk->top, chunk->top);
}

static enum step move_to_entry(const struct chunks *chunks, struct walk *walk)
{
    return frames_move_to(
        walk, (struct java_frame){chunks->continuations->enter_return, chunks->entry, 0}, false);
}

static enum step leave_chunk(const struct java_walker *walker, const struct chunk *chunk,
                             struct walk *walk)
{
    const struct chunks *chunks = walker->chunks;
    if (chunk + 1 < chunks->list.items + chunks->list.count)
        return move_to_chunk(walker, chunk + 1, walk);
    return chunks->is_whole ? move_to_entry(chunks, walk)
                            : walk_end(walk, STACK_CUT_RUNTIME_FRAMES);
}

static enum step leave_interpreted_frame(const struct java_walker *walker,
                                         const struct chunk *chunk, struct frame *frame,
                                         struct walk *walk)
{
    const struct vm *vm = walker->vm;
    uint64_t pointer = walk->registers.values[REGISTER_FP];
    frame->offset =
        interpreter_frame_token(vm, walk, interpreter_method(walker->methods, walk, pointer));
    uint64_t first_local;
    uint64_t sender;
    if (!read_relative(vm, walk, INTERPRETER_SLOT_LOCALS, &first_local) ||
        !read_relative(vm, walk, INTERPRETER_SLOT_SENDER_SP, &sender))
        return STEP_LAST;
    if (first_local + WORD >= chunk->bottom)
        return leave_chunk(walker, chunk, walk);
    return move_to_frame(walker, chunk, walk,
                         pointer + (uint64_t)HOTSPOT_FRAME_POINTER_DEPTH * WORD, sender);
}

static enum step leave_compiled_frame(const struct java_walker *walker, const struct chunk *chunk,
                                      struct frame *frame, struct walk *walk)
{
    struct java_frame here = {walk->registers.values[REGISTER_IP],
                              walk->registers.values[REGISTER_SP], 0};
    struct blob *blob = code_cache_find(walker->cache, here.ip - 1);
    if (!blob || !blob->frame_size)
        return walk_end(walk, STACK_CUT_REPLACED);
    uint64_t address = frames_true_return_address(walk, blob, here) - 1;
    frame->offset = pc_info_find(walker->cache, walker->methods, blob, address).token;
    uint64_t end = here.sp + blob->frame_size;
    if (end + (uint64_t)HOTSPOT_FRAME_POINTER_DEPTH * WORD >= chunk->bottom)
        return leave_chunk(walker, chunk, walk);
    return move_to_frame(walker, chunk, walk, end, end);
}

enum step chunk_walker_step(const struct java_walker *walker, const struct chunk *chunk,
                            struct frame *frame, struct walk *walk)
{
    walk->used_items = true;
    return interpreter_holds(walker->interpreter, walk->registers.values[REGISTER_IP])
               ? leave_interpreted_frame(walker, chunk, frame, walk)
               : leave_compiled_frame(walker, chunk, frame, walk);
}

enum step chunk_walker_cross_barrier(const struct java_walker *walker, struct frame *frame,
                                     struct walk *walk)
{
    struct chunks *chunks = walker->chunks;
    walk->used_items = chunks->were_needed = true;
    /* A guess may have found a barrier that an earlier thaw left on the stack. */
    if (!chunks->list.count || walk->guessed ||
        chunks->entry - walk->registers.values[REGISTER_SP] > MAX_BYTES_BELOW_ENTRY)
        return walk_end(walk, STACK_CUT_RUNTIME_FRAMES);
    return move_to_chunk(walker, chunks->list.items, walk) == STEP_TO_CALLER
               ? chunk_walker_step(walker, chunks->list.items, frame, walk)
               : STEP_LAST;
}

enum step chunk_walker_leave_thaw(const struct java_walker *walker, struct walk *walk)
{
    walk->used_items = walker->chunks->were_needed = true;
    return walker->chunks->entry >= walk->registers.values[REGISTER_SP] && !walk->guessed
               ? move_to_entry(walker->chunks, walk)
               : walk_end(walk, STACK_CUT_RUNTIME_FRAMES);
}
