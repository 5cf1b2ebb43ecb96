#include "runtime/php/engine.h"

#include "base/compiler.h"

#define KNOWN_VERSIONS "stackout knows PHP 7.4 to 8.5"

/* The same since PHP 7.0, in either word size. */
enum {
    HASH_TABLE_BUCKETS = 16, /* HashTable.arData, in Zend/zend_types.h */
    MODULE_API = 4,          /* zend_module_entry.zend_api, in Zend/zend_modules.h */
};

enum symbol {
    SYMBOL_MODULES,
    SYMBOL_FROM_7_3,
    SYMBOL_SERVER_API,
    SYMBOL_GLOBALS,
    SYMBOL_GLOBALS_OFFSET,
    SYMBOL_IS_EXECUTING,
    SYMBOL_PASS_FUNCTION,
    SYMBOL_EXECUTE,
    SYMBOL_CALL_FUNCTION,
    SYMBOL_RESUME_GENERATOR,
    SYMBOL_SWITCH_FIBER,
    SYMBOL_FRAMELESS_FUNCTIONS,
    SYMBOL_FRAMELESS_HANDLERS,
    SYMBOL_COUNT,
};

static const char *const symbol_names[SYMBOL_COUNT] = {
    [SYMBOL_MODULES] = "module_registry",
    [SYMBOL_FROM_7_3] = "zend_empty_array",
    [SYMBOL_SERVER_API] = "sapi_module",
    [SYMBOL_GLOBALS] = "executor_globals",
    [SYMBOL_GLOBALS_OFFSET] = "executor_globals_offset",
    [SYMBOL_IS_EXECUTING] = "zend_is_executing",
    [SYMBOL_PASS_FUNCTION] = "zend_pass_function",
    [SYMBOL_EXECUTE] = "execute_ex",
    [SYMBOL_CALL_FUNCTION] = "zend_call_function",
    [SYMBOL_RESUME_GENERATOR] = "zend_generator_resume",
    [SYMBOL_SWITCH_FIBER] = "zend_fiber_switch_context",
    [SYMBOL_FRAMELESS_FUNCTIONS] = "zend_flf_functions",
    [SYMBOL_FRAMELESS_HANDLERS] = "zend_flf_handlers",
};

const char *const php_libraries[] = {
    "libphp*.so", "mod_php*.so", "php",     "php7*",  "php8*",      "php-fpm", "php-fpm?.?",
    "php-fpm??",  "php-cgi*",    "zts-php", "lsphp*", "frankenphp", NULL,
};

/* The number that the first extension was built with, or 0 before one is registered. */
static uint32_t read_api(struct live_process *process, uint64_t modules)
{
    uint64_t count_at = modules + HASH_TABLE_BUCKETS + process->word_size;
    if (!live_peek(process, count_at, sizeof(uint32_t)))
        return 0;
    uint64_t first = live_peek_word(process, live_peek_word(process, modules + HASH_TABLE_BUCKETS));
    return first ? (uint32_t)live_peek(process, first + MODULE_API, sizeof(uint32_t)) : 0;
}

static const struct php_layout *find_layout(uint32_t api, uint8_t word_size)
{
    for (const struct php_layout *layout = php_layouts; layout->api; layout++) {
        if (layout->api == api && layout->word_size == word_size)
            return layout;
    }
    return NULL;
}

/* sapi_module_struct starts with its name (main/SAPI.h). */
static bool is_command_line(struct live_process *process, uint64_t server_api)
{
    char name[sizeof("cli")];
    return live_read(process, live_peek_word(process, server_api), name, sizeof(name)) &&
           memcmp(name, "cli", sizeof(name)) == 0;
}

/* zend_is_executing does nothing but read the thread's current frame. */
static struct error *find_thread_globals(struct live_process *process, const uint64_t *symbols,
                                         struct php_engine *engine)
{
    engine->is_thread_safe = true;
    engine->globals = live_peek_word(process, symbols[SYMBOL_GLOBALS_OFFSET]);
    if (engine->globals && process->word_size == 8 &&
        thread_local_find(process, symbols[SYMBOL_IS_EXECUTING], &engine->thread_cache) ==
            THREAD_LOCAL_FOUND)
        return NULL;
    return error_add(error_new("it is a thread-safe build whose threads' state cannot be found"),
                     "use a 64-bit build that is optimised, or one that is not thread-safe");
}

struct error *php_engine_find(struct live_process *process, struct php_engine *engine)
{
    *engine = (struct php_engine){0};
    const char *library = live_find_first_library(process, php_libraries);
    if (!library)
        return NULL;
    uint64_t symbols[SYMBOL_COUNT];
    TRY(live_find_exports(process, library, symbol_names, SYMBOL_COUNT, symbols));
    if (!symbols[SYMBOL_MODULES] || !symbols[SYMBOL_EXECUTE])
        return error_add(error_new("it does not export the symbols of the Zend engine"),
                         "use a build of PHP that can load extensions");
    if (!symbols[SYMBOL_FROM_7_3])
        return error_add(error_new("its version is too old"), KNOWN_VERSIONS);
    uint32_t api = read_api(process, symbols[SYMBOL_MODULES]);
    if (!api)
        return NULL;
    const struct php_layout *layout = find_layout(api, process->word_size);
    if (!layout)
        return error_add(error_new("its version, with the extension API %u, is unknown", api),
                         KNOWN_VERSIONS);
    *engine = (struct php_engine){
        .layout = layout,
        .globals = symbols[SYMBOL_GLOBALS],
        /* A thread-safe build can run a request on each thread. */
        .has_one_request =
            symbols[SYMBOL_GLOBALS] && is_command_line(process, symbols[SYMBOL_SERVER_API]),
        .pass_function = symbols[SYMBOL_PASS_FUNCTION],
        .execute = symbols[SYMBOL_EXECUTE],
        .call_function = symbols[SYMBOL_CALL_FUNCTION],
        .resume_generator = symbols[SYMBOL_RESUME_GENERATOR],
        .switch_fiber = symbols[SYMBOL_SWITCH_FIBER],
        .frameless_functions = symbols[SYMBOL_FRAMELESS_FUNCTIONS],
        .frameless_handlers = symbols[SYMBOL_FRAMELESS_HANDLERS],
    };
    return engine->globals ? NULL : find_thread_globals(process, symbols, engine);
}
