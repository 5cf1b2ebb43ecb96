/* The list of views, and running one. */
#pragma once

#include "report/view.h"

/* In the order of the help. The first is the default. */
extern const struct view *const views[];
extern const size_t view_count;

/* `stackout dump` shows this one. */
extern const struct view view_states;

/* Runs the report's query for the view, and shows it. `has_frames` says that the user chose which
 * frames to show. */
MUST_CHECK struct error *views_run(const struct view *view, struct report report, bool has_frames);
