#include "vtune/fields.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "symbol/pe/store/store_path.h"

#define UNKNOWN "[Unknown]"

static const char *const titles[FIELD_COUNT] = {
    [FIELD_FUNCTION] = "Function",
    [FIELD_FULL_FUNCTION] = "Function (Full)",
    [FIELD_MODULE] = "Module",
    [FIELD_MODULE_PATH] = "Module Path",
    [FIELD_FUNCTION_FILE] = "Source File",
    [FIELD_START] = "Start Address",
    [FIELD_FILE] = "Source File",
    [FIELD_FILE_PATH] = "Source File Path",
    [FIELD_LINE] = "Source Line",
    [FIELD_PROCESS] = "Process",
    [FIELD_PID] = "PID",
    [FIELD_THREAD] = "Thread",
    [FIELD_TID] = "TID",
    [FIELD_OBJECT] = "Sync Object",
};

static const struct grouping groupings[] = {
    {"function",
     {FIELD_FUNCTION},
     {FIELD_MODULE, FIELD_FULL_FUNCTION, FIELD_FUNCTION_FILE, FIELD_START}},
    {"function-only", {FIELD_FUNCTION}, {FIELD_NONE}},
    {"source-function", {FIELD_FUNCTION}, {FIELD_FULL_FUNCTION, FIELD_FUNCTION_FILE}},
    {"module", {FIELD_MODULE}, {FIELD_MODULE_PATH}},
    {"module-path", {FIELD_MODULE_PATH}, {FIELD_NONE}},
    {"source-file", {FIELD_FILE}, {FIELD_FILE_PATH}},
    {"source-file-path", {FIELD_FILE_PATH}, {FIELD_NONE}},
    {"source-line", {FIELD_FILE, FIELD_LINE}, {FIELD_FILE_PATH}},
    {"process", {FIELD_PROCESS}, {FIELD_PID}},
    {"process-id", {FIELD_PID}, {FIELD_NONE}},
    {"thread", {FIELD_THREAD}, {FIELD_PID, FIELD_TID}},
    {"thread-id", {FIELD_TID}, {FIELD_NONE}},
    {"sync-obj", {FIELD_OBJECT}, {FIELD_NONE}},
};

const struct grouping *grouping_of_functions(void)
{
    return &groupings[0];
}

struct error *grouping_find(const char *flag, const char *name, const struct grouping **grouping)
{
    struct suggestion suggestion = {.typed = name};
    for (*grouping = groupings; *grouping < groupings + COUNT_OF(groupings); ++*grouping) {
        const enum field *keys = (*grouping)->keys;
        if (strcasecmp(name, (*grouping)->name) == 0 ||
            strcasecmp(name, titles[keys[1] ?: keys[0]]) == 0)
            return NULL;
        suggestion_offer(&suggestion, (*grouping)->name);
    }
    const char *nearest = strstr(name, "stack")                         ? "-report callstacks"
                          : strstr(name, "cpu") || strstr(name, "core") ? "thread"
                                                                        : "function";
    return error_add(error_usage("%s %s is not supported", flag, name),
                     "the nearest is %s; %s=? lists them all", suggestion.best ?: nearest, flag);
}

void grouping_list(struct buffer *text)
{
    for (size_t index = 0; index < COUNT_OF(groupings); index++)
        buffer_format(text, "%s\n", groupings[index].name);
}

const char *field_title(enum field field)
{
    return titles[field];
}

static struct field_value known(const char *text)
{
    return (struct field_value){.text = text && *text ? text : UNKNOWN};
}

/* A recording may come from either system. */
static struct field_value file_name(const char *path)
{
    return known(path ? store_path_name(path) : NULL);
}

static struct field_value numeral(uint64_t number, bool is_address, struct buffer *scratch)
{
    buffer_format(scratch, is_address && number ? "0x%" PRIx64 : "%" PRIu64, number);
    return (struct field_value){buffer_string(scratch), number};
}

struct field_value field_of(const struct dataset *dataset, const struct measurement *measurement,
                            enum field field, struct buffer *scratch)
{
    const struct profile *profile = &dataset->query->profile;
    uint32_t number = profile->tree.calls.items[measurement->call].function;
    const struct function *function = &profile->catalog.functions.items[number];
    const struct thread *thread = &profile->recording->threads.items[measurement->group.thread];
    const struct location *location = measurement->location ?: &(struct location){0};
    scratch->size = 0;
    switch (field) {
    case FIELD_MODULE:
        return known(function->module->name);
    case FIELD_MODULE_PATH:
        return known(function->module->path);
    case FIELD_FUNCTION_FILE:
        return file_name(dataset->origins[number].file);
    case FIELD_START:
        return numeral(dataset->origins[number].start, true, scratch);
    case FIELD_FILE:
        return file_name(location->file);
    case FIELD_FILE_PATH:
        return known(location->file);
    case FIELD_LINE:
        return location->line ? numeral(location->line, false, scratch) : known(NULL);
    case FIELD_PROCESS:
        return known(thread->process_name);
    case FIELD_PID:
        return numeral(thread->pid, false, scratch);
    case FIELD_THREAD:
        buffer_format(scratch, "%s (TID: %" PRIu32 ")", *thread->name ? thread->name : "Thread",
                      thread->tid);
        return known(buffer_string(scratch));
    case FIELD_TID:
        return numeral(thread->tid, false, scratch);
    case FIELD_OBJECT:
        return known(measurement->object);
    default:
        return known(measurement->call ? function->name : "Total");
    }
}

void field_add_cell(struct table *table, const struct dataset *dataset,
                    const struct measurement *measurement, enum field field)
{
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    struct field_value value = field_of(dataset, measurement, field, &scratch);
    if (field == FIELD_START || field == FIELD_LINE || field == FIELD_PID || field == FIELD_TID)
        table_add_label(table, value.text, (double)value.number);
    else
        table_add_text(table, value.text);
}
