#include "arch/rule.h"

enum {
    MAX_OFFSET = 1 << 30,
};

struct rule_value rule_value_add(struct rule_value value, int64_t amount)
{
    if (value.kind != RULE_VALUE_SUM && value.kind != RULE_VALUE_LOAD &&
        value.kind != RULE_VALUE_ALIGNED_SUM)
        return RULE_UNKNOWN_VALUE;
    int32_t *term = value.kind == RULE_VALUE_SUM ? &value.offset : &value.addend;
    if (__builtin_add_overflow(*term, amount, term) || *term < -MAX_OFFSET || *term > MAX_OFFSET)
        return RULE_UNKNOWN_VALUE;
    return value;
}

struct rule_value rule_value_load(struct rule_value address, int64_t offset)
{
    address = rule_value_add(address, offset);
    if (address.kind != RULE_VALUE_SUM && address.kind != RULE_VALUE_ALIGNED_SUM)
        return RULE_UNKNOWN_VALUE;
    address.kind = address.kind == RULE_VALUE_SUM ? RULE_VALUE_LOAD : RULE_VALUE_ALIGNED_LOAD;
    return address;
}

bool rule_lists(const struct rule *rule, enum register_id target)
{
    for (size_t index = 0; index < rule->count; index++) {
        if (rule->values[index].target == target)
            return true;
    }
    return false;
}

struct rule rule_ending(enum stack_end end)
{
    return (struct rule){.flags = RULE_ENDS, .end = (uint8_t)end};
}

size_t rule_size(const struct rule *rule)
{
    return offsetof(struct rule, values) + rule->count * sizeof(rule->values[0]);
}
