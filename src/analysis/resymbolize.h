/* Gives the frames of a recording in memory better names, from debug files that came later. */
#pragma once

#include "recording/reader.h"
#include "symbol/search.h"

/* The search's log gets the files that were rejected, and `outcome` what was
 * named and what is still missing. `search` must not be local. The frames that change are
 * appended to `changed`, unless it is NULL. */
void resymbolize_apply(struct recording *recording, const struct symbol_search *search,
                       struct log *outcome, frame_numbers *changed);
