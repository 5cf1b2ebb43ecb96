#include "doctor/checks.h"

#include "base/buffer.h"

void checks_add(struct checks *checks, enum check_status status, const char *subject,
                const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct check check = {status, subject, heap_format_list(format, arguments), NULL};
    va_end(arguments);
    array_push(&checks->list, check);
}

void checks_add_remedy(struct checks *checks, const char *remedy)
{
    checks->list.items[checks->list.count - 1].remedy = heap_string(remedy);
}

void checks_add_error(struct checks *checks, const char *subject, const struct error *error,
                      size_t first)
{
    size_t end = MAX(error->lines.count - 1, first + 1);
    CLEANUP(buffer_deinit) struct buffer cause = {0};
    for (size_t index = first; index < end; index++)
        buffer_format(&cause, "%s%s", cause.size ? "; " : "", error->lines.items[index]);
    checks_add(checks, CHECK_FAILED, subject, "%s", buffer_string(&cause));
    if (end < error->lines.count)
        checks_add_remedy(checks, error->lines.items[end]);
}

bool checks_have_failure(const struct checks *checks)
{
    array_each (check, &checks->list) {
        if (check->status == CHECK_FAILED)
            return true;
    }
    return false;
}

void checks_deinit(struct checks *checks)
{
    array_each (check, &checks->list) {
        free(check->text);
        free(check->remedy);
    }
    array_deinit(&checks->list);
}
