/* A frame that has made a call is complete, and is unwound as the JVM would. One that was
 * interrupted, or is a stub's, may be in any state. There each possible rule is tried, the
 * likeliest first, and one is taken only if it leads to a plausible caller. */
#include "runtime/hotspot/walker.h"

#include "base/glob.h"
#include "runtime/hotspot/chunk_walker.h"
#include "runtime/hotspot/pc_info.h"
#include "runtime/hotspot/unwind_rules.h"

enum {
    MAX_PUSHED_WORDS = 8,
    MAX_STUB_FRAME_BYTES = 4096,
};

struct stepping {
    const struct java_walker *walker;
    const struct vm *vm;
    const struct hotspot_conventions *conventions;
    struct walk *walk;
    bool is_java; /* only a safepoint can have called the frame */
    /* A caller that was tried may be the true one, whose code or method has been freed since. Any
     * further guess could then skip it. */
    bool has_met_replaced;
};

static uint64_t value_of(const struct walk *walk, enum register_id id)
{
    return walk->registers.known & REGISTER_BIT(id) ? walk->registers.values[id] : 0;
}

static bool find_caller(struct walk *walk, struct java_rule rule, struct java_frame *caller)
{
    walk->end = STACK_CUT_NO_UNWIND_INFO;
    if (!java_rule_is_known(rule))
        return false;
    uint64_t word = walk->registers.word_size;
    uint64_t top = value_of(walk, REGISTER_SP);
    caller->sp = value_of(walk, rule.stack_base) + (uint64_t)(int64_t)rule.height;
    caller->fp = value_of(walk, REGISTER_FP);
    caller->ip = value_of(walk, rule.ip_register);
    uint64_t slot = rule.is_ip_on_top ? top : caller->sp - word;
    return caller->sp + walk->interrupted > top && caller->sp % word == 0 &&
           (rule.ip_register != REGISTER_IP || walk_read_word(walk, slot, &caller->ip)) &&
           (!rule.fp_depth || walk_read_word(walk, slot - rule.fp_depth * word, &caller->fp));
}

/* The return barrier is one of them. See continuations.h. */
static bool has_thaw_stubs(const struct stepping *self, const struct blob *blob)
{
    return self->vm->version >= FIRST_JDK_WITH_VIRTUAL_THREADS && blob->kind == BLOB_STUB &&
           glob_matches("*continuation*", blob->name, true);
}

/* It lets native code call Java through the foreign function interface. */
static bool is_upcall_stub(const struct blob *blob)
{
    return blob->kind == BLOB_STUB && glob_matches("*upcall*", blob->name, true);
}

static bool is_adapter(const struct blob *blob)
{
    return blob->kind == BLOB_STUB && glob_matches("*I2C*", blob->name, true);
}

/* These replace their return address, or remove frames. What lies above them then often looks like
 * a caller, and is none. */
static bool rewrites_stack(const struct blob *blob)
{
    return blob->kind == BLOB_STUB &&
           glob_matches_any("*exception* *rethrow* *deoptimization* *uncommontrap*", blob->name,
                            true);
}

/* These pop their return address, and jump to the caller's handler of exceptions. */
static bool jumps_to_handler(const struct blob *blob)
{
    return blob->kind == BLOB_STUB &&
           glob_matches_any("*unwind_exception* *rethrow*", blob->name, true);
}

/* C1's stubs keep a frame pointer, and make their frames in several steps: StubFrame, in OpenJDK's
 * src/hotspot/cpu/x86/c1_Runtime1_x86.cpp. */
static bool is_in_c1_stub_frame(const struct blob *blob, const struct walk *walk)
{
    return blob->kind == BLOB_STUB &&
           glob_matches_any("*Runtime1* C1?Runtime*", blob->name, false) &&
           value_of(walk, REGISTER_IP) - blob->code >= HOTSPOT_FRAME_PROLOGUE_BYTES &&
           value_of(walk, REGISTER_FP) - value_of(walk, REGISTER_SP) < blob->frame_size;
}

/* `*blob` becomes NULL for the interpreter and the call stub, whose frames go by their pointer. */
static bool can_return_to(struct stepping *self, struct java_frame caller, bool is_from_java,
                          struct blob **blob)
{
    const struct java_walker *walker = self->walker;
    *blob = NULL;
    if (caller.ip == walker->call_stub_return || interpreter_holds(walker->interpreter, caller.ip))
        return caller.fp >= caller.sp;
    *blob = code_cache_find(walker->cache, caller.ip - 1);
    if (!*blob) {
        self->has_met_replaced |= code_cache_may_have_lost(walker->cache, caller.ip);
        return false;
    }
    uint64_t address = frames_true_return_address(self->walk, *blob, caller) - 1;
    if ((*blob)->kind == BLOB_METHOD &&
        pc_info_find(walker->cache, walker->methods, *blob, address).ends_at_safepoint)
        return true;
    bool calls_java = (*blob)->kind == BLOB_NATIVE_METHOD || is_upcall_stub(*blob);
    return ((calls_java || !is_from_java) && pc_info_ends_call(self->vm, *blob, address)) ||
           has_thaw_stubs(self, *blob);
}

