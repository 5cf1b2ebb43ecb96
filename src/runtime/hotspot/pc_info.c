#include "runtime/hotspot/pc_info.h"

#include "runtime/pages.h"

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

/* Each scope leads to that of its caller; see ScopeDesc::decode_body in OpenJDK's
 * src/hotspot/share/code/scopeDesc.cpp. Returns 0 if any of their methods cannot be told. */
static uint32_t read_scopes(struct methods *methods, const struct blob *blob, uint64_t scope,
                            struct location *locations)
{
    const struct vm *vm = methods->vm;
    uint32_t count = 0;
    for (uint64_t address = 0; scope || address != blob->method; count++) {
        struct cursor stream = cursor_over(blob->scopes.bytes, blob->scopes.size);
        cursor_bytes(&stream, scope);
        bool is_past_root = !scope;
        scope = vm_read_number(vm, &stream);
        struct cursor slot = cursor_over(blob->metadata.bytes, blob->metadata.size);
        cursor_bytes(&slot, (uint64_t)(vm_read_number(vm, &stream) - 1) * vm->word_size);
        address = cursor_unsigned(&slot, vm->word_size);
        /* It counts from -1, which stands for the entry. */
        uint32_t bytecode = vm_read_number(vm, &stream);
        const struct method *method = is_past_root ? NULL : methods_find(methods, address, 0);
        if (!method || count == FRAME_MAX_LOCATIONS)
            return 0;
        locations[count] = method_location(method, bytecode ? bytecode - 1 : 0);
    }
    return count;
}

/* The token is 0 if the name cannot be told now. */
static struct pc_info describe(struct methods *methods, const struct blob *blob, uint64_t address)
{
    const struct vm *vm = methods->vm;
    if (blob->kind == BLOB_STUB || address >= blob->stubs)
        return (struct pc_info){pc_info_stub_token(vm, blob->kind ? "nmethod stub" : blob->name),
                                false};
    int64_t offset = (int64_t)(address - blob->code);
    struct cursor pc = find_pc(vm, blob, offset);
    struct pc_info pc_info = {0, (int32_t)vm_field_of(pc, vm->layout.pc_offset) == offset + 1};
    struct location locations[FRAME_MAX_LOCATIONS];
    struct frame_name name = {locations, .kind = blob->kind == BLOB_METHOD ? CODE_COMPILED
                                                                           : CODE_NATIVE_METHOD};
    /* The first descriptor may lie in an inlined call, which the prologue is no part of. */
    bool is_in_body = address >= blob->frame_complete || blob->frame_complete >= blob->stubs;
    uint64_t scope =
        is_in_body || pc_info.ends_at_safepoint ? vm_field_of(pc, vm->layout.pc_scope) : 0;
    if (scope) {
        name.count = read_scopes(methods, blob, scope, locations);
    } else {
        const struct method *method = methods_find(methods, blob->method, 0);
        if (method)
            locations[name.count++] = method_location(method, is_in_body ? UINT32_MAX : 0);
    }
    pc_info.token = name.count ? jit_symbols_add(vm->names, &name) : 0;
    return pc_info;
}

struct pc_info pc_info_find(struct methods *methods, struct blob *blob, uint64_t address)
{
    uint64_t known = map_get(&blob->pc_infos, address, PC_INFO_NAME);
    if (jit_symbols_is_current(methods->vm->names, known >> 1))
        return (struct pc_info){known >> 1, known & 1};
    struct pc_info pc_info = describe(methods, blob, address);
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
