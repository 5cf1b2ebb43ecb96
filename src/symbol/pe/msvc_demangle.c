/* Microsoft does not document its name decoration. The grammar is the one that clang writes, in
 * clang/lib/AST/MicrosoftMangle.cpp, and that LLVM reads, in
 * llvm/lib/Demangle/MicrosoftDemangle.cpp. Names contain types and types contain names. */
#include "symbol/pe/msvc_demangle.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_BACK_REFERENCES = 10, /* BackrefContext::Max in LLVM's demangler */
    MAX_DEPTH = 96,
    MAX_TEXT_BYTES = 1 << 20,
};

/* What the digits in a symbol refer back to. Each list of template arguments has its own. */
struct back_references {
    struct {
        const char *source;
        size_t source_length;
        const char *text;
    } names[MAX_BACK_REFERENCES];
    size_t name_count;
    const char *types[MAX_BACK_REFERENCES];
    size_t type_count;
};

/* After a failure no input is left and every function returns some text, so no caller checks. */
struct parser {
    const char *next;
    bool failed;
    unsigned depth;
    size_t budget; /* bytes of text that it may yet make */
    struct back_references *references;
    struct arena storage;
};

static const char *fail(struct parser *parser)
{
    parser->failed = true;
    parser->next = "";
    return "";
}

/* Consumes the prefix if it comes next. */
static bool consume(struct parser *parser, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(parser->next, prefix, length) != 0)
        return false;
    parser->next += length;
    return true;
}

/* Consumes one of the letters and returns its index, or -1 if none comes next. */
static int consume_any(struct parser *parser, const char *letters)
{
    const char *found = *parser->next ? strchr(letters, *parser->next) : NULL;
    if (!found)
        return -1;
    parser->next++;
    return (int)(found - letters);
}

#define join(parser, ...) join_list(parser, (const char *const[]){__VA_ARGS__, NULL})

static const char *join_list(struct parser *parser, const char *const *parts)
{
    size_t size = 1;
    for (size_t index = 0; parts[index]; index++)
        size += strlen(parts[index]);
    if (parser->failed || size > parser->budget)
        return fail(parser);
    parser->budget -= size;
    char *text = arena_allocate(&parser->storage, size);
    for (char *end = text; *parts; end += strlen(*parts++))
        memcpy(end, *parts, strlen(*parts) + 1);
    return text;
}

/* A digit stands for 1 to 10. Other numbers are hexadecimal, in the letters A to P. */
static int64_t read_number(struct parser *parser)
{
    bool is_negative = consume(parser, "?");
    uint64_t value = (uint64_t)consume_any(parser, "0123456789") + 1;
    if (!value) {
        for (int digit; (digit = consume_any(parser, "ABCDEFGHIJKLMNOP")) >= 0;)
            value = value << 4 | (unsigned)digit;
        if (!consume(parser, "@"))
            fail(parser);
    }
    return (int64_t)(is_negative ? -value : value);
}

static const char *read_number_text(struct parser *parser)
{
    char text[sizeof("-9223372036854775808")];
    snprintf(text, sizeof(text), "%" PRId64, read_number(parser));
    return join(parser, text);
}

/* NOLINTBEGIN(misc-no-recursion): the grammar is recursive, and MAX_DEPTH bounds it. */

static const char *read_class(struct parser *parser);

/* The types in a decorated name, which show in template arguments and conversion operators. */

/* C declares from the inside out: a pointer to the type goes between these two. */
struct type {
    const char *left;
    const char *right;
    const char *convention; /* of a function */
    bool is_array;
};

static struct type read_type(struct parser *parser);

static struct type plain(const char *text)
{
    return (struct type){.left = text, .right = ""};
}

static const char *format_type(struct parser *parser, struct type type)
{
    return join(parser, type.left, type.convention || type.is_array ? " " : "",
                type.convention ? type.convention : "", type.right);
}

static const char *read_type_text(struct parser *parser)
{
    return format_type(parser, read_type(parser));
}

/* The later four letters mark a pointer to a member, and the class comes next. */
static const char *read_qualifiers(struct parser *parser, const char **class)
{
    static const char *const texts[] = {"", " const", " volatile", " const volatile"};
    while (consume_any(parser, "EIF") >= 0) /* __ptr64, __restrict and __unaligned */
        continue;
    consume_any(parser, "GH"); /* a method's & or && */
    int index = consume_any(parser, class ? "ABCDQRST" : "ABCD");
    if (index < 0)
        return fail(parser);
    if (class && index >= 4)
        *class = read_class(parser);
    return texts[index % 4];
}

