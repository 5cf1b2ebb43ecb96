/* What is known of one address in a blob: its name, and whether a call can return there. */
#pragma once

#include "runtime/hotspot/code_cache.h"
#include "runtime/hotspot/methods.h"

struct pc_info {
    uint64_t token;
    bool ends_at_safepoint; /* debug information describes the very next address */
};

/* For a caller, the address is the return address less one. */
struct pc_info pc_info_find(struct code_cache *cache, struct methods *methods, struct blob *blob,
                            uint64_t address);

/* Whether a call instruction ends just after the address. */
bool pc_info_ends_call(const struct vm *vm, struct blob *blob, uint64_t address);

/* Tokens for code that has only a label, and for code whose name cannot be told. */
uint64_t pc_info_stub_token(const struct vm *vm, const char *label);
uint64_t pc_info_unnamed_token(const struct vm *vm);

/* The second keys of a blob's `pc_infos`. */
enum pc_info_kind {
    PC_INFO_NAME,
    PC_INFO_CALL,
    PC_INFO_RULE_IF_CALLING,
    PC_INFO_RULE_IF_INTERRUPTED,
};
