#include "symbol/pe/itanium.h"

#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "symbol/spelling.h"

enum {
    MAX_SYMBOL_LENGTH = 1024, /* the demangler's own limit */
    MAX_REFERENCES_WITH_PACK = 24,
};

/* libiberty's demangler, as libsupc++ has it (cp-demangle.c). It gives 0 for success, and allocates
 * nothing. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
int __gcclibcxx_demangle_callback(const char *symbol, void (*write)(const char *, size_t, void *),
                                  void *context);

struct attempt {
    jmp_buf exit;
    size_t length;
    char text[SPELLING_MAX_LENGTH];
};

static void append(const char *text, size_t length, void *context)
{
    struct attempt *attempt = context;
    size_t taken = MIN(length, sizeof(attempt->text) - attempt->length);
    memcpy(attempt->text + attempt->length, text, taken);
    attempt->length += taken;
    if (taken < length)
        longjmp(attempt->exit, 1);
}

static bool run(struct attempt *attempt, const char *symbol)
{
    attempt->length = 0;
    if (setjmp(attempt->exit))
        return true;
    return __gcclibcxx_demangle_callback(symbol, append, attempt) == 0;
}

/* To expand a pack the demangler follows every back reference, and prints nothing meanwhile. Each
 * reference can double that work. */
static bool may_take_long(const char *symbol)
{
    size_t references = 0;
    for (const char *at = symbol; (at = strchr(at, 'S')); at++)
        references += at[1 + strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '_';
    return references > MAX_REFERENCES_WITH_PACK && (strstr(symbol, "Dp") || strstr(symbol, "sp") ||
                                                     strstr(symbol, "sZ") || strstr(symbol, "sP"));
}

static size_t without_qualifiers(const char *text, size_t length)
{
    static const char *const qualifiers[] = {" &&", " &", " volatile", " const"};
    for (size_t index = 0; index < COUNT_OF(qualifiers); index++) {
        size_t size = strlen(qualifiers[index]);
        if (length > size && memcmp(text + length - size, qualifiers[index], size) == 0)
            length -= size;
    }
    return length;
}

/* This demangler cannot be told to leave out types. But they follow the name, so the shortest start
 * of the symbol that it accepts is the name alone, unless template arguments or a tag come next. */
const char *itanium_demangle(struct arena *arena, const char *symbol)
{
    char start[MAX_SYMBOL_LENGTH + 1] = "";
    struct attempt attempt;
    if (symbol[1] != 'Z')
        return NULL;
    for (size_t length = 1; length <= MAX_SYMBOL_LENGTH && symbol[length - 1]; length++) {
        start[length - 1] = symbol[length - 1];
        if (length < 4 || symbol[length] == 'I' || symbol[length] == 'B')
            continue;
        if (may_take_long(start))
            return NULL;
        if (run(&attempt, start))
            return arena_copy(arena, attempt.text,
                              without_qualifiers(attempt.text, attempt.length));
    }
    return NULL;
}
