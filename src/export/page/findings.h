/* What the text summary opens with, as data: its findings, and its table of the user's code. Both
 * describe all that passes the command line's filters. ui/data/findings.ts declares the fields. */
#pragma once

#include "export/page/names.h"
#include "report/query.h"

/* Adds the members "findings", "noFault" and "userCode" to the open JSON object. The query has the
 * summary's needs, and still has its call tree. */
void page_findings_write(struct page_names *names, struct query *query, struct json *json);
