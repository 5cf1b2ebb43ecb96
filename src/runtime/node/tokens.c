#include "runtime/node/tokens.h"

#include "runtime/node/node.h"

/* What the first half of a token's key is, and what its offset counts. */
enum key_kind {
    KEY_STUB,
    KEY_NAMELESS,
    KEY_FUNCTION, /* the offset is a code_kind */
    KEY_BYTECODE,
    KEY_CODE,
    KEY_NEW_CODE,
};

struct key {
    uint64_t first;
    uint64_t second;
};

static struct key key_of(const struct v8_walker *walker, enum key_kind kind, uint64_t subject,
                         uint64_t offset)
{
    return (struct key){subject,
                        (uint64_t)walker->isolate->serial << 32 | (uint32_t)(offset << 3) | kind};
}

static uint64_t cached(const struct v8_walker *walker, struct key key)
{
    uint64_t token = map_get(&walker->tokens, key.first, key.second);
    return jit_symbols_is_current(walker->names, token) ? token : 0;
}

static uint64_t add(struct v8_walker *walker, struct key key, const struct location *locations,
                    size_t count, enum code_kind kind)
{
    struct frame_name name = {locations, (uint32_t)count, .kind = kind};
    name.cause = count ? 0 : UNNAMED_REPLACED;
    uint64_t token = jit_symbols_add(walker->names, &name);
    map_put(&walker->tokens, key.first, key.second, token);
    return token;
}

static uint64_t nameless(struct v8_walker *walker)
{
    struct key key = key_of(walker, KEY_NAMELESS, 0, 0);
    return cached(walker, key) ?: add(walker, key, NULL, 0, CODE_PLAIN);
}

static const struct v8_function *function_of(struct v8_walker *walker, v8_function_id id)
{
    return v8_functions_find(&walker->functions, walker->isolate, id);
}

static uint64_t add_function(struct v8_walker *walker, struct key key,
                             const struct v8_function *function, int32_t character,
                             enum code_kind kind)
{
    struct location location = v8_function_location(function, character);
    return add(walker, key, &location, 1, kind);
}

uint64_t v8_token_of_function(struct v8_walker *walker, v8_function_id id, enum code_kind kind)
{
    struct key key = key_of(walker, KEY_FUNCTION, id, kind);
    uint64_t token = cached(walker, key);
    const struct v8_function *function = token ? NULL : function_of(walker, id);
    return function ? add_function(walker, key, function, V8_NO_POSITION, kind)
                    : token ?: nameless(walker);
}

uint64_t v8_token_of_bytecode(struct v8_walker *walker, v8_function_id id, int64_t offset)
{
    if (offset < 0 || offset > UINT32_MAX >> 3)
        return v8_token_of_function(walker, id, CODE_INTERPRETED);
    struct key key = key_of(walker, KEY_BYTECODE, id, (uint64_t)offset);
    uint64_t token = cached(walker, key);
    const struct v8_function *function = token ? NULL : function_of(walker, id);
    if (!function)
        return token ?: nameless(walker);
    struct v8_position position = v8_position_at(&function->positions, (uint64_t)offset);
    return add_function(walker, key, function, position.character, CODE_INTERPRETED);
}

#define NO_POSITION ((struct v8_position){V8_NO_POSITION, V8_NOT_INLINED})

struct deopt_search {
    const struct v8_code *code;
    struct v8_position position;
};

static bool is_deopt_point(void *context, uint64_t address)
{
    struct deopt_search *search = context;
    return v8_position_exactly_at(&search->code->positions, address - search->code->identity.start,
                                  &search->position);
}

static struct v8_position next_deopt_point(struct v8_walker *walker, const struct v8_code *code,
                                           uint64_t next)
{
    struct deopt_search search = {code, NO_POSITION};
    if (!is_deopt_point(&search, next))
        v8_search_ahead(&walker->bytes.code, next, is_deopt_point, &search);
    return search.position;
}

/* The slow paths of optimised code come after its last position, and so take the position that they
 * jump back to. A frame that is marked for deoptimization returns to an exit, which has none. */
static struct v8_position position_in(struct v8_walker *walker, struct v8_code *code,
                                      struct v8_site site)
{
    uint64_t start = code->identity.start;
    if (code->has_deopt_points)
        return next_deopt_point(walker, code, site.next);
    if (code->identity.kind != V8_CODE_OPTIMIZED || !code->positions.count)
        return v8_position_at(&code->positions, site.address - start);
    if (site.next - start >= code->exits_offset)
        return NO_POSITION;
    uint64_t last = start + code->positions.items[code->positions.count - 1].offset;
    if (site.address > last && !code->body_end)
        code->body_end = v8_block_end(&walker->bytes.code, last, start + code->exits_offset);
    if (site.address <= last || site.address < code->body_end)
        return v8_position_at(&code->positions, site.address - start);
    uint64_t rejoined = v8_rejoin_address(&walker->bytes.code, site.next, code->body_end);
    return rejoined > start ? v8_position_at(&code->positions, rejoined - 1 - start) : NO_POSITION;
}

