#include "symbol/spelling.h"

#include <string.h>

#include "base/compiler.h"

/* The suffixes that GCC's and LLVM's optimisers give to clones and parts of a function. */
static bool is_clone_word(const char *word, size_t length)
{
    static const char *const words[] = {
        "cold",  "part",       "isra",   "constprop", "llvm",        "lto_priv",
        "clone", "localalias", "__uniq", "__part",    "specialized", "argprom",
    };
    for (size_t index = 0; index < COUNT_OF(words); index++) {
        if (strlen(words[index]) == length && memcmp(words[index], word, length) == 0)
            return true;
    }
    size_t digits = 0;
    while (digits < length && word[digits] >= '0' && word[digits] <= '9')
        digits++;
    return length && digits == length;
}

size_t spelling_without_clone_suffix(const char *name, size_t length)
{
    for (size_t at = length; at > 1; at--) {
        if (name[at - 1] != '.')
            continue;
        if (!is_clone_word(name + at, length - at))
            break;
        length = at - 1;
    }
    return length;
}

int spelling_compare_aliases(const char *name, const char *other, int bias)
{
    int order = COMPARE(strspn(name, "_"), strspn(other, "_"));
    if (!order)
        order = bias;
    if (!order)
        order = COMPARE(strlen(name), strlen(other));
    return order ? order : strcmp(name, other);
}

static bool extends(const char *name, const char *other)
{
    const char *stem = other + strspn(other, "_");
    size_t length = strlen(stem);
    if (*name == '_')
        return length && strstr(name, stem);
    /* An allocator's own prefix, as in je_malloc and tc_free. */
    if (strcspn(name, "_") == 2 && name[2] && strcmp(name + 3, stem) == 0)
        return true;
    return strncmp(name, stem, length) == 0 && strcmp(name + length, "64") == 0;
}

bool spelling_suggests_alias(const char *name, const char *other)
{
    return extends(name, other) || extends(other, name);
}
