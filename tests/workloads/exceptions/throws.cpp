// Works, allocates and throws by turns, and times the throwing itself. For each line of input it
// prints its CPU time so far: in all, with exceptions from the standard library, and with its own.
// The last number counts the exceptions. With "calm", nothing is thrown.
#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#include <time.h>
#endif

#include <atomic>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#define APART __attribute__((noinline))

static std::atomic<long long> total, parsing, checking, thrown;
static volatile long sum;

static long long now()
{
#ifdef _WIN32
    LARGE_INTEGER ticks;
    QueryPerformanceCounter(&ticks);
    return ticks.QuadPart;
#else
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
#endif
}

APART void compute()
{
    for (int turn = 0; turn < 500000; turn++)
        sum = (sum & 0xffff) * 31 + turn;
}

APART void allocate()
{
    std::vector<std::string> texts(5000, std::string(200, 'x'));
    sum = sum + texts.back()[0];
}

APART int parse_qty(const std::string &text)
{
    try {
        return std::stoi(text);
    } catch (const std::invalid_argument &) {
        return 0;
    }
}

APART void check_stock(int quantity)
{
    if (quantity < 0)
        throw std::range_error("out of stock");
    sum = sum + quantity;
}

// Its destructor runs on the exception's way, which then resumes.
APART void label_and_check(int quantity)
{
    std::string label(100, 'x');
    check_stock(quantity);
    sum = sum + label[sum & 63];
}

APART void reserve(int quantity)
{
    try {
        label_and_check(quantity);
    } catch (const std::range_error &) {
        sum = sum + 1;
    }
}

static void *answer(void *)
{
    while (getchar() >= 0) {
        printf("times %lld %lld %lld %lld\n", total.load(), parsing.load(), checking.load(),
               thrown.load());
        fflush(stdout);
    }
    return nullptr;
}

int main(int count, char **)
{
    bool is_calm = count > 1;
#ifdef _WIN32
    auto start_answering = [](void *) -> DWORD { return answer(nullptr) != nullptr; };
    CreateThread(nullptr, 0, start_answering, nullptr, 0, nullptr);
#else
    pthread_t answerer;
    pthread_create(&answerer, nullptr, answer, nullptr);
#endif
    puts("ready");
    fflush(stdout);
    for (;;) {
        long long start = now();
        compute();
        allocate();
        long long worked = now();
        for (int turn = 0; turn < 600; turn++)
            sum = sum + parse_qty(is_calm ? "1" : "x");
        long long parsed = now();
        for (int turn = 0; turn < 200; turn++)
            reserve(is_calm ? 1 : -1);
        long long end = now();
        total += end - start;
        parsing += parsed - worked;
        checking += end - parsed;
        thrown += is_calm ? 0 : 800;
    }
}
