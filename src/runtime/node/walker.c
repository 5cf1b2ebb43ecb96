#include "runtime/node/walker.h"

#include "runtime/node/tokens.h"
#include "unwind/rule_apply.h"

enum {
    MAX_TOKENS = 1 << 17,
    MAX_BYTES_SEARCHED = 1024,
};

#define WITH_FRAME ((struct v8_frame_state){.has_frame = true})

void v8_walker_init(struct v8_walker *walker, struct live_process *process,
                    struct jit_symbols *names, const struct v8_layout *layout)
{
    *walker = (struct v8_walker){
        .names = names,
        .heap = {process, .layout = *layout},
        .isolates.heap = &walker->heap,
        .functions.scripts.isolates = &walker->isolates,
        .code_space.heap = &walker->heap,
        .bytes = remote_code_at(process, 0),
    };
}

void v8_walker_deinit(struct v8_walker *walker)
{
    array_deinit(&walker->frames.framed);
    map_deinit(&walker->tokens);
    remote_code_deinit(&walker->bytes);
    v8_code_space_deinit(&walker->code_space);
    v8_functions_deinit(&walker->functions);
    v8_isolates_deinit(&walker->isolates);
    v8_heap_deinit(&walker->heap);
}

void v8_walker_enter(struct v8_walker *walker, uint64_t time, struct copied_items items)
{
    walker->time = time;
    v8_frames_take(&walker->frames, &walker->heap.layout, items);
    walker->isolate =
        v8_isolates_find(&walker->isolates, walker->frames.isolate, walker->frames.thread_id);
}

bool v8_walker_holds(struct v8_walker *walker, uint64_t address, bool is_in_binary)
{
    uint64_t start;
    if (!walker->isolate)
        return false;
    return v8_isolates_find_builtin(&walker->isolates, walker->isolate, address, &start) ||
           (!is_in_binary && (v8_code_space_find(&walker->code_space, address, walker->time) ||
                              v8_frames_return_to(&walker->frames, address + 1)));
}

static struct v8_frame_state state_at(struct v8_walker *walker, v8_frame_spans *spans,
                                      uint64_t start, uint32_t size, uint64_t address,
                                      bool is_builtin)
{
    if (!spans->count && pages_at(&walker->bytes.pages, start).failed)
        return WITH_FRAME;
    if (!spans->count)
        v8_trace_frames(&walker->bytes.code, start, size, !is_builtin, spans);
    return spans->items[array_count_up_to(spans, address - start) - 1].state;
}

/* After a step out of an interrupted builtin that has no frame, the registers are still known. */
static bool has_all_registers(const struct walk *walk)
{
    return walk->registers.known == REGISTERS_ALL;
}

/* Whether the frame has been built as far as that slot. */
static bool has_slot(const struct walk *walk, int64_t offset)
{
    const uint64_t *values = walk->registers.values;
    return (walk->registers.known & REGISTER_BIT(REGISTER_FP)) &&
           values[REGISTER_SP] <= values[REGISTER_FP] + (uint64_t)offset;
}

static v8_function_id function_of_frame(const struct v8_walker *walker, const struct walk *walk)
{
    return has_slot(walk, V8_FRAME_FUNCTION)
               ? v8_frames_function_at(&walker->frames, walk->registers.values[REGISTER_FP])
               : 0;
}

/* The handler of a bytecode keeps the offset in a register, and saves it only before a call. Either
 * counts from the bytecode's tagged pointer. It is negative if it is unknown. */
