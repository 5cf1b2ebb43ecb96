/* stackout agent: records a target without end. */
#include <inttypes.h>
#include <string.h>

#include "agent/service.h"
#include "cli/commands/commands.h"
#include "cli/commands/record.h"
#include "cli/console.h"
#include "cli/options/engine_option.h"
#include "cli/options/quantity.h"
#include "cli/options/symbol_options.h"
#include "cli/options/target_options.h"
#include "format/seekable_input.h"
#include "os/daemon.h"
#include "os/folder.h"
#include "os/os.h"

#define MINUTE (60 * SECOND)
#define DAY (24 * 60 * MINUTE)

enum {
    DEFAULT_RATE = 99,
    DEFAULT_MAX_SIZE = 1 << 30,
    MIN_SIZE_LIMIT = 16 << 10,
    MIN_WITH_TRIGGER = 512 << 10,
};

enum {
    OPTION_DIR,
    OPTION_INTERVAL,
    OPTION_KEEP,
    OPTION_MAX_SIZE,
    OPTION_RATE,
    OPTION_ENGINE,
    OPTION_MAX_OVERHEAD,
    OPTION_TRIGGER_CPU,
    OPTION_TRIGGER_AFTER,
    OPTION_TRIGGER_DURATION,
    OPTION_TRIGGER_REST,
    OPTION_PUSH,
    OPTION_BACKFILL,
    OPTION_NAME,
    OPTION_LABEL,
    OPTION_TENANT,
    OPTION_USER,
    OPTION_TOKEN_FILE,
    OPTION_PASSWORD_FILE,
    OPTION_CA_FILE,
    OPTION_INSTALL,
    OPTION_UNINSTALL,
    OPTION_AS_SERVICE,
    OPTION_SERVICE_NAME,
};

static const struct option_definition definitions[] = {
    TARGET_OPTION_DEFINITIONS,
    {.help = "Recording:"},
    {OPTION_DIR, 0, "dir", "DIR", "where to keep the recordings", false},
    {OPTION_INTERVAL, 0, "interval", "SECONDS", "the length of each (default 60)", false},
    {OPTION_KEEP, 0, "keep", "TIME", "delete them at this age, such as 12h (default 7d)", false},
    {OPTION_MAX_SIZE, 0, "max-size", "SIZE", "or to stay within this in all (default 1G)", false},
    {OPTION_RATE, 'F', "frequency", "HZ", "samples a second of each busy thread (default 99)",
     false},
    {OPTION_ENGINE, 0, "engine", "NAME", "as for record", false},
    {OPTION_MAX_OVERHEAD, 0, "max-overhead", "PERCENT", "as for record", false},
    {.help = "A detailed recording with waits, in DIR/triggered:"},
    {OPTION_TRIGGER_CPU, 0, "trigger-cpu", "PERCENT",
     "take one when the target uses more than this;\n100 is one CPU", false},
    {OPTION_TRIGGER_AFTER, 0, "trigger-after", "SECONDS", "for this long (default 10)", false},
    {OPTION_TRIGGER_DURATION, 0, "trigger-duration", "SECONDS", "its length (default 30)", false},
    {OPTION_TRIGGER_REST, 0, "trigger-rest", "TIME", "take at most one in this time (default 15m)",
     false},
    {.help = "Pushing to Grafana Pyroscope:"},
    {OPTION_PUSH, 0, "push", "URL", "send each recording to this server", false},
    {OPTION_BACKFILL, 0, "backfill", NULL,
     "also send those that were recorded without --push,\nor were too old for the server", false},
    {OPTION_NAME, 0, "name", "NAME", "the service's name there (default: the target's)", false},
    {OPTION_LABEL, 0, "label", "NAME=VALUE", "a label beside host; may be repeated", true},
    {OPTION_TENANT, 0, "tenant", "ID", "for the header X-Scope-OrgID", false},
    {OPTION_TOKEN_FILE, 0, "token-file", "FILE", "holds a bearer token", false},
    {OPTION_USER, 0, "user", "NAME", "for basic authentication", false},
    {OPTION_PASSWORD_FILE, 0, "password-file", "FILE", "holds that user's password", false},
    {OPTION_CA_FILE, 0, "ca-file", "FILE", "on Linux, trust these authorities for TLS", false},
    {.help = "As a Windows service:"},
    {OPTION_INSTALL, 0, "install", NULL, "install and start it, with the other flags", false},
    {OPTION_UNINSTALL, 0, "uninstall", NULL, "stop and remove it", false},
    {OPTION_SERVICE_NAME, 0, "service-name", "NAME", "its own name (default stackout-agent)",
     false},
    {OPTION_AS_SERVICE, 0, DAEMON_FLAG, NULL, "how Windows starts it", false},
    SYMBOL_OPTION_DEFINITIONS,
};

