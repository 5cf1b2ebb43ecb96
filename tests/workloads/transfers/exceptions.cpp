// Throws through frames with destructors. With an argument it goes on doing so, and otherwise it is
// to be single-stepped, apart from warm_up. Meanwhile it handles SIGUSR1.
#include <alloca.h>

#include "../workload.h"

struct Guard {
    __attribute__((always_inline)) ~Guard()
    {
        spin(1);
    }
};

static FRAME void on_signal(int)
{
}

static FRAME void thrower()
{
    throw 1;
}

static FRAME void cleaner([[maybe_unused]] size_t size)
{
    Guard guard;
#ifdef DYNAMIC
    ESCAPE(alloca(size));
#endif
    thrower();
}

static FRAME void catcher()
{
    try {
        cleaner(40);
    } catch (int) {
        spin(1);
    }
}

// The first throw binds symbols and fills caches.
extern "C" FRAME void warm_up()
{
    catcher();
}

int main(int count, char **)
{
    warm_up();
    CHECK(signal(SIGUSR1, on_signal) != SIG_ERR);
    if (count > 1)
        workload_ready();
    do /* NOLINT(bugprone-infinite-loop) */
        catcher();
    while (count > 1);
    _exit(0);
}
