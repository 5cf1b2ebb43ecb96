#include "runtime/dotnet/counters/counters.h"

#include "arch/getter.h"
#include "runtime/pages.h"

/* Exception.GetExceptionCount is an internal call that returns g_exceptionCount: see ecalllist.h
 * and comutilnative.cpp, in dotnet/runtime's src/coreclr/vm. */
#define EXCEPTION_GETTER "GetExceptionCount"

/* ECFunc, in vm/ecall.h, has its flags, its code and its name. The next one's flags follow. */
enum {
    ENTRY_CODE = 1,
    ENTRY_NAME = 2,
    ENTRY_WORDS = 4,
    ENTRY_PATTERN = 1 << ENTRY_CODE | 1 << ENTRY_NAME, /* which of the words are addresses */
};

enum {
    /* More than a process can throw between two polls. */
    MAX_EXCEPTIONS_IN_A_POLL = 1 << 30,
};

static uint64_t find_exception_counter(struct live_process *process,
                                       const struct loaded_image *image)
{
    CLEANUP(buffer_deinit) struct buffer constants = {0};
    CLEANUP(remote_code_deinit) struct remote_code code = remote_code_at(process, 0);
    image_part_read(process, image->constants, &constants);
    uint64_t entry[ENTRY_WORDS] = {0};
    unsigned pattern = 0;
    for (struct cursor rest = cursor_over(constants.bytes, constants.size); rest.left;) {
        memmove(entry, entry + 1, sizeof(entry) - sizeof(*entry));
        uint64_t word = entry[ENTRY_WORDS - 1] = cursor_unsigned(&rest, process->word_size);
        pattern = pattern >> 1 | (unsigned)image_part_holds(image->all, word) << (ENTRY_WORDS - 1);
        if (pattern != ENTRY_PATTERN ||
            strcmp(pages_string(&code.pages, entry[ENTRY_NAME]), EXCEPTION_GETTER) != 0)
            continue;
        uint64_t counter = getter_find_variable(&code.code, entry[ENTRY_CODE]);
        return image_part_holds(image->variables, counter) ? counter : 0;
    }
    return 0;
}

/* How many were thrown since the last call. */
static uint32_t read_exceptions(struct clr_counters *self)
{
    uint32_t count;
    if (!self->exception_counter ||
        !live_read(self->host->process, self->exception_counter, &count, sizeof(count)))
        return 0;
    uint32_t thrown = count - self->exception_count;
    self->exception_count = count;
    return thrown <= MAX_EXCEPTIONS_IN_A_POLL ? thrown : 0;
}

void clr_counters_init_in(struct clr_counters *counters, const struct runtime_host *host,
                          const struct loaded_image *runtime, const struct loaded_image *collector)
{
    *counters = (struct clr_counters){host, .exception_counter =
                                                find_exception_counter(host->process, runtime)};
    read_exceptions(counters);
    gc_pauses_init(&counters->pauses, host, collector->variables);
}

void clr_counters_init(struct clr_counters *counters, const struct runtime_host *host)
{
    static const char *const runtimes[] = {"libcoreclr.so", "coreclr.dll", NULL};
    /* The setting System.GC.Name puts one of these in place of the runtime's own collector. */
    static const char *const collectors[] = {"libclrgc*.so", "clrgc*.dll", NULL};
    struct live_process *process = host->process;
    /* A single-file program holds the runtime. */
    const char *name = live_find_first_library(process, runtimes) ?: live_program_pattern(process);
    struct loaded_image runtime = loaded_image_find(process, name);
    name = live_find_first_library(process, collectors);
    struct loaded_image collector = name ? loaded_image_find(process, name) : runtime;
    clr_counters_init_in(counters, host, &runtime, &collector);
}

void clr_counters_poll(struct clr_counters *counters, bool is_unknown_version, bool is_last)
{
    const struct runtime_host *host = counters->host;
    if (!host)
        return;
    struct event event = {EVENT_EXCEPTIONS, live_now(host->process), host->pid,
                          .exceptions.count = read_exceptions(counters)};
    if (event.exceptions.count && host->events)
        host->events->on_event(host->events, &event);
    gc_pauses_poll(&counters->pauses, is_unknown_version, is_last);
}

void clr_counters_deinit(struct clr_counters *counters)
{
    gc_pauses_deinit(&counters->pauses);
}
