#include "runtime/ruby/names.h"

#include <string.h>

#include "runtime/sweep.h"

enum {
    MAX_SIZE = 16 << 20,
    MAP_COST = 3 * sizeof(struct map_entry), /* of an entry, with the empty ones beside it */
};

enum function_source {
    FROM_TEXTS,
    FROM_PROCESS,
};

struct ruby_function {
    const char *name;
    const char *path;
    bool is_like_c;
    struct ruby_lines lines; /* zeroed for a method written in C */
};

struct ruby_site {
    const struct ruby_function *function;
    const char *file;
    uint32_t line;
    uint64_t tokens[2]; /* by whether it is compiled */
};

static void *allocate(struct ruby_names *names, size_t size)
{
    names->size += size + MAP_COST;
    return arena_allocate(&names->storage, size);
}

static const char *keep_text(struct ruby_names *names, const char *text)
{
    size_t count = names->texts.entries.count;
    uint32_t number = intern_string(&names->texts, text);
    if (names->texts.entries.count > count)
        names->size += strlen(text) + MAP_COST;
    return intern_get(&names->texts, number);
}

static const struct ruby_function *add_function(struct ruby_names *names, uint64_t fingerprint,
                                                enum function_source source,
                                                const struct ruby_label *label)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    ruby_label_spell(label, names->heap.layout, &name);
    struct ruby_function *function = allocate(names, sizeof(*function));
    *function =
        (struct ruby_function){keep_text(names, buffer_string(&name)),
                               keep_text(names, label->path.text), label->is_like_c, label->lines};
    map_put_pointer(&names->functions, fingerprint, source, function);
    return function;
}

static uint64_t hash_string(const struct ruby_layout *layout, uint64_t hash,
                            const struct ruby_copied_string *string)
{
    hash = ruby_hash(hash + (ruby_word(string->object, 0) & RUBY_TYPE_MASK), string->bytes);
    /* Only a literal is named without its bytes, and that stays at its address. */
    return string->bytes.left ? hash : hash ^ ruby_word(string->object, layout->string.pointer);
}

static const struct ruby_function *function_from_texts(struct ruby_names *names,
                                                       const struct ruby_frame *frame,
                                                       const struct ruby_texts *texts)
{
    const struct ruby_layout *layout = names->heap.layout;
    uint64_t hash = hash_string(layout, frame->method.id + texts->is_singleton, &texts->class_name);
    if (ruby_frame_has_code(frame)) {
        hash = map_mix(hash + frame->iseq) + texts->body_address;
        hash = map_mix(hash) + ruby_lines_of(layout, 0, 0, texts->body).fingerprint;
        hash = hash_string(layout, hash_string(layout, hash, &texts->label), &texts->path);
    }
    const struct ruby_function *function = map_get_pointer(&names->functions, hash, FROM_TEXTS);
    struct ruby_label label;
    if (!function && ruby_label_take(&label, &names->heap, &names->symbols, frame, texts))
        function = add_function(names, hash, FROM_TEXTS, &label);
    return function;
}

static const struct ruby_function *function_from_process(struct ruby_names *names,
                                                         const struct ruby_frame *frame)
{
    uint64_t hash = map_mix(map_mix(frame->method.serial) + frame->method.owner) + frame->iseq;
    const struct ruby_function *function = map_get_pointer(&names->functions, hash, FROM_PROCESS);
    /* Compaction may have put another of the method's blocks at the same address. */
    if (function && (!frame->iseq || ruby_lines_cover(&function->lines, frame->pc)))
        return function;
    struct ruby_label label;
    return ruby_label_read(&label, &names->heap, &names->symbols, frame)
               ? add_function(names, hash, FROM_PROCESS, &label)
               : NULL;
}

static const struct ruby_function *function_of(struct ruby_names *names,
                                               const struct ruby_frame *frame,
                                               const struct ruby_texts *texts)
{
    if (frame->is_damaged)
        return NULL;
    const struct ruby_function *function = texts ? function_from_texts(names, frame, texts) : NULL;
    return !function && frame->method.is_old && !frame->is_in_eval
               ? function_from_process(names, frame)
               : function;
}

/* What tells a function's sites apart. 0 stands for an unknown line, and 1 for its first. */
static uint64_t place_of(const struct ruby_function *function, const struct ruby_frame *frame,
                         const struct ruby_site *caller)
{
    if (function->is_like_c)
        return (uintptr_t)caller;
    /* YJIT sets a frame's program counter only before it calls something. */
    return ruby_lines_cover(&function->lines, frame->pc) ? frame->pc : 1;
}

struct ruby_site *ruby_names_find(struct ruby_names *names, const struct ruby_frames *frames,
                                  const struct ruby_frame *frame, const struct ruby_site *caller)
{
    const struct ruby_function *function = function_of(names, frame, ruby_texts_of(frames, frame));
    if (!function)
        return NULL;
    uint64_t place = place_of(function, frame, caller);
    struct ruby_site *site = map_get_pointer(&names->sites, (uintptr_t)function, place);
    if (site)
        return site;
    struct ruby_site found = {.function = function, .file = function->path};
    if (function->is_like_c && caller) {
        found.file = caller->file;
        found.line = caller->line;
    } else if (place == 1) {
        found.line = function->lines.first_line;
    } else if (place && !ruby_lines_find(&function->lines, &names->heap, place, &found.line)) {
        place = 0;
        site = map_get_pointer(&names->sites, (uintptr_t)function, place);
    }
    if (!site) {
        site = allocate(names, sizeof(*site));
        *site = found;
        map_put_pointer(&names->sites, (uintptr_t)function, place, site);
    }
    return site;
}

uint64_t ruby_names_token(struct ruby_names *names, struct ruby_site *site, bool is_compiled)
{
    uint64_t *token = site ? &site->tokens[is_compiled] : &names->replaced_token;
    if (jit_symbols_is_current(names->tokens, *token))
        return *token;
    struct frame_name name = {.cause = UNNAMED_REPLACED};
    struct location location;
    if (site) {
        const struct ruby_function *function = site->function;
        location = (struct location){function->name, site->file, site->line,
                                     ruby_module_of(function->path)};
        name = (struct frame_name){.locations = &location,
                                   .count = 1,
                                   .kind = !function->lines.iseq ? CODE_NATIVE_METHOD
                                           : is_compiled         ? CODE_COMPILED
                                                                 : CODE_INTERPRETED};
    }
    return *token = jit_symbols_add(names->tokens, &name);
}

void ruby_names_sweep(struct ruby_names *names, uint64_t now)
{
    if (names->size < MAX_SIZE && now - names->cleared_at < SWEEP_IDLE_TIME)
        return;
    ruby_names_deinit(names);
    names->size = 0;
    names->cleared_at = now;
}

void ruby_names_deinit(struct ruby_names *names)
{
    map_deinit(&names->functions);
    map_deinit(&names->sites);
    arena_deinit(&names->storage);
    intern_deinit(&names->texts);
}