static bool is_plausible(struct stepping *self, struct java_frame caller)
{
    const struct java_walker *walker = self->walker;
    struct blob *blob;
    if (!can_return_to(self, caller, self->is_java, &blob))
        return false;
    if (interpreter_holds(walker->interpreter, caller.ip)) {
        bool is_known = interpreter_method(walker->methods, self->walk, caller.fp);
        self->has_met_replaced |= !is_known && methods_may_have_lost(walker->methods);
        return is_known;
    }
    if (!blob || blob->kind == BLOB_STUB)
        return true;
    /* A stale return address has no valid caller. The caller of a stub may have pushed arguments.
     */
    struct walk trial = *self->walk;
    frames_move_to(&trial, caller, false);
    for (int64_t pushed = 0; pushed <= (self->is_java ? 0 : MAX_PUSHED_WORDS); pushed++) {
        struct java_frame next;
        struct blob *unused;
        int64_t height = blob->frame_size + pushed * self->vm->word_size;
        if (find_caller(&trial, java_rule_for_frame(height), &next)
                ? can_return_to(self, next, true, &unused)
                : trial.end == STACK_CUT_COPY_LIMIT)
            return true;
    }
    return false;
}

static bool try_rule(struct stepping *self, struct java_rule rule, bool is_guess)
{
    struct java_frame caller;
    if (self->has_met_replaced || !find_caller(self->walk, rule, &caller) ||
        !is_plausible(self, caller))
        return false;
    frames_move_to(self->walk, caller, is_guess);
    return true;
}

static bool try_moved_return_address(struct stepping *self, bool is_guess)
{
    return try_rule(self, self->conventions->return_moved, is_guess) ||
           try_rule(self, self->conventions->return_moving, is_guess);
}

/* A stub without a frame of its own leaves an ancestor's pointer in the register. */
static bool try_frame_pointer(struct stepping *self)
{
    struct walk *walk = self->walk;
    uint64_t frame = value_of(walk, REGISTER_FP);
    if (frame - value_of(walk, REGISTER_SP) >= MAX_STUB_FRAME_BYTES ||
        interpreter_method(self->walker->methods, walk, frame))
        return false;
    return try_rule(self, self->conventions->by_frame_pointer, true) ||
           try_rule(self, self->conventions->in_entry_barrier, true);
}

static bool try_other_rules(struct stepping *self, const struct blob *blob)
{
    uint8_t word = self->vm->word_size;
    if (is_in_c1_stub_frame(blob, self->walk) && try_frame_pointer(self))
        return true;
    if (rewrites_stack(blob))
        return false;
    if (self->walk->interrupted &&
        (try_rule(self, java_rule_without_frame(word, 0), blob->frame_size) ||
         (!self->is_java && (try_moved_return_address(self, true) ||
                             try_rule(self, self->conventions->return_popped, true)))))
        return true;
    if (!self->walk->interrupted && is_adapter(blob) &&
        try_rule(self, self->conventions->patching_caller, false))
        return true;
    for (int64_t pushed = 0; blob->frame_size && pushed <= MAX_PUSHED_WORDS; pushed++) {
        if (try_rule(self, java_rule_for_frame(blob->frame_size + pushed * word), true))
            return true;
    }
    if (blob->kind != BLOB_METHOD && try_frame_pointer(self))
        return true;
    for (int64_t pushed = 1; self->walk->interrupted && pushed <= MAX_PUSHED_WORDS; pushed++) {
        if (try_rule(self, java_rule_without_frame(word, pushed), true))
            return true;
    }
    return false;
}

static enum step apply_rule(struct walk *walk, struct java_rule rule, bool is_guess)
{
    struct java_frame caller;
    return find_caller(walk, rule, &caller) ? frames_move_to(walk, caller, is_guess) : STEP_LAST;
}

/* Any other address would be judged as native code's, where a zero ends a whole stack. */
static enum step move_to_generated_code(const struct stepping *self, struct java_frame caller)
{
    return code_cache_holds(self->walker->cache, caller.ip)
               ? frames_move_to(self->walk, caller, false)
               : walk_end(self->walk, STACK_CUT_BAD_UNWIND_INFO);
}

