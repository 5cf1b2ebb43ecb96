/* Recognises a Ruby by what it exports, which stripping leaves. */
#include <stdlib.h>

#include "runtime/ruby/ruby.h"

#define NATIVE_ONLY "only its native frames are shown"

enum export {
    EXPORT_VERSION,
    EXPORT_READS_CONTEXT,
    EXPORT_LANDMARK,
    EXPORT_COUNT,
};

static const char *const export_names[EXPORT_COUNT] = {"ruby_version", "rb_current_receiver",
                                                       "rb_cObject"};

const char *const ruby_libraries[] = {"*-ruby*.dll", "libruby*.so*", "ruby", "ruby?.?", NULL};

static struct error *find_layout(const char *release, const struct ruby_layout **found)
{
    char *rest;
    unsigned long major = strtoul(release, &rest, 10);
    unsigned long minor = *rest == '.' ? strtoul(rest + 1, &rest, 10) : 0;
    unsigned long patch = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;
    const struct ruby_layout *layout = ruby_layouts;
    for (; layout->version; layout++) {
        if (layout->version / 100 == major && layout->version % 100 == minor &&
            layout->first_patch <= patch)
            *found = layout;
    }
    if (*found)
        return NULL;
    unsigned first = ruby_layouts->version, last = layout[-1].version;
    bool is_newer = major * 100 + minor > last;
    return error_add(error_new("it is Ruby %s, and stackout knows %u.%u to %u.%u", release,
                               first / 100, first % 100, last / 100, last % 100),
                     NATIVE_ONLY "; %s", is_newer ? "update stackout" : "use a later Ruby");
}

struct error *ruby_attach(const struct runtime_host *host, struct runtime **runtime)
{
    struct live_process *process = host->process;
    const char *binary = live_find_first_library(process, ruby_libraries);
    if (!binary)
        return NULL;
    if (process->word_size != RUBY_WORD || binary == ruby_libraries[0])
        return error_add(error_new("stackout reads only a 64-bit Ruby on Linux"), NATIVE_ONLY);
    uint64_t exports[EXPORT_COUNT];
    TRY(live_find_exports(process, binary, export_names, EXPORT_COUNT, exports));
    char release[16] = "";
    /* The program may be one that has yet to load the library. */
    if (!exports[EXPORT_VERSION] ||
        !live_read(process, exports[EXPORT_VERSION], release, sizeof(release) - 1))
        return NULL;
    struct ruby_binary found = {.function = exports[EXPORT_READS_CONTEXT],
                                .landmark = exports[EXPORT_LANDMARK]};
    TRY(find_layout(release, &found.layout));
    enum thread_local_search search =
        thread_local_find(process, exports[EXPORT_READS_CONTEXT], &found.context);
    if (search == THREAD_LOCAL_NOT_LOADED)
        return error_add(
            error_new("this build of Ruby %s keeps its threads' state in an unknown way", release),
            NATIVE_ONLY "; build it with optimisation and thread-local storage");
    if (search == THREAD_LOCAL_NOT_LINKED)
        return NULL;
    log_info(host->log, "%s runs Ruby %s", host->description, release);
    *runtime = ruby_create(host, &found);
    return NULL;
}
