#include "process/windows/app_pool.h"

#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "os/windows/security.h"
#include "process/windows/iis_config.h"
#include "process/windows/refusal.h"
#include "process/windows/service.h"

/* IIS allows neither quotes nor backslashes in a pool's name, so no escape matters. */
static char *take_word(const char **line)
{
    struct buffer word = {0};
    const char *next = *line + strspn(*line, " \t");
    for (bool is_quoted = false; *next && (is_quoted || !strchr(" \t", *next)); next++) {
        if (*next == '"')
            is_quoted = !is_quoted;
        else
            buffer_append_byte(&word, (uint8_t)*next);
    }
    *line = next;
    return buffer_string(&word);
}

char *app_pool_of(const char *command_line)
{
    while (*command_line) {
        AUTO_FREE char *word = take_word(&command_line);
        if (*command_line && api_same_name(word, "-ap"))
            return take_word(&command_line);
    }
    return NULL;
}

static struct error *read_config(const char *name, struct iis_config *config)
{
    AUTO_FREE char *redirection = api_system_path("inetsrv\\config\\redirection.config");
    AUTO_FREE char *path = api_system_path("inetsrv\\config\\applicationHost.config");
    error_free(iis_config_read(config, redirection));
    struct error *error = iis_config_read(config, path);
    if (!error)
        return NULL;
    bool is_absent = error->code == ENOENT;
    bool needs_elevation = error->code == EACCES && !security_is_elevated();
    AUTO_FREE char *step = error_flatten(error);
    error_free(error);
    error = error_new("cannot attach to app pool %s: %s", name,
                      is_absent         ? "IIS is not installed, and no worker of that pool runs"
                      : needs_elevation ? "stackout is not elevated"
                                        : "it has no worker, and IIS's pools cannot be read");
    error_add(error, "%s: %s", path, step);
    return error_add(error, needs_elevation ? REFUSAL_ELEVATE : REFUSAL_SEE_PS);
}

static struct error *unknown_pool(const char *name, const struct iis_config *config)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    array_each (pool, &config->pools)
        buffer_format(&names, "%s%s", names.size ? ", " : "", pool->name);
    struct error *error = error_new("cannot attach to app pool %s: there is no such pool", name);
    error_add(error, "applicationHost.config lists %s",
              names.size ? buffer_string(&names) : "none");
    return error_add(error, "give a pool's name, not a site's; see the workers with: stackout ps");
}

struct error *app_pool_check_idle(const char *name, char **notice)
{
    CLEANUP(iis_config_deinit) struct iis_config config = {0};
    TRY(read_config(name, &config));
    const struct iis_pool *found = NULL;
    array_each (pool, &config.pools) {
        if (api_same_name(pool->name, name))
            found = pool;
    }
    if (!found && !config.is_redirected)
        return unknown_pool(name, &config);
    if (service_is_stopped("WAS")) {
        struct error *error = error_new("cannot attach to app pool %s: IIS is stopped", name);
        error_add(error, "the service that starts its workers, WAS, is not running");
        return error_add(error, "start it with: net start W3SVC");
    }
    *notice = heap_format(
        "app pool %s has no worker%s", name,
        !found ? ", and IIS's shared configuration was not checked for that name; waiting for one"
        : found->auto_starts
            ? "; waiting for a request to start one"
            : " and seems to be stopped (autoStart is false); waiting for it to be started");
    return NULL;
}
