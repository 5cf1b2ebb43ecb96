/* Findings as the commands print them. */
#pragma once

#include "base/json.h"
#include "report/findings/findings.h"

/* A paragraph for each finding, wrapped to `width`. With `has_evidence`, each ends with the command
 * that shows its evidence. */
void findings_append_text(const struct findings *findings, size_t width, bool has_evidence,
                          struct buffer *text);

/* The array `findings`, into an object that is open. */
void findings_append_json(const struct findings *findings, bool has_evidence, struct json *json);
