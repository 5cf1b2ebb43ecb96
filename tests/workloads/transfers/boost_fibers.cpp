// Two fibers of Boost.Context take turns with the thread. With an argument they go on doing so, and
// otherwise they finish, to be single-stepped.
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "../workload.h"

using boost::context::fiber;

static FRAME void take_turn(fiber &other)
{
    spin(2);
    other = std::move(other).resume();
}

static FRAME fiber start_fiber(bool goes_on)
{
    auto body = [goes_on](fiber &&thread) {
        do /* NOLINT(bugprone-infinite-loop) */
            take_turn(thread);
        while (goes_on);
        return std::move(thread);
    };
    return {std::allocator_arg, boost::context::protected_fixedsize_stack(1 << 14), body};
}

int main(int count, char **)
{
    fiber first = start_fiber(count > 1);
    fiber second = start_fiber(count > 1);
    if (count > 1)
        workload_ready();
    while (second) {
        take_turn(first);
        take_turn(second);
    }
    _exit(0);
}
