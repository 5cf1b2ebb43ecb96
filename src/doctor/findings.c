#include "doctor/findings.h"

#include "base/buffer.h"

void findings_add(struct findings *findings, enum finding_verdict verdict, const char *subject,
                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct finding finding = {verdict, subject, heap_format_list(format, arguments), NULL};
    va_end(arguments);
    array_push(&findings->list, finding);
}

void findings_advise(struct findings *findings, const char *remedy)
{
    findings->list.items[findings->list.count - 1].remedy = heap_string(remedy);
}

void findings_add_error(struct findings *findings, const char *subject, const struct error *error,
                        size_t first)
{
    size_t end = MAX(error->lines.count - 1, first + 1);
    CLEANUP(buffer_deinit) struct buffer cause = {0};
    for (size_t index = first; index < end; index++)
        buffer_format(&cause, "%s%s", cause.size ? "; " : "", error->lines.items[index]);
    findings_add(findings, FINDING_BAD, subject, "%s", buffer_string(&cause));
    if (end < error->lines.count)
        findings_advise(findings, error->lines.items[end]);
}

bool findings_have_bad(const struct findings *findings)
{
    array_each (finding, &findings->list) {
        if (finding->verdict == FINDING_BAD)
            return true;
    }
    return false;
}

void findings_deinit(struct findings *findings)
{
    array_each (finding, &findings->list) {
        free(finding->text);
        free(finding->remedy);
    }
    array_deinit(&findings->list);
}
