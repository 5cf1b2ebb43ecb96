// The native half of Server.java. It declares the little that it needs of JNI's table of functions,
// whose order is fixed, so that one build serves every JDK.
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#define JNICALL __stdcall
#else
#define EXPORT
#define JNICALL
#endif

using Environment = void ***;

enum {
    GET_STATIC_METHOD_ID = 113,
    CALL_STATIC_LONG_METHOD = 132,
};

namespace codec
{

__attribute__((noinline)) uint64_t scramble(uint64_t value)
{
    for (int round = 0; round < 3000; round++) {
        value = value * value + 1;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}

__attribute__((noinline)) uint64_t compress(Environment java, void *type, int rounds)
{
    auto find =
        reinterpret_cast<void *(JNICALL *)(Environment, void *, const char *, const char *)>(
            (*java)[GET_STATIC_METHOD_ID]);
    auto call = reinterpret_cast<uint64_t (*)(Environment, void *, void *, ...)>(
        (*java)[CALL_STATIC_LONG_METHOD]);
    static void *method = find(java, type, "onBlock", "(I)J");
    uint64_t total = 0;
    for (int round = 0; round < rounds; round++)
        total += scramble(call(java, type, method, round));
    return total;
}

} // namespace codec

extern "C" EXPORT uint64_t JNICALL Java_shop_Server_compress(Environment java, void *type,
                                                             int rounds)
{
    return codec::compress(java, type, rounds) + 1;
}
