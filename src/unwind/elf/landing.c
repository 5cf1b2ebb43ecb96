#include "unwind/elf/landing.h"

#include "unwind/rule_apply.h"

enum {
    MAX_FRAME_BYTES = 4096,
};

/* The frame holds a struct _Unwind_Context that describes its caller. There the field `cfa` comes
 * just before `ra`, the true return address; see libgcc/unwind-dw2.c. */
static bool find_return_address(const struct rule_program *program, struct walk *walk, uint64_t cfa,
                                uint64_t *found)
{
    (void)program;
    uint64_t word_size = walk->registers.word_size;
    uint64_t bottom = walk->registers.values[REGISTER_SP];
    uint64_t previous = 0;
    *found = 0;
    if (cfa - bottom > MAX_FRAME_BYTES)
        return false;
    /* The last two words are the saved frame pointer and the return address. */
    for (uint64_t slot = bottom; slot + 2 * word_size < cfa; slot += word_size) {
        uint64_t word;
        if (!walk_read_word(walk, slot, &word))
            return false;
        /* Both contexts also have the addresses of saved registers, which are no code. */
        bool is_candidate = previous == cfa && word && word - bottom > MAX_FRAME_BYTES;
        if (is_candidate && *found && *found != word)
            return false;
        *found = is_candidate ? word : *found;
        previous = word;
    }
    return *found != 0;
}

struct rule landing_rule(const struct rule *row, uint8_t word_size)
{
    static const struct rule_program program = {find_return_address};
    struct rule rule = {.flags = RULE_SWITCHES, .cfa = row->cfa};
    rule_set(&rule, REGISTER_IP,
             (struct rule_value){.kind = RULE_VALUE_PROGRAM, .program = &program});
    for (enum register_id id = 0; id < REGISTER_IP; id++) {
        if (registers_preserved(word_size) & REGISTER_BIT(id))
            rule_set(&rule, id, RULE_UNKNOWN_VALUE);
    }
    return rule;
}
