// Namespaces, templates, lambdas and thunks, with and without linkage names.
#include <algorithm>
#include <vector>

#define INLINED __attribute__((always_inline))

volatile int sink;

namespace geometry
{
namespace
{
struct Scale {
    INLINED int apply(int value) const
    {
        sink = value;
        return sink * 3;
    }
};
} // namespace

struct Named {
    virtual int name() const = 0;
};

struct Shape {
    virtual int area(int scale) const = 0;
};

struct Square : Named, Shape {
    int name() const override;
    int area(int scale) const override;
};

int Square::name() const
{
    return sink;
}

int Square::area(int scale) const
{
    auto twice = [](int value) INLINED {
        sink = value + 1;
        return sink * 2;
    };
    return twice(Scale().apply(scale));
}

template <typename Number> __attribute__((noinline)) Number largest(std::vector<Number> &numbers)
{
    std::sort(numbers.begin(), numbers.end());
    return numbers.back();
}
} // namespace geometry

int main(int count, char **)
{
    geometry::Square square;
    geometry::Shape *volatile shape = &square;
    std::vector<long> numbers(count, shape->area(count));
    return static_cast<int>(geometry::largest(numbers));
}
