#include "vtune/traits.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"

#define UNKNOWN "[Unknown]"

static const char *const titles[TRAIT_COUNT] = {
    [TRAIT_FUNCTION] = "Function",
    [TRAIT_FULL_FUNCTION] = "Function (Full)",
    [TRAIT_MODULE] = "Module",
    [TRAIT_MODULE_PATH] = "Module Path",
    [TRAIT_FUNCTION_FILE] = "Source File",
    [TRAIT_START] = "Start Address",
    [TRAIT_FILE] = "Source File",
    [TRAIT_FILE_PATH] = "Source File Path",
    [TRAIT_LINE] = "Source Line",
    [TRAIT_PROCESS] = "Process",
    [TRAIT_PID] = "PID",
    [TRAIT_THREAD] = "Thread",
    [TRAIT_TID] = "TID",
    [TRAIT_OBJECT] = "Sync Object",
};

static const struct grouping groupings[] = {
    {"function",
     {TRAIT_FUNCTION},
     {TRAIT_MODULE, TRAIT_FULL_FUNCTION, TRAIT_FUNCTION_FILE, TRAIT_START}},
    {"function-only", {TRAIT_FUNCTION}, {TRAIT_NONE}},
    {"source-function", {TRAIT_FUNCTION}, {TRAIT_FULL_FUNCTION, TRAIT_FUNCTION_FILE}},
    {"module", {TRAIT_MODULE}, {TRAIT_MODULE_PATH}},
    {"module-path", {TRAIT_MODULE_PATH}, {TRAIT_NONE}},
    {"source-file", {TRAIT_FILE}, {TRAIT_FILE_PATH}},
    {"source-file-path", {TRAIT_FILE_PATH}, {TRAIT_NONE}},
    {"source-line", {TRAIT_FILE, TRAIT_LINE}, {TRAIT_FILE_PATH}},
    {"process", {TRAIT_PROCESS}, {TRAIT_PID}},
    {"process-id", {TRAIT_PID}, {TRAIT_NONE}},
    {"thread", {TRAIT_THREAD}, {TRAIT_PID, TRAIT_TID}},
    {"thread-id", {TRAIT_TID}, {TRAIT_NONE}},
    {"sync-obj", {TRAIT_OBJECT}, {TRAIT_NONE}},
};

const struct grouping *grouping_of_functions(void)
{
    return &groupings[0];
}

struct error *grouping_find(const char *flag, const char *name, const struct grouping **grouping)
{
    struct suggestion suggestion = {.typed = name};
    for (*grouping = groupings; *grouping < groupings + COUNT_OF(groupings); ++*grouping) {
        const enum trait *keys = (*grouping)->keys;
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

const char *trait_title(enum trait trait)
{
    return titles[trait];
}

struct sheet_column *trait_add_column(struct sheet *sheet, enum trait trait)
{
    bool is_numeral =
        trait == TRAIT_START || trait == TRAIT_LINE || trait == TRAIT_PID || trait == TRAIT_TID;
    return sheet_add_column(sheet, is_numeral ? SHEET_NUMERAL : SHEET_TEXT, "%s", titles[trait]);
}

static struct sheet_cell known(const char *text)
{
    return (struct sheet_cell){.text = text && *text ? text : UNKNOWN};
}

/* A recording may come from either system. */
static struct sheet_cell file_name(const char *path)
{
    for (const char *slash; path && (slash = strpbrk(path, "/\\"));)
        path = slash + 1;
    return known(path);
}

static struct sheet_cell numeral(uint64_t number, bool is_address, struct buffer *scratch)
{
    buffer_format(scratch, is_address && number ? "0x%" PRIx64 : "%" PRIu64, number);
    return (struct sheet_cell){buffer_string(scratch), .number = (double)number};
}

struct sheet_cell trait_of(const struct dataset *dataset, const struct fact *fact, enum trait trait,
                           struct buffer *scratch)
{
    const struct profile *profile = &dataset->input->profile;
    uint32_t number = dataset->tree.calls.items[fact->call].function;
    const struct function *function = &profile->catalog.functions.items[number];
    const struct thread *thread = &profile->recording->threads.items[fact->entry.thread];
    const struct location *location = fact->location ?: &(struct location){0};
    scratch->size = 0;
    switch (trait) {
    case TRAIT_MODULE:
        return known(function->module->name);
    case TRAIT_MODULE_PATH:
        return known(function->module->path);
    case TRAIT_FUNCTION_FILE:
        return file_name(dataset->homes[number].file);
    case TRAIT_START:
        return numeral(dataset->homes[number].start, true, scratch);
    case TRAIT_FILE:
        return file_name(location->file);
    case TRAIT_FILE_PATH:
        return known(location->file);
    case TRAIT_LINE:
        return location->line ? numeral(location->line, false, scratch) : known(NULL);
    case TRAIT_PROCESS:
        return known(thread->process_name);
    case TRAIT_PID:
        return numeral(thread->pid, false, scratch);
    case TRAIT_THREAD:
        buffer_format(scratch, "%s (TID: %" PRIu32 ")", *thread->name ? thread->name : "Thread",
                      thread->tid);
        return known(buffer_string(scratch));
    case TRAIT_TID:
        return numeral(thread->tid, false, scratch);
    case TRAIT_OBJECT:
        return known(fact->object);
    default:
        return known(fact->call ? function->name : "Total");
    }
}

struct sheet_cell trait_of_call(const struct dataset *dataset, uint32_t call, enum trait trait,
                                struct sheet *sheet)
{
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    struct sheet_cell cell = trait_of(dataset, &(struct fact){.call = call}, trait, &scratch);
    if (scratch.size)
        cell.text = sheet_format(sheet, "%s", cell.text);
    return cell;
}
