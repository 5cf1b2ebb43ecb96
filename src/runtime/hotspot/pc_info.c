#include "runtime/hotspot/pc_info.h"

#include "arch/hotspot_flow.h"
#include "base/glob.h"
#include "runtime/pages.h"

enum {
    MAX_JUMPS = 8,
};

uint64_t pc_info_stub_token(const struct vm *vm, const char *label)
{
    struct location location = {label, "", 0, NULL};
    return jit_symbols_add(vm->names, &(struct frame_name){&location, 1, .kind = CODE_STUB});
}

uint64_t pc_info_unnamed_token(const struct vm *vm)
{
    return jit_symbols_add(vm->names, &(struct frame_name){.cause = UNNAMED_REPLACED});
}

static struct cursor pc_at(const struct vm *vm, const struct blob *blob, size_t index)
{
    size_t size = vm->layout.pc_size.value;
    return cursor_over(blob->pcs.bytes + index * size, size);
}

/* A descriptor stands for the instructions before its address. The cursor is empty if none follows.
 */
static struct cursor find_pc(const struct vm *vm, const struct blob *blob, int64_t offset)
{
    size_t count = blob->pcs.size / vm->layout.pc_size.value;
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((int32_t)vm_field_of(pc_at(vm, blob, middle), vm->layout.pc_offset) > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low < count ? pc_at(vm, blob, low) : (struct cursor){0};
}

uint64_t pc_info_first_scope(const struct vm *vm, const struct blob *blob, uint64_t address)
{
    return vm_field_of(find_pc(vm, blob, (int64_t)(address - blob->code)), vm->layout.pc_scope);
}

/* See ScopeDesc::decode_body in OpenJDK's src/hotspot/share/code/scopeDesc.cpp. */
struct scope pc_info_read_scope(const struct vm *vm, const struct blob *blob, uint64_t offset)
{
    struct cursor stream = cursor_over(blob->scopes.bytes, blob->scopes.size);
    cursor_bytes(&stream, offset);
    struct scope scope = {.caller = vm_read_number(vm, &stream)};
    struct cursor slot = cursor_over(blob->metadata.bytes, blob->metadata.size);
    cursor_bytes(&slot, (uint64_t)(vm_read_number(vm, &stream) - 1) * vm->word_size);
    scope.method = cursor_unsigned(&slot, vm->word_size);
    /* It counts from -1, which stands for the entry. */
    scope.bytecode = vm_read_number(vm, &stream);
    scope.bytecode -= scope.bytecode > 0;
    /* The locals and the expressions come first. */
    vm_read_number(vm, &stream);
    vm_read_number(vm, &stream);
    scope.monitors = vm_read_number(vm, &stream);
    return scope;
}

/* Returns 0 if any of their methods cannot be told. */
static uint32_t read_scopes(struct methods *methods, const struct blob *blob, uint64_t first,
                            struct location *locations)
{
    uint32_t count = 0;
    for (struct scope scope = {.caller = first}; scope.caller || scope.method != blob->method;
         count++) {
        if (!scope.caller || count == FRAME_MAX_LOCATIONS)
            return 0;
        scope = pc_info_read_scope(methods->vm, blob, scope.caller);
        const struct method *method = methods_find(methods, scope.method, 0);
        if (!method)
            return 0;
        locations[count] = method_location(method, scope.bytecode);
    }
    return count;
}

/* The frames at one address of a blob, innermost first. */
struct scopes {
    struct location locations[FRAME_MAX_LOCATIONS];
    uint32_t count; /* 0 if they cannot be told now */
};

static void read_root(struct methods *methods, const struct blob *blob, uint32_t bytecode,
                      struct scopes *scopes)
{
    const struct method *method = methods_find(methods, blob->method, 0);
    scopes->count = 0;
    if (method)
        scopes->locations[scopes->count++] = method_location(method, bytecode);
}

/* Those of the first descriptor after the address. */
static void read_next(struct methods *methods, const struct blob *blob, uint64_t address,
                      struct scopes *scopes)
{
    uint64_t scope = pc_info_first_scope(methods->vm, blob, address);
    if (scope)
        scopes->count = read_scopes(methods, blob, scope, scopes->locations);
    else
        read_root(methods, blob, UINT32_MAX, scopes);
}

/* The address that ends the instructions of the first descriptor after `address`. */
static uint64_t next_described(const struct vm *vm, const struct blob *blob, uint64_t address)
{
    struct cursor pc = find_pc(vm, blob, (int64_t)(address - blob->code));
    return pc.left ? blob->code + vm_field_of(pc, vm->layout.pc_offset) : UINT64_MAX;
}

/* Keeps the outer frames that both have. A frame whose lines differ is the last, and has none. */
static void keep_common(struct scopes *scopes, const struct scopes *other)
{
    uint32_t common = 0;
    for (bool is_same_call = true; is_same_call && common < MIN(scopes->count, other->count);) {
        struct location *ours = &scopes->locations[scopes->count - 1 - common];
        const struct location *theirs = &other->locations[other->count - 1 - common];
        if (ours->function != theirs->function)
            break;
        is_same_call = ours->line == theirs->line;
        ours->line = is_same_call ? ours->line : 0;
        common++;
    }
    memmove(scopes->locations, scopes->locations + scopes->count - common,
            common * sizeof(*scopes->locations));
    scopes->count = common;
}

struct method_body {
    struct java_body body;
    struct code_cache *cache;
};

/* The stubs are C1's monitorenter in c1/c1_Runtime1.hpp, and C2's complete_monitor_locking in
 * opto/runtime.hpp. */
static bool enters_monitor(struct java_body *body, uint64_t target)
{
    struct code_cache *cache = CONTAINER_OF(body, struct method_body, body)->cache;
    return glob_matches_any("*monitorenter* *complete_monitor_locking*",
                            code_cache_name_at(cache, target), false);
}

/* A monitor's exit has the frames of its entry, since one method does both. */
static bool read_monitor_exit(struct methods *methods, const struct blob *blob,
                              struct java_body *body, uint64_t address, struct scopes *scopes)
{
    AUTO_ARRAY return_address_list entries = {0};
    if (!java_find_monitor_entries(body, address + 1, &entries))
        return false;
    read_root(methods, blob, UINT32_MAX, scopes);
    array_each (entry, &entries) {
        struct scopes found;
        read_next(methods, blob, *entry - 1, &found);
        if (entry == entries.items)
            *scopes = found;
        else
            keep_common(scopes, &found);
    }
    return true;
}

/* For a call that has no descriptor. The next one in the order of addresses may be unrelated, so
 * the next one in the flow of control is taken. */
static void read_leaf_call(struct code_cache *cache, struct methods *methods,
                           const struct blob *blob, uint64_t address, struct scopes *scopes)
{
    const struct vm *vm = methods->vm;
    CLEANUP(remote_code_deinit) struct remote_code code = remote_code_at(vm->process, 0);
    struct method_body method = {{&code.code, blob->code, blob->stubs, enters_monitor}, cache};
    if (read_monitor_exit(methods, blob, &method.body, address, scopes))
        return;
    uint64_t from = address + 1;
    for (unsigned jump = 0; jump < MAX_JUMPS; jump++) {
        uint64_t limit = next_described(vm, blob, address);
        uint64_t target = 0;
        enum java_flow flow = limit <= from ? JAVA_FLOW_REACHES
                                            : java_follow_flow(&method.body, from, limit, &target);
        if (flow == JAVA_FLOW_ENDS)
            break;
        if (flow == JAVA_FLOW_REACHES) {
            read_next(methods, blob, address, scopes);
            return;
        }
        /* A slow path jumps back to the end of its fast path. */
        address = target - (target < from);
        from = target;
    }
    read_root(methods, blob, UINT32_MAX, scopes);
}

/* The token is 0 if the name cannot be told now. */
static struct pc_info describe(struct code_cache *cache, struct methods *methods, struct blob *blob,
                               uint64_t address)
{
    const struct vm *vm = methods->vm;
    if (blob->kind == BLOB_STUB || address >= blob->stubs)
        return (struct pc_info){pc_info_stub_token(vm, blob->kind ? "nmethod stub" : blob->name),
                                false};
    struct pc_info pc_info = {0, next_described(vm, blob, address) == address + 1};
    struct scopes scopes;
    /* The first descriptor may lie in an inlined call, which the prologue is no part of. */
    bool is_in_body = address >= blob->frame_complete || blob->frame_complete >= blob->stubs;
    if (!is_in_body && !pc_info.ends_at_safepoint)
        read_root(methods, blob, 0, &scopes);
    else if (blob->kind == BLOB_METHOD && !pc_info.ends_at_safepoint &&
             pc_info_ends_call(vm, blob, address))
        read_leaf_call(cache, methods, blob, address, &scopes);
    else
        read_next(methods, blob, address, &scopes);
    struct frame_name name = {scopes.locations, scopes.count,
                              .kind =
                                  blob->kind == BLOB_METHOD ? CODE_COMPILED : CODE_NATIVE_METHOD};
    pc_info.token = name.count ? jit_symbols_add(vm->names, &name) : 0;
    return pc_info;
}

struct pc_info pc_info_find(struct code_cache *cache, struct methods *methods, struct blob *blob,
                            uint64_t address)
{
    uint64_t known = map_get(&blob->pc_infos, address, PC_INFO_NAME);
    if (jit_symbols_is_current(methods->vm->names, known >> 1))
        return (struct pc_info){known >> 1, known & 1};
    struct pc_info pc_info = describe(cache, methods, blob, address);
    if (pc_info.token)
        map_put(&blob->pc_infos, address, PC_INFO_NAME,
                pc_info.token << 1 | pc_info.ends_at_safepoint);
    else
        pc_info.token = pc_info_unnamed_token(methods->vm);
    return pc_info;
}

bool pc_info_ends_call(const struct vm *vm, struct blob *blob, uint64_t address)
{
    uint64_t known = map_get(&blob->pc_infos, address, PC_INFO_CALL);
    if (!known) {
        CLEANUP(remote_code_deinit) struct remote_code code = remote_code_at(vm->process, 0);
        uint64_t callee;
        known = 1 + code_follows_call(&code.code, address + 1, &callee);
        map_put(&blob->pc_infos, address, PC_INFO_CALL, known);
    }
    return known - 1;
}
