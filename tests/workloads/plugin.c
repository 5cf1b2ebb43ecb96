/* A library, built several times over. WORK names its busy function and PADDING sizes a frame, so
 * that one build's names and unwind rules are both wrong for another. */
#include "workload.h"

#ifndef WORK
#define WORK plugin_work
#define PADDING 256
#endif

void plugin_run(unsigned long rounds);

static FRAME void WORK(unsigned long rounds)
{
    char padding[PADDING];
    ESCAPE(padding);
    BURN(rounds);
}

void plugin_run(unsigned long rounds)
{
    WORK(rounds);
}