static struct type read_qualified(struct parser *parser, const char *qualifiers)
{
    struct type type = read_type(parser);
    size_t length = strlen(type.left), size = strlen(qualifiers);
    /* A constant pointer says so itself. */
    if (length < size || strcmp(type.left + length - size, qualifiers) != 0)
        type.left = join(parser, type.left, qualifiers);
    return type;
}

static const char *read_parameter(struct parser *parser)
{
    struct back_references *references = parser->references;
    int index = consume_any(parser, "0123456789");
    if (index >= 0)
        return (size_t)index < references->type_count ? references->types[index] : fail(parser);
    const char *source = parser->next, *type = read_type_text(parser);
    if (!parser->failed && parser->next - source > 1 &&
        references->type_count < MAX_BACK_REFERENCES)
        references->types[references->type_count++] = type;
    return type;
}

static const char *read_parameters(struct parser *parser)
{
    if (consume(parser, "X"))
        return "void";
    const char *list = "";
    while (!parser->failed && !consume(parser, "@")) {
        if (consume(parser, "Z"))
            return join(parser, list, *list ? "," : "", "...");
        list = join(parser, list, *list ? "," : "", read_parameter(parser));
    }
    return list;
}

static struct type read_function(struct parser *parser, bool is_method, const char **result)
{
    static const char *const conventions[] = {
        "__cdecl", "__pascal",  "__thiscall", "__stdcall",    "__fastcall",
        "",        "__clrcall", "__eabi",     "__vectorcall",
    };
    const char *qualifiers = is_method ? read_qualifiers(parser, NULL) : "";
    int convention = consume_any(parser, "ABCDEFGHIJKLMNOPQ");
    if (convention < 0)
        return plain(fail(parser));
    struct type type = consume(parser, "@") ? plain("") : read_type(parser);
    if (result)
        *result = format_type(parser, type);
    const char *parameters = read_parameters(parser);
    bool is_noexcept = consume(parser, "_E");
    if (!is_noexcept && !consume(parser, "Z"))
        fail(parser);
    type.convention = conventions[convention / 2];
    type.right = join(parser, "(", parameters, ")", qualifiers + (*qualifiers == ' '),
                      is_noexcept ? " noexcept" : "", type.right);
    return type;
}

static struct type read_pointer(struct parser *parser, const char *sign)
{
    const char *class = NULL;
    struct type type;
    if (consume(parser, "6")) {
        type = read_function(parser, false, NULL);
    } else if (consume(parser, "8")) {
        class = read_class(parser);
        type = read_function(parser, true, NULL);
    } else {
        type = read_qualified(parser, read_qualifiers(parser, &class));
    }
    if (class)
        sign = join(parser, type.convention ? " " : "", class, "::", sign);
    if (!type.convention && !type.is_array)
        return (struct type){.left = join(parser, type.left, " ", sign), .right = type.right};
    return (struct type){
        .left = join(parser, type.left, " (", type.convention ? type.convention : "", sign),
        .right = join(parser, ")", type.right),
    };
}

static struct type read_array(struct parser *parser)
{
    const char *bounds = "";
    for (int64_t count = read_number(parser); count > 0 && !parser->failed; count--)
        bounds = join(parser, bounds, "[", read_number_text(parser), "]");
    struct type type = read_type(parser);
    type.right = join(parser, bounds, type.right);
    type.is_array = true;
    return type;
}

static const char *read_builtin(struct parser *parser)
{
    static const char *const types[][2] = {
        {"C", "signed char"},
        {"D", "char"},
        {"E", "unsigned char"},
        {"F", "short"},
        {"G", "unsigned short"},
        {"H", "int"},
        {"I", "unsigned int"},
        {"J", "long"},
        {"K", "unsigned long"},
        {"M", "float"},
        {"N", "double"},
        {"O", "long double"},
        {"X", "void"},
        {"_J", "__int64"},
        {"_K", "unsigned __int64"},
        {"_L", "__int128"},
        {"_M", "unsigned __int128"},
        {"_N", "bool"},
        {"_P", "auto"},
        {"_Q", "char8_t"},
        {"_S", "char16_t"},
        {"_T", "decltype(auto)"},
        {"_U", "char32_t"},
        {"_W", "wchar_t"},
        {"$$T", "std::nullptr_t"},
    };
    for (size_t index = 0; index < COUNT_OF(types); index++) {
        if (consume(parser, types[index][0]))
            return types[index][1];
    }
    return fail(parser);
}

