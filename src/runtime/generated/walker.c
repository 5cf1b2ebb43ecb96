#include "runtime/generated/walker.h"

#include <zlib.h>

#include "arch/frame_rules.h"
#include "arch/generated_rules.h"
#include "base/intern.h"
#include "runtime/pages.h"
#include "unwind/borrowed_frame.h"
#include "unwind/rule_apply.h"

enum {
    MAX_SITES = 1 << 16,
    CHECKED_BYTES = 256,
    /* A caller that keeps a frame pointer is nearly always replaced by another such. */
    POLLS_PER_CHECK_OF_FRAMED_CALLER = 32,
};

/* What the code at one address showed. It holds while the bytes from there on stay the same. */
struct site {
    const struct rule *rule; /* of its return, or the row for `jump_target`; or NULL */
    uint64_t jump_target;    /* 0 unless it borrows its frame */
    int32_t stack_offset;
    uint32_t checksum;
    uint32_t next_check; /* the number of a poll */
    enum frame_stage stage;
};

struct generated_walker {
    struct frame_walker walker;
    struct remote_code bytes; /* as read since the last poll */
    uint32_t poll_count;
    struct map sites; /* by address, and by whether the frame was interrupted */
    struct arena site_storage;
    struct intern_table rules;
};

/* The process's code, with what the tables of its binaries say. */
struct placed_code {
    struct code code;
    struct code *bytes;
    struct code_map *map;
    bool is_pending;
};

static struct generated_walker *self_of(struct frame_walker *walker)
{
    return CONTAINER_OF(walker, struct generated_walker, walker);
}

static struct cursor placed_at(struct code *code, uint64_t address)
{
    struct code *bytes = CONTAINER_OF(code, struct placed_code, code)->bytes;
    return bytes->at(bytes, address);
}

static enum code_place place(struct code *code, uint64_t address)
{
    struct placed_code *self = CONTAINER_OF(code, struct placed_code, code);
    struct rule row;
    enum table_answer answer = borrowed_frame_find_row(self->map, address, &row);
    self->is_pending |= answer == TABLE_IS_LOADING;
    if (answer != TABLE_HAS_ROW)
        return CODE_PLACE_UNLISTED;
    return row.cfa.offset == code->word_size ? CODE_PLACE_ENTRY : CODE_PLACE_INSIDE;
}

/* False if the result must not be kept. */
static bool read_site(struct generated_walker *self, const struct walk *walk, struct site *site)
{
    uint64_t address = walk->registers.values[REGISTER_IP];
    struct placed_code code = {
        {walk->registers.word_size, placed_at, place, NULL}, &self->bytes.code, walk->code, false};
    struct generated_frame found = generated_frame_at(&code.code, address, walk->interrupted);
    if (found.exit == GENERATED_EXIT_JUMP &&
        borrowed_frame_find_row(walk->code, found.target, &found.rule) != TABLE_HAS_ROW)
        found = (struct generated_frame){0};
    *site = (struct site){
        .jump_target = found.target,
        .stack_offset = found.stack_offset,
        .stage = walk->interrupted ? frame_stage_at(&code.code, address) : FRAME_STAGE_COMPLETE,
    };
    if (found.exit != GENERATED_EXIT_UNKNOWN)
        site->rule = (const void *)intern_get(
            &self->rules, intern_bytes(&self->rules, &found.rule, rule_size(&found.rule)));
    return !code.is_pending;
}

static bool follows_frame_pointer(const struct site *site)
{
    return site->rule && (site->rule->flags & RULE_FRAME_POINTER);
}

static struct site site_of(struct generated_walker *self, const struct walk *walk)
{
    uint64_t address = walk->registers.values[REGISTER_IP];
    struct site *known = map_get_pointer(&self->sites, address, walk->interrupted);
    if (known && self->poll_count < known->next_check)
        return *known;
    struct site site = known ? *known : (struct site){.stage = FRAME_STAGE_COMPLETE};
    struct cursor bytes = pages_at(&self->bytes.pages, address);
    /* The last samples of a process come after it has gone. */
    if (bytes.failed)
        return site;
    uint32_t checksum = (uint32_t)crc32_z(0, bytes.next, MIN(bytes.left, CHECKED_BYTES));
    if ((!known || known->checksum != checksum) && !read_site(self, walk, &site))
        return site;
    bool is_stable = !walk->interrupted && follows_frame_pointer(&site);
    site.checksum = checksum;
    site.next_check = self->poll_count + (is_stable ? POLLS_PER_CHECK_OF_FRAMED_CALLER : 1);
    if (!known) {
        known = arena_allocate(&self->site_storage, sizeof(*known));
        map_put_pointer(&self->sites, address, walk->interrupted, known);
    }
    return *known = site;
}

/* A trial only asks whether something can return here. */
static enum step check_return_address(struct generated_walker *self, struct walk *walk)
{
    uint64_t address = walk->registers.values[REGISTER_IP];
    uint64_t callee;
    if (walk->guessed && !walk->interrupted &&
        !code_follows_call(&self->bytes.code, address, &callee) &&
        !pages_at(&self->bytes.pages, address).failed)
        return STEP_REJECTED;
    return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
}

static bool stands_at_return_address(const struct walk *walk)
{
    struct walk trial = *walk;
    trial.code = NULL;
    struct frame frame;
    return walk_step(walk->code, &frame, &trial) != STEP_REJECTED;
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct generated_walker *self = self_of(walker);
    self->bytes.code.word_size = walk->registers.word_size;
    if (!walk->code)
        return check_return_address(self, walk);
    struct site site = site_of(self, walk);
    if (site.jump_target)
        return borrowed_frame_step(walk, site.rule, site.jump_target, site.stack_offset);
    if (follows_frame_pointer(&site))
        return rule_apply(site.rule, frame, walk);
    if (site.rule) {
        struct walk caller = *walk;
        enum step result = rule_apply(site.rule, frame, &caller);
        if (result == STEP_TO_CALLER ? stands_at_return_address(&caller)
                                     : caller.end == STACK_CUT_COPY_LIMIT) {
            *walk = caller;
            return result;
        }
    }
    struct rule rule = rule_for_frame_stage(site.stage, walk->registers.word_size);
    return rule_apply(&rule, frame, walk);
}

static void forget_sites(struct generated_walker *self)
{
    map_deinit(&self->sites);
    arena_deinit(&self->site_storage);
    intern_deinit(&self->rules);
}

void generated_walker_poll(struct frame_walker *walker)
{
    struct generated_walker *self = self_of(walker);
    self->poll_count++;
    pages_deinit(&self->bytes.pages);
    if (self->sites.count > MAX_SITES || self->rules.entries.count > MAX_SITES)
        forget_sites(self);
}

static void destroy(struct frame_walker *walker)
{
    struct generated_walker *self = self_of(walker);
    forget_sites(self);
    remote_code_deinit(&self->bytes);
    free(self);
}

struct frame_walker *generated_walker_create(struct live_process *process)
{
    struct generated_walker *self = heap_allocate(1, sizeof(*self));
    self->walker = (struct frame_walker){step, .destroy = destroy};
    self->bytes = remote_code_at(process, 0);
    return &self->walker;
}
