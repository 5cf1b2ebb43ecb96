#include "runtime/php/opcache.h"

struct opcache opcache_find(struct live_process *process)
{
    (void)process;
    return (struct opcache){0};
}
