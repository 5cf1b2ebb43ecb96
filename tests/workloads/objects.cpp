// Runs briefly through what C++ adds to C, to be single-stepped.
#include <functional>

#include "workload.h"

struct Named {
    virtual ~Named() = default;
};

struct Priced {
    virtual ~Priced() = default;
    virtual int price(int count) = 0;
};

// A call through its second base goes through a thunk.
struct Item : Named, Priced {
    __attribute__((noinline)) ~Item() override
    {
        spin(1);
    }

    __attribute__((noinline)) int price(int count) override
    {
        spin(1);
        return count;
    }
};

static FRAME int price_of(Priced &priced, const std::function<int(Priced &)> &ask)
{
    Item temporary;
    return ask(priced);
}

int main(int count, char **)
{
    Item item;
    price_of(item, [count](Priced &priced) { return priced.price(count); });
    _exit(0);
}