static struct type read_any_type(struct parser *parser)
{
    static const char *const signs[] = {"&", "*", "* const", "* volatile", "* const volatile"};
    int sign = consume_any(parser, "APQRS");
    if (sign >= 0)
        return read_pointer(parser, signs[sign]);
    if (consume(parser, "$$Q"))
        return read_pointer(parser, "&&");
    if (consume_any(parser, "TUV") >= 0)
        return plain(read_class(parser));
    if (consume(parser, "W4"))
        return plain(join(parser, "enum ", read_class(parser)));
    if (consume(parser, "Y") || consume(parser, "$$BY"))
        return read_array(parser);
    if (consume(parser, "$$A6"))
        return read_function(parser, false, NULL);
    if (consume(parser, "$$A8@@"))
        return read_function(parser, true, NULL);
    /* clang writes a deduced type as a name, such as "?<auto>@@". */
    if (parser->next[0] == '?' && (parser->next[1] < 'A' || parser->next[1] > 'D')) {
        parser->next++;
        return plain(read_class(parser));
    }
    if (consume(parser, "$$C") || consume(parser, "?"))
        return read_qualified(parser, read_qualifiers(parser, NULL));
    return plain(read_builtin(parser));
}

static struct type read_type(struct parser *parser)
{
    if (parser->depth++ > MAX_DEPTH)
        fail(parser);
    struct type type = read_any_type(parser);
    parser->depth--;
    return type;
}

/* Reads what follows a symbol's name, and returns the return type. */
static const char *read_encoding(struct parser *parser)
{
    const char *result = "", *class = NULL;
    if (consume(parser, "9")) /* a function of C */
        return result;
    if (consume_any(parser, "01234") >= 0) { /* a variable */
        read_type(parser);
        read_qualifiers(parser, &class);
        return result;
    }
    if (consume(parser, "$B")) { /* a thunk that calls through the virtual table */
        read_number(parser);
        consume(parser, "A");
        consume_any(parser, "AE");
        return result;
    }
    consume(parser, "$$J0"); /* extern "C" */
    /* A thunk tells how it adjusts `this`. */
    int numbers = consume(parser, "$R") ? 4 : consume(parser, "$") ? 2 : 0;
    bool is_method = true;
    if (consume_any(parser, "CDKLSTYZ") >= 0)
        is_method = false;
    else if (consume_any(parser, "GHOPWX") >= 0)
        numbers = 1;
    else if (consume_any(parser, numbers ? "012345" : "ABEFIJMNQRUV") < 0)
        return fail(parser);
    while (numbers--)
        read_number(parser);
    read_function(parser, is_method, &result);
    return result;
}

/* The last part of a symbol's name. For some kinds its text depends on what comes later. */
struct identifier {
    enum {
        KIND_PLAIN,
        KIND_CONSTRUCTOR,
        KIND_DESTRUCTOR,
        KIND_CONVERSION,
    } kind;
    const char *text;
    const char *arguments; /* of a template, with their brackets */
};

static const char *read_symbol(struct parser *parser, bool is_nested);
static struct identifier read_identifier(struct parser *parser);

static const char *add_back_reference(struct parser *parser, const char *source, const char *text)
{
    struct back_references *known = parser->references;
    if (parser->failed || known->name_count == MAX_BACK_REFERENCES)
        return text;
    size_t length = (size_t)(parser->next - source);
    for (size_t index = 0; index < known->name_count; index++) {
        if (known->names[index].source_length == length &&
            memcmp(known->names[index].source, source, length) == 0)
            return text;
    }
    known->names[known->name_count].source = source;
    known->names[known->name_count].source_length = length;
    known->names[known->name_count++].text = text;
    return text;
}