static enum step leave_complete_frame(const struct stepping *self, const struct blob *blob)
{
    struct java_frame caller;
    return find_caller(self->walk, java_rule_for_frame(blob->frame_size), &caller)
               ? move_to_generated_code(self, caller)
               : STEP_LAST;
}

static enum step leave_incomplete_frame(struct stepping *self, struct blob *blob)
{
    struct walk *walk = self->walk;
    struct java_rule rule = unwind_rules_for_blob(
        self->vm, blob, walk->registers.values[REGISTER_IP], walk->interrupted);
    /* A rule from the code takes that jump for a tail call. */
    if ((walk->interrupted || !blob->frame_size) && jumps_to_handler(blob))
        rule = (struct java_rule){rule.height - self->vm->word_size, rule.stack_base, REGISTER_IP,
                                  false, 0};
    if (try_rule(self, rule, false))
        return STEP_TO_CALLER;
    struct java_frame caller;
    bool is_followed = find_caller(walk, rule, &caller);
    enum stack_end end = walk->end == STACK_CUT_COPY_LIMIT ? walk->end : STACK_CUT_NO_UNWIND_INFO;
    /* Native code calls some stubs, and its own walker checks the return address. */
    if (is_followed && blob->kind == BLOB_STUB &&
        !code_cache_holds(self->walker->cache, caller.ip) && !walk->ignores_table &&
        walk->interrupted)
        return frames_move_to(walk, caller, false);
    if (try_other_rules(self, blob))
        return STEP_TO_CALLER;
    if (self->has_met_replaced)
        return walk_end(walk, STACK_CUT_REPLACED);
    if (is_upcall_stub(blob))
        return apply_rule(walk, self->conventions->by_frame_pointer, walk->interrupted);
    return walk_end(walk, end);
}

/* Continuation.doYield has a frame pointer, and on Windows more below it than its frame's size. */
static enum step leave_yield(struct stepping *self, struct blob *blob)
{
    struct walk *walk = self->walk;
    struct chunks *chunks = self->walker->chunks;
    const struct continuations *code = chunks->continuations;
    uint64_t address = value_of(walk, REGISTER_IP);
    /* The chunks are being written, and may hold its callers too. */
    chunks->list.count = 0;
    if (address >= code->yield_exit.start && address < code->yield_exit.end)
        return walk_end(walk, STACK_CUT_SWITCHED);
    if (address < code->yield_start + HOTSPOT_FRAME_PROLOGUE_BYTES ||
        address >= code->yield_exit.end)
        return leave_incomplete_frame(self, blob);
    return try_rule(self, self->conventions->by_frame_pointer, false)
               ? STEP_TO_CALLER
               : walk_end(walk,
                          self->has_met_replaced ? STACK_CUT_REPLACED : STACK_CUT_NO_UNWIND_INFO);
}

static enum step leave_blob(struct stepping *self, struct frame *frame, uint64_t address)
{
    struct walk *walk = self->walk;
    struct blob *blob = code_cache_find(self->walker->cache, address);
    if (!blob)
        return walk->guessed ? STEP_REJECTED : walk_end(walk, STACK_CUT_REPLACED);
    if (!walk->guessed)
        blob->ran_at = self->vm->time;
    struct java_frame here = {address + 1, value_of(walk, REGISTER_SP), 0};
    if (!walk->interrupted)
        address = frames_true_return_address(self->walk, blob, here) - 1;
    struct pc_info pc_info =
        pc_info_find(self->walker->cache, self->walker->methods, blob, address);
    frame->offset = pc_info.token;
    self->is_java = blob->kind != BLOB_STUB;
    if (has_thaw_stubs(self, blob))
        return walk->interrupted || pc_info_ends_call(self->vm, blob, address)
                   ? chunk_walker_leave_thaw(self->walker, walk)
                   : chunk_walker_cross_barrier(self->walker, frame, walk);
    if (continuations_is_yield(self->walker->chunks->continuations, address))
        return leave_yield(self, blob);
    if (walk->interrupted)
        return leave_incomplete_frame(self, blob);
    if (pc_info.ends_at_safepoint)
        return leave_complete_frame(self, blob);
    return pc_info_ends_call(self->vm, blob, address) ? leave_incomplete_frame(self, blob)
                                                      : STEP_REJECTED;
}

