#include "runtime/php/names.h"

#include "runtime/php/layout.h"

#define VENDOR "/vendor/"

enum {
    BYTES_PER_ENTRY = 64,
};

/* The name of an anonymous class goes on after a NUL, which PHP does not print. */
static void append_up_to_nul(struct buffer *buffer, struct cursor text)
{
    if (text.left)
        buffer_append(buffer, text.next, strnlen((const char *)text.next, text.left));
    buffer_append_byte(buffer, '\0');
}

uint32_t php_names_number(struct php_names *names, struct cursor function, struct cursor scope,
                          struct cursor file)
{
    names->text.size = 0;
    append_up_to_nul(&names->text, function);
    append_up_to_nul(&names->text, scope);
    append_up_to_nul(&names->text, file);
    size_t count = names->functions.entries.count;
    uint32_t number = intern_bytes(&names->functions, names->text.bytes, names->text.size);
    if (number > count)
        names->size += names->text.size + BYTES_PER_ENTRY;
    return number;
}

static const char *include_word(uint8_t kind)
{
    return kind == PHP_INCLUDE        ? "include"
           : kind == PHP_INCLUDE_ONCE ? "include_once"
           : kind == PHP_REQUIRE      ? "require"
           : kind == PHP_REQUIRE_ONCE ? "require_once"
                                      : NULL;
}

static void spell(struct buffer *text, const char *function, const char *scope, const char *file,
                  struct php_call call)
{
    const char *include = include_word(call.include_kind);
    const char *slash = strrchr(file, '/');
    if (*function && *scope)
        buffer_format(text, "%s%s%s", scope, call.has_object ? "->" : "::", function);
    else if (*function)
        buffer_append_text(text, function);
    else if (include)
        buffer_format(text, "%s('%s')", include, slash ? slash + 1 : file);
    else
        buffer_append_text(text, call.include_kind == PHP_EVAL ? "eval" : "{main}");
}

/* The folder of the Composer package that holds the file, or else the file. */
static size_t module_length(const char *file)
{
    const char *package = NULL;
    for (const char *at = file; (at = strstr(at, VENDOR)); at++)
        package = at + strlen(VENDOR);
    const char *slash = package ? strchr(package, '/') : NULL;
    slash = slash ? strchr(slash + 1, '/') : NULL;
    return slash ? (size_t)(slash - file) : strlen(file);
}

static uint64_t add_name(struct php_names *names, struct jit_symbols *symbols, uint32_t number,
                         struct php_call call)
{
    if (!number)
        return jit_symbols_add(symbols, &(struct frame_name){.cause = UNNAMED_REPLACED});
    const char *function = intern_get(&names->functions, number);
    const char *scope = function + strlen(function) + 1;
    const char *file = scope + strlen(scope) + 1;
    names->text.size = 0;
    spell(&names->text, function, scope, file, call);
    buffer_append_byte(&names->text, '\0');
    size_t module_at = names->text.size;
    buffer_append(&names->text, file, module_length(file));
    const char *text = buffer_string(&names->text);
    struct location location = {text, file, call.line, *file ? text + module_at : NULL};
    return jit_symbols_add(symbols, &(struct frame_name){&location, 1, .kind = call.kind});
}

uint64_t php_names_token(struct php_names *names, struct jit_symbols *symbols, uint32_t number,
                         struct php_call call)
{
    uint64_t key = (uint64_t)call.line << 32 | (uint64_t)call.kind << 16 |
                   (uint64_t)call.include_kind << 8 | call.has_object;
    uint64_t token = map_get(&names->tokens, number, key);
    if (jit_symbols_is_current(symbols, token))
        return token;
    names->size += token ? 0 : BYTES_PER_ENTRY;
    token = add_name(names, symbols, number, call);
    map_put(&names->tokens, number, key, token);
    return token;
}

void php_names_deinit(struct php_names *names)
{
    intern_deinit(&names->functions);
    map_deinit(&names->tokens);
    buffer_deinit(&names->text);
    names->size = 0;
}
