#include "unwind/last_walk.h"

#include "unwind/plain_rule.h"

enum {
    /* Fewer frames are walked as fast as they are checked. */
    MIN_KEPT_FRAMES = 12,
    MAX_WORDS_PER_READ = 64,
    /* A step that tries callers out may read each word of its frame hundreds of times. */
    MAX_LOGGED_WORDS = 1 << 18,
    PREFETCH_DISTANCE = 48,
};

size_t last_walk_size(const struct last_walk *last)
{
    return last->frames.capacity * sizeof(*last->frames.items) +
           last->values.capacity * sizeof(*last->values.items) +
           last->words.capacity * sizeof(*last->words.items);
}

void last_walk_truncate(struct last_walk *last, size_t count)
{
    last->frames.count = count;
    last->values.count = count ? last->frames.items[count - 1].values_end : 0;
    last->words.count = count ? last->frames.items[count - 1].words_end : 0;
}

void last_walk_deinit(struct last_walk *last)
{
    array_deinit(&last->frames);
    array_deinit(&last->values);
    array_deinit(&last->words);
}

static enum memory_status read_and_log(struct target_memory *memory, uint64_t address, void *into,
                                       size_t size)
{
    struct walk_log *log = CONTAINER_OF(memory, struct walk_log, memory);
    enum memory_status status = log->stack->read(log->stack, address, into, size);
    log->is_unrepeatable |= status != MEMORY_OK || size % log->word_size ||
                            size / log->word_size > MAX_WORDS_PER_READ ||
                            log->words.count >= MAX_LOGGED_WORDS;
    for (size_t offset = 0; offset < size && !log->is_unrepeatable; offset += log->word_size) {
        uint64_t value = plain_rule_load((const uint8_t *)into + offset, log->word_size);
        array_push(&log->words, (struct stack_word){address + offset, value});
    }
    return status;
}

/* The words are in the order of the frames, so a change leaves the frames outside it usable. */
static size_t count_unchanged_frames(const struct walk_log *log)
{
    const struct last_walk *last = log->last;
    struct stack_segment window = {0};
    size_t equal = 0;
    for (; equal < last->words.count; equal++) {
        const struct stack_word *word = &last->words.items[equal];
        const uint8_t *bytes =
            target_memory_view(log->stack, &window, word->address, log->word_size);
        /* Another CPU wrote the copy, so each line of it is a miss. */
        if (equal + PREFETCH_DISTANCE < last->words.count &&
            stack_segment_holds(&window, word[PREFETCH_DISTANCE].address, 1))
            __builtin_prefetch(window.bytes + (word[PREFETCH_DISTANCE].address - window.address));
        if (!bytes || plain_rule_load(bytes, log->word_size) != word->value)
            break;
    }
    size_t count = last->frames.count;
    while (count && last->frames.items[count - 1].words_end > equal)
        count--;
    return count;
}

void walk_log_begin(struct walk_log *log, struct last_walk *last, struct walk *walk)
{
    log->memory =
        (struct target_memory){read_and_log, .own_stack_top = walk->memory->own_stack_top};
    log->stack = walk->memory;
    log->last = last;
    log->word_size = walk->registers.word_size;
    log->steps.count = log->words.count = 0;
    log->unchanged = last->frames.count ? count_unchanged_frames(log) : 0;
    walk->memory = &log->memory;
}

/* All of the walk's state but the values of its registers. */
static uint32_t arrival_of(const struct walk *walk)
{
    uint32_t flags =
        (uint32_t)(walk->interrupted | walk->guessed << 1 | walk->by_frame_pointer << 2 |
                   walk->ignores_table << 3 | walk->was_switching << 4 | walk->must_be_frame << 5);
    return (flags << 4 | walk->registers.word_size) << REGISTER_COUNT | walk->registers.known;
}

