/* Waits for its test, then loads builds of plugin.c. Usage: loader FIRST [SECOND [many-mappings]].
 * One library stays loaded. Two take turns, and it says "same address" once they have shared one.
 * With many mappings, which are slow to list, the turns are long. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "workload.h"

static FRAME void *use(const char *path, unsigned long rounds)
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    void (*run)(unsigned long) = (void (*)(unsigned long))dlsym(library, "plugin_run");
    CHECK(run);
    run(rounds);
    CHECK(dlclose(library) == 0);
    return (void *)run;
}

static FRAME void *use_first(const char *path, unsigned long rounds)
{
    return use(path, rounds);
}

static FRAME void *use_second(const char *path, unsigned long rounds)
{
    return use(path, rounds);
}

int main(int count, char **arguments)
{
    CHECK(count > 1);
    bool has_many = count > 3;
    unsigned long turn = (has_many ? 200UL : 4UL) * MILLISECOND;
    for (int index = 0; has_many && index < 3000; index++)
        CHECK(mmap(NULL, 1, index % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                   0) != MAP_FAILED);
    workload_ready();
    workload_wait();
    if (count == 2)
        use_first(arguments[1], -1UL);
    for (bool said = false;;) {
        void *first = use_first(arguments[1], turn);
        void *second = use_second(arguments[2], turn);
        if (first == second && !said) {
            workload_say("same address");
            said = true;
        }
    }
}
