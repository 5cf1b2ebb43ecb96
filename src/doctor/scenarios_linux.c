#include "doctor/scenarios.h"

const struct scenario *scenarios_list(size_t *count)
{
    *count = 0;
    return NULL;
}

struct error *scenarios_run_work(const char *name, const char *argument)
{
    (void)argument;
    return error_usage("unexpected argument '%s'", name);
}