static const char *read_word(struct parser *parser)
{
    const char *word = parser->next;
    size_t length = strcspn(word, "@");
    if (!length || !word[length] || *word == '?')
        return fail(parser);
    parser->next += length + 1;
    return arena_copy(&parser->storage, word, length);
}

static const char *read_simple(struct parser *parser)
{
    const char *source = parser->next;
    int index = consume_any(parser, "0123456789");
    if (index < 0)
        return add_back_reference(parser, source, read_word(parser));
    return (size_t)index < parser->references->name_count ? parser->references->names[index].text
                                                          : fail(parser);
}

/* Gives "" for an empty pack. */
static const char *read_argument(struct parser *parser)
{
    if (consume(parser, "$$V") || consume(parser, "$$$V") || consume(parser, "$$Z") ||
        consume(parser, "$S"))
        return "";
    if (consume(parser, "$$Y"))
        return read_class(parser);
    if (consume(parser, "$M")) /* the type that `auto` stands for, and then the value */
        read_type_text(parser);
    else if (parser->next[0] == '$' && parser->next[1] != '$')
        parser->next++;
    else
        return read_type_text(parser);

    if (consume(parser, "0"))
        return read_number_text(parser);
    if (consume(parser, "E"))
        return read_symbol(parser, true);
    if (consume(parser, "1"))
        return join(parser, "&", read_symbol(parser, true));
    /* A pointer to a member, with the offsets that multiple inheritance needs. */
    int kind = consume_any(parser, "HIJFG");
    if (kind < 0)
        return fail(parser);
    const char *list = kind < 3 ? read_symbol(parser, true) : read_number_text(parser);
    for (int count = kind % 3 + 1; count; count--)
        list = join(parser, list, ",", read_number_text(parser));
    return join(parser, "{", list, "}");
}

static struct identifier read_template(struct parser *parser)
{
    struct back_references own = {0}, *outer = parser->references;
    parser->references = &own;
    if (parser->depth++ > MAX_DEPTH)
        fail(parser);
    struct identifier identifier = read_identifier(parser);
    const char *list = "";
    while (!parser->failed && !consume(parser, "@")) {
        const char *argument = read_argument(parser);
        if (*argument)
            list = join(parser, list, *list ? "," : "", argument);
    }
    const char *end = strrchr(list, '>');
    identifier.arguments = join(parser, "<", list, end && !end[1] ? " >" : ">");
    parser->depth--;
    parser->references = outer;
    return identifier;
}

static const char *read_operator(struct parser *parser)
{
    static const char *const operators[][2] = {
        {"2", " new"},    {"3", " delete"},    {"4", "="},           {"5", ">>"},    {"6", "<<"},
        {"7", "!"},       {"8", "=="},         {"9", "!="},          {"A", "[]"},    {"C", "->"},
        {"D", "*"},       {"E", "++"},         {"F", "--"},          {"G", "-"},     {"H", "+"},
        {"I", "&"},       {"J", "->*"},        {"K", "/"},           {"L", "%"},     {"M", "<"},
        {"N", "<="},      {"O", ">"},          {"P", ">="},          {"Q", ","},     {"R", "()"},
        {"S", "~"},       {"T", "^"},          {"U", "|"},           {"V", "&&"},    {"W", "||"},
        {"X", "*="},      {"Y", "+="},         {"Z", "-="},          {"_0", "/="},   {"_1", "%="},
        {"_2", ">>="},    {"_3", "<<="},       {"_4", "&="},         {"_5", "|="},   {"_6", "^="},
        {"_U", " new[]"}, {"_V", " delete[]"}, {"__L", " co_await"}, {"__M", "<=>"},
    };
    static const char *const helpers[][2] = {
        {"_7", "vftable"},
        {"_8", "vbtable"},
        {"_9", "vcall"},
        {"_D", "vbase destructor"},
        {"_E", "vector deleting destructor"},
        {"_F", "default constructor closure"},
        {"_G", "scalar deleting destructor"},
        {"_H", "vector constructor iterator"},
        {"_I", "vector destructor iterator"},
        {"_J", "vector vbase constructor iterator"},
        {"_L", "eh vector constructor iterator"},
        {"_M", "eh vector destructor iterator"},
        {"_N", "eh vector vbase constructor iterator"},
        {"_O", "copy constructor closure"},
        {"_T", "local vftable constructor closure"},
        {"__C", "eh vector copy constructor iterator"},
        {"__D", "eh vector vbase copy constructor iterator"},
        {"__G", "vector copy constructor iterator"},
        {"__H", "vector vbase copy constructor iterator"},
    };
    for (size_t index = 0; index < COUNT_OF(operators); index++) {
        if (consume(parser, operators[index][0]))
            return join(parser, "operator", operators[index][1]);
    }
    for (size_t index = 0; index < COUNT_OF(helpers); index++) {
        if (consume(parser, helpers[index][0]))
            return join(parser, "`", helpers[index][1], "'");
    }
    if (consume(parser, "__K"))
        return join(parser, "operator \"\"", read_word(parser));
    if (!consume(parser, "__"))
        return fail(parser);

    int kind = consume_any(parser, "EF");
    bool is_member = parser->next[0] == '?' && parser->next[1] != '$';
    if (kind < 0 || parser->depth++ > MAX_DEPTH)
        return fail(parser);
    struct identifier variable = {.arguments = ""};
    if (is_member) {
        variable.text = read_symbol(parser, true);
        consume(parser, "@");
    } else {
        variable = read_identifier(parser);
    }
    parser->depth--;
    return join(parser, kind ? "`dynamic atexit destructor" : "`dynamic initializer", " for '",
                variable.text, variable.arguments, "''");
}

