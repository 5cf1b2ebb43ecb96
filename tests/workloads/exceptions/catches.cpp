// Throws, and works inside the catch block. It is for Microsoft's ABI, and needs none of
// Microsoft's headers or static libraries.
#define APART __attribute__((noinline))

extern "C" void *GetStdHandle(int which);
extern "C" int WriteFile(void *, const void *, unsigned, unsigned *, void *);

// Each type's descriptor points to it, and nothing here calls through it.
extern const void *const type_info_table asm("??_7type_info@@6B@") = nullptr;

static const int standard_output = -11;
static volatile unsigned sum;

struct stock_error {
};

APART void check_stock(int quantity)
{
    if (quantity < 0)
        throw stock_error();
}

APART void recover()
{
    for (unsigned turn = 0; turn < 1000; turn++)
        sum = sum * 31 + turn;
}

APART void reserve(int quantity)
{
    try {
        check_stock(quantity);
    } catch (const stock_error &) {
        recover();
    }
}

extern "C" void start()
{
    unsigned written;
    WriteFile(GetStdHandle(standard_output), "ready\n", 6, &written, nullptr);
    for (;;)
        reserve(-1 - (int)(sum & 1));
}
