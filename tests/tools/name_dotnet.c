/* Names addresses in a running .NET process, as if they were being sampled.
 *
 * Usage: name_dotnet PID. Each line of input has an address, and the offset and the path that are
 * mapped there. Each line of output has the function, the module and the kind, or else the cause.
 */
#include <string.h>

#include "base/intern.h"
#include "os/os.h"
#include "print_name.h"
#include "runtime/dotnet/dotnet.h"

enum {
    MAX_BATCHES = 50,
};

struct frame_sample {
    struct module module;
    struct code_site site;
    uint64_t token;
};

typedef ARRAY(struct frame_sample) sample_list;

static void read_samples(struct intern_table *paths, sample_list *samples)
{
    for (char line[4096]; fgets(line, sizeof(line), stdin);) {
        char *rest;
        struct frame_sample sample = {.module.kind = MODULE_JIT,
                                      .site.address = strtoull(line, &rest, 16)};
        sample.site.offset = strtoull(rest, &rest, 16);
        rest[strcspn(rest, "\r\n")] = '\0';
        sample.module.path = intern_get(paths, intern_string(paths, rest));
        array_push(samples, sample);
    }
}

/* Whether all have names. Code that may be freed can need many batches. */
static bool run_batch(struct runtime *runtime, struct jit_symbols *symbols,
                      const sample_list *samples)
{
    bool are_named = true;
    runtime->enter(runtime, os_monotonic_time());
    array_each (sample, samples) {
        sample->site.module = &sample->module;
        runtime->claim(runtime, &sample->site, &sample->token);
        struct frame_name name;
        jit_symbols_look_up(symbols, sample->token, &name);
        are_named &= name.count > 0;
    }
    runtime->poll(runtime);
    return are_named;
}

static void print_sample(struct jit_symbols *symbols, const struct frame_sample *sample)
{
    struct frame_name name;
    jit_symbols_look_up(symbols, sample->token, &name);
    printf("%s", name.count ? name.locations->function : unnamed_cause_key(name.cause));
    if (name.count) {
        print_field(name.locations->module);
        print_field(code_kind_key(name.kind));
    }
    putchar('\n');
}

int main(int count, char **arguments)
{
    struct runtime_host host = {.description = "it", .log = &(struct log){write_log}};
    struct error *error =
        live_open((uint32_t)strtoul(arguments[count - 1], NULL, 10), &host.process);
    if (error) {
        log_failure(host.log, error);
        return 1;
    }
    CLEANUP(intern_deinit) struct intern_table paths = {0};
    AUTO_ARRAY sample_list samples = {0};
    read_samples(&paths, &samples);
    host.names = jit_symbols_create();
    struct runtime *runtime = dotnet_create(&host);
    for (int batch = 0; batch < MAX_BATCHES && !run_batch(runtime, host.names, &samples); batch++)
        os_sleep(50 * MILLISECOND);
    runtime->finish(runtime);
    array_each (sample, &samples)
        print_sample(host.names, sample);
    runtime->walker.destroy(&runtime->walker);
    jit_symbols_destroy(host.names);
    live_close(host.process);
    return 0;
}
