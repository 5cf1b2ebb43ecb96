#include "report/views.h"

/* clang-format off */
#define EACH_VIEW(X) \
    X(view_summary) \
    X(view_bottom_up) \
    X(view_top_down) \
    X(view_callers) \
    X(view_modules) \
    X(view_threads) \
    X(view_lines) \
    X(view_shared) \
    X(view_waits) \
    X(view_locks) \
    X(view_io) \
    X(view_gc) \
    X(view_exceptions) \
    X(view_states) \
    X(view_bursts) \
    X(view_events) \
    X(view_calls) \
    X(view_quality) \
    X(view_log)
/* clang-format on */

#define DECLARE(name) extern const struct view name;
#define ADDRESS(name) &(name),

EACH_VIEW(DECLARE)

const struct view *const views[] = {EACH_VIEW(ADDRESS)};
const size_t view_count = COUNT_OF(views);

struct error *views_run(const struct view *view, struct report report, bool has_frames)
{
    struct query *query = report.query;
    report.name = view->name;
    query->needs = view->needs;
    if (query->metric)
        query->needs.other_metrics = query->needs.waits = false;
    TRY(query_read(query));
    if (report.format == TABLE_TEXT && !has_frames && view->hides_system_code &&
        view->hides_system_code(&query->table))
        query->filter.frames = FILTER_FRAMES_USER_PLUS_ONE;
    query->filter.hides_interpreters =
        !has_frames && !view->shows_interpreters && !sample_table_has_calls(&query->table);
    if (!view->shows_no_samples)
        TRY(query_analyse(query));
    return view->show(&report);
}
