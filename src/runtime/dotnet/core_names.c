#include "runtime/dotnet/core_names.h"

#include "os/os.h"
#include "runtime/dotnet/jit_header.h"

#define NEVER UINT64_MAX
#define CHURN_WINDOW (5 * SECOND)
#define READ_SPACING (40 * MILLISECOND)
#define RETRY_INTERVAL (500 * MILLISECOND) /* for code without a name */
#define LAYOUT_DETECTION_TIME (2 * SECOND)
#define MIN_SEARCH_INTERVAL (50 * MILLISECOND)
#define MAX_SEARCH_INTERVAL (60 * SECOND)

enum {
    MIN_STABLE_READS = 20,
    MAX_DEFERRED = 64,
    MAX_PAGES_KEPT = 192,
    MAX_SET_SIZE = 4096,
    MAX_HASHED_BYTES = 16 << 10,
    REGION_BITS = 16, /* a code heap is reserved in multiples of 64 KB */
    FRAMES_BEFORE_WARNING = 20,
};

enum verdict {
    VERDICT_NAMED,
    VERDICT_UNNAMED,
    VERDICT_LATER,
};

/* A reserved token, for the samples of that code from that time on. */
struct deferred_name {
    struct managed_code *code;
    uint64_t token;
    uint64_t time;
};

static void poll_finalizer(struct core_names *names)
{
    names->polled_at = live_now(names->host->process);
    if (!names->finalizer && names->polled_at >= names->next_search) {
        names->finalizer = finalizer_open(names->host->process);
        names->search_interval =
            MIN(MAX(2 * names->search_interval, MIN_SEARCH_INTERVAL), MAX_SEARCH_INTERVAL);
        names->next_search = names->polled_at + names->search_interval;
    }
    uint64_t activity = names->finalizer ? finalizer_activity(names->finalizer) : 0;
    if (!activity || activity != names->activity)
        names->quiet_since = activity ? live_now(names->host->process) : NEVER;
    names->activity = activity;
}

static void reset_reader(struct core_names *names)
{
    pages_deinit(&names->reader.pages);
    names->reader_since = live_now(names->host->process);
}

void core_names_enter(struct core_names *names, uint64_t time)
{
    names->time = time;
    if (time >= names->polled_at)
        poll_finalizer(names);
    if (time >= names->reader_since)
        reset_reader(names);
}

static struct method_name read_name(struct core_names *names, const struct managed_code *code)
{
    if (names->reader.pages.blocks.count > MAX_PAGES_KEPT)
        reset_reader(names);
    if (!names->layout.version)
        clr_layout_detect(&names->layout, &names->reader, code->method);
    struct method_name name = method_desc_name(&names->layout, &names->reader, code->method);
    if (!code->header) {
        name.kind = CODE_PRECOMPILED;
        name.may_be_freed = false;
    }
    return name;
}

static uint64_t hash_bytes(uint64_t hash, struct cursor bytes)
{
    while (bytes.left)
        hash = map_mix(hash ^ cursor_unsigned(&bytes, MIN(bytes.left, sizeof(hash))));
    return hash;
}

/* The header of freed code can outlast it, so the instructions count too. */
static uint64_t fingerprint_of(struct core_names *names, const struct managed_code *code,
                               const struct method_name *name)
{
    uint64_t hash = hash_bytes(code->start, cursor_over(name->function, strlen(name->function)));
    hash = hash_bytes(hash, cursor_over(name->module, strlen(name->module)));
    uint64_t end = MIN(code->end, code->start + MAX_HASHED_BYTES);
    for (uint64_t at = code->start; at < end; at += PAGES_REACH) {
        struct cursor bytes = pages_at(&names->reader.pages, at);
        hash = hash_bytes(hash, cursor_slice(&bytes, MIN(end - at, PAGES_REACH)));
    }
    return hash;
}

static void add_to_bounded_set(struct map *set, uint64_t key)
{
    if (set->count >= MAX_SET_SIZE)
        map_deinit(set);
    map_put(set, key, 0, true);
}

static void note_read(struct core_names *names, struct code_identity *identity)
{
    poll_finalizer(names);
    identity->quiet_since = names->quiet_since;
    identity->is_alive = false;
}

void core_names_read(struct core_names *names, struct managed_code *code)
{
    struct code_identity *identity = &code->identity;
    code->checked_at = names->reader_since;
    identity->name = read_name(names, code);
    identity->has_no_layout = !names->layout.version;
    uint64_t region = code->start >> REGION_BITS;
    if (!identity->name.function ||
        (!identity->name.may_be_freed && !map_get(&names->freeable_regions, region, 0)))
        return;
    note_read(names, identity);
    identity->first_read_at = identity->counted_at = live_now(names->host->process);
    if (!identity->name.may_be_freed)
        return;
    identity->fingerprint = fingerprint_of(names, code, &identity->name);
    identity->has_recurred = map_get(&names->freed, identity->fingerprint, 0);
    if (identity->name.kind != CODE_STUB)
        add_to_bounded_set(&names->freeable_regions, region);
}

static bool read_again(struct core_names *names, struct managed_code *code)
{
    struct code_identity *identity = &code->identity;
    uint64_t began = names->reader_since;
    CLEANUP(method_name_deinit) struct method_name name = {0};
    if (!identity->is_gone && jit_header_holds(names->host->process, code))
        name = read_name(names, code);
    if (!name.function || fingerprint_of(names, code, &name) != identity->fingerprint) {
        identity->is_gone = true;
        add_to_bounded_set(&names->freed, identity->fingerprint);
        names->churn_until = live_now(names->host->process) + CHURN_WINDOW;
        return false;
    }
    code->checked_at = began;
    note_read(names, identity);
    if (began >= identity->counted_at + READ_SPACING) {
        identity->counted_at = began;
        identity->read_count++;
    }
    return true;
}

