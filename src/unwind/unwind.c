#include "unwind/unwind.h"

#include "base/compiler.h"
#include "unwind/last_walk.h"
#include "unwind/plain_rule.h"
#include "unwind/rule_apply.h"
#include "unwind/stack_ends.h"

enum {
    MAX_WORDS_SEARCHED = 512,
};

bool walk_read_word(struct walk *walk, uint64_t address, uint64_t *value)
{
    *value = 0;
    enum memory_status status = walk->memory->read(
        walk->memory, registers_wrap(&walk->registers, address), value, walk->registers.word_size);
    if (status != MEMORY_OK)
        walk->end = status == MEMORY_NOT_COPIED ? STACK_CUT_COPY_LIMIT : STACK_CUT_UNREADABLE;
    return status == MEMORY_OK;
}

/* A frame, and the way to leave it. */
struct site {
    struct frame_walker *walker; /* NULL if no code is there */
    const struct rule *rule;     /* NULL unless the walker knows it already */
};

static inline struct site find_site(struct code_map *code, struct frame *frame,
                                    const struct walk *walk)
{
    /* A call can be its function's last instruction, and then returns into the next one. */
    uint64_t address = walk->registers.values[REGISTER_IP] - !walk->interrupted;
    struct frame_walker *walker = code->find(code, address, frame);
    frame->guessed = walk->guessed;
    bool may_know = walker && walker->known_rule;
    const struct rule *rule = may_know ? walker->known_rule(walker, frame->offset, walk) : NULL;
    frame->is_hidden = rule && (rule->flags & RULE_HIDDEN);
    return (struct site){walker, rule};
}

static enum step leave_site(struct code_map *code, struct site site, struct frame *frame,
                            struct walk *walk)
{
    code->needs_owner |= code->is_read_only && site.walker && !site.rule;
    enum step step = site.rule            ? rule_apply(site.rule, frame, walk)
                     : !site.walker       ? STEP_REJECTED
                     : code->is_read_only ? walk_end(walk, STACK_CUT_NO_FILE)
                                          : site.walker->step(site.walker, frame, walk);
    walk->ignores_table = walk->made_call = false;
    return step;
}

/* Whether the step depends only on the walk's known registers, and on the words that it reads. */
static inline bool is_repeatable(struct site site, const struct walk *walk)
{
    return site.rule ? !(site.rule->flags & RULE_SCRATCH_BASE)
                     : !site.walker || (site.walker->is_repeatable && !walk->used_items);
}

enum step walk_step(struct code_map *code, struct frame *frame, struct walk *walk)
{
    return leave_site(code, find_site(code, frame, walk), frame, walk);
}

/* Whether unwind tables alone lead from the walk's place to the given height of the stack. */
static bool tables_climb_to(struct code_map *code, struct walk walk, uint64_t height)
{
    struct frame frame;
    while (walk_step(code, &frame, &walk) == STEP_TO_CALLER && !walk.guessed && !walk.interrupted) {
        /* A stale address with a large frame gets that high too, but finds no caller there. */
        if (walk.registers.values[REGISTER_SP] >= height)
            return walk_step(code, &frame, &walk) != STEP_REJECTED;
    }
    return false;
}

static bool continues_without_table(struct code_map *code, struct walk walk)
{
    struct frame frame;
    return walk_step(code, &frame, &walk) == STEP_TO_CALLER && walk.guessed;
}

/* Code that keeps no frame pointer leaves an ancestor's in that register, and following that would
 * skip the frames between. This searches the skipped words for the return address of such a frame.
 */
static bool has_skipped_frames(struct code_map *code, uint64_t bottom, const struct walk *caller)
{
    uint64_t word_size = caller->registers.word_size;
    uint64_t height = caller->registers.values[REGISTER_SP];
    uint64_t frame_pointer = height - 2 * word_size;
    struct walk trial = {.memory = caller->memory, .registers.word_size = (uint8_t)word_size};
    trial.registers.known = REGISTER_BIT(REGISTER_SP);
    /* Any function that keeps a frame pointer fits this one. Between two frames of a JIT, its
     * address is nearly always left over from a call into the runtime, and so proves nothing. */
    if (!continues_without_table(code, *caller))
        trial.registers.known |= REGISTER_BIT(REGISTER_FP);
    trial.registers.values[REGISTER_FP] = frame_pointer;
    uint64_t end = MIN(frame_pointer, bottom + MAX_WORDS_SEARCHED * word_size);
    for (uint64_t slot = bottom; slot < end; slot += word_size) {
        trial.registers.values[REGISTER_SP] = slot + word_size;
        if (walk_read_word(&trial, slot, &trial.registers.values[REGISTER_IP]) &&
            tables_climb_to(code, trial, height))
            return true;
    }
    return false;
}

/* Whether the call that ends at the frame's address leads straight to the inner frame. */
static bool calls_inner_frame(struct code_map *code, struct site site, const struct frame *frame)
{
    const struct frame *inner = frame - 1;
    code->needs_owner |= code->is_read_only;
    return !code->is_read_only && inner->module == frame->module &&
           site.walker->follows_call_into &&
           site.walker->follows_call_into(site.walker, frame->offset + 1, inner->offset);
}

