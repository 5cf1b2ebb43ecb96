/* The rules, limits and wording that the page needs in order to show a report's results under its
 * own filters. Each comes from the code that the reports use, so ui/ holds no copy of any.
 * ui/data/judgements.ts declares the same fields. */
#pragma once

#include "analysis/waits/waits.h"
#include "export/page/names.h"

/* Adds the member "judgements" to the open JSON object. It adds strings to `names`, so call it
 * before page_names_finish. `waits` is zeroed if there are none. */
void page_judgements_write(struct page_names *names, const struct waits *waits, struct json *json);