bool core_names_hold(struct core_names *names, struct managed_code *code)
{
    const struct code_identity *identity = &code->identity;
    if (!identity->name.function) {
        bool churns = core_names_are_churning(names, names->time);
        return !(identity->has_no_layout && names->layout.version) &&
               names->time <= code->checked_at + (churns ? 0 : RETRY_INTERVAL);
    }
    return !identity->name.may_be_freed || names->time <= code->checked_at ||
           (identity->is_alive && identity->quiet_since == names->quiet_since) ||
           read_again(names, code);
}

/* Applies the rules in core_names.h to a sample of that time. The code must have been read after
 * it, or not have been freed since it was read. */
static enum verdict validate_name(struct code_identity *identity, uint64_t time)
{
    if (!identity->name.function)
        return VERDICT_UNNAMED;
    if (time >= identity->quiet_since) {
        identity->is_alive = true;
        return VERDICT_NAMED;
    }
    if (time < identity->first_read_at || identity->has_recurred)
        return VERDICT_UNNAMED;
    if (!identity->name.may_be_freed || identity->read_count >= MIN_STABLE_READS)
        return VERDICT_NAMED;
    return identity->is_gone ? VERDICT_UNNAMED : VERDICT_LATER;
}

/* The name points into `location`. */
static struct frame_name name_of(const struct method_name *name, struct location *location)
{
    *location = (struct location){name->function, "", 0, name->module};
    return (struct frame_name){location, 1, .kind = name->kind};
}

static struct frame_name unnamed(const struct core_names *names, const struct managed_code *code,
                                 uint64_t address)
{
    bool may_be_replaced =
        code && (code->identity.name.function || core_names_are_churning(names, names->time));
    return (struct frame_name){.cause = may_be_replaced ? UNNAMED_REPLACED : UNNAMED_JIT,
                               .start = code ? code->start : address};
}

/* 0 if too many are waiting. */
static uint64_t defer(struct core_names *names, struct managed_code *code)
{
    struct jit_symbols *symbols = names->host->names;
    array_each (deferred, &names->deferred) {
        if (deferred->code == code && jit_symbols_is_current(symbols, deferred->token)) {
            deferred->time = MIN(deferred->time, names->time);
            return deferred->token;
        }
    }
    if (names->deferred.count >= MAX_DEFERRED)
        return 0;
    uint64_t token = jit_symbols_reserve(symbols);
    array_push(&names->deferred, (struct deferred_name){code, token, names->time});
    code->identity.deferred_count++;
    return token;
}

uint64_t core_names_token(struct core_names *names, struct managed_code *code, uint64_t address)
{
    struct jit_symbols *symbols = names->host->names;
    names->first_frame_at = names->first_frame_at ?: names->time;
    names->frame_count++;
    enum verdict verdict = code ? validate_name(&code->identity, names->time) : VERDICT_UNNAMED;
    if (verdict == VERDICT_NAMED) {
        struct code_identity *identity = &code->identity;
        if (!jit_symbols_is_current(symbols, identity->token)) {
            struct location location;
            struct frame_name name = name_of(&identity->name, &location);
            identity->token = jit_symbols_add(symbols, &name);
        }
        return identity->token;
    }
    /* The layout cannot be detected from every method, so wait for a frame from which it can. */
    if (code && !names->layout.version &&
        names->time < names->first_frame_at + LAYOUT_DETECTION_TIME)
        verdict = VERDICT_LATER;
    if (code && code->identity.name.function)
        names->churn_until = MAX(names->churn_until, names->time + CHURN_WINDOW);
    uint64_t token = verdict == VERDICT_LATER ? defer(names, code) : 0;
    struct frame_name name = unnamed(names, code, address);
    return token ?: jit_symbols_add(symbols, &name);
}

static bool resolve_deferred(struct core_names *names, struct deferred_name deferred, bool is_last)
{
    struct managed_code *code = deferred.code;
    struct code_identity *identity = &code->identity;
    if (identity->has_no_layout && names->layout.version)
        core_names_read(names, code);
    else if (identity->name.may_be_freed &&
             names->reader_since >= identity->counted_at + READ_SPACING)
        read_again(names, code);
    enum verdict verdict = validate_name(identity, deferred.time);
    if (verdict == VERDICT_LATER && !is_last)
        return false;
    struct location location;
    struct frame_name name = verdict == VERDICT_NAMED ? name_of(&identity->name, &location)
                                                      : unnamed(names, code, code->start);
    jit_symbols_fill(names->host->names, deferred.token, &name);
    identity->deferred_count--;
    return true;
}

static void check_layout(struct core_names *names, bool is_last)
{
    bool is_overdue = names->frame_count >= FRAMES_BEFORE_WARNING &&
                      (is_last || names->time >= names->first_frame_at + LAYOUT_DETECTION_TIME);
    names->is_unreadable =
        !clr_layout_is_supported(&names->layout) && (names->layout.version || is_overdue);
}

void core_names_update(struct core_names *names, bool is_last)
{
    poll_finalizer(names);
    reset_reader(names);
    size_t kept = 0;
    array_each (deferred, &names->deferred) {
        if (!resolve_deferred(names, *deferred, is_last))
            names->deferred.items[kept++] = *deferred;
    }
    names->deferred.count = kept;
    check_layout(names, is_last);
}

void core_names_deinit(struct core_names *names)
{
    pages_deinit(&names->reader.pages);
    clr_layout_deinit(&names->layout);
    finalizer_close(names->finalizer);
    map_deinit(&names->freed);
    map_deinit(&names->freeable_regions);
    array_deinit(&names->deferred);
}