static int64_t bytecode_offset(const struct v8_walker *walker, struct walk walk)
{
    const struct v8_layout *layout = &walker->heap.layout;
    uint64_t offset = walk.registers.values[v8_conventions_of(layout->is_windows).bytecode_offset];
    if (!walker->is_in_handler || offset > INT32_MAX) {
        uint64_t slot = walk.registers.values[REGISTER_FP] + (uint64_t)V8_FRAME_BYTECODE_OFFSET;
        if (!has_slot(&walk, V8_FRAME_BYTECODE_OFFSET) || !walk_read_word(&walk, slot, &offset) ||
            (uint32_t)offset)
            return -1;
        offset = (uint32_t)v8_smi(offset);
    }
    return MAX((int64_t)offset - (layout->bytecode_start - 1), 0);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_interpreter(const struct v8_builtin *builtin)
{
    return starts_with(builtin->name, "Builtins_InterpreterEntryTrampoline");
}

static bool is_handler(const struct v8_builtin *builtin)
{
    const char *suffix = strstr(builtin->name, "Handler");
    return suffix && !suffix[strlen("Handler")];
}

/* The interpreter runs in the frame of the function, as do the baseline code's prologue and
 * epilogue. Any other builtin that has a function in its frame is compiling or calling that. */
static uint64_t builtin_token(struct v8_walker *walker, struct v8_builtin *builtin,
                              struct v8_frame_state state, const struct walk *walk)
{
    v8_function_id id = state.has_frame ? function_of_frame(walker, walk) : 0;
    if (id && is_interpreter(builtin))
        return v8_token_of_bytecode(walker, id, bytecode_offset(walker, *walk));
    if (id && starts_with(builtin->name, "Builtins_Interpreter"))
        return v8_token_of_function(walker, id, CODE_INTERPRETED);
    if (id && starts_with(builtin->name, "Builtins_Baseline"))
        return v8_token_of_function(walker, id, CODE_COMPILED);
    return v8_token_of_builtin(walker, builtin);
}

/* `code` is what lies at the address at present, or NULL. The function that the plan found in the
 * frame has the last word. */
static uint64_t code_token(struct v8_walker *walker, struct v8_code *code, uint64_t address,
                           struct v8_frame_state state, const struct walk *walk)
{
    v8_function_id id = state.has_frame ? function_of_frame(walker, walk) : 0;
    if (!code)
        return v8_token_of_function(walker, id, CODE_COMPILED);
    enum v8_code_kind kind = code->identity.kind;
    bool held = v8_code_held_at(code, walker->time);
    if (kind == V8_CODE_REGEXP && (held || !id))
        return v8_token_of_stub(walker, V8_CODE_REGEXP);
    /* With --interpreted-frames-native-stack, each function has a copy of the interpreter's entry.
     */
    if (kind == V8_CODE_STUB && id && held)
        return v8_token_of_bytecode(walker, id, bytecode_offset(walker, *walk));
    if (kind == V8_CODE_STUB && !id)
        return v8_token_of_stub(walker, V8_CODE_STUB);
    if (!id && held && kind == V8_CODE_OPTIMIZED)
        id = code->function;
    if (!id && has_all_registers(walk))
        return v8_token_of_entry(walker, code, walker->frames.entered);
    return v8_token_of_code(walker, code, id,
                            (struct v8_site){address, walk->registers.values[REGISTER_IP]});
}

/* How well a word of the stack fits as the return address of a call from that function's frame, or
 * for 0 from the frame of a builtin. */
static int rate_return_address(struct v8_walker *walker, uint64_t word, v8_function_id id)
{
    uint64_t unused;
    const struct v8_builtin *builtin =
        v8_isolates_find_builtin(&walker->isolates, walker->isolate, word - 1, &unused);
    struct v8_code *code = builtin || !id ? NULL : v8_code_space_cached(&walker->code_space, word);
    int rating = builtin ? !id || is_interpreter(builtin) : code && code->function == id ? 2 : 0;
    return rating && code_follows_call(&walker->bytes.code, word, &unused) ? rating : 0;
}

/* To pass missing arguments, a builtin copies the top of the stack to a lower place, among stale
 * words. The frame pointer is still its caller's, which tells the true return address from those.
 */
static struct v8_frame_state search_return_address(struct v8_walker *walker, struct walk walk,
                                                   struct v8_frame_state unknown)
{
    const uint64_t *values = walk.registers.values;
    v8_function_id id = function_of_frame(walker, &walk);
    struct v8_frame_state found = unknown;
    uint64_t best = 0;
    int best_rating = 0;
    uint64_t word;
    for (int32_t depth = 0; depth < MAX_BYTES_SEARCHED && has_slot(&walk, -depth) &&
                            walk_read_word(&walk, values[REGISTER_SP] + (uint64_t)depth, &word);
         depth += V8_WORD) {
        int rating = word == best ? 0 : rate_return_address(walker, word, id);
        if (rating > best_rating) {
            found = (struct v8_frame_state){false, true, REGISTER_COUNT, true, depth + V8_WORD};
            best = word;
            best_rating = rating;
        } else if (rating && rating == best_rating) {
            found = unknown;
        }
    }
    return found;
}

enum step v8_walker_step(struct v8_walker *walker, struct frame *frame, struct walk *walk)
{
    uint64_t pointer = walk->registers.values[REGISTER_IP];
    uint64_t address = pointer - !walk->interrupted;
    bool is_unconfirmed = !walk->interrupted && (walk->guessed || has_all_registers(walk));
    uint64_t callee;
    if (is_unconfirmed && !code_follows_call(&walker->bytes.code, pointer, &callee) &&
        !pages_at(&walker->bytes.pages, pointer).failed)
        return STEP_REJECTED;
    if (!walk->code)
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    walker->is_in_handler &= has_all_registers(walk) && !walk->interrupted;
    uint64_t start;
    struct v8_frame_state state = WITH_FRAME;
    struct v8_builtin *builtin =
        v8_isolates_find_builtin(&walker->isolates, walker->isolate, address, &start);
    if (builtin) {
        state = state_at(walker, &builtin->spans, start, builtin->size, address, true);
        frame->offset = builtin_token(walker, builtin, state, walk);
        if (!state.has_frame && !state.is_on_stack && state.holder == REGISTER_COUNT)
            state = search_return_address(walker, *walk, state);
    } else {
        struct v8_code *code = v8_code_space_find(&walker->code_space, address, walker->time);
        /* Only the builtin that builds the frame of baseline code is called without one. */
        if (code && (walk->interrupted ||
                     (has_all_registers(walk) && code->identity.kind == V8_CODE_BASELINE)))
            state = state_at(walker, &code->spans, code->identity.start, code->identity.size,
                             address, false);
        frame->offset = code_token(walker, code, address, state, walk);
    }
    bool keeps_registers = walk->interrupted && !state.has_frame && has_all_registers(walk);
    walker->is_in_handler = keeps_registers && builtin && is_handler(builtin);
    struct rule rule = v8_frame_rule(state);
    enum step step = rule_apply(&rule, frame, walk);
    if (keeps_registers)
        walk->registers.known = REGISTERS_ALL;
    return step;
}

void v8_walker_poll(struct v8_walker *walker)
{
    pages_deinit(&walker->bytes.pages);
    v8_functions_poll(&walker->functions);
    v8_code_space_poll(&walker->code_space);
    if (walker->tokens.count > MAX_TOKENS)
        map_deinit(&walker->tokens);
}
