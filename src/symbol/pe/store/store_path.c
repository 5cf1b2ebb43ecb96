#include "symbol/pe/store/store_path.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/glob.h"
#include "os/os.h"
#include "symbol/pe/store/store_disk.h"

enum {
    MAX_NAME_SIZE = 255,
};

static bool starts_with(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

/* An element is a folder, or a word that says how the stores after it are used. We only read them,
 * so the word makes no difference. */
static size_t prefix_length(const char *element)
{
    static const char *const prefixes[] = {"srv*", "cache*", "symsrv*symsrv.dll*"};
    for (size_t index = 0; index < COUNT_OF(prefixes); index++) {
        if (starts_with(element, prefixes[index]))
            return strlen(prefixes[index]);
    }
    return 0;
}

const char **store_path_places(struct arena *storage)
{
    static const char padding[] = " \t\r\n\""; /* cmd's `set` keeps quotes and spaces */
    AUTO_ARRAY ARRAY(const char *) places = {0};
    AUTO_FREE char *variable = os_environment("_NT_SYMBOL_PATH");
    for (const char *next = variable; next && *next; next += *next != 0) {
        next += strspn(next, padding);
        next += prefix_length(next);
        size_t length = strcspn(next, ";*"), kept = length;
        while (kept && strchr(padding, next[kept - 1]))
            kept--;
        if (kept)
            array_push(&places, arena_copy(storage, next, kept));
        next += length;
    }
    array_push(&places, NULL);
    return arena_copy(storage, places.items, places.count * sizeof(*places.items));
}

bool store_path_is_url(const char *place)
{
    return starts_with(place, "http://") || starts_with(place, "https://");
}

/* \\?\C:\app is C:\app. */
static const char *without_long_prefix(const char *path)
{
    return starts_with(path, "\\\\?\\") && path[4] && path[5] == ':' ? path + 4 : path;
}

bool store_path_is_remote(const char *place)
{
    return store_path_is_url(place) || strspn(without_long_prefix(place), "\\/") >= 2;
}

bool store_path_is_local(const char *path)
{
    path = without_long_prefix(path);
    /* \??\UNC\host and \Device\Mup\host are shares too. */
    return !store_path_is_remote(path) && *path != '\\' && !strchr(path, '?') &&
           store_path_is_plain_name(store_path_name(path)) && !store_disk_is_mapped(path);
}

bool store_path_is_plain_name(const char *name)
{
    /* Windows takes these for devices in every folder, and whatever their extension; see "Naming
     * Files, Paths, and Namespaces". */
    static const char *const devices[] = {"con", "conin$", "conout$", "prn",
                                          "aux", "nul",    "com?",    "lpt?"};
    size_t length = strlen(name), stem_length = strcspn(name, ". ");
    if (!length || length > MAX_NAME_SIZE || strchr(". ", name[length - 1]))
        return false;
    for (const char *at = name; *at; at++) {
        if ((unsigned char)*at < ' ' || strchr("\\/:*?\"<>|", *at))
            return false;
    }
    AUTO_FREE char *stem = heap_format("%.*s", (int)stem_length, name);
    bool is_word = stem_length == 4 && isalpha((unsigned char)stem[3]); /* such as comm.dll */
    for (size_t index = 0; index < COUNT_OF(devices) && !is_word; index++) {
        if (glob_matches(devices[index], stem, true))
            return false;
    }
    return true;
}

const char *store_path_name(const char *path)
{
    for (const char *at = path; *at; at++) {
        if (*at == '/' || *at == '\\')
            path = at + 1;
    }
    return path;
}

char *store_path_join(const char *folder, const char *name)
{
    const char *slash = strchr(folder, '\\') && !strchr(folder, '/') ? "\\" : "/";
    return heap_format("%s%s%s", folder, *store_path_name(folder) ? slash : "", name);
}
