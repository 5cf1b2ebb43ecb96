#include "os/file_limit.h"

/* A process may have sixteen million handles. */
struct error *file_limit_check(void)
{
    return NULL;
}
