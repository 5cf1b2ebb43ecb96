#include "cli/options/target_options.h"

#include <string.h>

#include "base/shell.h"
#include "base/wording.h"

/* pidof separates with spaces, pgrep with newlines, and people with commas. */
static struct error *add_pids(const struct option_use *option, id_list *pids)
{
    static const char separators[] = ", \t\r\n";
    size_t before = pids->count;
    for (const char *next = option->value + strspn(option->value, separators); *next;
         next += strspn(next, separators)) {
        size_t length = strcspn(next, separators);
        AUTO_FREE char *word = heap_format("%.*s", (int)length, next);
        struct option_use part = *option;
        part.value = word;
        uint64_t pid;
        struct error *error = option_integer(&part, 1, INT32_MAX, &pid);
        if (error && !strchr("-0123456789", *word)) {
            AUTO_FREE char *name = shell_quote(word, "NAME");
            return error_add(error, "for a process's name, use --process %s", name);
        }
        TRY(error);
        array_push(pids, (uint32_t)pid);
        next += length;
    }
    return pids->count > before ? NULL : error_usage("%s needs a process id", option->flag);
}

/* `-p $(pidof nginx)` leaves all but the first pid as operands. */
static struct error *read_operands(const struct command_line *line, struct target_request *request)
{
    array_each (operand, &line->operands) {
        if (request->pids.count && strspn(*operand, "0123456789") == strlen(*operand)) {
            TRY(add_pids(&(struct option_use){.flag = "-p", .value = *operand}, &request->pids));
            continue;
        }
        struct error *error = error_usage("unexpected argument: %s", *operand);
        return error_add(error,
                         "a process id goes after -p, a name after --process, a command after --");
    }
    return NULL;
}

static struct error *choose(struct target_request *request, enum target_kind kind, const char *flag,
                            const char **chosen_by)
{
    if (*chosen_by && request->kind != kind)
        return error_add(error_usage("%s and %s are two targets", *chosen_by, flag), "%s",
                         wording_targets);
    request->kind = kind;
    *chosen_by = flag;
    return NULL;
}

struct error *target_options_read(const struct command_line *line, struct target_request *request)
{
    static const enum target_kind kinds[] = {TARGET_PIDS,   TARGET_NAME,     TARGET_SERVICE,
                                             TARGET_CGROUP, TARGET_APP_POOL, TARGET_SYSTEM};
    *request = (struct target_request){.with_children = true};
    const char *chosen_by = NULL;
    array_each (option, &line->options) {
        if (option->id == TARGET_OPTION_NO_CHILDREN)
            request->with_children = false;
        if (option->id < TARGET_OPTION_PID || option->id > TARGET_OPTION_SYSTEM)
            continue;
        TRY(choose(request, kinds[option->id - TARGET_OPTION_PID], option->flag, &chosen_by));
        if (request->kind == TARGET_PIDS)
            TRY(add_pids(option, &request->pids));
        else
            request->name = option->value;
    }
    if (line->after_dashes && *line->after_dashes) {
        TRY(choose(request, TARGET_COMMAND, "-- COMMAND", &chosen_by));
        request->command = line->after_dashes;
    }
    TRY(read_operands(line, request));
    if (!chosen_by)
        return error_add(error_usage("there is no target to profile"), "%s", wording_targets);
    if (!request->with_children &&
        (request->kind == TARGET_SERVICE || request->kind == TARGET_CGROUP ||
         request->kind == TARGET_SYSTEM))
        return error_usage("--no-children does not go with %s, which means all its processes",
                           chosen_by);
    return NULL;
}
