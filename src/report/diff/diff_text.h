/* A comparison as text. */
#pragma once

#include "report/diff/diff_report.h"

void diff_text_append(const struct diff_report *report, struct buffer *text);

/* What the table does not say, as sentences that each end a line. */
void diff_text_append_verdict(const struct diff_report *report, struct buffer *text);