/* The caller's stack pointer is in the frame, since the callee's locals have moved it. */
static enum step leave_interpreted_frame(struct stepping *self, uint64_t sender)
{
    struct walk *walk = self->walk;
    uint64_t depth = (uint64_t)hotspot_slot_depth(INTERPRETER_SLOT_SENDER_SP, self->vm->version) *
                     self->vm->word_size;
    uint64_t frame = value_of(walk, REGISTER_FP);
    struct java_frame caller;
    if (!find_caller(walk, self->conventions->by_frame_pointer, &caller) ||
        (!sender && !walk_read_word(walk, frame - depth, &sender)))
        return STEP_LAST;
    caller.sp = sender;
    return sender > frame ? move_to_generated_code(self, caller)
                          : walk_end(walk, STACK_CUT_BAD_UNWIND_INFO);
}

/* The frame is not complete yet, and a register holds the method. */
static enum step leave_entry(struct stepping *self, struct frame *frame,
                             const struct method_entry *entry)
{
    struct walk *walk = self->walk;
    uint64_t address = walk->registers.values[REGISTER_IP];
    uint64_t sender = value_of(walk, self->conventions->sender_sp);
    struct method *method =
        methods_find(self->walker->methods, value_of(walk, self->conventions->method), 0);
    if (method)
        frame->offset = interpreter_token(self->vm, method, method->bytecodes);
    if (address <= entry->push.address)
        return try_moved_return_address(self, false) ? STEP_TO_CALLER
                                                     : walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    if (address == entry->push.next) {
        walk->registers.values[REGISTER_FP] = value_of(walk, REGISTER_SP);
        return leave_interpreted_frame(self, sender);
    }
    bool has_pushed_sender = value_of(walk, REGISTER_SP) < value_of(walk, REGISTER_FP);
    return leave_interpreted_frame(self, has_pushed_sender ? 0 : sender);
}

static enum step leave_interpreter(struct stepping *self, struct frame *frame)
{
    struct walk *walk = self->walk;
    struct interpreter *interpreter = self->walker->interpreter;
    uint64_t address = walk->registers.values[REGISTER_IP];
    uint64_t pointer = value_of(walk, REGISTER_FP);
    uint64_t depth = pointer - value_of(walk, REGISTER_SP);
    self->is_java = true;
    if (walk->interrupted) {
        struct java_rule rule =
            unwind_rules_for_interpreter(self->vm, &interpreter->rules, address);
        if (java_rule_is_known(rule) && try_rule(self, rule, false))
            return STEP_TO_CALLER;
        if (self->has_met_replaced)
            return walk_end(walk, STACK_CUT_REPLACED);
        const struct method_entry *entry = interpreter_entry_at(interpreter, address);
        if (entry && (address <= entry->push.next || depth < interpreter_frame_size(self->vm)))
            return leave_entry(self, frame, entry);
    }
    if (pointer < value_of(walk, REGISTER_SP))
        return walk->guessed ? STEP_REJECTED : walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    struct method *method = interpreter_method(self->walker->methods, walk, pointer);
    if (!method && (walk->interrupted || walk->guessed))
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    frame->offset = interpreter_frame_token(self->vm, walk, method);
    return leave_interpreted_frame(self, 0);
}

enum step java_walker_step(const struct java_walker *walker, struct frame *frame, struct walk *walk)
{
    struct stepping self = {walker, walker->vm, hotspot_conventions(walker->vm->word_size),
                            .walk = walk};
    uint64_t address = walk->registers.values[REGISTER_IP];
    if (walk->registers.word_size != walker->vm->word_size)
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    const struct chunk *chunk = chunks_find(walker->chunks, value_of(walk, REGISTER_SP));
    if (chunk)
        return chunk_walker_step(walker, chunk, frame, walk);
    if (address == walker->call_stub_return) {
        frame->offset = pc_info_stub_token(walker->vm, "call_stub");
        return apply_rule(walk, self.conventions->by_frame_pointer, false);
    }
    if (interpreter_holds(walker->interpreter, address))
        return leave_interpreter(&self, frame);
    return leave_blob(&self, frame, address - !walk->interrupted);
}

enum step java_walker_leave_whole_frame(const struct java_walker *walker, const struct blob *blob,
                                        struct walk *walk)
{
    struct stepping self = {walker, walker->vm, hotspot_conventions(walker->vm->word_size),
                            .walk = walk};
    return blob ? leave_complete_frame(&self, blob) : leave_interpreted_frame(&self, 0);
}

uint64_t java_walker_token(const struct java_walker *walker, uint64_t address)
{
    struct blob *blob = code_cache_find(walker->cache, address);
    return blob ? pc_info_find(walker->cache, walker->methods, blob, address).token
                : pc_info_unnamed_token(walker->vm);
}
