#include "runtime/dotnet/managed_code.h"

#include "arch/pe_rules.h"

struct reading {
    struct remote_code remote;
    const struct managed_code *code;
};

static enum code_place place(struct code *bytes, uint64_t offset)
{
    const struct managed_code *code = CONTAINER_OF(bytes, struct reading, remote.code)->code;
    uint64_t address = code->base + offset;
    return address > code->start && address < code->end ? CODE_PLACE_INSIDE : CODE_PLACE_ENTRY;
}

static struct rule find_rule(const struct managed_code *code, struct live_process *process,
                             uint32_t offset, bool interrupted)
{
    struct reading reading = {remote_code_at(process, code->base), code};
    struct code *bytes = &reading.remote.code;
    bytes->place = place;
    struct rule rule = rule_ending(STACK_CUT_NO_UNWIND_INFO);
    array_each (part, &code->parts) {
        if (offset - !interrupted >= part->start && offset - !interrupted < part->end)
            rule = pe_rules_from_unwind_info(bytes, part->start, part->unwind_info, offset,
                                             interrupted);
    }
    if (!interrupted && !bytes->at(bytes, offset).failed &&
        !code_follows_call(bytes, offset, &(uint64_t){0}))
        rule = (struct rule){.flags = RULE_NO_CALL};
    remote_code_deinit(&reading.remote);
    return rule;
}

const struct rule *managed_code_rule(struct managed_code *code, struct live_process *process,
                                     struct intern_table *storage, const struct walk *walk)
{
    uint32_t offset = (uint32_t)(walk->registers.values[REGISTER_IP] - code->base);
    const struct rule *rule = map_get_pointer(&code->rules, offset, walk->interrupted);
    if (!rule) {
        struct rule found = find_rule(code, process, offset, walk->interrupted);
        rule = (const void *)intern_get(storage, intern_bytes(storage, &found, rule_size(&found)));
        map_put_pointer(&code->rules, offset, walk->interrupted, (void *)rule);
    }
    return rule;
}

struct pe_function *managed_code_allocate_parts(struct managed_code *code, size_t count)
{
    code->parts.count = code->parts.capacity = count;
    return code->parts.items = heap_allocate(count, sizeof(*code->parts.items));
}

/* Groups of seven bits, the highest first, as decodeUnsigned reads them in inc/gcdecoder.cpp. */
uint32_t managed_code_x86_size(struct live_process *process, uint64_t information)
{
    uint32_t size = 0;
    for (uint64_t at = 0; at < 4; at++) {
        uint8_t byte = (uint8_t)live_peek(process, information + at, 1);
        size = size << 7 | (byte & 0x7f);
        if (!(byte & 0x80))
            return size;
    }
    return 0;
}

void managed_code_destroy(struct managed_code *code)
{
    method_name_deinit(&code->identity.name);
    array_deinit(&code->parts);
    map_deinit(&code->rules);
    free(code);
}