static const struct command_syntax syntax = {
    .introduction = "Usage: stackout agent TARGET --dir DIR [OPTIONS]\n\n"
                    "Records without end, into one file for each interval. report, view, export\n"
                    "and diff take the folder, with --since and --until.\n",
    .options = definitions,
    .option_count = COUNT_OF(definitions),
    .examples = "Examples:\n"
                "  stackout agent --service shop --dir profiles --trigger-cpu 300\n"
                "  stackout agent --system --dir profiles --push http://pyroscope:4040\n"
                "  stackout report profiles --since 03:00 --until 03:10\n",
};

struct request {
    struct agent_options agent;
    struct symbol_options symbols;
    int action; /* one of the service's options, or 0 */
    const char *service_name;
    ARRAY(const char *) flags; /* those that the installed service gets */
    struct arena storage;
};

static void request_deinit(struct request *request)
{
    array_deinit(&request->agent.target.pids);
    array_deinit(&request->agent.trigger.flags);
    array_deinit(&request->agent.server.labels);
    array_deinit(&request->flags);
    symbol_options_deinit(&request->symbols);
    arena_deinit(&request->storage);
}

/* Takes over the text. */
static const char *keep_string(struct request *request, char *text)
{
    const char *copy = arena_copy(&request->storage, text, strlen(text));
    free(text);
    return copy;
}

static struct error *read_time(const struct option_use *option, uint64_t *time)
{
    /* Read as seconds, either would delete recordings that the user meant to keep. */
    if (option->id == OPTION_KEEP)
        TRY(option_time_with_unit(option, "days", "d", time));
    else if (option->id == OPTION_TRIGGER_REST)
        TRY(option_time_with_unit(option, "minutes", "m", time));
    else
        TRY(option_seconds(option, time));
    return *time < SECOND ? error_usage("%s must be at least 1 s", option->flag) : NULL;
}

static struct error *read_threshold(const struct option_use *option, double *cpus)
{
    struct quantity share;
    if (quantity_parse(option->value, QUANTITY_PERCENTAGE, &share) && share.value &&
        share.value != UINT64_MAX) {
        *cpus = (double)share.value / (100 * QUANTITY_PERCENT);
        return NULL;
    }
    return error_usage("%s takes a percentage of one CPU, such as 80 or 350, not '%s'",
                       option->flag, option->value);
}

static struct error *read_option(const struct option_use *option, struct request *request)
{
    struct agent_options *agent = &request->agent;
    uint64_t *const times[] = {[OPTION_INTERVAL] = &agent->spool.interval,
                               [OPTION_KEEP] = &agent->spool.keep,
                               [OPTION_TRIGGER_AFTER] = &agent->trigger.after,
                               [OPTION_TRIGGER_DURATION] = &agent->trigger.duration,
                               [OPTION_TRIGGER_REST] = &agent->trigger.cooldown};
    const char **const texts[] = {[OPTION_DIR] = &agent->spool.folder,
                                  [OPTION_PUSH] = &agent->server.url,
                                  [OPTION_NAME] = &agent->server.name,
                                  [OPTION_TENANT] = &agent->server.tenant,
                                  [OPTION_USER] = &agent->server.user,
                                  [OPTION_TOKEN_FILE] = &agent->server.token_file,
                                  [OPTION_PASSWORD_FILE] = &agent->server.password_file,
                                  [OPTION_CA_FILE] = &agent->server.ca_file,
                                  [OPTION_SERVICE_NAME] = &request->service_name};
    size_t id = (size_t)option->id;
    if (id < COUNT_OF(times) && times[id])
        return read_time(option, times[id]);
    if (id < COUNT_OF(texts) && texts[id])
        *texts[id] = option->value;
    switch (option->id) {
    case OPTION_MAX_SIZE:
        return option_bytes_with_unit(option, MIN_SIZE_LIMIT, INT64_MAX, &agent->spool.max_bytes);
    case OPTION_RATE:
        return record_read_rate(option, &agent->collect);
    case OPTION_ENGINE:
        return engine_option_read(option, &agent->collect.engine);
    case OPTION_MAX_OVERHEAD:
        return record_read_overhead(option, &agent->collect);
    case OPTION_TRIGGER_CPU:
        return read_threshold(option, &agent->trigger.threshold);
    case OPTION_BACKFILL:
        agent->spool.backfills = true;
        return NULL;
    case OPTION_LABEL:
        array_push(&agent->server.labels, option->value);
        return NULL;
    case OPTION_INSTALL:
    case OPTION_UNINSTALL:
    case OPTION_AS_SERVICE:
        if (request->action)
            return error_usage("give only one of --install and --uninstall");
        request->action = option->id;
        return NULL;
    default:
        return symbol_options_take(&request->symbols, option);
    }
}

static struct error *check_required_flag(const struct option_use *option,
                                         const struct request *request)
{
    int id = option->id;
    if (id > OPTION_PUSH && id <= OPTION_CA_FILE && !request->agent.server.url)
        return error_usage("%s goes with --push", option->flag);
    if (id > OPTION_TRIGGER_CPU && id <= OPTION_TRIGGER_REST && !request->agent.trigger.threshold)
        return error_usage("%s goes with --trigger-cpu", option->flag);
    if (id == OPTION_SERVICE_NAME && !request->action)
        return error_usage("%s goes with --install or --uninstall", option->flag);
    return NULL;
}

