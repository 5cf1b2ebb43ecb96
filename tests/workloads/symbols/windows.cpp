// Functions of many shapes, in a library that needs no other. It is built, and never run.
// NOLINTBEGIN: it is for other targets than the linter's.
#define APART __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))
#define EXPORT __attribute__((dllexport)) APART

extern "C" {
volatile int sink;
int _fltused;
}

APART void operator delete(void *) noexcept
{
    sink = 1;
}

namespace shop
{
enum Colour {
    RED
};

template <typename Item, int Size> struct Basket {
    APART Basket()
    {
        sink = Size;
    }
    APART virtual ~Basket()
    {
        sink = -Size;
    }
    INLINE int weigh(int count) const
    {
        for (int index = 0; index < count; index++)
            sink += index * Size;
        return sink;
    }
    APART int operator[](int index)
    {
        return weigh(index) + 2;
    }
    APART operator int() const
    {
        return sink + Size + 3;
    }
    template <typename Other> APART void pour(Other, Other)
    {
        sink = Size * 2;
    }
};

union Tag {
    int number;
    INLINE void stamp()
    {
        sink ^= number;
    }
};

namespace till
{
INLINE int total(int count)
{
    Tag{count}.stamp();
    Basket<char, 3> basket;
    return basket.weigh(count) * 7;
}
} // namespace till
} // namespace shop

namespace
{
APART int hidden(int count)
{
    return shop::till::total(count) + shop::till::total(sink);
}
} // namespace

template <int Mark, typename... Types> APART void carry()
{
    sink = Mark;
}

template <void (*Function)()> APART void relay()
{
    Function();
    sink = 4;
}

extern "C" {
EXPORT int open_shop(int count)
{
    using namespace shop;
    Basket<Basket<const char *, 1>, -20> nested;
    nested.pour(&nested, &nested);
    carry<101, int (*)(int, Tag *, Tag *), int Tag::*, void (Tag::*)(), Colour>();
    carry<102, const char(&)[3], long long, wchar_t, bool &&, int *const *, void(int, ...)>();
    carry<103>();
    relay<carry<104>>();
    auto lambda = [count](int more) APART { return sink * count + more; };
    return nested[count] + nested + hidden(count) + lambda(sink);
}

static int after_export(int count);

EXPORT int leaf(int count)
{
    return count + sink;
}

EXPORT int __stdcall standard(int first, int second)
{
    return after_export(first) * second;
}

static APART int after_export(int count)
{
    return count * sink - 5;
}

EXPORT int __fastcall fast(int first, int second)
{
    return first * sink - second;
}

// The linker folds these two.
EXPORT int twin(int count)
{
    return count * 11 + sink;
}

EXPORT int twin_too(int count)
{
    return count * 11 + sink;
}
}
// NOLINTEND