static struct identifier read_identifier(struct parser *parser)
{
    if (consume(parser, "?$"))
        return read_template(parser);
    if (!consume(parser, "?"))
        return (struct identifier){KIND_PLAIN, read_simple(parser), ""};
    int kind = KIND_CONSTRUCTOR + consume_any(parser, "01B");
    return (struct identifier){kind, kind == KIND_PLAIN ? read_operator(parser) : "", ""};
}

static const char *read_scope(struct parser *parser)
{
    const char *source = parser->next;
    if (consume(parser, "?$")) {
        struct identifier template = read_template(parser);
        return add_back_reference(parser, source, join(parser, template.text, template.arguments));
    }
    if (!consume(parser, "?"))
        return read_simple(parser);
    if (parser->next[0] == 'A' && strncmp(parser->next, "A@?", 3) != 0) {
        read_word(parser);
        return add_back_reference(parser, source, "`anonymous namespace'");
    }
    /* A block inside a function. */
    const char *number = read_number_text(parser);
    if (!consume(parser, "?"))
        return fail(parser);
    return join(parser, "`", read_symbol(parser, true), "'::`", number, "'");
}

/* Scopes come innermost first. Each of them in the result ends with "::". */
static const char *read_scopes(struct parser *parser, const char **innermost)
{
    const char *scopes = "";
    while (!parser->failed && !consume(parser, "@")) {
        const char *scope = read_scope(parser);
        if (innermost && !*scopes)
            *innermost = scope;
        scopes = join(parser, scope, "::", scopes);
    }
    return scopes;
}

static const char *read_class(struct parser *parser)
{
    const char *name = read_scope(parser);
    return join(parser, read_scopes(parser, NULL), name);
}

/* The outermost symbol's types are not shown, so one that we do not know need not cost the name. */
static const char *read_symbol(struct parser *parser, bool is_nested)
{
    if (parser->depth++ > MAX_DEPTH || !consume(parser, "?"))
        return fail(parser);
    struct identifier name = read_identifier(parser);
    const char *class = "", *scopes = read_scopes(parser, &class), *result = "";
    if (is_nested || name.kind == KIND_CONVERSION || !*parser->next)
        result = read_encoding(parser);
    parser->depth--;
    if (name.kind == KIND_CONVERSION)
        return join(parser, scopes, "operator", name.arguments, " ", result);
    if (name.kind != KIND_PLAIN)
        name.text = *class ? class : fail(parser);
    return join(parser, scopes, name.kind == KIND_DESTRUCTOR ? "~" : "", name.text, name.arguments);
}

/* NOLINTEND(misc-no-recursion) */

const char *msvc_demangle(struct arena *arena, const char *symbol)
{
    struct back_references references = {0};
    struct parser parser = {.next = symbol, .budget = MAX_TEXT_BYTES, .references = &references};
    const char *name = read_symbol(&parser, false);
    name = parser.failed ? NULL : arena_copy(arena, name, strlen(name));
    arena_deinit(&parser.storage);
    return name;
}