size_t walk_log_join(struct walk_log *log, const struct walk *walk)
{
    const struct kept_frame *frames = log->last->frames.items;
    const uint64_t *values = walk->registers.values;
    if (walk->interrupted)
        return 0;
    while (log->unchanged && frames[log->unchanged - 1].pointer < values[REGISTER_SP])
        log->unchanged--;
    const struct kept_frame *frame = log->unchanged ? &frames[log->unchanged - 1] : NULL;
    if (!frame || frame->pointer != values[REGISTER_SP] || frame->arrival != arrival_of(walk))
        return 0;
    const uint64_t *kept = log->last->values.items + (frame > frames ? frame[-1].values_end : 0);
    for (uint32_t live = frame->live; live; live &= live - 1) {
        if (*kept++ != values[__builtin_ctz(live)])
            return 0;
    }
    return log->unchanged;
}

void walk_log_before_step(struct walk_log *log, const struct walk *walk)
{
    array_reserve(&log->steps, log->steps.count + 1);
    struct logged_step *step = &log->steps.items[log->steps.count];
    step->registers = walk->registers;
    step->arrival = arrival_of(walk);
    step->words_start = (uint32_t)log->words.count;
    /* The walk may return to an interrupted frame, and try it in another way. */
    log->is_unrepeatable = walk->interrupted;
}

void walk_log_after_step(struct walk_log *log, const struct rule *plain_rule, bool is_repeatable)
{
    if (log->is_unrepeatable || !is_repeatable)
        log->steps.count = log->words.count = 0;
    else
        log->steps.items[log->steps.count++].plain_rule = plain_rule;
}

/* These two append the words that the step depends on, and return the registers that it does. */

static uint32_t keep_plain_step(struct last_walk *last, const struct rule *rule,
                                const struct registers *caller, uint32_t live_in_caller)
{
    uint32_t live = live_in_caller;
    array_reserve(&last->words, last->words.count + rule->count);
    for (const struct rule_value *value = rule->values; value < rule->values + rule->count;
         value++) {
        if (!(live_in_caller & REGISTER_BIT(value->target)))
            continue;
        live &= ~REGISTER_BIT(value->target);
        last->words.items[last->words.count++] = (struct stack_word){
            caller->values[REGISTER_SP] + (uint64_t)value->offset, caller->values[value->target]};
    }
    return live | REGISTER_BIT(REGISTER_IP) | REGISTER_BIT(rule->cfa.base);
}

static uint32_t keep_other_step(struct walk_log *log, const struct logged_step *step)
{
    for (size_t index = step->words_start; index < log->words.count; index++)
        array_push(&log->last->words, log->words.items[index]);
    return step->registers.known;
}

static void keep_frame(struct last_walk *last, const struct logged_step *step, uint32_t live)
{
    array_reserve(&last->values, last->values.count + REGISTER_COUNT);
    for (uint32_t left = live; left; left &= left - 1)
        last->values.items[last->values.count++] = step->registers.values[__builtin_ctz(left)];
    last->frames.items[last->frames.count++] =
        (struct kept_frame){step->registers.values[REGISTER_SP], live, step->arrival,
                            (uint32_t)last->values.count, (uint32_t)last->words.count};
}

void walk_log_keep(struct walk_log *log, const struct walk *walk, struct unwound result,
                   bool was_rejected)
{
    struct last_walk *last = log->last;
    last_walk_truncate(last, result.joined);
    last->end = result.end;
    if (result.end == STACK_CUT_FRAME_LIMIT || result.joined + log->steps.count < MIN_KEPT_FRAMES)
        return;
    array_reserve(&last->frames, result.joined + log->steps.count);
    const struct registers *caller = &walk->registers;
    uint32_t live = result.joined ? last->frames.items[result.joined - 1].live : 0;
    for (size_t index = log->steps.count; index--;) {
        const struct logged_step *step = &log->steps.items[index];
        live = step->plain_rule ? keep_plain_step(last, step->plain_rule, caller, live)
                                : keep_other_step(log, step);
        live &= ~REGISTER_BIT(REGISTER_SP);
        /* A rejected step gave no frame, but the end of the walk depends on it. */
        if (!was_rejected || index + 1 < log->steps.count)
            keep_frame(last, step, live);
        log->words.count = step->words_start;
        caller = &step->registers;
    }
}

void walk_log_deinit(struct walk_log *log)
{
    array_deinit(&log->steps);
    array_deinit(&log->words);
}