/* `count` frames lie between the last interrupted one and this. It sets `walk->end` for a rejected
 * step too. */
static enum step checked_step(struct site site, struct frame *frame, struct walk *walk,
                              size_t count)
{
    uint64_t bottom = walk->registers.values[REGISTER_SP];
    enum step step = leave_site(walk->code, site, frame, walk);
    if (step == STEP_REJECTED && walk->rejected_at == REJECTED_AT_ENTRY_AFTER_CALL && count &&
        site.walker && calls_inner_frame(walk->code, site, frame)) {
        walk->made_call = true;
        walk->rejected_at = REJECTED_AT_OTHER;
        step = leave_site(walk->code, site, frame, walk);
    }
    if (step == STEP_TO_CALLER && walk->by_frame_pointer &&
        has_skipped_frames(walk->code, bottom, walk))
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    if (step == STEP_REJECTED)
        walk->end = stack_end_after_rejection(walk, count);
    return step;
}

/* Takes over the last walk's outer frames, if they are the same and there is room for them. */
static bool join(struct walk_log *log, const struct walk *walk, uint64_t leaf_pointer, size_t room,
                 struct unwound *result)
{
    size_t joined = walk_log_join(log, walk);
    if (!joined || joined > room)
        return false;
    result->joined = joined;
    result->end = log->last->end;
    result->depth = MAX(result->depth, log->last->frames.items[0].pointer - leaf_pointer);
    return true;
}

static void count_frame(struct unwound *result, const struct walk *walk, uint64_t climbed)
{
    result->count++;
    if (!walk->used_items)
        result->depth = MAX(result->depth, climbed);
}

/* Where the walk entered the stack that it is on. `last` is the same for the frame before. */
static inline uint64_t bottom_of_stack(struct walk *walk, uint64_t last)
{
    bool is_new = walk->interrupted || walk->has_changed_stack;
    walk->has_changed_stack = false;
    return is_new ? walk->registers.values[REGISTER_SP] : last;
}

/* `at_frames` may be NULL, and so may `last` and `log`. */
static struct unwound unwind(struct code_map *code, const struct registers *registers,
                             struct target_memory *memory, struct frame *frames, size_t capacity,
                             struct registers *at_frames, struct last_walk *last,
                             struct walk_log *log)
{
    struct walk walk = {
        .registers = *registers, .memory = memory, .code = code, .interrupted = true};
    struct walk interrupted = walk; /* as it stood at the last interrupted frame */
    size_t interrupted_index = 0;
    uint64_t bottom = 0;
    struct unwound result = {.end = STACK_CUT_FRAME_LIMIT};
    enum step step = STEP_TO_CALLER;
    struct stack_segment window = {0};
    if (last)
        walk_log_begin(log, last, &walk);
    while (result.count < capacity) {
        bottom = bottom_of_stack(&walk, bottom);
        if (last && join(log, &walk, bottom, capacity - result.count, &result))
            break;
        if (last)
            walk_log_before_step(log, &walk);
        if (at_frames)
            at_frames[result.count] = walk.registers;
        if (walk.interrupted) {
            interrupted = walk;
            interrupted_index = result.count;
        }
        uint64_t climbed = walk.registers.values[REGISTER_SP] - bottom;
        walk.used_items = false;
        struct site site = find_site(code, &frames[result.count], &walk);
        bool is_plain = site.rule && plain_rule_apply(site.rule, &walk, memory, &window);
        step = is_plain ? STEP_TO_CALLER
                        : checked_step(site, &frames[result.count], &walk,
                                       result.count - interrupted_index);
        const struct rule *plain_rule = is_plain ? site.rule : NULL;
        if (last)
            walk_log_after_step(log, plain_rule, is_repeatable(site, &walk));
        if (step != STEP_REJECTED) {
            count_frame(&result, &walk, climbed);
        } else if (result.count == interrupted_index + 1 && !walk.guessed &&
                   !interrupted.ignores_table && walk.end != STACK_WHOLE) {
            /* Tables for assembly code are written by hand, and some are wrong between calls. */
            walk = interrupted;
            walk.ignores_table = true;
            result.count--;
            continue;
        }
        if (step != STEP_TO_CALLER) {
            result.end = walk.end;
            break;
        }
    }
    if (last && !code->needs_owner)
        walk_log_keep(log, &walk, result, step == STEP_REJECTED);
    return result;
}

struct unwound unwind_stack(struct code_map *code, const struct registers *registers,
                            struct target_memory *memory, struct frame *frames, size_t capacity)
{
    return unwind(code, registers, memory, frames, capacity, NULL, NULL, NULL);
}

struct unwound unwind_stack_again(struct code_map *code, const struct registers *registers,
                                  struct target_memory *memory, struct frame *frames,
                                  size_t capacity, struct last_walk *last, struct walk_log *log)
{
    return unwind(code, registers, memory, frames, capacity, NULL, last, log);
}

struct unwound unwind_stack_with_registers(struct code_map *code, const struct registers *registers,
                                           struct target_memory *memory, struct frame *frames,
                                           size_t capacity, struct registers *at_frames)
{
    return unwind(code, registers, memory, frames, capacity, at_frames, NULL, NULL);
}
