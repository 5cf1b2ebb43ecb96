#include "symbol/pe/decoration.h"

#include <string.h>

#include "symbol/pe/itanium.h"
#include "symbol/pe/msvc_demangle.h"
#include "symbol/spelling.h"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *decoration_demangle(struct arena *arena, const char *name)
{
    const char *readable = NULL;
    if (name[0] == '?')
        readable = msvc_demangle(arena, name);
    else if (starts_with(name, "_Z") || starts_with(name, "_R"))
        readable = itanium_demangle(arena, name);
    name = readable ? readable : name;
    return arena_copy(arena, name, strnlen(name, SPELLING_MAX_LENGTH));
}

/* Go's "main.(*server).run" has parentheses too, but after a dot. */
bool decoration_is_managed(const char *symbol)
{
    const char *arguments = strchr(symbol, '(');
    return symbol[0] != '?' && arguments && arguments > symbol && arguments[-1] != '.';
}

/* As in "[COLD] System.String.Concat(System.Object){shared}$##60004a6". */
static const char *read_managed(struct arena *arena, const char *symbol)
{
    static const char cold[] = "[COLD] ";
    if (starts_with(symbol, cold) && symbol[strlen(cold)] != '(')
        symbol += strlen(cold);
    size_t length = strcspn(symbol, "(");
    return arena_copy(arena, symbol, MIN(length, SPELLING_MAX_LENGTH));
}

/* Some conventions add the size of the arguments: "_f@8", "@f@8" and "f@@8". See Microsoft's
 * "Decorated names". */
static size_t without_size(const char *symbol, size_t length)
{
    size_t at = length;
    while (at && symbol[at - 1] >= '0' && symbol[at - 1] <= '9')
        at--;
    if (at == length || at < 2 || symbol[at - 1] != '@')
        return length;
    return at > 2 && symbol[at - 2] == '@' ? at - 2 : at - 1;
}

const char *decoration_remove(struct arena *arena, const char *symbol, bool has_underscore)
{
    if (symbol[0] == '?')
        return decoration_demangle(arena, symbol);
    if (decoration_is_managed(symbol))
        return read_managed(arena, symbol);
    /* GCC puts a clone's suffix before the size, and a cold part's after it. */
    size_t whole = spelling_without_clone_suffix(symbol, strlen(symbol));
    size_t length = without_size(symbol, whole);
    bool is_sized = length < whole, is_vector_call = is_sized && symbol[length + 1] == '@';
    /* MinGW exports the C++ symbols of x86 without the underscore that C would add. */
    bool has_prefix = symbol[0] == '@' ? is_sized
                                       : symbol[0] == '_' && !is_vector_call &&
                                             (has_underscore || (is_sized && symbol[1] != 'Z'));
    size_t skipped = has_prefix && length > 1;
    length = spelling_without_clone_suffix(symbol + skipped, length - skipped);
    return decoration_demangle(arena, arena_copy(arena, symbol + skipped, length));
}
