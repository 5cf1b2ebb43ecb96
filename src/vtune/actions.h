/* The actions, one file each. */
#pragma once

#include "vtune/grammar.h"

struct error *vtune_collect(const struct vtune_line *line);
struct error *vtune_command(const struct vtune_line *line);
struct error *vtune_report(const struct vtune_line *line);
struct error *vtune_help(const struct vtune_line *line);

/* The summary that ends a collection. */
MUST_CHECK struct error *vtune_report_summary_of(const char *folder);
