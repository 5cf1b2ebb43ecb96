#include "capture/helper_dispatch.h"

#include <string.h>

#include "capture/crash_cleanup.h"

static bool run_if_named(struct helper_program helper, int argc, char **argv, int *exit_code)
{
    int count = argc - 2;
    if (!helper.flag || count < helper.argument_count ||
        (count > helper.argument_count && !helper.takes_more) || strcmp(argv[1], helper.flag) != 0)
        return false;
    *exit_code = helper.main(argv + 2);
    return true;
}

bool helper_dispatch(int argc, char **argv, int *exit_code)
{
    size_t count;
    const struct engine *engines = source_engines(&count);
    for (size_t index = 0; index < count; index++) {
        if (run_if_named(engines[index].helper, argc, argv, exit_code))
            return true;
    }
    return run_if_named(crash_cleanup_helper(), argc, argv, exit_code);
}