static struct location location_in(const struct v8_code *code, const struct v8_function *function,
                                   struct v8_position position)
{
    if (code->has_deopt_points && position.character != V8_NO_POSITION)
        position = v8_position_at(&function->positions, (uint64_t)position.character);
    return v8_function_location(function, position.character);
}

/* Innermost first. False if an inlined function has gone. */
static bool list_inlined(struct v8_walker *walker, const struct v8_code *code,
                         struct v8_position *position, struct location *locations, size_t *count)
{
    while (position->inlining != V8_NOT_INLINED) {
        if ((size_t)position->inlining >= code->inlinings.count ||
            *count == FRAME_MAX_LOCATIONS - 1)
            return false;
        const struct v8_inlining *inlining = &code->inlinings.items[position->inlining];
        const struct v8_function *function = function_of(walker, inlining->function);
        if (!function)
            return false;
        locations[(*count)++] = location_in(code, function, *position);
        *position = inlining->call;
    }
    return true;
}

static bool belongs_to(struct v8_walker *walker, struct v8_code *code, v8_function_id id)
{
    if (code->identity.kind == V8_CODE_BASELINE && !code->function && id &&
        v8_functions_map_baseline(&walker->functions, walker->isolate, id, code->identity.object,
                                  &code->positions))
        code->function = id;
    return id && code->function == id;
}

uint64_t v8_token_of_code(struct v8_walker *walker, struct v8_code *code, v8_function_id id,
                          struct v8_site site)
{
    if (!belongs_to(walker, code, id))
        return v8_token_of_function(walker, id, CODE_COMPILED);
    /* The function may have been compiled again, to the same address and with other inlined calls.
     */
    bool is_new = code->inlinings.count && !v8_code_held_at(code, walker->time);
    if (is_new)
        walker->new_code_at = walker->time;
    struct key key = key_of(walker, is_new ? KEY_NEW_CODE : KEY_CODE, code->serial,
                            site.address - code->identity.start);
    uint64_t token = cached(walker, key);
    const struct v8_function *function = token ? NULL : function_of(walker, id);
    if (!function)
        return token ?: nameless(walker);
    struct v8_position position = position_in(walker, code, site);
    if (!code->has_deopt_points && code->positions.count &&
        site.address - code->identity.start < code->positions.items[0].offset)
        position.character = function->start;
    struct location locations[FRAME_MAX_LOCATIONS];
    size_t count = 0;
    bool is_unknown = is_new && position.inlining != V8_NOT_INLINED;
    if (is_unknown || !list_inlined(walker, code, &position, locations, &count)) {
        /* A later sample may find the inlined function. */
        key = is_unknown ? key : key_of(walker, KEY_NEW_CODE, code->serial, UINT32_MAX);
        locations[0] = (struct location){"[unknown inlined call]", "", 0, NODE_BUILTINS_MODULE};
        count = 1;
        position.character = V8_NO_POSITION;
    }
    locations[count++] = location_in(code, function, position);
    return add(walker, key, locations, count, CODE_COMPILED);
}

uint64_t v8_token_of_entry(struct v8_walker *walker, struct v8_code *code, v8_function_id id)
{
    struct v8_site entry = {code->identity.start, code->identity.start};
    return belongs_to(walker, code, id) ? v8_token_of_code(walker, code, id, entry)
                                        : nameless(walker);
}

uint64_t v8_token_of_builtin(struct v8_walker *walker, struct v8_builtin *builtin)
{
    if (jit_symbols_is_current(walker->names, builtin->token))
        return builtin->token;
    struct location location = {*builtin->name ? builtin->name : "[builtin]", "", 0,
                                NODE_BUILTINS_MODULE};
    struct frame_name name = {&location, 1, .kind = CODE_STUB};
    return builtin->token = jit_symbols_add(walker->names, &name);
}

/* Nothing leads from the code of a regular expression to its pattern. */
uint64_t v8_token_of_stub(struct v8_walker *walker, enum v8_code_kind kind)
{
    bool is_regexp = kind == V8_CODE_REGEXP;
    struct key key = key_of(walker, KEY_STUB, kind, 0);
    struct location location = {is_regexp ? "[regular expression]" : "[stub]", "", 0,
                                NODE_BUILTINS_MODULE};
    return cached(walker, key) ?: add(walker, key, &location, 1, CODE_STUB);
}
