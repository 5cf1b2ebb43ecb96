#include "capture/crash_cleanup.h"

struct crash_cleanup *crash_cleanup_start(struct log *log)
{
    (void)log;
    return NULL;
}

void crash_cleanup_stop(struct crash_cleanup *cleanup)
{
    (void)cleanup;
}

struct helper_program crash_cleanup_helper(void)
{
    return (struct helper_program){0};
}
