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

/* One of the methods that run at an address. Offsets are into the blob's scopes, and 0 for none. */
struct scope {
    uint64_t caller; /* into which it was inlined */
    uint64_t method;
    uint32_t bytecode;
    uint64_t monitors; /* the list of those that it has entered */
};

/* The offset of the innermost scope of the first descriptor after the address. */
uint64_t pc_info_first_scope(const struct vm *vm, const struct blob *blob, uint64_t address);
struct scope pc_info_read_scope(const struct vm *vm, const struct blob *blob, uint64_t offset);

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
