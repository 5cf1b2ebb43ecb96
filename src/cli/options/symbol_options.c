#include "cli/options/symbol_options.h"

#include <string.h>
#include <strings.h>

#include "os/os.h"
#include "symbol/pe/store/seen_set.h"
#include "symbol/pe/store/store_path.h"

#define MICROSOFT_SERVER "https://msdl.microsoft.com/download/symbols"

static struct error *take_folder(struct symbol_options *options, const struct option_use *option)
{
    array_push(&options->folders, option->value);
    if (os_is_folder(option->value))
        return NULL;
    struct error *error =
        error_usage("%s needs a folder, and %s is none", option->flag, option->value);
    if (store_path_is_url(option->value))
        return error_add(error, "a server goes after --symbol-server");
    return os_file_exists(option->value) ? error_add(error, "give the folder that holds it")
                                         : error;
}

static struct error *take_path_servers(struct symbol_options *options,
                                       const struct option_use *option)
{
    size_t before = options->servers.count;
    for (const char **place = store_path_places(&options->storage); *place; place++) {
        if (store_path_is_remote(*place))
            array_push(&options->servers, *place);
    }
    if (options->servers.count > before)
        return NULL;
    return error_add(error_usage("%s env: _NT_SYMBOL_PATH names no server", option->flag),
                     "set it to srv*URL, or give the URL itself");
}

static struct error *take_server(struct symbol_options *options, const struct option_use *option)
{
    if (strcasecmp(option->value, "env") == 0)
        return take_path_servers(options, option);
    const char *url = strcasecmp(option->value, "microsoft") ? option->value : MICROSOFT_SERVER;
    array_push(&options->servers, url);
    if (store_path_is_url(url) && !strpbrk(url, "?#"))
        return NULL;
    return error_add(error_usage("%s takes microsoft, env, or a URL that starts with http:// or "
                                 "https:// and has no ? or #",
                                 option->flag),
                     "a folder or a share goes after --symbols");
}

struct error *symbol_options_take(struct symbol_options *options, const struct option_use *option)
{
    options->use_debuginfod |= option->id == SYMBOL_OPTION_DEBUGINFOD;
    if (option->id == SYMBOL_OPTION_FOLDER)
        return take_folder(options, option);
    return option->id == SYMBOL_OPTION_SERVER ? take_server(options, option) : NULL;
}

struct symbol_search symbol_options_search(struct symbol_options *options)
{
    if (!options->seen)
        options->seen = seen_set_create();
    return (struct symbol_search){.folders = options->folders.items,
                                  .folder_count = options->folders.count,
                                  .use_network = options->use_debuginfod,
                                  .servers = options->servers.items,
                                  .server_count = options->servers.count,
                                  .seen = options->seen};
}

void symbol_options_deinit(struct symbol_options *options)
{
    array_deinit(&options->folders);
    array_deinit(&options->servers);
    seen_set_destroy(options->seen);
    arena_deinit(&options->storage);
}
