/* A Windows program that is never run: the tests need only its addresses and their names. */
volatile unsigned total;

static inline __attribute__((always_inline)) void add_tax(void)
{
    total += TAX;
}

static __attribute__((noinline)) void price(void)
{
    add_tax();
}

__declspec(dllexport) void serve(void)
{
    for (;;)
        price();
}
