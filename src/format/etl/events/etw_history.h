/* Rewrites the facts of a whole trace with hindsight. */
#pragma once

#include "format/etl/events/etw_facts.h"

/* What a rundown or an ending is the first to mention is moved back to when it can have begun: the
 * start of its process, or the end of whatever had its id or its addresses before. Where that end
 * is missing, neither of the two is assumed in between. Repeats are dropped. So are the ends of
 * processes and threads, which run on in the kernel for a while. */
void etw_history_rewrite(struct etw_facts *facts);
