/* Both compilers give each nested monitor a slot in the frame, and pass its address to the slow
 * paths of both the entry and the exit. See MonitorEnterStub and MonitorExitStub in OpenJDK's
 * src/hotspot/cpu/x86/c1_CodeStubs_x86.cpp, and expand_lock_node and expand_unlock_node in
 * src/hotspot/share/opto/macro.cpp. They compile only methods whose monitors are balanced, so every
 * path to an exit passes the entry for its slot. */
#include "arch/hotspot_flow.h"

#include "arch/x86/decoder.h"
#include "base/compiler.h"

enum {
    MAX_BODY_BYTES = 512 << 10,
    MAX_STEPS = 256, /* along one path */
    NO_SLOT = -1,
    OPCODE_LEA = 0x8d,
};

/* Nodes are numbered from 1, so that 0 stands for none. */
struct node {
    uint64_t address;
    uint64_t target;
    enum x86_kind kind;
    int32_t slot;        /* of which it takes the address */
    uint32_t first_jump; /* the list of the jumps and branches to it, from the lowest address on */
    uint32_t next_jump;  /* the next one with the same target */
    uint32_t held_since; /* it runs just after this call, or its fast path, entered the monitor */
    bool is_fallen_into; /* from the node before */
    bool is_visited;
};

typedef ARRAY(struct node) node_list;

static uint32_t node_at(const node_list *nodes, uint64_t address)
{
    size_t count = array_count_up_to(nodes, address);
    return count && nodes->items[count - 1].address == address ? (uint32_t)count - 1 : 0;
}

/* The last node stands for the end of the body. */
static void decode(const struct java_body *body, node_list *nodes)
{
    array_push(nodes, (struct node){.slot = NO_SLOT});
    struct x86_instruction at = {X86_TRAP, .next = body->start};
    while (at.next < body->end) {
        struct node node = {at.next, .slot = NO_SLOT, .is_fallen_into = x86_falls_through(&at)};
        at = x86_decode(body->code, node.address);
        at.next = MAX(at.next, node.address + 1);
        node.kind = at.kind;
        node.target = at.target;
        if (at.kind == X86_SUM && at.source == REGISTER_SP && at.destination != REGISTER_SP &&
            at.opcode == OPCODE_LEA)
            node.slot = at.amount;
        array_push(nodes, node);
    }
    array_push(nodes, (struct node){at.next, .kind = X86_TRAP, .slot = NO_SLOT,
                                    .is_fallen_into = x86_falls_through(&at)});
}

static void link_jumps(node_list *nodes)
{
    for (uint32_t index = (uint32_t)nodes->count - 1; index; index--) {
        struct node *node = &nodes->items[index];
        bool is_jump = node->kind == X86_JUMP || node->kind == X86_BRANCH;
        uint32_t target = is_jump ? node_at(nodes, node->target) : 0;
        if (target) {
            node->next_jump = nodes->items[target].first_jump;
            nodes->items[target].first_jump = index;
        }
    }
    /* A slow path may follow a call that never returns. An earlier branch leads to it. */
    bool follows_call = false;
    for (uint32_t index = 1; index < nodes->count; index++) {
        struct node *node = &nodes->items[index];
        if (follows_call && node->first_jump && node->first_jump < index)
            node->is_fallen_into = false;
        follows_call = node->kind == X86_CALL || (follows_call && node->kind == X86_NOP);
    }
}

/* The last slot whose address is taken before the call. C1 takes it before an entry's fast path,
 * so that is not within the call's own block. */
static int32_t slot_before(const node_list *nodes, uint32_t call, bool is_within_block)
{
    uint32_t index = call;
    for (unsigned step = 0; step < MAX_STEPS; step++) {
        const struct node *node = &nodes->items[index];
        if (is_within_block && (node->first_jump || !node->is_fallen_into))
            break;
        index = node->is_fallen_into ? index - 1 : node->first_jump;
        node = &nodes->items[index];
        if (!index || node->kind == X86_CALL || (is_within_block && node->kind == X86_BRANCH))
            break;
        if (node->slot != NO_SLOT)
            return node->slot;
    }
    return NO_SLOT;
}

/* The fast path joins the slow one before their next branch or call. */
static void mark_entry(node_list *nodes, uint32_t call)
{
    uint32_t index = call + 1;
    for (unsigned step = 0; index && step < MAX_STEPS; step++) {
        struct node *node = &nodes->items[index];
        node->held_since = call;
        if (node->kind >= X86_CALL && node->kind != X86_JUMP)
            break;
        index = node->kind == X86_JUMP ? node_at(nodes, node->target) : index + 1;
    }
}

static void search_back(node_list *nodes, uint32_t exit, return_address_list *entries)
{
    AUTO_ARRAY ARRAY(uint32_t) pending = {0};
    array_push(&pending, exit);
    while (pending.count) {
        uint32_t index = pending.items[--pending.count];
        struct node *node = &nodes->items[index];
        if (node->is_visited)
            continue;
        node->is_visited = true;
        if (node->held_since) {
            array_push(entries, nodes->items[node->held_since + 1].address);
            continue;
        }
        if (node->is_fallen_into)
            array_push(&pending, index - 1);
        for (uint32_t jump = node->first_jump; jump; jump = nodes->items[jump].next_jump)
            array_push(&pending, jump);
    }
}

bool java_find_monitor_entries(struct java_body *body, uint64_t return_address,
                               return_address_list *entries)
{
    if (body->end - body->start > MAX_BODY_BYTES)
        return false;
    AUTO_ARRAY node_list nodes = {0};
    decode(body, &nodes);
    uint32_t next = node_at(&nodes, return_address);
    if (!next || nodes.items[next - 1].kind != X86_CALL)
        return false;
    link_jumps(&nodes);
    int32_t slot = slot_before(&nodes, next - 1, true);
    if (slot == NO_SLOT)
        return false;
    for (uint32_t index = 1; index < nodes.count; index++) {
        const struct node *node = &nodes.items[index];
        if (node->kind == X86_CALL && node->target && slot_before(&nodes, index, false) == slot &&
            body->enters_monitor(body, node->target))
            mark_entry(&nodes, index);
    }
    search_back(&nodes, next - 1, entries);
    return true;
}

enum java_flow java_follow_flow(const struct java_body *body, uint64_t address, uint64_t limit,
                                uint64_t *target)
{
    for (unsigned step = 0; step < MAX_STEPS; step++) {
        struct x86_instruction at = x86_decode(body->code, address);
        if (at.next >= limit)
            return JAVA_FLOW_REACHES;
        *target = at.target;
        if (at.kind == X86_JUMP && at.target > body->start && at.target < body->end)
            return JAVA_FLOW_JUMPS;
        if (!x86_falls_through(&at))
            return JAVA_FLOW_ENDS;
        address = at.next;
    }
    return JAVA_FLOW_REACHES;
}
