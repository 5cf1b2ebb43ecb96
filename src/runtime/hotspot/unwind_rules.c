#include "runtime/hotspot/unwind_rules.h"

#include "runtime/hotspot/pc_info.h"
#include "runtime/pages.h"

enum {
    MAX_PROLOGUE_BYTES = 512,
};

/* No rule is all zeros, so a map can hold one in place of a number. */
union stored_rule {
    struct java_rule rule;
    uint64_t bits;
};

static struct java_rule rule_in_body(struct code *code, const struct blob *blob, uint64_t address)
{
    return java_rule_for_frame((int64_t)blob->frame_size +
                               java_bytes_pushed(code, blob->code, blob->stubs, address));
}

static struct java_rule rule_in_method(struct code *code, const struct blob *blob, uint64_t address,
                                       bool interrupted)
{
    if (!interrupted && blob->frame_size)
        return rule_in_body(code, blob, address);
    if (address >= blob->stubs || !blob->frame_size)
        return java_rule_without_frame(code->word_size, 0);
    if (address < blob->frame_complete && address - blob->code < MAX_PROLOGUE_BYTES)
        return java_rule_in_prologue(code, blob->code, address);
    struct java_rule rule = java_rule_in_epilogue(code, blob->code, blob->end, address);
    return java_rule_is_known(rule) ? rule : rule_in_body(code, blob, address);
}

struct java_rule unwind_rules_for_blob(const struct vm *vm, struct blob *blob, uint64_t address,
                                       bool interrupted)
{
    if (!interrupted && blob->frame_size && blob->kind != BLOB_METHOD)
        return java_rule_for_frame(blob->frame_size);
    enum pc_info_kind kind = interrupted ? PC_INFO_RULE_IF_INTERRUPTED : PC_INFO_RULE_IF_CALLING;
    union stored_rule stored = {.bits = map_get(&blob->pc_infos, address, kind)};
    if (!stored.bits) {
        CLEANUP(remote_code_deinit) struct remote_code code = remote_code_at(vm->process, 0);
        stored.rule = blob->kind == BLOB_STUB
                          ? java_rule_in_stub(&code.code, address, interrupted)
                          : rule_in_method(&code.code, blob, address, interrupted);
        map_put(&blob->pc_infos, address, kind, stored.bits);
    }
    return stored.rule;
}

struct java_rule unwind_rules_for_interpreter(const struct vm *vm, struct map *cache,
                                              uint64_t address)
{
    union stored_rule stored = {.bits = map_get(cache, address, 0)};
    if (!stored.bits) {
        CLEANUP(remote_code_deinit) struct remote_code code = remote_code_at(vm->process, 0);
        stored.rule = java_rule_after_leave(&code.code, address);
        map_put(cache, address, 0, stored.bits);
    }
    return stored.rule;
}
