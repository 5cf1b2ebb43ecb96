#include "process/windows/iis_config.h"

#include <string.h>

#include "base/buffer.h"
#include "os/file_view.h"
#include "os/windows/api.h"

#define SPACE " \t\r\n"

enum {
    MAX_FILE = 256 << 20,
};

/* Appends the character that the text starts with, perhaps as an entity, and returns its length. */
static size_t append_character(struct buffer *value, const char *text)
{
    static const char *const entities[] = {"&&amp;", "<&lt;", ">&gt;", "\"&quot;", "'&apos;"};
    for (size_t index = 0; index < COUNT_OF(entities); index++) {
        const char *entity = &entities[index][1];
        size_t length = strlen(entity);
        if (strncmp(text, entity, length) == 0) {
            buffer_append_byte(value, (uint8_t)entities[index][0]);
            return length;
        }
    }
    if (strncmp(text, "&#", 2) == 0) {
        char *end;
        unsigned long code =
            text[2] == 'x' ? strtoul(text + 3, &end, 16) : strtoul(text + 2, &end, 10);
        if (*end == ';' && code <= UINT16_MAX) {
            AUTO_FREE char *character = api_narrow(&(wchar_t){(wchar_t)code}, 1);
            buffer_append_text(value, character);
            return (size_t)(end + 1 - text);
        }
    }
    buffer_append_byte(value, (uint8_t)*text);
    return 1;
}

static bool starts_with_word(const char *text, const char *word)
{
    return strncmp(text, word, strlen(word)) == 0 && strchr(SPACE "=/>", text[strlen(word)]);
}

/* Passes over a tag to its ">", or to the text's end. On the way it appends the value of the wanted
 * attribute, if one is wanted. */
static const char *read_tag(const char *next, const char *wanted, struct buffer *value)
{
    bool is_wanted = false;
    for (; *next && *next != '>'; next++) {
        if (wanted && strchr(SPACE, *next) && starts_with_word(next + 1, wanted))
            is_wanted = true;
        if (*next != '"' && *next != '\'')
            continue;
        const char *end = strchr(next + 1, *next);
        if (!end)
            return next + strlen(next);
        for (next++; is_wanted && next < end;)
            next += append_character(value, next);
        next = end;
        is_wanted = false;
    }
    return next;
}

static char *attribute_of(const char *tag, const char *name)
{
    struct buffer value = {0};
    read_tag(tag, name, &value);
    return buffer_string(&value);
}

static bool attribute_is(const char *tag, const char *name, const char *expected)
{
    AUTO_FREE char *value = attribute_of(tag, name);
    return api_same_name(value, expected);
}

static void parse(struct iis_config *config, const char *next)
{
    unsigned depth = 0; /* 1 directly inside <applicationPools>, and 0 outside it */
    while (next && (next = strchr(next, '<'))) {
        const char *tag = next + 1;
        if (strncmp(tag, "!--", 3) == 0) {
            next = strstr(tag, "-->");
            continue;
        }
        next = read_tag(tag, NULL, NULL);
        if (starts_with_word(tag, "configurationRedirection"))
            config->is_redirected = attribute_is(tag, "enabled", "true");
        if (depth == 1 && starts_with_word(tag, "add"))
            array_push(&config->pools, (struct iis_pool){attribute_of(tag, "name"),
                                                         !attribute_is(tag, "autoStart", "false")});
        if (*tag == '/')
            depth -= depth > 0;
        else if (next[-1] != '/' && (depth || starts_with_word(tag, "applicationPools")))
            depth++;
    }
}

struct error *iis_config_read(struct iis_config *config, const char *path)
{
    CLEANUP(file_view_close) struct file_view view;
    TRY(file_view_open(path, &view));
    if (view.size > MAX_FILE)
        return error_new("it is larger than %d MB", MAX_FILE >> 20);
    AUTO_FREE char *text = view.size >= 2 && memcmp(view.bytes, "\xff\xfe", 2) == 0
                               ? api_narrow((const wchar_t *)view.bytes, (int)(view.size / 2))
                               : heap_format("%.*s", (int)view.size, (const char *)view.bytes);
    parse(config, text);
    return NULL;
}

void iis_config_deinit(struct iis_config *config)
{
    array_each (pool, &config->pools)
        free(pool->name);
    array_deinit(&config->pools);
}