/* For the service and the trigger's recorder, which need not start in our working folder. */
static void forward_option(const struct option_use *option, struct request *request)
{
    int id = option->id;
    bool is_path = id == OPTION_DIR || (id >= OPTION_TOKEN_FILE && id <= OPTION_CA_FILE) ||
                   (id == SYMBOL_OPTION_FOLDER && os_is_folder(option->value));
    const char *words[] = {keep_string(request, heap_string(option->flag)),
                           is_path ? keep_string(request, folder_full_path(option->value))
                                   : option->value};
    for (size_t index = 0; index < COUNT_OF(words) && words[index]; index++) {
        if (id != OPTION_INSTALL)
            array_push(&request->flags, words[index]);
        if (id == OPTION_ENGINE || id == OPTION_MAX_OVERHEAD || id > TARGET_OPTION_PID)
            array_push(&request->agent.trigger.flags, words[index]);
    }
}

static struct error *complete(const struct command_line *line, struct request *request)
{
    struct agent_options *agent = &request->agent;
    TRY(target_options_read(line, &agent->target));
    array_each (option, &line->options) {
        TRY(check_required_flag(option, request));
        forward_option(option, request);
    }
    array_each (pid, &agent->target.pids)
        array_push(&agent->trigger.flags,
                   keep_string(request, heap_format("--pid=%" PRIu32, *pid)));
    if (!agent->spool.folder)
        return error_usage("name the folder for the recordings, with --dir");
    if (agent->trigger.threshold && agent->spool.max_bytes < MIN_WITH_TRIGGER)
        return error_usage("with a trigger, --max-size must be at least 512K");
    if (request->action && (agent->target.pids.count || agent->target.command))
        return error_usage("a service outlives a pid or a command: name the target instead");
    char *folder = folder_full_path(agent->spool.folder);
    for (size_t size = strlen(folder); size > 1 && strchr(folder_separators, folder[size - 1]);)
        folder[--size] = 0;
    agent->spool.folder = keep_string(request, folder);
    agent->spool.is_pushed = agent->server.url;
    agent->collect.search = symbol_options_search(&request->symbols);
    agent->collect.search.is_local = true;
    return NULL;
}

static bool is_standard_input(const char *path)
{
    return path && standard_input_is_named(path);
}

/* A secret from there stays in memory. libcurl reads the authorities anew for each request. */
static struct error *read_standard_input(struct request *request)
{
    struct pyroscope_options *server = &request->agent.server;
    bool has_secret = is_standard_input(server->token_file ?: server->password_file);
    bool has_ca_file = is_standard_input(server->ca_file);
    if (has_secret && has_ca_file)
        return error_usage("only one file can be -, which is standard input");
    if (request->action && (has_secret || has_ca_file))
        return error_usage("a service has no standard input: give a file in place of -");
    if (has_secret) {
        CLEANUP(buffer_deinit) struct buffer secret = {0};
        TRY(pyroscope_read_secret("-", &secret));
        server->secret = arena_copy(&request->storage, secret.bytes, secret.size);
    }
    AUTO_FCLOSE FILE *file = NULL;
    AUTO_FREE char *stem = os_temporary_path("stackout-input");
    struct error *error =
        has_ca_file ? seekable_input_open("-", stem, "set TMPDIR to", &file) : NULL;
    return error ? error_wrap(error, "cannot read standard input") : NULL;
}

static struct error *install(const struct request *request)
{
    const char *name = request->service_name;
    AUTO_FREE char *log = heap_format("%s\\" AGENT_SERVICE_LOG, request->agent.spool.folder);
    TRY(agent_service_install(name, request->flags.items, request->flags.count, log));
    console_note("the service %s is installed and running; its log is %s", name, log);
    return NULL;
}

static struct error *uninstall(const char *name)
{
    TRY(daemon_remove(name));
    console_note("the service %s is removed; its recordings stay", name);
    return NULL;
}

struct error *command_agent(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line;
    CLEANUP(request_deinit)
    struct request request = {
        .agent = {.collect = record_defaults(),
                  .spool = {.interval = MINUTE, .keep = 7 * DAY, .max_bytes = DEFAULT_MAX_SIZE},
                  .trigger = {.after = 10 * SECOND,
                              .duration = 30 * SECOND,
                              .cooldown = 15 * MINUTE}},
        .service_name = "stackout-agent",
    };
    request.agent.collect.default_period = SECOND / DEFAULT_RATE;
    TRY(options_parse(&syntax, argc, argv, &line));
    array_each (option, &line.options)
        TRY(read_option(option, &request));
    if (request.action == OPTION_UNINSTALL)
        return uninstall(request.service_name);
    TRY(complete(&line, &request));
    if (request.action == OPTION_AS_SERVICE)
        return agent_service_run(&request.agent);
    TRY(read_standard_input(&request));
    struct log log = {console_log_all};
    if (request.agent.server.url)
        TRY(pyroscope_check(&request.agent.server, &log));
    if (request.action == OPTION_INSTALL)
        return install(&request);
    return agent_run(&request.agent, &log);
}
