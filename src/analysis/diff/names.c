#include "analysis/diff/names.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/buffer.h"
#include "runtime/runtime_type.h"
#include "symbol/spelling.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"

enum {
    HASH_LENGTH = 16, /* of Rust's and of a BPF program's */
};

/* The runtimes bring their own. */
static const struct numbering native_numberings[] = {
    /* C++ and Rust */
    {"{lambda", DIGITS, '#'},
    {"<lambda_", HEX, 0},
    {"::$_", DIGITS, 0},
    {"{closure#", DIGITS, 0},
    {"{impl#", DIGITS, 0},
    /* Go and the kernel */
    {".func", DIGITS ".", 0},
    {"bpf_prog_", HEX, 0},
    {0},
};

/* The length of the serial number that the mark at `text` leads to, and where it starts; or 0. */
static size_t match_numbering(const struct numbering *rules, const char *text, size_t *start)
{
    for (const struct numbering *rule = rules; rule && rule->mark; rule++) {
        if (*text != *rule->mark || strncmp(text, rule->mark, strlen(rule->mark)) != 0)
            continue;
        const char *serial = text + strlen(rule->mark);
        if (rule->past && !(serial = strchr(serial, rule->past)))
            continue;
        serial += rule->past != 0;
        size_t length = strspn(serial, rule->serial);
        *start = (size_t)(serial - text);
        if (strcspn(serial, DIGITS) < length)
            return length;
    }
    return 0;
}

static size_t find_serial(const char *text, size_t *start)
{
    size_t length = match_numbering(native_numberings, text, start);
    runtime_each (type)
        length = length ?: match_numbering(type->numberings, text, start);
    return length;
}

static size_t length_without_hash(const char *name, size_t length)
{
    size_t tail = strlen("::h") + HASH_LENGTH;
    bool has_hash = length > tail && strncmp(name + length - tail, "::h", strlen("::h")) == 0 &&
                    strspn(name + length - HASH_LENGTH, HEX) >= HASH_LENGTH;
    return has_hash ? length - tail : length;
}

char *diff_names_function(const char *name)
{
    size_t length = spelling_without_clone_suffix(name, strnlen(name, SPELLING_MAX_LENGTH));
    AUTO_FREE char *bare = heap_format("%.*s", (int)length_without_hash(name, length), name);
    struct buffer stable = {0};
    for (const char *at = bare; *at;) {
        size_t start;
        size_t serial = find_serial(at, &start);
        buffer_append(&stable, at, serial ? start : 1);
        buffer_append_text(&stable, serial ? "*" : "");
        at += serial ? start + serial : 1;
    }
    return buffer_string(&stable);
}

/* A part of a file's name, such as "13", "v2", "1b" or a hash. */
static bool is_version(const char *part, size_t length)
{
    return isdigit((unsigned char)part[*part == 'v']) ||
           (length == HASH_LENGTH && strspn(part, HEX) == length);
}

char *diff_names_module(const char *name)
{
    AUTO_FREE char *lower = heap_string(name);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    struct buffer stable = {0};
    const char *at = lower + strcspn(lower, ".-");
    buffer_append(&stable, lower, (size_t)(at - lower));
    while (*at) {
        size_t length = strcspn(at + 1, ".-");
        if (!is_version(at + 1, length))
            buffer_append(&stable, at, 1 + length);
        at += 1 + length;
    }
    return buffer_string(&stable);
}
